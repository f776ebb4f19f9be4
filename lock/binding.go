package lock

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"strings"

	"github.com/modfetch/modfetch/internal/flathcl"
	"github.com/modfetch/modfetch/source"
)

// bindingName is the setting that ties an entry to its address.
const bindingName = "binding"

// bindingOf sums up what a block says that it is the entry for. A search and
// replace that changes any of that leaves the old sum behind. It is no signature.
//
// The pin and the digest are left out, because they are checked against the files
// themselves. Only where the address names a commit is the pin part of the address.
func bindingOf(block flathcl.Block) string {
	parts := []string{block.Type, block.Label, valueOf(block, "version"), valueOf(block, "subdir")}
	if namedCommit(block.Label) != "" {
		parts = append(parts, valueOf(block, "pin"))
	}
	hash := sha256.New()
	for _, part := range parts {
		fmt.Fprintf(hash, "%d:%s", len(part), part)
	}
	return hex.EncodeToString(hash.Sum(nil)[:8])
}

func isBound(block flathcl.Block) bool {
	return strings.EqualFold(valueOf(block, bindingName), bindingOf(block))
}

// contradictsAddress judges an entry of version 1, which has no binding.
func contradictsAddress(entry Entry) bool {
	commit := namedCommit(entry.Source)
	return commit != "" && entry.Pin != "" && !strings.EqualFold(commit, string(entry.Pin))
}

// namedCommit returns the full commit id that an address asks for, or "".
func namedCommit(address string) string {
	var parameter string
	switch {
	case strings.HasPrefix(address, "git::"):
		parameter = "ref"
	case strings.HasPrefix(address, "hg::"):
		parameter = "rev"
	default:
		return ""
	}
	src, err := source.Parse(address)
	if err != nil {
		return ""
	}
	id, err := hex.DecodeString(src.Param(parameter))
	const sha1Size = 20
	if err != nil || len(id) != sha1Size && len(id) != sha256.Size {
		return ""
	}
	return src.Param(parameter)
}

func valueOf(block flathcl.Block, name string) string {
	for _, setting := range block.Settings {
		if setting.Name == name {
			return setting.Value
		}
	}
	return ""
}
