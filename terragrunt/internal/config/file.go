package config

import (
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"

	"github.com/modfetch/modfetch/internal/fault"
	"github.com/modfetch/modfetch/internal/tfconfig"
)

// A file is a parsed configuration. It is never changed, so evaluations share it.
type file struct {
	block
	text []byte
	err  error
}

// A block is the body of a file, or a block in it.
type block struct {
	kind, label string
	at          hcl.Range
	attributes  hcl.Attributes
	blocks      []*block
}

// all returns the blocks of a kind in b, which may be nil.
func (b *block) all(kind string) []*block {
	if b == nil {
		return nil
	}
	var found []*block
	for _, inner := range b.blocks {
		if inner.kind == kind {
			found = append(found, inner)
		}
	}
	return found
}

// find returns a block in b, or nil.
func (b *block) find(kind, label string) *block {
	for _, inner := range b.all(kind) {
		if inner.label == label {
			return inner
		}
	}
	return nil
}

// expr returns the expression of an attribute of b, or nil.
func (b *block) expr(name string) hcl.Expression {
	if b == nil || b.attributes[name] == nil {
		return nil
	}
	return b.attributes[name].Expr
}

func (b *block) attributeNames() []string {
	if b == nil {
		return nil
	}
	return slices.Sorted(maps.Keys(b.attributes))
}

func (r *Reader) open(path string) *file {
	return r.files.Get(path, func() *file {
		parsed, err := r.parse(path)
		if err != nil {
			return &file{err: err}
		}
		return parsed
	})
}

func (r *Reader) parse(path string) (*file, error) {
	name := r.Name(path)
	if info := r.stat(path); info == nil {
		return nil, fault.Errorf(fault.ErrNotFound, "%s does not exist", name)
	} else if !info.Mode().IsRegular() {
		return nil, fault.Errorf(fault.ErrInvalid, "%s is not a regular file", name)
	}
	body, text, err := tfconfig.ReadWhole(r.Locate(path), name)
	if err != nil {
		return nil, err
	}
	parsed := &file{text: text, block: block{at: hcl.Range{Filename: name}}}
	if strings.HasSuffix(path, ".json") {
		err = parsed.readJSON(body)
	} else {
		parsed.readNative(body.(*hclsyntax.Body))
	}
	return parsed, errors.Join(err, parsed.checkRepeats())
}

func (b *block) readNative(body *hclsyntax.Body) {
	b.attributes = make(hcl.Attributes, len(body.Attributes))
	for name, attribute := range body.Attributes {
		b.attributes[name] = attribute.AsHCLAttribute()
	}
	for _, native := range body.Blocks {
		inner := &block{kind: native.Type, label: strings.Join(native.Labels, "."), at: native.DefRange()}
		inner.readNative(native.Body)
		b.blocks = append(b.blocks, inner)
	}
}

// readJSON needs a schema, since JSON does not tell blocks from attributes.
func (b *block) readJSON(body hcl.Body) error {
	label := []string{"name"}
	var schema hcl.BodySchema
	switch b.kind {
	case "":
		include := hcl.BlockHeaderSchema{Type: "include", LabelNames: label}
		if _, _, diags := body.PartialContent(&hcl.BodySchema{Blocks: []hcl.BlockHeaderSchema{include}}); diags.HasErrors() {
			include.LabelNames = nil
		}
		schema.Blocks = []hcl.BlockHeaderSchema{include, {Type: "locals"}, {Type: "terraform"}, {Type: "feature", LabelNames: label}}
	case "terraform":
		schema.Blocks = []hcl.BlockHeaderSchema{{Type: "extra_arguments", LabelNames: label}}
	}
	content, rest, diags := body.PartialContent(&schema)
	attributes, more := rest.JustAttributes()
	if err := tfconfig.FromDiagnostics(append(diags, more...)); err != nil {
		return err
	}
	b.attributes = attributes
	for _, each := range content.Blocks {
		inner := &block{kind: each.Type, label: strings.Join(each.Labels, "."), at: each.DefRange}
		if err := inner.readJSON(each.Body); err != nil {
			return err
		}
		b.blocks = append(b.blocks, inner)
	}
	return nil
}

// checkRepeats refuses two blocks of which only one could count.
func (b *block) checkRepeats() error {
	seen := map[[2]string]*block{}
	for _, inner := range b.blocks {
		switch inner.kind {
		case "locals", "terraform", "include", "generate", "unit", "stack":
			key := [2]string{inner.kind, inner.label}
			if first := seen[key]; first != nil {
				return tfconfig.Errorf(inner.at, "this %s block repeats the one at line %d", inner.kind, first.at.Start.Line)
			}
			seen[key] = inner
		}
	}
	return nil
}

// position is a place as FILE:LINE.
func position(at hcl.Range) string { return tfconfig.Position("", at) }
