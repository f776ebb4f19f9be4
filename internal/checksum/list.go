package checksum

import (
	"bytes"
	"path"
	"slices"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/modfetch/modfetch/getter"
)

// MaxListSize is the most bytes that a list may have.
const MaxListSize = 16 << 20

// How well a line's name matches the file, best last.
const (
	matchNone     = iota
	matchBase     // the same last element, in another directory
	matchUnnamed  // the line has no name
	matchBaseOnly // the line has just the file's name
	matchPath     // one of the paths that were asked for
)

// Find returns the checksum that a list gives one file. paths are the slash
// paths by which the list may know it, and all end in the same name. Lines may be
// in GNU or BSD form, or a checksum alone; other lines are skipped.
//
// Of the lines that match best, it takes SHA-256 or else the strongest. It fails
// if they contradict each other. Errors quote nothing of the list but checksums.
func Find(list []byte, paths ...string) (Sum, error) {
	list, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), list)
	if err != nil || bytes.IndexByte(list, 0) >= 0 {
		return Sum{}, getter.Errorf(getter.ErrInvalid, "the checksum list is not UTF-8 text")
	}
	base := path.Base(paths[0])
	best, entries := matchBase, 0
	var sums []Sum // distinct, and so at most one for each algorithm
	var conflict []Sum
	for line := range strings.FieldsFuncSeq(string(list), func(r rune) bool { return r == '\n' || r == '\r' }) {
		sum, name, ok := parseLine(line)
		if !ok {
			continue
		}
		entries++
		match := matchName(name, base, paths)
		if match < best {
			continue
		}
		if match > best {
			best, sums, conflict = match, nil, nil
		}
		at := slices.IndexFunc(sums, func(s Sum) bool { return s.Algorithm == sum.Algorithm })
		if at < 0 {
			sums = append(sums, sum)
		} else if sums[at] != sum {
			conflict = []Sum{sums[at], sum}
		}
	}
	const hint = "put the right one in the address, as checksum=sha256:HEX"
	switch {
	case entries == 0:
		return Sum{}, getter.WithHint(getter.Errorf(getter.ErrInvalid, "the checksum list holds no checksum"),
			"its lines should read `HEX  NAME` or `SHA256 (NAME) = HEX`, in md5, sha1, sha256 or sha512")
	case len(sums) == 0:
		return Sum{}, getter.WithHint(getter.Errorf(getter.ErrNotFound, "the checksum list has no valid line for %q", base), hint)
	case conflict != nil:
		return Sum{}, getter.WithHint(getter.Errorf(getter.ErrInvalid, "the checksum list gives %q both %s and %s", base, conflict[0], conflict[1]), hint)
	}
	// SHA-256 is also the pin, so it spares a download.
	preference := []Algorithm{SHA256, SHA512, SHA1, MD5}
	return slices.MinFunc(sums, func(a, b Sum) int {
		return slices.Index(preference, a.Algorithm) - slices.Index(preference, b.Algorithm)
	}), nil
}

func matchName(name, base string, paths []string) int {
	if name == "" || name == "-" { // "-" is standard input.
		return matchUnnamed
	}
	name = path.Clean(strings.ReplaceAll(name, `\`, "/"))
	switch {
	case slices.Contains(paths, name):
		return matchPath
	case name == base:
		return matchBaseOnly
	case path.Base(name) == base:
		return matchBase
	}
	return matchNone
}

func parseLine(line string) (sum Sum, name string, ok bool) {
	// GNU marks a line whose name has escapes with a backslash.
	line, escaped := strings.CutPrefix(strings.TrimSpace(line), `\`)
	if escaped {
		line = strings.ReplaceAll(line, `\\`, `\`)
	}
	first := line
	if end := strings.IndexAny(line, " \t"); end >= 0 {
		first, name = line[:end], strings.TrimSpace(line[end:])
	}
	if sum, err := Parse(first); err == nil {
		// These mark the mode in which the file was read.
		return sum, strings.TrimPrefix(strings.TrimPrefix(name, "*"), "?"), true
	}
	// BSD writes "SHA256 (name) = hex", and OpenSSL the same with fewer spaces.
	opening, closing := strings.Index(line, "("), strings.LastIndex(line, ")")
	if opening <= 0 || closing < opening {
		return Sum{}, "", false
	}
	digits, equals := strings.CutPrefix(strings.TrimSpace(line[closing+1:]), "=")
	sum, err := Parse(strings.TrimSpace(line[:opening]) + ":" + strings.TrimSpace(digits))
	return sum, line[opening+1 : closing], equals && err == nil
}
