package listing

import (
	"path"
	"strings"

	"golang.org/x/text/unicode/norm"

	"github.com/modfetch/modfetch/hint"
	"github.com/modfetch/modfetch/internal/fault"
)

// The limits on one path.
const (
	MaxPathLength = 4096
	MaxPathDepth  = 128
)

// Clean returns the normal form of an entry's name, or refuses one that could
// lead out of the package. The top directory is "".
func Clean(name string) (string, error) {
	if len(name) > MaxPathLength || strings.Count(name, "/") > MaxPathDepth {
		return "", fault.Errorf(fault.ErrLimit, "the entry %.80q… is past the limit of %d bytes or %d levels for a path", name, MaxPathLength, MaxPathDepth)
	}
	if strings.HasPrefix(name, "/") || strings.ContainsRune(name, 0) {
		return "", unsafeName(name)
	}
	isClean := true
	for part := range strings.SplitSeq(name, "/") {
		if part == ".." {
			return "", unsafeName(name)
		}
		isClean = isClean && part != "" && part != "."
	}
	if isClean {
		return name, nil
	}
	return strings.TrimPrefix(path.Clean("/"+name), "/"), nil
}

func unsafeName(name string) error {
	return hint.With(fault.Errorf(fault.ErrIntegrity, "the entry %q would lie outside the package", name),
		"the package is unsafe as it is; ask its publisher to pack it with relative paths")
}

// InGitDir reports whether path is or lies in a ".git", in any letter case. Git
// would trust the configuration and hooks of such a directory.
func InGitDir(path string) bool {
	for part := range strings.SplitSeq(path, "/") {
		if strings.EqualFold(part, ".git") {
			return true
		}
	}
	return false
}

// Fold maps names that macOS or Windows treat as equal to the same string.
func Fold(path string) string { return strings.ToLower(norm.NFC.String(path)) }

// CheckWindowsName refuses a path that Windows cannot hold, or would read as
// another one.
func CheckWindowsName(path string) error {
	for part := range strings.SplitSeq(path, "/") {
		stem, _, _ := strings.Cut(strings.ToUpper(part), ".")
		stem = strings.TrimRight(stem, " ")
		numbered := len(stem) == 4 && (stem[:3] == "COM" || stem[:3] == "LPT") && '1' <= stem[3] && stem[3] <= '9'
		switch {
		case numbered || stem == "CON" || stem == "PRN" || stem == "AUX" || stem == "NUL":
			return fault.Errorf(fault.ErrInvalid, "%q cannot be placed: Windows reserves the name %s", path, stem)
		case strings.ContainsAny(part, `<>:"\|?*`) || strings.ContainsFunc(part, func(r rune) bool { return r < ' ' }):
			return fault.Errorf(fault.ErrInvalid, `%q cannot be placed: Windows allows no control character and none of <>:"\|?* in a name`, path)
		case strings.HasSuffix(part, ".") || strings.HasSuffix(part, " "):
			return fault.Errorf(fault.ErrInvalid, "%q cannot be placed: Windows drops a dot or space that ends a name", path)
		case strings.EqualFold(part, "git~1"):
			return fault.Errorf(fault.ErrInvalid, "%q cannot be placed: on Windows it is another name for .git", path)
		}
	}
	return nil
}
