// Package pick reads the patterns by which users choose calls: by name, or by source.
//
// A source may be spelled in any way, and stands for all that lies below it. No error
// repeats a secret.
package pick

import (
	"errors"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/modfetch/modfetch"
	"github.com/modfetch/modfetch/getter"
)

// A Pattern is a name with the wildcards of [path.Match], or a source.
type Pattern struct {
	name   string
	source *sourcePattern
}

// Patterns pick what any of them does.
type Patterns []Pattern

// Parse returns the patterns that are valid, and an error for each of the others.
func Parse(texts ...string) (patterns Patterns, err error) {
	for _, text := range texts {
		p, problem := parse(text)
		if err = errors.Join(err, problem); problem == nil {
			patterns = append(patterns, p)
		}
	}
	return patterns, err
}

func parse(text string) (Pattern, error) {
	if strings.ContainsAny(text, "/:@=") {
		source, err := parseSource(text)
		return Pattern{source: source}, err
	}
	if _, err := path.Match(text, ""); err != nil {
		return Pattern{}, getter.Errorf(getter.ErrInvalid, "%q is not a key or a pattern for one", text)
	}
	return Pattern{name: text}, nil
}

// Split cuts a list at its commas. It leaves those in a login or a query, since the rest
// of a secret would be taken for a name, and printed.
func Split(list string) (texts []string) {
	startsAddress := regexp.MustCompile(`^\s*(\w+::|\w+://|git@)`)
	isUnfinished := regexp.MustCompile(`\?.*=|(://|^[^/@]*:)[^/@]*$`)
	for piece := range strings.SplitSeq(list, ",") {
		last := len(texts) - 1
		if last >= 0 && isUnfinished.MatchString(texts[last]) && !startsAddress.MatchString(piece) {
			texts[last] += "," + piece
		} else {
			texts = append(texts, strings.TrimSpace(piece))
		}
	}
	return texts
}

// String holds no secret.
func (p Pattern) String() string {
	if p.source != nil {
		return p.source.shown
	}
	return p.name
}

// PicksCall reports whether p stands for the call of a root, a unit or a stack. The request
// is nil if the call has no package of its own.
func (p Pattern) PicksCall(key string, request *modfetch.Request) bool {
	if p.source != nil {
		return request != nil && p.source.matches(*request)
	}
	return Covers(p.name, key)
}

// PicksModule reports whether p stands for a module of a manifest. In its name, a dot
// means nothing.
func (p Pattern) PicksModule(request modfetch.Request) bool {
	if p.source != nil {
		return p.source.matches(request)
	}
	matches, _ := path.Match(p.name, request.Name) // Parse has checked it.
	return matches
}

// PickCall is [Pattern.PicksCall] for any of the patterns.
func (ps Patterns) PickCall(key string, request *modfetch.Request) bool {
	return slices.ContainsFunc(ps, func(p Pattern) bool { return p.PicksCall(key, request) })
}

// Covers reports whether a pattern for names picks the call with this key, or one above it.
func Covers(pattern, key string) bool {
	// Users know calls by address too: module.eks.module.kms.
	rest, isAddress := strings.CutPrefix(pattern, "module.")
	if isAddress && Covers(strings.ReplaceAll(rest, ".module.", "."), key) {
		return true
	}
	itself, _ := path.Match(pattern, key)
	above, _ := path.Match(pattern+".*", key)
	return itself || above
}

// ErrUnmatched returns the error for a pattern that picks nothing. The format is for
// a name, and has one %q.
func (p Pattern) ErrUnmatched(format string) error {
	if p.source == nil {
		return getter.Errorf(getter.ErrInvalid, format, p.name)
	}
	return getter.WithHint(getter.Errorf(getter.ErrInvalid, "no source matches %s", p),
		"write the address or its beginning, with * for any part of a name; commas after a \"?\" belong to the address")
}

// ListSome joins the first few of the names, and counts the others.
func ListSome(names []string, limit int) string {
	if len(names) > limit {
		return fmt.Sprintf("%s, and %d more", strings.Join(names[:limit], ", "), len(names)-limit)
	}
	return strings.Join(names, ", ")
}
