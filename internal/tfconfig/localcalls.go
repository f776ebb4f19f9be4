package tfconfig

import (
	"bytes"
	"slices"
)

// MayCallByPath is false only if no call of the module can have a relative path as its
// source. It parses nothing.
func (l Listing) MayCallByPath() bool {
	return slices.ContainsFunc(l.filesFor(true, ".tf"), func(name string) bool {
		text, err := readText(l.dir, name)
		return err != nil || isJSON(name) || mayHoldCall(text) && mayHavePathSource(text)
	})
}

// mayHavePathSource is false only if each word "source" is followed by = and a lone string
// that begins with a letter.
func mayHavePathSource(text []byte) bool {
	const word = "source"
	isLetter := func(b byte) bool { return 'a' <= b && b <= 'z' || 'A' <= b && b <= 'Z' }
	isInName := func(i int) bool { return i >= 0 && i < len(text) && (isLetter(text[i]) || text[i] == '_') }
	for at := range offsets(text, word) {
		if isInName(at-1) || isInName(at+len(word)) {
			continue
		}
		value, isSet := bytes.CutPrefix(bytes.TrimLeft(text[at+len(word):], " \t"), []byte("="))
		value, isQuoted := bytes.CutPrefix(bytes.TrimLeft(value, " \t"), []byte(`"`))
		address, after, _ := bytes.Cut(value, []byte(`"`))
		isPlain := isSet && isQuoted && len(address) > 0 && isLetter(address[0]) && !bytes.ContainsAny(address, `{\`)
		after = bytes.TrimLeft(after, " \t\r")
		if !isPlain || len(after) > 0 && !bytes.ContainsAny(after[:1], "\n}#") {
			return true
		}
	}
	return false
}
