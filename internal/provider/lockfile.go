package provider

import (
	"bytes"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	tfaddr "github.com/hashicorp/terraform-registry-address"
	"github.com/zclconf/go-cty/cty"

	"github.com/modfetch/modfetch/getter"
	"github.com/modfetch/modfetch/internal/dirhash"
	"github.com/modfetch/modfetch/internal/disk"
)

// LockName is the name of the tools' lock file in a root.
const LockName = ".terraform.lock.hcl"

const (
	// maxLockSize leaves room for hundreds of providers.
	maxLockSize = 1 << 20
	// maxLockTokens bounds the tokens that can nest, since the parser recurses on them.
	maxLockTokens = 10_000
)

// Locked is one provider block of a lock file.
type Locked struct {
	Release
	// Hashes are the sorted "h1:" and "zh:" hashes. They do not say which platform each is for.
	Hashes []string
}

// Has reports whether the lock has any of the given hashes.
func (l Locked) Has(hashes ...string) bool {
	return slices.ContainsFunc(hashes, func(hash string) bool { return slices.Contains(l.Hashes, hash) })
}

func (l Locked) hasKind(prefix string) bool {
	return slices.ContainsFunc(l.Hashes, func(hash string) bool { return strings.HasPrefix(hash, prefix) })
}

// ReadLock reads the lock file of the root in dir. If there is none, the error matches
// [fs.ErrNotExist].
func ReadLock(dir string) ([]Locked, error) {
	file, _, err := disk.OpenRegular(filepath.Join(dir, LockName))
	if err != nil {
		return nil, err
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, maxLockSize+1))
	if err != nil {
		return nil, err
	}
	return ParseLock(data)
}

// ParseLock returns the providers of a lock file, in the order of their addresses.
func ParseLock(data []byte) ([]Locked, error) {
	if isTooLarge(data) {
		return nil, getter.Errorf(getter.ErrLimit, "%s is too large to be a lock file of providers", LockName)
	}
	if bytes.Contains(data, []byte("\r")) && !bytes.Contains(data, []byte("\n")) { // Its first comment would hide the rest.
		return nil, lockErrorAt(hcl.Range{Start: hcl.InitialPos}, "its lines end in CR alone, and must end in LF or CRLF")
	}
	file, problems := hclsyntax.ParseConfig(data, LockName, hcl.InitialPos)
	if problems.HasErrors() {
		return nil, lockError(problems)
	}
	// The tools reserve module blocks for later.
	content, problems := file.Body.Content(&hcl.BodySchema{Blocks: []hcl.BlockHeaderSchema{
		{Type: "provider", LabelNames: []string{"address"}}, {Type: "module", LabelNames: []string{"path"}},
	}})
	if problems.HasErrors() {
		return nil, lockError(problems)
	}
	var providers []Locked
	for _, block := range content.Blocks.OfType("provider") {
		locked, err := parseBlock(block)
		if err != nil {
			return nil, err
		}
		if slices.ContainsFunc(providers, func(other Locked) bool { return other.Address() == locked.Address() }) {
			return nil, lockErrorAt(block.DefRange, "%s is locked twice", locked.Address())
		}
		providers = append(providers, locked)
	}
	slices.SortFunc(providers, func(a, b Locked) int { return strings.Compare(a.Address(), b.Address()) })
	return providers, nil
}

func isTooLarge(data []byte) bool {
	nesting := 0
	for _, letter := range data {
		if strings.IndexByte("([{!-?", letter) >= 0 {
			nesting++
		}
	}
	return len(data) > maxLockSize || nesting > maxLockTokens
}

func parseBlock(block *hcl.Block) (locked Locked, err error) {
	if locked.Release, err = parseAddress(block.Labels[0]); err != nil {
		return Locked{}, lockErrorAt(block.LabelRanges[0], "%v", err)
	}
	content, problems := block.Body.Content(&hcl.BodySchema{Attributes: []hcl.AttributeSchema{
		{Name: "version", Required: true}, {Name: "constraints"}, {Name: "hashes"},
	}})
	if problems.HasErrors() {
		return Locked{}, lockError(problems)
	}
	version := content.Attributes["version"].Expr
	if locked.Version, err = parseString(version); err != nil {
		return Locked{}, err
	}
	if !isVersion(locked.Version) {
		return Locked{}, lockErrorAt(version.Range(), "%.80q is not a version such as 1.2.3", locked.Version)
	}
	if hashes := content.Attributes["hashes"]; hashes != nil {
		locked.Hashes, err = parseHashes(hashes.Expr)
	}
	return locked, err
}

// parseAddress accepts only the full and normal form, as the tools do in a lock file.
func parseAddress(text string) (Release, error) {
	parsed, err := tfaddr.ParseProviderSource(text)
	isFull := err == nil && parsed.HasKnownNamespace() && parsed.Namespace != tfaddr.LegacyProviderNamespace
	if !isFull || strings.Count(text, "/") != 2 || !filepath.IsLocal(strings.ReplaceAll(text, ":", "_")) || text[0] == '.' {
		return Release{}, fmt.Errorf("%.200q is not a provider's address: want HOST/NAMESPACE/TYPE", text)
	}
	release := Release{Host: parsed.Hostname.ForDisplay(), Namespace: parsed.Namespace, Type: parsed.Type}
	if release.Address() != text {
		return Release{}, fmt.Errorf("%.200q must be written as %q", text, release.Address())
	}
	return release, nil
}

// parseHashes leaves out those of an unknown kind, as the tools do.
func parseHashes(list hcl.Expression) ([]string, error) {
	items, problems := hcl.ExprList(list)
	if problems.HasErrors() {
		return nil, lockError(problems)
	}
	var hashes []string
	for _, item := range items {
		hash, err := parseString(item)
		switch {
		case err != nil:
			return nil, err
		case strings.HasPrefix(hash, dirhash.FilesPrefix), strings.HasPrefix(hash, dirhash.ZipPrefix):
			hashes = append(hashes, hash)
		case strings.Index(hash, ":") < 1:
			return nil, lockErrorAt(item.Range(), "%.80q is not a hash: it must start with its kind, such as h1:", hash)
		}
	}
	slices.Sort(hashes)
	return slices.Compact(hashes), nil
}

// parseString evaluates nothing but a plain string, so no file can make it work long.
func parseString(expression hcl.Expression) (string, error) {
	template, isTemplate := expression.(*hclsyntax.TemplateExpr)
	if isTemplate && template.IsStringLiteral() {
		if value, problems := template.Value(nil); !problems.HasErrors() && value.Type() == cty.String {
			return value.AsString(), nil
		}
	}
	return "", lockErrorAt(expression.Range(), "a plain string in quotes is needed here")
}

func lockError(problems hcl.Diagnostics) error {
	first := problems[0]
	at := hcl.Range{Start: hcl.InitialPos}
	if first.Subject != nil {
		at = *first.Subject
	}
	return lockErrorAt(at, "%s: %.300s", first.Summary, first.Detail)
}

func lockErrorAt(at hcl.Range, format string, args ...any) error {
	return getter.WithHint(getter.Errorf(getter.ErrInvalid, "%s:%d: %s", LockName, at.Start.Line, fmt.Sprintf(format, args...)),
		"restore the file from version control, or delete it and run init to write a new one")
}
