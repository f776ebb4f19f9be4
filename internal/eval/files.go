package eval

import (
	"errors"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"
	"unicode/utf8"

	"github.com/bmatcuk/doublestar/v4"
	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/convert"
	"github.com/zclconf/go-cty/cty/function"

	"github.com/modfetch/modfetch/internal/batch"
	"github.com/modfetch/modfetch/internal/tfconfig"
)

// maxTemplateDepth is how many templates may render one another in a row.
const maxTemplateDepth = 100

// A fileReader has the functions that read files.
type fileReader struct {
	find func(name string) (tfconfig.Dir, error)
	// functions are those that templates may call.
	functions     *hcl.EvalContext
	templateDepth int
}

func (r *fileReader) locate(name cty.Value) (tfconfig.Dir, error) {
	expanded, err := expandHome(name.AsString())
	if err != nil {
		return tfconfig.Dir{}, err
	}
	target, err := r.find(expanded)
	if err != nil {
		return tfconfig.Dir{}, refusal{err}
	}
	return target, nil
}

func (r *fileReader) read(name cty.Value) ([]byte, error) {
	target, err := r.locate(name)
	if err != nil {
		return nil, err
	}
	data, err := tfconfig.ReadAll(target, ".")
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, refusal{err}
	}
	return data, err
}

// encoded returns a function that gives a file's content, encoded with encode.
func (r *fileReader) encoded(encode func([]byte) string) function.Function {
	return newFunction(func(args []cty.Value) (cty.Value, error) {
		data, err := r.read(args[0])
		return cty.StringVal(encode(data)), err
	}, cty.String)
}

func (r *fileReader) file(args []cty.Value) (cty.Value, error) {
	data, err := r.read(args[0])
	if err != nil {
		return cty.NilVal, err
	}
	return textValue(data)
}

func textValue(data []byte) (cty.Value, error) {
	if !utf8.Valid(data) {
		return cty.NilVal, errors.New("the result is not UTF-8 text")
	}
	return cty.StringVal(string(data)), nil
}

func (r *fileReader) fileExists(args []cty.Value) (cty.Value, error) {
	target, err := r.locate(args[0])
	if err != nil {
		return cty.NilVal, err
	}
	info, err := fs.Stat(target, ".")
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return cty.False, nil
	case err != nil:
		return cty.NilVal, err
	case !info.Mode().IsRegular():
		return cty.NilVal, errors.New("it is not a regular file")
	}
	return cty.True, nil
}

func (r *fileReader) fileSet(args []cty.Value) (cty.Value, error) {
	// The pattern may start with "..", which no fs.FS allows.
	prefix, pattern := doublestar.SplitPattern(path.Clean(filepath.ToSlash(args[1].AsString())))
	target, err := r.locate(cty.StringVal(path.Join(args[0].AsString(), prefix)))
	if err != nil {
		return cty.NilVal, err
	}
	matches, err := doublestar.Glob(target, pattern, doublestar.WithFilesOnly())
	if err != nil || len(matches) == 0 {
		return cty.SetValEmpty(cty.String), err
	}
	names := batch.Map(matches, func(match string) cty.Value { return cty.StringVal(path.Join(".", prefix, match)) })
	return cty.SetVal(names), nil
}

func (r *fileReader) templateFile(args []cty.Value) (cty.Value, error) {
	text, err := r.read(args[0])
	if err != nil {
		return cty.NilVal, err
	}
	return r.render(args[0].AsString(), string(text), args[1])
}

func (r *fileReader) templateString(args []cty.Value) (cty.Value, error) {
	value, err := r.render("the template", args[0].AsString(), args[1])
	if err != nil {
		return cty.NilVal, err
	}
	return convert.Convert(value, cty.String)
}

func (r *fileReader) render(name, text string, variables cty.Value) (cty.Value, error) {
	if !isMap(variables) {
		return cty.NilVal, errors.New("the variables must be a map")
	}
	if r.templateDepth >= maxTemplateDepth {
		return cty.NilVal, refusal{errors.New("templates render one another too deeply")}
	}
	template, err := tfconfig.ParseTemplate(name, text)
	if err != nil {
		return cty.NilVal, refusal{err}
	}
	ctx := r.functions.NewChild()
	ctx.Variables = variables.AsValueMap()
	r.templateDepth++
	value, diags := template.Value(ctx)
	r.templateDepth--
	for _, diag := range diags {
		// Passing the refusal on as it is keeps the message short at any depth.
		if cause := refusalIn(diag); cause != nil {
			return cty.NilVal, cause
		}
	}
	return value, tfconfig.FromDiagnostics(diags)
}

func pathExpand(args []cty.Value) (cty.Value, error) {
	name, err := expandHome(args[0].AsString())
	return cty.StringVal(name), err
}

func expandHome(name string) (string, error) {
	rest, found := strings.CutPrefix(name, "~")
	if !found {
		return name, nil
	}
	if rest != "" && rest[0] != '/' && rest[0] != '\\' {
		return "", errors.New("~ cannot name another user's home directory")
	}
	home, err := os.UserHomeDir()
	if err != nil {
		return "", refusal{err}
	}
	return filepath.Join(home, rest), nil
}
