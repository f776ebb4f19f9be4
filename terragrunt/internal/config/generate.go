package config

import (
	"bytes"
	"maps"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/hashicorp/hcl/v2/hclwrite"
	"github.com/zclconf/go-cty/cty"

	"github.com/modfetch/modfetch/internal/tfconfig"
)

// placeholder stands for an unknown part of a generated file. It is valid in a
// string, in a comment and as an expression.
const placeholder = "known_only_when_terragrunt_runs"

// A Generated is a Terraform file that a generate block writes to the working directory.
type Generated struct {
	// Path is taken from the working directory, unless it is absolute.
	Path string
	// Contents is for reading module calls, locals and variables, and not for writing
	// to the disk. An attribute that needs a command has become a reference that
	// cannot be evaluated. It is empty if nothing is known of the file.
	Contents string
	// Hidden, if set, says why the file may have module calls that Contents lacks.
	Hidden error
	// IfExists is overwrite, overwrite_terragrunt, skip or error.
	IfExists string
	// At is where the block is, as FILE:LINE.
	At string
}

// Generated returns the files of configuration and of variables that the unit's
// generate blocks write, without those that are disabled. It fails only if a file
// that may call modules cannot be read.
func (u *Unit) Generated() ([]Generated, error) {
	u.mu.Lock()
	defer u.mu.Unlock()
	generators, err := allGenerators(u.layers)
	if err != nil {
		return nil, err
	}
	var files []Generated
	for _, name := range slices.Sorted(maps.Keys(generators)) {
		file, err := generators[name].file()
		if err != nil {
			return nil, err
		}
		if file.Path != "" {
			files = append(files, file)
		}
	}
	return files, nil
}

// A generator is a generate block, or an element of the attribute generate.
type generator struct {
	placedBlock
	// element is the key in the attribute. The block is then the whole file.
	element []string
}

func (g generator) setting(name string) result {
	if g.element != nil {
		return g.get("generate", g.element[0], name)
	}
	return g.get(name)
}

func allGenerators(layers []layer) (map[string]generator, error) {
	generators := map[string]generator{}
	for _, layer := range slices.Backward(layers) {
		for _, b := range layer.file.all("generate") {
			generators[b.label] = generator{placedBlock: placedBlock{layer.scope, b}}
		}
		if layer.file.expr("generate") == nil {
			continue
		}
		whole := layer.part(layer.file.expr("generate"), nil)
		plain, _ := whole.value.Unmark()
		if !plain.IsKnown() {
			return nil, whole.err
		}
		if isMap(plain) {
			for name := range plain.AsValueMap() {
				generators[name] = generator{placedBlock{layer.scope, &layer.file.block}, []string{name}}
			}
		}
	}
	return generators, nil
}

func generateSection(layers []layer, path []string) result {
	generators, err := allGenerators(layers)
	if err != nil {
		return failed(err)
	}
	defaults := map[string]cty.Value{
		"if_disabled": cty.StringVal("skip"), "comment_prefix": cty.StringVal("# "), "disable": cty.False, "disable_signature": cty.False,
	}
	settings := fixed("path", "if_exists", "contents", "if_disabled", "comment_prefix", "disable", "disable_signature")
	return object(path[1:], fixed(slices.Sorted(maps.Keys(generators))...), func(path []string) result {
		g, found := generators[path[0]]
		if !found {
			return absent(path)
		}
		return object(path[1:], settings, func(path []string) result {
			value := g.setting(path[0])
			if byDefault, has := defaults[path[0]]; has && !value.isSet() {
				value = known(byDefault)
			}
			return value.at(path[1:])
		})
	})
}

// file returns the zero value if the generator writes nothing that init reads.
func (g generator) file() (Generated, error) {
	file := Generated{At: position(g.at)}
	var pathErr, existsErr error
	if file.Path, pathErr = g.setting("path").text(g.at); pathErr == nil && !isTerraformFile(file.Path) {
		return Generated{}, nil
	}
	disable, disableErr := g.setting("disable").as(cty.Bool, g.at)
	if disableErr == nil && disable.RawEquals(cty.True) {
		return Generated{}, nil
	}
	file.IfExists, existsErr = g.setting("if_exists").text(g.at)
	text, contentsErr := g.contents()
	for _, err := range []error{pathErr, disableErr, existsErr} {
		if err != nil && tfconfig.MayHoldCall(file.Path, []byte(text)) {
			return Generated{}, err
		} else if err != nil {
			return Generated{}, nil
		}
	}
	file.Contents = text
	if contentsErr != nil {
		var ok bool
		if file.Contents, ok = withoutPlaceholders(text); !ok && tfconfig.MayHoldCall(file.Path, []byte(text)) {
			return Generated{}, contentsErr
		}
		if !ok && !strings.Contains(file.Path, ".tfvars") && !g.isSpelledOut(g.expr("contents")) {
			file.Hidden = contentsErr
		}
	}
	return file, nil
}

// isSpelledOut reports whether the blocks of the text that expr gives are written in expr
// itself or in a template file, so that standIn has seen any call.
func (g generator) isSpelledOut(expr hcl.Expression) bool {
	if expr == nil {
		return false
	}
	if _, err := g.text(expr); err == nil {
		return true
	}
	switch expr := expr.(type) {
	case *hclsyntax.FunctionCallExpr:
		return expr.Name == "templatefile" || expr.Name == "jsonencode"
	case *hclsyntax.ConditionalExpr:
		return g.isSpelledOut(expr.TrueResult) && g.isSpelledOut(expr.FalseResult)
	case *hclsyntax.TemplateWrapExpr:
		return g.isSpelledOut(expr.Wrapped)
	case *hclsyntax.TemplateJoinExpr:
		return true
	case *hclsyntax.TemplateExpr:
		return !slices.ContainsFunc(expr.Parts, func(part hclsyntax.Expression) bool { return g.startsLine(part) && !g.isSpelledOut(part) })
	}
	return false
}

// startsLine reports whether a part of a template is where a block could begin.
func (g generator) startsLine(part hcl.Expression) bool {
	before := g.scope.file.text[:part.Range().Start.Byte]
	return len(bytes.Trim(before[bytes.LastIndexByte(before, '\n')+1:], " \t${~")) == 0
}

func isTerraformFile(name string) bool {
	name = strings.TrimSuffix(name, ".json")
	return strings.HasSuffix(name, ".tf") || strings.HasSuffix(name, ".tofu") || strings.HasSuffix(name, ".tfvars")
}

// contents returns the text. With an error, that has placeholders for what is unknown.
func (g generator) contents() (string, error) {
	text, err := g.setting("contents").text(g.at)
	expr := g.expr("contents")
	if err == nil || expr == nil {
		return text, err
	}
	template, isTemplate := expr.(*hclsyntax.TemplateExpr)
	if !isTemplate {
		return g.standIn(expr), err
	}
	var rendered strings.Builder
	for _, part := range template.Parts {
		text, partErr := g.text(part)
		if partErr != nil {
			text = g.standIn(part)
		}
		rendered.WriteString(text)
	}
	return rendered.String(), err
}

// standIn is the placeholder for expr. If expr or a template file that it renders spells
// out a module call, that text follows, and makes the file one that cannot be read.
func (g generator) standIn(expr hcl.Expression) string {
	texts := [][]byte{expr.Range().SliceBytes(g.scope.file.text)}
	for _, call := range callsIn(expr) {
		if call.Name == "templatefile" && len(call.Args) > 0 {
			name, _ := g.text(call.Args[0]) // Without a name or a file, nothing is known of the text.
			text, _ := tfconfig.ReadAll(g.reader.Locate(absolute(g.dir(), name)), ".")
			texts = append(texts, text)
		}
	}
	if text := bytes.Join(texts, []byte("\n")); tfconfig.MayHoldCall("", text) {
		return placeholder + " = =\n" + string(text)
	}
	return placeholder
}

// withoutPlaceholders replaces each attribute that has a placeholder in it, so that
// no address is ever made from one. It fails if one is anywhere else that counts.
func withoutPlaceholders(text string) (string, bool) {
	if _, err := tfconfig.ParseWhole("generated.tf", []byte(text)); err != nil {
		return "", false
	}
	file, diags := hclwrite.ParseConfig([]byte(text), "", hcl.InitialPos)
	if diags.HasErrors() {
		return "", false
	}
	bodies := []*hclwrite.Body{file.Body()}
	for _, b := range file.Body().Blocks() {
		if b.Type() == "module" && strings.Contains(strings.Join(b.Labels(), ""), placeholder) {
			return "", false
		}
		bodies = append(bodies, b.Body())
	}
	for _, body := range bodies {
		for name, attribute := range body.Attributes() {
			if bytes.Contains(attribute.Expr().BuildTokens(nil).Bytes(), []byte(placeholder)) {
				body.SetAttributeTraversal(name, hcl.Traversal{hcl.TraverseRoot{Name: "terragrunt"}, hcl.TraverseAttr{Name: "generated_value"}})
			}
		}
	}
	return string(file.Bytes()), true
}
