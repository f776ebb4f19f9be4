package address

import (
	"strings"

	"github.com/modfetch/modfetch/hint"
	"github.com/modfetch/modfetch/internal/fault"
	"github.com/modfetch/modfetch/source"
)

// notAnAddress returns the error for text that the tools refuse. It quotes text as
// it was written, so that the user can search for it.
func notAnAddress(text string) error {
	shown := source.Redact(text)
	if src, err := source.Parse(text); err == nil {
		shown = src.Scrub(text)
	}
	return hint.Attach(fault.Errorf(fault.ErrInvalid, "%.200q is not a module address", shown), suggest(text, shown))
}

// suggest returns the next step for a refused text, which is shown without its
// secrets. Where it can, it has an address that the tools accept.
func suggest(text, shown string) hint.Hint {
	general := hint.Hint{Text: "write a git repository as git::https://HOST/PATH.git, and a registry module as HOST/NAMESPACE/NAME/SYSTEM"}
	src, err := source.Parse(text)
	location, isGit := strings.CutPrefix(shown, "git::")
	first, _, hasSlash := strings.Cut(location, "/")
	startsWithHost := hasSlash && strings.Contains(first, ".") && !strings.HasPrefix(first, ".") && !strings.Contains(first, "::")
	switch {
	case text != strings.TrimSpace(text):
		return hint.Hint{Text: "remove the white space around it"}
	case text == "" || text == "." || text == "..":
		return hint.Hint{Text: `a local path starts with "./" or "../"`}
	case strings.Contains(text, "?version="):
		return hint.Hint{Text: `give a registry module its version in an argument of its own: version = "…"`}
	case err != nil && len(fault.Hints(err)) > 0:
		return hint.Hint{Text: strings.Join(fault.Hints(err), "; ")}
	case err != nil || src.Getter() == "registry":
		return general
	case !src.IsLocal():
		return hint.Hint{Text: "the tools do not know this short form; try", Address: fullForm(src)}
	case startsWithHost && (isGit || strings.Contains(location, ".git")):
		return hint.Hint{Text: "a git repository needs its getter and scheme; try", Address: "git::https://" + location}
	case isGit || strings.Contains(first, "::") || first == "~":
		return hint.Hint{Text: `give the absolute path: the tools do not expand "~", and take no relative path after "::"`}
	case startsWithHost:
		return general
	}
	return hint.Hint{Text: "a local path starts with a dot: ./" + shown}
}

// fullForm spells a remote source as a URL, without its secrets.
func fullForm(src source.Source) string {
	normal := src.String()
	if strings.Contains(src.Remote(), "://") || src.UsesRemoteHelper() {
		return normal
	}
	// The normal form keeps the scp style for a path in the user's home.
	u := src.URL()
	u.RawQuery = ""
	return strings.Replace(normal, src.Remote(), u.String(), 1)
}
