// Package gitname tells which texts git takes as the name of a ref, or as the id of an
// object.
package gitname

import "strings"

// IsValid applies the rules of git check-ref-format, which keep a name from
// meaning something else inside a refspec.
func IsValid(name string) bool {
	for part := range strings.SplitSeq(name, "/") {
		if part == "" || part[0] == '.' || strings.HasSuffix(part, ".lock") {
			return false
		}
	}
	hasBadCharacter := strings.ContainsFunc(name, func(r rune) bool { return r <= ' ' || strings.ContainsRune("~^:?*[\\\x7f", r) })
	hasBadSequence := strings.Contains(name, "..") || strings.Contains(name, "@{") || strings.HasSuffix(name, ".")
	return !hasBadCharacter && !hasBadSequence && name != "@"
}

// IsID reports whether text is a full object id, in lower case.
func IsID(text string) bool { return (len(text) == 40 || len(text) == 64) && IsHex(text) }

// IsHex reports whether text holds only lower-case hexadecimal digits.
func IsHex(text string) bool { return strings.TrimLeft(text, "0123456789abcdef") == "" }
