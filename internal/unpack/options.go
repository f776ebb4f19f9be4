// Package unpack gives a request's [getter.Unpack] its meaning: it checks the options,
// spells them for lock files, and makes the wanted part of a package into the contents of
// a snapshot. It does no I/O.
//
// What is selected depends on the package and the options alone, whichever files a getter
// has skipped and whatever else was fetched with it.
package unpack

import (
	"fmt"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/modfetch/modfetch/getter"
	"github.com/modfetch/modfetch/hint"
	"github.com/modfetch/modfetch/internal/listing"
)

// maxText bounds the options' text, which must fit on a line of a lock file.
const maxText = 8 << 10

// Options are a [getter.Unpack] that has been checked, in its normal form.
type Options getter.Unpack

// New checks a request's options, which may be nil.
func New(request *getter.Unpack) (o Options, err error) {
	if request == nil {
		return Options{}, nil
	}
	o = Options(*request)
	if o.Include, err = cleanPatterns(o.Include); err != nil {
		return Options{}, err
	}
	if o.Exclude, err = cleanPatterns(o.Exclude); err != nil {
		return Options{}, err
	}
	return o, o.check()
}

func (o Options) check() error {
	switch {
	case o.StripComponents < 0 || o.StripComponents > listing.MaxPathDepth:
		return getter.Errorf(getter.ErrInvalid, "the number of components to strip must be from 0 to %d", listing.MaxPathDepth)
	case o.Chmod&^listing.ModeBits != 0:
		return getter.Errorf(getter.ErrInvalid, "%#o is not a mode that a file can be given", uint32(o.Chmod))
	case o.Chmod&listing.SetuidBits != 0 && !o.AllowSetuid:
		return hint.With(getter.Errorf(getter.ErrInvalid, "the mode %o has a setuid or setgid bit", listing.UnixMode(o.Chmod)),
			"if that is meant, add {}", hint.AllowSetuid)
	case o.AllowSetuid && !o.Preserve && o.Chmod == 0:
		return hint.With(getter.Errorf(getter.ErrInvalid, "setuid bits are allowed, but no mode is kept or set"),
			"add {}, or leave out {}", hint.Preserve, hint.AllowSetuid)
	case len(o.String()) > maxText:
		return getter.Errorf(getter.ErrLimit, "the patterns are longer than the limit of %d KiB together", maxText>>10)
	}
	return nil
}

func cleanPatterns(patterns []string) (clean []string, err error) {
	for _, written := range patterns {
		pattern := strings.TrimSuffix(strings.TrimPrefix(written, "./"), "/")
		isOdd := func(part string) bool { return part == "" || part == "." || part == ".." }
		if slices.ContainsFunc(strings.Split(pattern, "/"), isOdd) {
			return nil, hint.With(getter.Errorf(getter.ErrInvalid, "the pattern %.200q is not a path below the destination", written),
				`write it without a leading "/", and without "." or ".."`)
		}
		if !doublestar.ValidatePattern(pattern) {
			return nil, hint.With(getter.Errorf(getter.ErrInvalid, "the pattern %.200q is not a valid glob", written),
				"close each [ and {, or put a backslash before one that is part of a name")
		}
		clean = append(clean, pattern)
	}
	slices.Sort(clean)
	return slices.Compact(clean), nil
}

// IsSelective reports whether some of a package's files may be unwanted.
func (o Options) IsSelective() bool {
	return o.StripComponents > 0 || len(o.Include) > 0 || len(o.Exclude) > 0
}

// IsDetailed reports whether the snapshot has [listing.Details].
func (o Options) IsDetailed() bool { return o.Preserve || o.Chmod != 0 || o.AllowEscapingLinks }

// The words of the options' text.
const (
	stripWord    = "strip-components"
	includeWord  = "include"
	excludeWord  = "exclude"
	preserveWord = "preserve"
	chmodWord    = "chmod"
	setuidWord   = "allow-setuid"
	linksWord    = "allow-escaping-links"
)

// String returns the one spelling of the options, which is "" for the default. Lock files,
// mirrors and the cache's keys hold it.
func (o Options) String() string {
	var words []string
	if o.StripComponents > 0 {
		words = append(words, stripWord+"="+strconv.Itoa(o.StripComponents))
	}
	for _, pattern := range o.Include {
		words = append(words, includeWord+"="+escape(pattern))
	}
	for _, pattern := range o.Exclude {
		words = append(words, excludeWord+"="+escape(pattern))
	}
	if o.Preserve {
		words = append(words, preserveWord)
	}
	if o.Chmod != 0 {
		words = append(words, fmt.Sprintf("%s=%04o", chmodWord, listing.UnixMode(o.Chmod)))
	}
	if o.AllowSetuid {
		words = append(words, setuidWord)
	}
	if o.AllowEscapingLinks {
		words = append(words, linksWord)
	}
	return strings.Join(words, " ")
}

// escape writes as %XX only what would not be one printable word.
func escape(pattern string) string {
	var out strings.Builder
	for pattern != "" {
		r, size := utf8.DecodeRuneInString(pattern)
		if r == ' ' || r == '%' || r == utf8.RuneError || !unicode.IsPrint(r) {
			out.WriteString(url.PathEscape(pattern[:size]))
		} else {
			out.WriteRune(r)
		}
		pattern = pattern[size:]
	}
	return out.String()
}

// Parse returns the options of a lock entry, or nil for the default. They are fit for
// acquiring a snapshot, but never for placing one: only a user may allow what they do.
func Parse(text string) (*getter.Unpack, error) {
	if text == "" {
		return nil, nil
	}
	request := &getter.Unpack{}
	// Whatever cannot be read leaves options that are spelled otherwise.
	for word := range strings.SplitSeq(text, " ") {
		name, value, _ := strings.Cut(word, "=")
		value, _ = url.PathUnescape(value)
		switch name {
		case stripWord:
			request.StripComponents, _ = strconv.Atoi(value)
		case includeWord:
			request.Include = append(request.Include, value)
		case excludeWord:
			request.Exclude = append(request.Exclude, value)
		case preserveWord:
			request.Preserve = true
		case chmodWord:
			request.Chmod, _ = listing.ParseMode(value)
		case setuidWord:
			request.AllowSetuid = true
		case linksWord:
			request.AllowEscapingLinks = true
		}
	}
	if o, err := New(request); err != nil || o.String() != text {
		return nil, hint.With(getter.Errorf(getter.ErrInvalid, "this modfetch does not know how to unpack with %.200q", text), "upgrade modfetch")
	}
	return request, nil
}

// Admit refuses a snapshot that these options could not have given. A lock file, a cache
// or a mirror may name any snapshot, and must not be able to turn an option on.
func (o Options) Admit(contents listing.Contents) error {
	hasSetuid := func(detail listing.Detail) bool { return detail.Mode&listing.SetuidBits != 0 }
	var problem string
	switch isDetailed := contents.Details != nil; {
	case isDetailed != o.IsDetailed():
		problem = "was unpacked with other options"
	case !isDetailed:
		return nil
	case !o.AllowSetuid && slices.ContainsFunc(contents.Details, hasSetuid):
		problem = "has a setuid or setgid bit, which was not allowed"
	case !o.AllowEscapingLinks && contents.Files.HasEscapingLinks():
		problem = "has a link that leads out of it, which was not allowed"
	case !o.Preserve && slices.ContainsFunc(contents.Details, o.isPreserved):
		problem = "has modes or times that were not asked for"
	default:
		return nil
	}
	return hint.With(getter.Errorf(getter.ErrIntegrity, "the snapshot %s %s", contents.Digest(), problem),
		"a lock file, a mirror or the cache names the wrong files; fetch them from their origin with {}", hint.Update)
}

// isPreserved reports whether only Preserve can have given a detail.
func (o Options) isPreserved(detail listing.Detail) bool {
	isChmod := !detail.IsDir && o.Chmod != 0 && detail.Mode == o.Chmod
	return detail.HasTime || detail.SameAs != "" || detail.HasMode && !isChmod
}
