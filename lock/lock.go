// Package lock owns modfetch.lock.hcl, which maps each source to its pin and
// its digest.
//
// A set of entries has exactly one spelling, whatever their order. A lock file
// is replaced atomically and only when it must change, and every later release
// reads it. Entries hold no secrets. Each is bound to the address that it was
// made for, and does not count under another.
package lock

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"slices"

	"github.com/modfetch/modfetch/dedup"
	"github.com/modfetch/modfetch/getter"
	"github.com/modfetch/modfetch/internal/flathcl"
)

// FileName is the name of the lock file, beside a manifest or in a Terraform
// root.
const FileName = "modfetch.lock.hcl"

// A Kind says what an entry pins. It is the type of the entry's block. More kinds
// may be added.
type Kind string

// The kinds of entry.
const (
	// KindSource pins the files of an address: its subdirectory, if it has one.
	KindSource Kind = "source"
	// KindPackage pins a whole package, as Terraform installs it.
	KindPackage Kind = "package"
)

// A Key names one entry of a lock file. Its fields are those of [Entry].
type Key struct {
	Source  string
	Package bool
	Unpack  string
}

// An Entry records what one source stood for.
type Entry struct {
	// Source is the address in its normal form, without secrets. For a package
	// entry it has no subdirectory.
	Source string
	// Package marks the entry of a whole package, as Terraform installs it,
	// rather than of the subdirectory that Source names.
	Package bool
	// Unpack spells the request's [getter.Unpack], and is empty for the default. It only
	// tells entries apart: a request gets no option from a lock file.
	Unpack string
	// Version is the version that a registry chose, or the tag that a constraint did.
	Version string
	// Location is the repository that a registry or a redirect led to. It is a
	// note, and is used only while that server is down.
	Location string
	// Subdir is the subdirectory that the location of a package entry named.
	Subdir string
	// Branch is the branch that the source follows, if any, or "HEAD" for the
	// default one.
	Branch string
	// Pin is the version of the package at its origin.
	Pin getter.Pin
	// Digest names the files. An entry without one cannot be stored. In a
	// request's lock, it only asks for its Version or its Pin.
	Digest dedup.Digest
	// Environments names the sets of Terraform variables that lead to the entry,
	// with spaces between them. It is empty if it does not depend on variables.
	Environments string
}

// Key returns the entry's key.
func (e Entry) Key() Key { return Key{e.Source, e.Package, e.Unpack} }

// Kind returns the kind of the key's entry.
func (k Key) Kind() Kind {
	if k.Package {
		return KindPackage
	}
	return KindSource
}

func compareKeys(a, b Key) int {
	return cmp.Or(cmp.Compare(b.Kind(), a.Kind()), cmp.Compare(a.Source, b.Source), cmp.Compare(a.Unpack, b.Unpack))
}

func compareEntries(a, b Entry) int {
	return cmp.Or(compareKeys(a.Key(), b.Key()), cmp.Compare(a.Version, b.Version), cmp.Compare(a.Location, b.Location),
		cmp.Compare(a.Subdir, b.Subdir), cmp.Compare(a.Branch, b.Branch), cmp.Compare(a.Pin, b.Pin), cmp.Compare(a.Digest, b.Digest),
		cmp.Compare(a.Environments, b.Environments))
}

// A File is a set of entries, one for each key. It never changes, so it is safe
// for concurrent use. A nil *File is empty.
type File struct {
	entries []Entry // sorted
	// unknownKinds are the entries of kinds that a later release has added.
	unknownKinds []flathcl.Block
	repairs      Repairs
}

// Repairs tell how a [File] differs from the text that it was read from. The next
// [Update] writes the repaired text.
type Repairs struct {
	// OldFormat says that the text has entries of version 1, which are not bound to
	// their addresses.
	OldFormat bool
	// Stale are the entries that were made for another address than they stand
	// under, as after a search and replace. The file lacks them.
	Stale []Key
	// Cleaned are the entries whose location may have been a credential. The file
	// has them without it.
	Cleaned []Key
}

// Needed reports whether the text must be written again.
func (r Repairs) Needed() bool { return r.OldFormat || len(r.Stale) > 0 || len(r.Cleaned) > 0 }

// Repairs returns what was repaired as the file was read. The caller must not change
// the lists.
func (f *File) Repairs() Repairs {
	if f == nil {
		return Repairs{}
	}
	return f.repairs
}

// New returns a file of the entries. Of several with one key it keeps one, and
// the choice does not depend on their order.
func New(entries ...Entry) *File {
	sorted := slices.SortedFunc(slices.Values(entries), compareEntries)
	return &File{entries: slices.CompactFunc(sorted, func(a, b Entry) bool { return a.Key() == b.Key() })}
}

func (f *File) all() []Entry {
	if f == nil {
		return nil
	}
	return f.entries
}

// Find returns the entry with the key.
func (f *File) Find(key Key) (Entry, bool) {
	i, found := slices.BinarySearchFunc(f.all(), key, func(e Entry, key Key) int { return compareKeys(e.Key(), key) })
	if !found {
		return Entry{}, false
	}
	return f.entries[i], true
}

// Entries returns a copy of the entries: sources and then packages, each in the
// byte order of their addresses.
func (f *File) Entries() []Entry { return slices.Clone(f.all()) }

// A Change is one difference between two lock files. A zero Old is an addition,
// and a zero New is a removal.
type Change struct{ Old, New Entry }

func (c Change) key() Key { return cmp.Or(c.New, c.Old).Key() }

// Diff returns what turns one file into another, in the order of the keys.
func Diff(from, to *File) []Change {
	var changes []Change
	for _, entry := range to.all() {
		if old, _ := from.Find(entry.Key()); old != entry {
			changes = append(changes, Change{old, entry})
		}
	}
	for _, old := range from.all() {
		if _, kept := to.Find(old.Key()); !kept {
			changes = append(changes, Change{Old: old})
		}
	}
	slices.SortFunc(changes, func(a, b Change) int { return compareKeys(a.key(), b.key()) })
	return changes
}

// CacheKey returns a name for a CI cache that holds what the files pin. It
// depends only on the set of their entries: not on which file has which, nor on
// line endings or the operating system.
func CacheKey(files ...*File) string {
	var entries []Entry
	for _, file := range files {
		entries = append(entries, file.all()...)
	}
	for i := range entries {
		entries[i].Environments = "" // They change nothing that a cache holds.
	}
	slices.SortFunc(entries, compareEntries)
	hash := sha256.New()
	for _, e := range slices.Compact(entries) {
		for _, field := range []string{string(e.Key().Kind()), e.Source, e.Version, e.Location, e.Subdir, string(e.Pin), string(e.Digest)} {
			fmt.Fprintf(hash, "%d:%s", len(field), field)
		}
	}
	return "modfetch-v1-" + hex.EncodeToString(hash.Sum(nil)[:16])
}
