package source

import (
	"cmp"
	"errors"
	"fmt"
	"path"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/modfetch/modfetch/hint"
	"github.com/modfetch/modfetch/internal/fault"
)

// maxLength leaves room for the largest ssh keys and session tokens.
const maxLength = 32 << 10

// Parse reads an address:
//
//	[GETTER::]LOCATION[//SUBDIR][?QUERY]
//
// Space around it is ignored. An error matches getter.ErrInvalid, and holds no
// secret, so it does not repeat the address: use [Redact] for that.
func Parse(address string) (Source, error) {
	s, err := parse(address)
	if errors.Is(err, errSSHPort) {
		return Source{}, hint.Attach(fault.Errorf(fault.ErrInvalid, "%w", err), sshPortHint(address))
	}
	if err != nil {
		return Source{}, err
	}
	// Whatever is accepted must be accepted again when read from a lock file.
	printed := s.String()
	if len(printed) > maxLength {
		return Source{}, tooLong()
	}
	if printed != strings.TrimSpace(printed) {
		return Source{}, invalid("the last name in the address ends in a space", "")
	}
	return s, nil
}

func parse(address string) (Source, error) {
	if len(address) > maxLength {
		return Source{}, tooLong()
	}
	address = strings.TrimSpace(strings.TrimPrefix(address, "\ufeff"))
	if !printable(address) {
		return Source{}, invalid("the address holds a line break, a control character or invalid UTF-8", "")
	}
	forced, rest := cutGetter(address)
	forcedAgain, _ := cutGetter(rest)
	switch {
	case rest == "":
		return Source{}, invalid("the address is empty", "")
	case rest[0] == '-':
		return Source{}, invalid(`an address cannot begin with "-"`, `if it is a local path, write "./" before it`)
	case forcedAgain == "git", forcedAgain != "" && forced != "git": // After "git::", a second name is a remote helper.
		return Source{}, invalid(fmt.Sprintf("the address forces two getters, %q and %q", forced, forcedAgain), "remove one of them")
	}

	location, subdir, query := split(rest)
	if hasStraySecret(location) || hasStraySecret(subdir) {
		return Source{}, invalid(`the address has a secret parameter before its "?"`, `begin the query with "?", and separate parameters with "&"`)
	}
	s, err := detect(forced, location)
	if err != nil {
		return Source{}, err
	}
	if s.form != formPath {
		var fragment string
		query, fragment, _ = strings.Cut(query, "#")
		s.fragment = cmp.Or(fragment, s.fragment)
	}
	s.query = hide(query)
	if s.subdir != "" {
		subdir = s.subdir + "/" + subdir
	}
	s.subdir = subdir
	if subdir != "" && s.form == formURL {
		s.path = strings.TrimSuffix(s.path, "/") // As in "dir/#fragment//subdir".
	}
	if s, err = s.normalise(); err != nil {
		return Source{}, err
	}
	if err := s.checkParams(); err != nil {
		return Source{}, err
	}
	return s.WithSubdir(s.subdir)
}

// cutGetter splits "git::rest".
func cutGetter(address string) (getter, rest string) {
	getter, rest, ok := strings.Cut(address, "::")
	if !ok || !consistsOf(getter, "") {
		return "", address
	}
	return strings.ToLower(getter), rest
}

// cutScheme splits "https://rest". A single letter is a drive, not a scheme.
func cutScheme(location string) (scheme, rest string) {
	scheme, rest, ok := strings.Cut(location, "://")
	if !ok || len(scheme) < 2 || !isLetter(scheme[0]) || !consistsOf(scheme, "+-.") {
		return "", location
	}
	return strings.ToLower(scheme), rest
}

// split takes "location//subdir?query" apart. The "//" of a scheme or a UNC
// path, and the "?" of a Windows device path, separate nothing.
func split(address string) (location, subdir, query string) {
	start := 0
	helper, _ := cutHelper(address)
	beforeQuery, _, _ := strings.Cut(address, "?")
	scheme, rest := cutScheme(address)
	switch {
	case helper != "" && strings.Contains(beforeQuery, "://"):
		start = strings.Index(address, "://") + len("://")
	case scheme == "file" && strings.HasPrefix(rest, "//"):
		start = len("file:////")
	case scheme != "":
		start = len(address) - len(rest)
	case isDevice(address):
		start = len(`\\?\`)
	case strings.HasPrefix(address, "//"), hasDrive(address) && strings.HasPrefix(address[2:], "//"):
		start = strings.Index(address, "//") + 2
	}
	rest, query, _ = strings.Cut(address[start:], "?")
	rest, subdir, _ = strings.Cut(rest, "//")
	return address[:start] + rest, subdir, query
}

func cleanSubdir(subdir string) (string, error) {
	clean := path.Clean(strings.TrimLeft(strings.ReplaceAll(subdir, `\`, "/"), "/"))
	switch {
	case clean == ".":
		return "", nil
	case clean == ".." || strings.HasPrefix(clean, "../"):
		return "", invalid(`the subdirectory leaves the package through ".."`,
			`put "//" higher up in the address, so that the package holds the directory you want`)
	case !printable(clean) || strings.Contains(clean, "?") || strings.TrimRightFunc(clean, unicode.IsSpace) != clean:
		return "", invalid(`a subdirectory cannot hold "?" or a control character, or end in a space`, "")
	}
	return clean, nil
}

// normalise applies the rules of s's getter.
func (s Source) normalise() (Source, error) {
	if s.form == formPath && isRemoteOnly(s.getter) {
		return Source{}, invalid(fmt.Sprintf("the %s getter needs a URL, not a path", s.getter),
			"begin the address with a scheme, such as https://")
	}
	switch s.getter {
	case "file":
		if s.form != formPath {
			return Source{}, invalid("the file getter needs a path or a file:// URL", "")
		}
	case "git", "hg":
		return s.normaliseRepository()
	case "http":
		if s.scheme != "http" && s.scheme != "https" {
			return Source{}, invalid("the http getter needs an http:// or https:// URL", "")
		}
		if s.path == "" {
			s.path = "/"
		}
		s.fragment = "" // It is never sent.
	case "s3":
		return s.normaliseS3()
	case "gcs":
		return s.normaliseGCS()
	case "registry":
		return s.normaliseRegistry()
	case "oci":
		s.path = strings.TrimRight(s.path, "/")
		if s.path == "" {
			return Source{}, invalid("the address names no repository", "write oci://HOST/REPOSITORY?tag=TAG")
		}
	}
	s.fragment = escape(unescape(s.fragment), "")
	return s, nil
}

func isRemoteOnly(getter string) bool {
	return getter == "http" || getter == "s3" || getter == "gcs" || getter == "oci"
}

func (s Source) normaliseRepository() (Source, error) {
	if s.form != formPath {
		s.path = strings.TrimRight(s.path, "/")
	}
	if s.fragment != "" {
		if s.getter == "git" {
			return Source{}, invalid(`a git address cannot hold "#"`,
				`name a branch, tag or commit with ?ref=NAME, and write a "#" in the name as %23`)
		}
		// Mercurial's own spelling of a revision.
		if s.Param("rev") == "" {
			s = s.WithParam("rev", unescape(s.fragment))
		}
		s.fragment = ""
	}
	// "?ref=v1//sub" works by accident in go-getter's shorthands, and no ref
	// holds "//".
	ref, subdir, hasSubdir := strings.Cut(s.Param("ref"), "//")
	if hasSubdir && s.getter == "git" {
		if s.subdir != "" {
			return Source{}, invalid("the address has a subdirectory both before and after ?ref=", "")
		}
		s = s.WithParam("ref", ref)
		s.subdir = subdir
	}
	return s, nil
}

func (s Source) checkParams() error {
	for _, p := range s.params() {
		if s.readsParam(p.name) && !validEscapes(p.rawValue()) {
			return invalid(fmt.Sprintf(`the %s parameter holds a "%%" that starts no escape`, p.name), `write "%" itself as %25`)
		}
	}
	if depth := s.Param("depth"); s.getter == "git" && depth != "" {
		if _, err := strconv.Atoi(depth); err != nil {
			// A mistyped separator can put the next parameter in this value.
			if len(depth) > 24 || !consistsOf(depth, ".+- ") {
				return invalid("depth must be an integer", `separate parameters with "&", as in ?ref=v1&depth=1`)
			}
			return invalid(fmt.Sprintf("depth must be an integer, not %q", depth),
				"use depth=1 for a shallow clone, or leave depth out for the full history")
		}
	}
	return nil
}

func invalid(cause, nextStep string) error {
	return hint.With(fault.Errorf(fault.ErrInvalid, "%s", cause), nextStep)
}

func tooLong() error {
	return invalid(fmt.Sprintf("the address is longer than the limit of %d bytes", maxLength), "")
}

func printable(text string) bool {
	return utf8.ValidString(text) && !strings.ContainsFunc(text, unicode.IsControl)
}

func isLetter(c byte) bool { return 'a' <= c && c <= 'z' || 'A' <= c && c <= 'Z' }

func isAlphanumeric(c byte) bool { return isLetter(c) || '0' <= c && c <= '9' }

// consistsOf reports whether text is one or more ASCII letters, digits and
// bytes of extra.
func consistsOf(text, extra string) bool {
	for i := range len(text) {
		if !isAlphanumeric(text[i]) && strings.IndexByte(extra, text[i]) < 0 {
			return false
		}
	}
	return text != ""
}

func isNumber(text string) bool { return text != "" && strings.Trim(text, "0123456789") == "" }
