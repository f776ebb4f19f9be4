// Package refs holds the clone policy: which commit a source's ref may name at which
// depth, and what to suggest when it names none. Every function is pure.
//
// A ref is the text of a source's ref parameter, such as "v1" or "main~2". A name is
// the full name of one of a remote's references, such as "refs/tags/v1".
package refs

import (
	"slices"
	"strings"

	"github.com/modfetch/modfetch/internal/gitname"
)

// The name of the default branch, and the prefixes of the other names.
const (
	Head     = "HEAD"
	Branches = "refs/heads/"
	Tags     = "refs/tags/"
)

// A Table maps a remote's names to object ids.
type Table map[string]string

// Parse reads the output of ls-remote or show-ref. Where an annotated tag is
// listed twice, the second line, which is its commit, wins.
func Parse(text string) Table {
	table := Table{}
	for line := range strings.Lines(text) {
		idEnd := strings.IndexAny(line, " \t")
		if idEnd > 0 && IsID(line[:idEnd]) {
			name := strings.TrimSuffix(strings.TrimSpace(line[idEnd:]), "^{}")
			table[name] = line[:idEnd]
		}
	}
	return table
}

// Lookup finds the branch or tag that ref names, or the default branch.
func (t Table) Lookup(ref string) (Choice, bool) {
	_, isBranch := t[Branches+ref]
	for _, name := range FullNames(ref) {
		if id, ok := t[name]; ok {
			return Choice{Name: name, Start: id, HidesBranch: isBranch && name == Tags+ref}, true
		}
	}
	return Choice{}, false
}

// FullNames lists the branches and tags that ref may mean, in git's order. A full
// commit id means none, or pushing a branch could change what the id stands for.
func FullNames(ref string) []string {
	if ref == "" || ref == Head {
		return []string{Head}
	}
	if IsID(strings.ToLower(ref)) || !IsValidName(ref) {
		return nil
	}
	candidates := []string{ref, "refs/" + ref, Tags + ref, Branches + ref}
	return slices.DeleteFunc(candidates, func(name string) bool { return !IsBranchOrTag(name) })
}

// IsBranchOrTag reports whether a full name is that of a branch or a tag.
func IsBranchOrTag(name string) bool {
	return strings.HasPrefix(name, Branches) || strings.HasPrefix(name, Tags)
}

// IsValidName is [gitname.IsValid].
func IsValidName(name string) bool { return gitname.IsValid(name) }

// IsID is [gitname.IsID].
func IsID(text string) bool { return gitname.IsID(text) }

// IsHex is [gitname.IsHex].
func IsHex(text string) bool { return gitname.IsHex(text) }

// RefForTag returns the ref that means the tag with the given full name: the tag's
// short name, unless that means something else, as "HEAD" does.
func (t Table) RefForTag(name string) string {
	short := shortName(name)
	if choice, _ := t.Lookup(short); choice.Name != name || strings.HasPrefix(short, "-") {
		return name
	}
	return short
}
