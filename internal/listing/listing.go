// Package listing describes the files of a package without touching a disk:
// their order, their digest, where their links lead, and which of them a
// subdirectory needs.
package listing

import (
	"crypto/sha256"
	"encoding/hex"
	"iter"
	"slices"
	"strings"
)

// DigestPrefix names the way digests are computed. Lock files and mirrors hold
// digests, so a change to [Listing.Digest] needs a new prefix.
const DigestPrefix = "mf1:"

// Kind is what an entry is. Its value is part of the digest.
type Kind byte

// The kinds of entry. Directories are implied by paths.
const (
	File       Kind = 'f'
	Executable Kind = 'x'
	Link       Kind = 'l'
)

// An Extent is a run of bytes in a pack file.
type Extent struct{ Offset, Length int64 }

// An Entry is one file or link.
type Entry struct {
	Path string
	Kind Kind
	// IsPrivate says that the source lets not everyone read the file. Only staging knows it.
	IsPrivate bool
	// Sum is the SHA-256 of the content, or of a link's target.
	Sum    [sha256.Size]byte
	Size   int64
	Target string
	// Extents say where the content is, in order.
	Extents []Extent
	// Attributes is nil but in a staged package that preserves them. Hard links share theirs.
	Attributes *Attributes
}

// NewLink returns the entry of a symbolic link.
func NewLink(path, target string) Entry {
	return Entry{Path: path, Kind: Link, Target: target, Sum: sha256.Sum256([]byte(target))}
}

// A Listing is a set of entries in the byte order of their paths.
type Listing []Entry

// Sort puts entries in order.
func Sort(entries []Entry) Listing {
	slices.SortFunc(entries, func(a, b Entry) int { return strings.Compare(a.Path, b.Path) })
	return entries
}

// Digest hashes one "KIND SUM PATH\x00" record for each entry.
func (l Listing) Digest() string {
	hash := sha256.New()
	var record []byte
	for i := range l {
		record = append(record[:0], byte(l[i].Kind), ' ')
		record = append(hex.AppendEncode(record, l[i].Sum[:]), ' ')
		record = append(append(record, l[i].Path...), 0)
		hash.Write(record)
	}
	return DigestPrefix + hex.EncodeToString(hash.Sum(nil))
}

// Size is the length of all content.
func (l Listing) Size() (total int64) {
	for i := range l {
		total += l[i].Size
	}
	return total
}

func (l Listing) search(path string) (int, bool) {
	return slices.BinarySearchFunc(l, path, func(e Entry, path string) int { return strings.Compare(e.Path, path) })
}

// Find returns the entry at path, or nil.
func (l Listing) Find(path string) *Entry {
	if i, ok := l.search(path); ok {
		return &l[i]
	}
	return nil
}

// Under returns the entries below dir, with their full paths. The top is "".
func (l Listing) Under(dir string) Listing {
	if dir == "" {
		return l
	}
	from, _ := l.search(dir + "/")
	to, _ := l.search(dir + "0") // '0' follows '/'
	return l[from:to]
}

// ByChild yields the path of each file or directory directly in dir, with the entries
// at or below that path. Every entry of l must be below dir.
func (l Listing) ByChild(dir string) iter.Seq2[string, Listing] {
	return func(yield func(string, Listing) bool) {
		for rest := l; len(rest) > 0; {
			child, part := rest[0].Path, rest[:1]
			if name, _, isDir := strings.Cut(Relative(dir, child), "/"); isDir {
				child = Join(dir, name)
				part = rest.Under(child)
			}
			if !yield(child, part) {
				return
			}
			rest = rest[len(part):]
		}
	}
}

// Children returns the sorted names directly in dir.
func (l Listing) Children(dir string) []string {
	var names []string
	for child := range l.Under(dir).ByChild(dir) {
		names = append(names, Relative(dir, child))
	}
	slices.Sort(names)
	return names
}

// Join joins a directory, in which "" is the top, and a path below it.
func Join(dir, name string) string {
	if dir == "" || name == "" {
		return dir + name
	}
	return dir + "/" + name
}

// Parent returns the directory of path, or "" at the top.
func Parent(path string) string { return path[:max(strings.LastIndexByte(path, '/'), 0)] }

// Within reports whether path is dir or lies below it.
func Within(dir, path string) bool {
	return dir == "" || path == dir || strings.HasPrefix(path, dir) && path[len(dir)] == '/'
}

// Relative returns path, which is within dir, as seen from dir.
func Relative(dir, path string) string { return strings.TrimPrefix(path[len(dir):], "/") }
