// Package flathcl reads and writes the part of HCL that manifests and lock
// files use: settings, and blocks of settings with one label each. A value is a
// string, a number, a boolean or a list of strings.
//
// It uses HCL to decode strings, but not HCL's parser, for three reasons. An
// error must never quote the file, which may hold a secret. Strings must keep
// their bytes, which HCL's values would normalise to NFC. And time and memory
// must be small and linear, where HCL's tokens take a hundred times the size of
// the text and unclosed comments take quadratic time. A fuzz test checks that
// both parsers read a file the same way.
package flathcl

import (
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"unicode"

	"github.com/modfetch/modfetch/hint"
	"github.com/modfetch/modfetch/internal/fault"
)

// The limits of a file and of one of its lines, in bytes.
const (
	MaxSize = 8 << 20
	MaxLine = 32 << 10
)

// A Pos is a line of a file.
type Pos struct {
	File string
	Line int
}

func (p Pos) String() string { return fmt.Sprintf("%s:%d", p.File, p.Line) }

// Errorf returns an error of the kind fault.ErrInvalid that starts with p.
func (p Pos) Errorf(format string, args ...any) error {
	return fault.Errorf(fault.ErrInvalid, "%s: %w", p, fmt.Errorf(format, args...))
}

// A Block is TYPE "LABEL" { SETTINGS }.
type Block struct {
	Pos
	Type     string
	Label    string
	Settings []Setting
}

// Index returns the block's settings by name. It refuses a name that is
// repeated, or not one of known.
func (b Block) Index(known ...string) (map[string]Setting, error) {
	index := make(map[string]Setting, len(b.Settings))
	for _, setting := range b.Settings {
		if !slices.Contains(known, setting.Name) {
			return nil, Unknown(setting.Pos, "setting", setting.Name, known...)
		}
		if first, repeated := index[setting.Name]; repeated {
			return nil, setting.Errorf("%s is already set on line %d", setting.Name, first.Line)
		}
		index[setting.Name] = setting
	}
	return index, nil
}

// Unknown returns the error for a name that is not one of known.
func Unknown(pos Pos, what, name string, known ...string) error {
	err := pos.Errorf("unknown %s%s", what, quoteIfSafe(name))
	if lower := strings.ToLower(name); slices.Contains(known, lower) {
		return hint.With(err, "names are in lower case: write "+lower)
	}
	return hint.With(err, "expected "+strings.Join(known, " or "))
}

// quoteIfSafe returns a space and the quoted name, or "" if the name could be a
// pasted secret.
func quoteIfSafe(name string) string {
	if len(name) > 16 || strings.ContainsFunc(name, unicode.IsDigit) {
		return ""
	}
	return fmt.Sprintf(" %q", name)
}

// ReadFile reads a file, or enough of it for Parse to refuse it as too large.
func ReadFile(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return io.ReadAll(io.LimitReader(file, MaxSize+1))
}

// Quote returns text as an HCL string that can never be an expression.
func Quote(text string) string {
	var out strings.Builder
	out.WriteByte('"')
	var previous rune
	for _, r := range text {
		switch {
		case r == '"' || r == '\\':
			out.WriteByte('\\')
			out.WriteRune(r)
		case r > 0xffff && !unicode.IsPrint(r):
			fmt.Fprintf(&out, `\U%08x`, r)
		case !unicode.IsPrint(r), r == '{' && (previous == '$' || previous == '%'):
			// The usual escape, "$${", is ambiguous after another "$".
			fmt.Fprintf(&out, `\u%04x`, r)
		default:
			out.WriteRune(r)
		}
		previous = r
	}
	out.WriteByte('"')
	return out.String()
}
