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

// bindingOf hashes the parts of a block that say which source it is for. After a search
// and replace in those, the stored hash no longer matches. It is not a signature.
//
// The pin and the digest are left out, because they are checked against the files
// themselves. Only where the address names a commit is the pin part of the address.
func bindingOf(block flathcl.Block) string {
	parts := []string{block.Type, block.Label, valueOf(block, "version"), valueOf(block, "subdir")}
	if namedCommit(block.Label) != "" {
		parts = append(parts, valueOf(block, "pin"))
	}
	if unpack := valueOf(block, "unpack"); unpack != "" {
		parts = append(parts, unpack)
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

// contradictsAddress reports whether the pin is not the commit that the address names.
// It is the only check for an entry of version 1, which has no binding.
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
