package lock

import (
	"fmt"
	"slices"

	"github.com/modfetch/modfetch/internal/flathcl"
)

const (
	formatVersion = 2
	header        = "# Written by modfetch. Commit this file; to move a pin, run with --update.\n"
)

// A field is one setting of an entry's block.
type field struct {
	name  string
	value *string
}

func (e *Entry) fields() []field {
	return []field{
		{"unpack", &e.Unpack}, {"version", &e.Version}, {"location", &e.Location}, {"subdir", &e.Subdir}, {"branch", &e.Branch},
		{"environments", &e.Environments}, {"pin", (*string)(&e.Pin)}, {"digest", (*string)(&e.Digest)},
	}
}

// Bytes returns the text of the file, with LF line endings, laid out as
// `terraform fmt` would.
func (f *File) Bytes() []byte {
	out := fmt.Appendf(nil, "%sversion = %d\n", header, formatVersion)
	for _, entry := range f.all() {
		out = appendBlock(out, encode(entry))
	}
	if f != nil {
		for _, block := range f.unknownKinds {
			out = appendBlock(out, block)
		}
	}
	return out
}

func encode(entry Entry) flathcl.Block {
	block := flathcl.Block{Type: string(entry.Key().Kind()), Label: entry.Source}
	for _, field := range entry.fields() {
		block.Settings = append(block.Settings, flathcl.Setting{Name: field.name, Value: *field.value})
	}
	block.Settings = slices.DeleteFunc(block.Settings, func(s flathcl.Setting) bool { return s.Value == "" })
	block.Settings = append(block.Settings, flathcl.Setting{Name: bindingName, Value: bindingOf(block)})
	return block
}

func appendBlock(out []byte, block flathcl.Block) []byte {
	width := 0
	for _, setting := range block.Settings {
		width = max(width, len(setting.Name))
	}
	out = fmt.Appendf(out, "\n%s %s {\n", block.Type, flathcl.Quote(block.Label))
	for _, setting := range block.Settings {
		value := setting.Value
		if setting.Type == flathcl.String {
			value = flathcl.Quote(value)
		}
		out = fmt.Appendf(out, "  %-*s = %s\n", width, setting.Name, value)
	}
	return append(out, "}\n"...)
}
