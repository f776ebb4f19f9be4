// Package tfconfig reads as much of a Terraform or OpenTofu module as its
// installation needs: the calls, the named values that their sources may use,
// and the places that it writes to.
//
// It parses only files that can hold what is asked for, so it does not
// validate a configuration. It evaluates nothing.
package tfconfig

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"

	"github.com/modfetch/modfetch/internal/fault"
)

// MaxCalls bounds the calls of one root, and so those of any module in it.
const MaxCalls = 10_000

// A Module is the configuration in one directory. It does not depend on who
// calls it, and is safe for concurrent use.
type Module struct {
	// Calls are sorted by name.
	Calls []*Call
	// Writes are the expressions that say where the module writes files.
	Writes []hcl.Expression
	// Values parses the locals and variables, once.
	Values func() (*Values, error)

	files []*file
}

// A Call is a module block.
type Call struct {
	// Name is the block's label. For a test's call it is the whole key.
	Name string
	At   hcl.Range
	// Version is nil if the block has none.
	Source, Version hcl.Expression
	Arguments       hcl.Attributes
}

// Values are a module's named values.
type Values struct {
	Locals hcl.Attributes
	// variables has each variable's block, and then those that override it.
	variables map[string][]hcl.Body
}

// Variable returns the attributes of a variable, or nil if it is not declared.
func (v *Values) Variable(name string) hcl.Attributes {
	if v.variables[name] == nil {
		return nil
	}
	declared := hcl.Attributes{}
	for _, body := range v.variables[name] {
		maps.Copy(declared, attributes(body))
	}
	return declared
}

// A Listing is the names of a directory's files.
type Listing struct {
	dir   Dir
	names []string
}

// List reads the names in dir.
func List(dir Dir) (Listing, error) {
	names, err := dir.fileNames()
	return Listing{dir, names}, err
}

// IsModule reports whether either tool finds a configuration file.
func (l Listing) IsModule() bool { return len(l.filesFor(true, ".tf")) > 0 }

// HasTofuFiles reports whether the two tools would read different files.
func (l Listing) HasTofuFiles() bool { return len(l.readByOneTool()) > 0 }

// DependsOnTool reports whether the two tools may install the module
// differently. Mostly they do not: a .tofu file only restates requirements.
func (l Listing) DependsOnTool(parser *Parser) bool {
	return slices.ContainsFunc(l.readByOneTool(), func(name string) bool {
		f, err := parser.open(l.dir, name)
		return err != nil || f.mayCall || f.mayDefine || f.mayWrite
	})
}

// readByOneTool returns the files that just one of the tools reads.
func (l Listing) readByOneTool() []string {
	terraform, tofu := l.filesFor(false, ".tf"), l.filesFor(true, ".tf")
	return slices.DeleteFunc(slices.Concat(terraform, tofu), func(name string) bool {
		_, first := slices.BinarySearch(terraform, name)
		_, second := slices.BinarySearch(tofu, name)
		return first && second
	})
}

// filesFor returns the names that end in extension, in native syntax or JSON. OpenTofu
// also reads names with "tofu" in the place of "tf", and x.tofu hides x.tf.
func (l Listing) filesFor(tofu bool, extension string) []string {
	var picked []string
	for _, ending := range []string{extension, strings.TrimSuffix(extension, ".hcl") + ".json"} {
		tofuEnding := ".tofu" + strings.TrimPrefix(ending, ".tf")
		for _, name := range l.names {
			stem, hasEnding := strings.CutSuffix(name, ending)
			_, hidden := slices.BinarySearch(l.names, stem+tofuEnding)
			readByTofu := hasEnding && !hidden || strings.HasSuffix(name, tofuEnding)
			if tofu && readByTofu || !tofu && hasEnding {
				picked = append(picked, name)
			}
		}
	}
	slices.Sort(picked)
	return picked
}

// Load reads the module, as OpenTofu would if tofu is set.
func (l Listing) Load(parser *Parser, tofu bool) (*Module, error) {
	m := &Module{}
	var overrides []*file
	for _, name := range l.filesFor(tofu, ".tf") {
		f, err := parser.open(l.dir, name)
		switch {
		case err != nil:
			return nil, err
		case f.override:
			overrides = append(overrides, f)
		default:
			m.files = append(m.files, f)
		}
	}
	m.files = append(m.files, overrides...)
	m.Values = sync.OnceValues(m.readValues)

	calls := map[string]*Call{}
	for _, f := range m.files {
		if !f.mayCall && !f.mayWrite {
			continue
		}
		body, err := f.body()
		if err != nil {
			return nil, err
		}
		if err := addCalls(calls, body, f.override); err != nil {
			return nil, err
		}
		if f.mayWrite {
			m.Writes = append(m.Writes, findWrites(body)...)
		}
	}
	m.Calls = slices.SortedFunc(maps.Values(calls), func(a, b *Call) int { return cmp.Compare(a.Name, b.Name) })
	for _, call := range m.Calls {
		if call.Source == nil {
			return nil, Errorf(call.At, "module %q has no source", call.Name)
		}
	}
	return m, nil
}

// checkLetterCase refuses a module block whose first word has capitals, since it would
// otherwise be left out in silence.
func checkLetterCase(body hcl.Body) error {
	check := func(kind string, at hcl.Range) error {
		if kind != "module" && strings.EqualFold(kind, "module") {
			return Errorf(at, "%q is not a kind of block: write it in lower case", kind)
		}
		return nil
	}
	if large, ok := body.(largeBody); ok && !large.isJSON {
		return eachItem(large.span, func(found item) error {
			if !found.isBlock {
				return nil
			}
			return check(found.name, found.header.location())
		})
	}
	if native, ok := body.(*hclsyntax.Body); ok {
		for _, block := range native.Blocks {
			if err := check(block.Type, block.TypeRange); err != nil {
				return err
			}
		}
	}
	return nil
}

func addCalls(calls map[string]*Call, body hcl.Body, override bool) error {
	if err := checkLetterCase(body); err != nil {
		return err
	}
	return eachBlock(body, hcl.BlockHeaderSchema{Type: "module", LabelNames: []string{"name"}}, func(block *hcl.Block) error {
		name := block.Labels[0]
		call := calls[name]
		switch {
		case !hclsyntax.ValidIdentifier(name):
			return errBadName(block)
		case override && call == nil:
			return Errorf(block.DefRange, "there is no module %q to override", name)
		case !override && call != nil:
			return Errorf(block.DefRange, "module %q is already defined at %s", name, Position("", call.At))
		case call == nil && len(calls) == MaxCalls:
			return &Error{block.DefRange, fault.Errorf(fault.ErrLimit, "the module has more than %d calls", MaxCalls)}
		case call == nil:
			call = &Call{Name: name, At: block.DefRange, Arguments: hcl.Attributes{}}
			calls[name] = call
		}
		call.merge(block.Body)
		return nil
	})
}

// errBadName guards the file system too: a call's name becomes a directory's.
func errBadName(block *hcl.Block) error {
	return Errorf(block.DefRange, "%.80q cannot name a %s: use letters, digits, _ and -, and start with a letter", block.Labels[0], block.Type)
}

// merge adds a block's arguments, which replace any earlier ones of the same name.
func (c *Call) merge(body hcl.Body) {
	maps.Copy(c.Arguments, attributes(body))
	c.Source, c.Version = expressionOf(c.Arguments["source"]), expressionOf(c.Arguments["version"])
}

// expressionOf returns nil for an attribute that is not there.
func expressionOf(attr *hcl.Attribute) hcl.Expression {
	if attr == nil {
		return nil
	}
	return attr.Expr
}

func (m *Module) readValues() (*Values, error) {
	values := &Values{Locals: hcl.Attributes{}, variables: map[string][]hcl.Body{}}
	for _, f := range m.files {
		if !f.mayDefine {
			continue
		}
		body, err := f.body()
		if err != nil {
			return nil, err
		}
		if err := values.add(body, f.override); err != nil {
			return nil, err
		}
	}
	return values, nil
}

func (v *Values) add(body hcl.Body, override bool) error {
	err := eachBlock(body, hcl.BlockHeaderSchema{Type: "locals"}, func(block *hcl.Block) error {
		for name, attr := range attributes(block.Body) {
			if earlier := v.Locals[name]; earlier != nil && !override {
				return Errorf(attr.NameRange, "local.%s is already defined at %s", name, Position("", earlier.NameRange))
			}
			v.Locals[name] = attr
		}
		return nil
	})
	if err != nil {
		return err
	}
	return eachBlock(body, hcl.BlockHeaderSchema{Type: "variable", LabelNames: []string{"name"}}, func(block *hcl.Block) error {
		name := block.Labels[0]
		if v.variables[name] != nil && !override {
			return Errorf(block.DefRange, "variable %q is declared twice", name)
		}
		v.variables[name] = append(v.variables[name], block.Body)
		return nil
	})
}

// eachBlock visits the blocks of one kind. For a large file it builds no list of
// them, which would be large too.
func eachBlock(body hcl.Body, kind hcl.BlockHeaderSchema, visit func(*hcl.Block) error) error {
	if large, ok := body.(largeBody); ok {
		return large.eachBlock(kind, visit)
	}
	found, err := blocks(body, kind.Type, kind.LabelNames...)
	if err != nil {
		return err
	}
	for _, block := range found {
		if err := visit(block); err != nil {
			return err
		}
	}
	return nil
}

func blocks(body hcl.Body, kind string, labels ...string) (hcl.Blocks, error) {
	content, _, diags := body.PartialContent(&hcl.BodySchema{Blocks: []hcl.BlockHeaderSchema{{Type: kind, LabelNames: labels}}})
	return content.Blocks, FromDiagnostics(diags)
}

// attributes returns a body's attributes, whatever blocks stand beside them.
func attributes(body hcl.Body) hcl.Attributes {
	found, _ := body.JustAttributes()
	return found
}
