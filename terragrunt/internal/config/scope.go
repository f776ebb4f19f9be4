package config

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"

	"github.com/modfetch/modfetch/hint"
	"github.com/modfetch/modfetch/internal/eval"
	"github.com/modfetch/modfetch/internal/fault"
	"github.com/modfetch/modfetch/internal/tfconfig"
)

// maxSteps bounds the values that are computed for one unit or stack.
const maxSteps = 200_000

// An evaluation is the work on one unit or stack, for one goroutine at a time.
type evaluation struct {
	reader *Reader
	scopes map[site]*scope
	chain  eval.Chain
	steps  int
	// readEnvironment says that get_env has returned a variable, which may be a secret.
	readEnvironment bool
}

// A site is a file together with what its path functions start from.
type site struct {
	path string
	// config is the file that is being read. It is path, or a file that includes path.
	config string
	// original is the unit or stack that the reading began with.
	original string
	included bool
}

// A scope is a file as one unit or stack sees it.
type scope struct {
	*evaluation
	site
	file *file

	results   eval.Lazy[key, result]
	verdicts  eval.Lazy[key, verdict]
	functions *hcl.EvalContext
	// current is the expression whose functions are being called.
	current *frame

	includes       []include
	includesErr    error
	includesBegun  bool
	components     []component
	componentsErr  error
	componentsDone bool
}

// A frame is the evaluation of one expression.
type frame struct {
	expr hcl.Expression
	// unknown is why a function has returned an unknown value.
	unknown error
	// mistake is the first such reason for which Terragrunt would fail.
	mistake error
	// trying counts the calls of try and can that are under way.
	trying int
}

// A key is a path of names, each followed by a zero byte.
type key string

func (k key) String() string {
	return strings.ReplaceAll(strings.TrimSuffix(string(k), "\x00"), "\x00", ".")
}

// begin starts the evaluation of a unit or a stack.
func (r *Reader) begin(path string) (*scope, error) {
	path, err := filepath.Abs(path)
	if err != nil {
		return nil, err
	}
	e := &evaluation{reader: r, scopes: map[site]*scope{}}
	return e.scope(site{path: path, config: path, original: path})
}

func (e *evaluation) scope(at site) (*scope, error) {
	if e.scopes[at] == nil {
		e.scopes[at] = &scope{evaluation: e, site: at, file: e.reader.open(at.path)}
	}
	return e.scopes[at], e.scopes[at].file.err
}

// dir is the directory of the file itself, and configDir is that of get_terragrunt_dir.
func (s *scope) dir() string       { return filepath.Dir(s.path) }
func (s *scope) configDir() string { return filepath.Dir(s.config) }

func errorAt(at hcl.Range, err error) error { return fmt.Errorf("%s: %w", position(at), err) }

// remember computes the value at a path once.
func (s *scope) remember(path []string, at hcl.Range, compute func() result) result {
	value, err := s.results.Get(&s.chain, key(strings.Join(path, "\x00")+"\x00"), func() result {
		if s.steps++; s.steps > maxSteps {
			return failed(errorAt(at, fault.Errorf(fault.ErrLimit, "the configuration needs more than %d values", maxSteps)))
		}
		return compute()
	})
	if err != nil {
		return failed(errorAt(at, err))
	}
	return value
}

// evaluate computes the whole of expr.
func (s *scope) evaluate(expr hcl.Expression) result {
	environment, leave := s.enter(&frame{expr: expr})
	defer leave()
	value, err := environment.Evaluate(expr)
	return result{value: value, err: err}
}

// enter makes a frame the current one, until leave is called.
func (s *scope) enter(current *frame) (environment eval.Environment, leave func()) {
	outer := s.current
	s.current = current
	environment = eval.Environment{
		Resolve:    s.resolve,
		Unknown:    func() error { return current.unknown },
		UsedSecret: func() bool { return s.readEnvironment },
	}
	if _, isNative := current.expr.(hclsyntax.Expression); !isNative || len(callsIn(current.expr)) > 0 {
		environment.Functions = s.allFunctions()
	}
	return environment, func() { s.current = outer }
}

func callsIn(expr hcl.Expression) []*hclsyntax.FunctionCallExpr {
	var calls []*hclsyntax.FunctionCallExpr
	if native, ok := expr.(hclsyntax.Expression); ok {
		_ = hclsyntax.VisitAll(native, func(node hclsyntax.Node) hcl.Diagnostics { // It fails only if this function does.
			if call, ok := node.(*hclsyntax.FunctionCallExpr); ok {
				calls = append(calls, call)
			}
			return nil
		})
	}
	return calls
}

// leadingNames returns the names that a traversal starts with.
func leadingNames(traversal hcl.Traversal) []string {
	var names []string
	for _, step := range traversal {
		switch step := step.(type) {
		case hcl.TraverseRoot:
			names = append(names, step.Name)
		case hcl.TraverseAttr:
			names = append(names, step.Name)
		case hcl.TraverseIndex:
			if step.Key.Type() != cty.String {
				return names
			}
			names = append(names, step.Key.AsString())
		default:
			return names
		}
	}
	return names
}

func (s *scope) resolve(traversal hcl.Traversal) ([]string, cty.Value, error) {
	path := leadingNames(traversal)
	found := s.lookUp(path, traversal.SourceRange())
	if !found.exists() {
		// The evaluator then reports the first name that is missing, and try can catch that.
		path = path[:len(path)-found.missing+1]
	}
	return path, found.value, found.err
}

// lookUp returns what a reference at a place stands for.
func (s *scope) lookUp(path []string, at hcl.Range) result {
	return s.remember(path, at, func() result {
		switch rest := path[1:]; path[0] {
		case "local":
			return s.attributes(s.file.find("locals", ""), rest)
		case "values":
			return s.values(rest)
		case "include":
			return s.exposed(rest)
		case "feature":
			return s.features(rest)
		case "unit", "stack":
			return s.componentPaths(path[0], rest)
		case "dependency":
			return failed(neverRun(at, strings.Join(path[:min(len(path), 2)], "."), "needs the state of another unit"))
		}
		return absent(path)
	})
}

// A skipped error is about something that modfetch leaves out, and that Terragrunt evaluates.
type skipped struct{ error }

func (s skipped) Unwrap() error { return s.error }

// isMistake reports whether Terragrunt would fail too.
func isMistake(err error) bool { return err != nil && !errors.As(err, new(skipped)) }

func neverRun(at hcl.Range, what, why string) error {
	return hint.With(skipped{tfconfig.Errorf(at, "%s %s, so modfetch does not evaluate it", what, why)},
		"build sources from locals, included files, values and get_env")
}

// attributes returns what is at path in the attributes of b, which may be nil.
func (s *scope) attributes(b *block, path []string) result {
	return object(path, b.attributeNames, func(path []string) result {
		if expr := b.expr(path[0]); expr != nil {
			return s.part(expr, path[1:])
		}
		return absent(path)
	})
}

// values reads the file of values beside this one, which an included file does
// not share with the unit.
func (s *scope) values(path []string) result {
	values, err := s.valuesScope()
	switch {
	case err != nil:
		return failed(err)
	case values == nil:
		return result{missing: len(path) + 1}
	}
	return values.attributes(&values.file.block, path)
}

// valuesScope returns nil if there is no such file.
func (s *scope) valuesScope() (values *scope, err error) {
	at := s.site
	at.path = filepath.Join(s.dir(), ValuesFile)
	if at.path != s.path && s.reader.exists(at.path) {
		values, err = s.scope(at)
	}
	return values, err
}

// features returns the flags that the file and those merged into it declare, and
// those that TG_FEATURE sets.
func (s *scope) features(path []string) result {
	layers, err := s.layers()
	if err != nil {
		return failed(err)
	}
	given := pairs(firstVariable("TG_FEATURE", "TERRAGRUNT_FEATURE"))
	names := func() []string {
		var names []string
		for name := range given {
			names = append(names, name)
		}
		for _, layer := range layers {
			for _, flag := range layer.file.all("feature") {
				names = append(names, flag.label)
			}
		}
		slices.Sort(names)
		return names
	}
	return object(path, names, func(path []string) result {
		flag := absent(path)
		for _, layer := range layers {
			if expr := layer.file.find("feature", path[0]).expr("default"); expr != nil {
				flag = layer.evaluate(expr)
				break
			}
		}
		if text, ok := given[path[0]]; ok {
			flag = s.givenFeature(path[0], text, flag)
		}
		if flag.exists() {
			flag.value = cty.ObjectVal(map[string]cty.Value{"name": cty.StringVal(path[0]), "value": flag.value})
			return flag.at(path[1:])
		}
		return flag
	})
}

// givenFeature keeps a flag's value as text, unless its default is a boolean.
func (s *scope) givenFeature(name, text string, byDefault result) result {
	if byDefault.exists() && byDefault.value.Type() == cty.DynamicPseudoType && byDefault.err != nil {
		return byDefault
	}
	if !byDefault.exists() || byDefault.value.Type() != cty.Bool {
		return known(cty.StringVal(text))
	}
	on, err := strconv.ParseBool(text)
	if err != nil {
		return failed(tfconfig.Errorf(s.file.at, "TG_FEATURE must set %s to true or false", name))
	}
	return known(cty.BoolVal(on))
}

// firstVariable returns the first of these environment variables that is not empty.
func firstVariable(names ...string) string {
	for _, name := range names {
		if value := os.Getenv(name); value != "" {
			return value
		}
	}
	return ""
}

// pairs splits a list like a=1,b=2.
func pairs(list string) map[string]string {
	found := map[string]string{}
	for pair := range strings.SplitSeq(list, ",") {
		if name, value, ok := strings.Cut(pair, "="); ok {
			found[strings.TrimSpace(name)] = strings.TrimSpace(value)
		}
	}
	return found
}
