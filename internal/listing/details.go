package listing

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io/fs"
	"slices"
	"strconv"
	"strings"
	"time"
)

// DetailedPrefix names the digests of snapshots that have [Details].
const DetailedPrefix = "mf2:"

// The bits of a mode that can be kept, and those of them that need consent.
const (
	ModeBits   = fs.ModePerm | fs.ModeSticky | SetuidBits
	SetuidBits = fs.ModeSetuid | fs.ModeSetgid
)

// Attributes are what a source says of a file, link or directory besides its content.
type Attributes struct {
	Mode fs.FileMode
	// Time is the modification time, in Unix nanoseconds.
	Time             int64
	HasMode, HasTime bool
}

// WithMode returns a with the bits of mode that can be kept.
func (a Attributes) WithMode(mode fs.FileMode) Attributes {
	a.Mode, a.HasMode = mode&ModeBits, true
	return a
}

// WithTime returns a with a time, unless that is centuries away.
func (a Attributes) WithTime(t time.Time) Attributes {
	if time.Unix(0, t.UnixNano()).Equal(t) {
		a.Time, a.HasTime = t.UnixNano(), true
	}
	return a
}

// unixBits pairs Go's special bits with those of chmod.
var unixBits = [...]struct {
	mode fs.FileMode
	unix int64
}{{fs.ModeSetuid, 0o4000}, {fs.ModeSetgid, 0o2000}, {fs.ModeSticky, 0o1000}}

// UnixMode returns the number that chmod takes for mode.
func UnixMode(mode fs.FileMode) int64 {
	number := int64(mode.Perm())
	for _, bit := range unixBits {
		if mode&bit.mode != 0 {
			number |= bit.unix
		}
	}
	return number
}

// ParseMode reads a mode in octal, as chmod does.
func ParseMode(text string) (mode fs.FileMode, ok bool) {
	const bits = 12
	number, err := strconv.ParseUint(text, 8, bits)
	mode = fs.FileMode(number).Perm()
	for _, bit := range unixBits {
		if int64(number)&bit.unix != 0 {
			mode |= bit.mode
		}
	}
	return mode, err == nil
}

// A Detail is what a snapshot keeps of one path beyond its [Entry].
type Detail struct {
	Path  string
	IsDir bool
	Attributes
	// SameAs makes the file a hard link to an earlier one, whose attributes it shares.
	SameAs string
}

// String returns the form in which a detail is hashed and stored: "d" or "f", the mode,
// the time and the path. A hard link is "h", its path, a NUL and the earlier path.
func (d Detail) String() string {
	if d.SameAs != "" {
		return "h " + d.Path + "\x00" + d.SameAs
	}
	kind, mode, modified := "f", "-", "-"
	if d.IsDir {
		kind = "d"
	}
	if d.HasMode {
		mode = strconv.FormatInt(UnixMode(d.Mode), 8)
	}
	if d.HasTime {
		modified = strconv.FormatInt(d.Time, 10)
	}
	return kind + " " + mode + " " + modified + " " + d.Path
}

// ParseDetail is the inverse of [Detail.String].
func ParseDetail(text string) (d Detail, ok bool) {
	kind, rest, _ := strings.Cut(text, " ")
	if kind == "h" {
		d.Path, d.SameAs, _ = strings.Cut(rest, "\x00")
		return d, d.String() == text
	}
	mode, rest, _ := strings.Cut(rest, " ")
	modified, path, _ := strings.Cut(rest, " ")
	d.Path, d.IsDir = path, kind == "d"
	d.Mode, d.HasMode = ParseMode(mode)
	var err error
	d.Time, err = strconv.ParseInt(modified, 10, 64)
	d.HasTime = err == nil
	return d, d.String() == text
}

// Details are in the byte order of their paths. They name every directory but the top,
// and each file or link of which anything is kept.
type Details []Detail

func (d Details) search(path string) (int, bool) {
	return slices.BinarySearchFunc(d, path, func(d Detail, path string) int { return strings.Compare(d.Path, path) })
}

// Find returns the detail of path, or the zero one.
func (d Details) Find(path string) Detail {
	if i, found := d.search(path); found {
		return d[i]
	}
	return Detail{}
}

// Under is like [Listing.Under].
func (d Details) Under(dir string) Details {
	if dir == "" {
		return d
	}
	from, _ := d.search(dir + "/")
	to, _ := d.search(dir + "0")
	return d[from:to]
}

// AttributesOf returns the attributes of path, also if that is a hard link.
func (d Details) AttributesOf(path string) Attributes {
	detail := d.Find(path)
	if detail.SameAs != "" {
		detail = d.Find(detail.SameAs)
	}
	return detail.Attributes
}

// Contents are all that a snapshot's digest covers.
type Contents struct {
	Files Listing
	// Details is nil for a plain snapshot. Otherwise it is not, even if it is empty.
	Details Details
}

// Digest hashes the digest of the files, and each detail, with a NUL after each. That of
// a plain snapshot is the digest of its files.
func (c Contents) Digest() string {
	if c.Details == nil {
		return c.Files.Digest()
	}
	hash := sha256.New()
	fmt.Fprintf(hash, "%s\x00", c.Files.Digest())
	for _, detail := range c.Details {
		fmt.Fprintf(hash, "%s\x00", detail)
	}
	return DetailedPrefix + hex.EncodeToString(hash.Sum(nil))
}

// Size is the length of all content, to which hard links add nothing.
func (c Contents) Size() int64 {
	size := c.Files.Size()
	for _, detail := range c.Details {
		if detail.SameAs != "" {
			size -= c.Files.Find(detail.Path).Size
		}
	}
	return size
}

// HasSoundDetails reports whether the details fit the files, so that none of them can
// reach through a link.
func (c Contents) HasSoundDetails() bool {
	isInDir := func(path string) bool { return Parent(path) == "" || c.Details.Find(Parent(path)).IsDir }
	previous := ""
	for _, detail := range c.Details {
		clean, err := Clean(detail.Path)
		if err != nil || clean != detail.Path || clean <= previous || InGitDir(clean) || !isInDir(clean) || !c.fits(detail) {
			return false
		}
		previous = detail.Path
	}
	return !slices.ContainsFunc(c.Files, func(entry Entry) bool { return !isInDir(entry.Path) })
}

func (c Contents) fits(detail Detail) bool {
	entry := c.Files.Find(detail.Path)
	switch {
	case detail.IsDir || entry == nil:
		return detail.IsDir && entry == nil
	case entry.Kind == Link:
		return !detail.HasMode && detail.SameAs == ""
	case detail.SameAs != "":
		first := c.Files.Find(detail.SameAs)
		isEqual := first != nil && first.Kind == entry.Kind && first.Sum == entry.Sum
		return isEqual && first.Path < entry.Path && c.Details.Find(first.Path).SameAs == ""
	default:
		return !detail.HasMode || KindOf(detail.Mode) == entry.Kind
	}
}

// KindOf returns the kind of a file that has mode.
func KindOf(mode fs.FileMode) Kind {
	if mode&0o100 != 0 {
		return Executable
	}
	return File
}

// Contents returns the package with all its details. Files that share their attributes
// become hard links.
func (p Package) Contents() Contents {
	details := make(Details, 0, len(p.Dirs))
	for _, dir := range p.Dirs {
		details = append(details, Detail{Path: dir, IsDir: true, Attributes: p.DirAttributes[dir]})
	}
	firstPaths := map[*Attributes]string{}
	for _, entry := range p.Listing {
		switch first := firstPaths[entry.Attributes]; {
		case entry.Attributes == nil:
		case first != "" && entry.Kind != Link:
			details = append(details, Detail{Path: entry.Path, SameAs: first})
		default:
			firstPaths[entry.Attributes] = entry.Path
			if *entry.Attributes != (Attributes{}) {
				details = append(details, Detail{Path: entry.Path, Attributes: *entry.Attributes})
			}
		}
	}
	slices.SortFunc(details, func(a, b Detail) int { return strings.Compare(a.Path, b.Path) })
	return Contents{Files: p.Listing, Details: details}
}
