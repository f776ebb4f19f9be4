package tfconfig

import (
	"bytes"
	"fmt"
	"io"
	"path"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/hashicorp/hcl/v2/json"

	"github.com/modfetch/modfetch/hint"
	"github.com/modfetch/modfetch/internal/fault"
)

// MaxFileSize bounds each file that is read.
const MaxFileSize = 16 << 20

// An Error is a mistake at a place in a file. The file is named from its
// module's directory, since one parsed module serves many calls.
type Error struct {
	At  hcl.Range
	Err error
}

func (e *Error) Error() string { return Position("", e.At) + ": " + e.Err.Error() }
func (e *Error) Unwrap() error { return e.Err }

// Errorf returns an [Error] that matches fault.ErrInvalid.
func Errorf(at hcl.Range, format string, args ...any) error {
	return &Error{at, fault.Errorf(fault.ErrInvalid, format, args...)}
}

// Position formats a place in a module in dir as FILE:LINE.
func Position(dir string, at hcl.Range) string {
	name := path.Join(dir, at.Filename)
	if at.Start.Line == 0 {
		return name
	}
	return fmt.Sprintf("%s:%d", name, at.Start.Line)
}

// Within names the file of an [Error] from the root instead of from dir. It
// returns any other error as it is.
func Within(dir Dir, err error) error {
	if located, ok := err.(*Error); ok { //nolint:errorlint // A wrapped one has been named already.
		return fmt.Errorf("%s: %w", Position(dir.String(), located.At), located.Err)
	}
	return err
}

// FromDiagnostics returns the first error in diags, or nil.
func FromDiagnostics(diags hcl.Diagnostics) error {
	for _, diag := range diags {
		if diag.Severity != hcl.DiagError {
			continue
		}
		if original, ok := diag.Extra.(*Error); ok {
			return original
		}
		err := fault.Errorf(fault.ErrInvalid, "%s: %s", diag.Summary, strings.Join(strings.Fields(diag.Detail), " "))
		if diag.Subject != nil {
			return &Error{*diag.Subject, err}
		}
		return err
	}
	return nil
}

// ReadAll reads a file of up to [MaxFileSize], in dir.
func ReadAll(dir Dir, name string) ([]byte, error) {
	file, err := dir.Open(name)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	var data bytes.Buffer
	if info, err := file.Stat(); err == nil {
		data.Grow(int(min(info.Size(), MaxFileSize)) + bytes.MinRead)
	}
	if _, err := data.ReadFrom(io.LimitReader(file, MaxFileSize+1)); err != nil {
		return nil, err
	}
	if data.Len() > MaxFileSize {
		return nil, fault.Errorf(fault.ErrLimit, "the file is larger than %d MiB", MaxFileSize>>20)
	}
	return data.Bytes(), nil
}

// readText reads a configuration file. Its errors are of type *Error.
func readText(dir Dir, name string) ([]byte, error) {
	text, err := ReadAll(dir, name)
	return checkText(name, text, err)
}

func hasOnlyCarriageReturns(text []byte) bool {
	return !bytes.Contains(text, []byte("\n")) && bytes.Contains(text, []byte("\r"))
}

func loneCarriageReturns() error {
	return hint.With(fault.Errorf(fault.ErrInvalid, "the file's lines end in a lone carriage return"), "save it with LF or CRLF line endings")
}

// checkText takes the outcome of reading a file.
func checkText(name string, text []byte, err error) ([]byte, error) {
	switch {
	case bytes.Contains(text[:min(len(text), 4)], []byte{0}):
		// UTF-16 has a zero byte in its first character, after any byte order mark.
		err = hint.With(fault.Errorf(fault.ErrInvalid, "the file is not UTF-8 text"), "if it is UTF-16, save it as UTF-8")
	case hasOnlyCarriageReturns(text) && !isJSON(name) && mayHoldCall(text):
		// To the parser it is one line, so a first comment would hide the calls.
		err = loneCarriageReturns()
	}
	if err != nil {
		return nil, &Error{hcl.Range{Filename: name}, err}
	}
	return bytes.TrimPrefix(text, []byte("\ufeff")), nil
}

// MayHoldCall is false only if the text of a file spells out no module call.
func MayHoldCall(name string, text []byte) bool {
	return isJSON(name) && bytes.Contains(text, []byte(`"module"`)) || mayHoldCall(text)
}

func isJSON(name string) bool { return strings.HasSuffix(name, ".json") }

func parse(name string, text []byte, asJSON bool) (hcl.Body, error) {
	if len(text) > largeFile {
		return newLargeBody(name, text, asJSON)
	}
	return parseWhole(name, text, asJSON)
}

// maxWholeFile bounds a file that is parsed as a whole, whatever its size.
const maxWholeFile = 2 << 20

// ReadWhole reads and parses a file of any schema. Errors call it name.
func ReadWhole(file Dir, name string) (body hcl.Body, text []byte, err error) {
	text, err = ReadAll(file, ".")
	if text, err = checkText(name, text, err); err != nil {
		return nil, nil, err
	}
	body, err = ParseWhole(name, text)
	return body, text, err
}

// ParseWhole parses the text of a file of any schema.
func ParseWhole(name string, text []byte) (hcl.Body, error) {
	switch {
	case len(text) > maxWholeFile:
		return nil, &Error{hcl.Range{Filename: name}, fault.Errorf(fault.ErrLimit, "the file is larger than %d MiB", maxWholeFile>>20)}
	case !isJSON(name) && hasOnlyCarriageReturns(text):
		return nil, &Error{hcl.Range{Filename: name}, loneCarriageReturns()}
	}
	return parseWhole(name, text, isJSON(name))
}

func parseWhole(name string, text []byte, asJSON bool) (hcl.Body, error) {
	if err := checkNesting(span{name, text, 1}, hclsyntax.LexConfig); err != nil {
		return nil, err
	}
	var parsed *hcl.File
	var diags hcl.Diagnostics
	if asJSON {
		parsed, diags = json.Parse(text, name)
	} else {
		parsed, diags = hclsyntax.ParseConfig(text, name, hcl.InitialPos)
	}
	if err := FromDiagnostics(diags); err != nil {
		return nil, err
	}
	return parsed.Body, nil
}

// ParseExpression parses a value given on the command line or in the
// environment.
func ParseExpression(name, text string) (hcl.Expression, error) {
	return parseExpression(span{name, []byte(text), 1}, false)
}

// ParseTemplate parses the text of a template, which is not in quotes.
func ParseTemplate(name, text string) (hcl.Expression, error) {
	source := span{name, []byte(text), 1}
	if err := checkLimits(source, false, hclsyntax.LexTemplate); err != nil {
		return nil, err
	}
	expr, diags := hclsyntax.ParseTemplate(source.text, name, hcl.InitialPos)
	return expr, FromDiagnostics(diags)
}

// splitExtension returns a name's stem, and its extension without ".json".
func splitExtension(name string) (stem, extension string) {
	name = strings.TrimSuffix(name, ".json")
	extension = path.Ext(name)
	return strings.TrimSuffix(name, extension), extension
}

// ReadValues reads a file of variable values, as a path from dir.
func ReadValues(dir Dir, name string) (hcl.Attributes, error) {
	text, err := readText(dir, name)
	if err != nil {
		return nil, err
	}
	// OpenTofu takes JSON from a file of any other name, such as a pipe.
	asJSON := isJSON(name) || path.Ext(name) != ".tfvars" && bytes.HasPrefix(bytes.TrimSpace(text), []byte("{"))
	body, err := parse(name, text, asJSON)
	if err != nil {
		return nil, err
	}
	values, diags := body.JustAttributes()
	return values, FromDiagnostics(diags)
}

// ValueFiles lists the files of values that the tools load by themselves.
// A later one wins.
func ValueFiles(root Dir) ([]string, error) {
	names, err := root.fileNames()
	var fixed, auto []string
	for _, name := range names {
		switch plain := strings.TrimSuffix(name, ".json"); {
		case plain == "terraform.tfvars":
			fixed = append(fixed, name)
		case strings.HasSuffix(plain, ".auto.tfvars"):
			auto = append(auto, name)
		}
	}
	return append(fixed, auto...), err
}
