package config

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strings"

	"github.com/hashicorp/go-version"
	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/ext/customdecode"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/function"
	ctyjson "github.com/zclconf/go-cty/cty/json"

	"github.com/modfetch/modfetch/internal/eval"
	"github.com/modfetch/modfetch/internal/tfconfig"
)

// allFunctions returns Terraform's functions and Terragrunt's own. Those of
// Terraform read files from the directory of the file that calls them, also if it
// is included.
func (s *scope) allFunctions() *hcl.EvalContext {
	if s.functions != nil {
		return s.functions
	}
	find := func(name string) (tfconfig.Dir, error) { return s.reader.Locate(absolute(s.dir(), name)), nil }
	s.functions = eval.WithFileFunctions(s.reader.pure(), tfconfig.Dir{Root: filepath.Dir(s.original)}, find).NewChild()
	needVars := []string{"apply", "console", "destroy", "import", "plan", "push", "refresh"}
	s.functions.Functions = map[string]function.Function{
		"get_terragrunt_dir":          constant(s.configDir()),
		"get_original_terragrunt_dir": constant(filepath.Dir(s.original)),
		"find_in_parent_folders":      ofTexts(s.findInParentFolders),
		"get_parent_terragrunt_dir":   pathFunction(s.includedDir, func(dir string) string { return dir }),
		"path_relative_to_include":    pathFunction(s.includedDir, s.wayFrom),
		"path_relative_from_include":  pathFunction(s.includedDir, s.wayTo),
		"get_repo_root":               pathFunction(s.repoRoot, func(dir string) string { return dir }),
		"get_path_from_repo_root":     pathFunction(s.repoRoot, s.wayFrom),
		"get_path_to_repo_root":       pathFunction(s.repoRoot, s.wayTo),

		"get_env":                        ofTexts(s.getEnv),
		"get_platform":                   constant(runtime.GOOS),
		"get_terragrunt_source_cli_flag": constant(sourceOverride()),
		"read_terragrunt_config":         ofValues(s.readConfig),
		"read_tfvars_file":               ofTexts(s.readVarFile),
		"sops_decrypt_file":              ofTexts(s.decryptFile),
		"mark_as_read":                   ofTexts(markAsRead),
		"constraint_check":               ofTexts(constraintCheck),
		"deep_merge":                     ofValues(deepMerge),
		"try":                            s.trying("try"),
		"can":                            s.trying("can"),

		"get_terraform_commands_that_need_vars":        constantList(needVars...),
		"get_terraform_commands_that_need_locking":     constantList("apply", "destroy", "import", "plan", "refresh", "taint", "untaint"),
		"get_terraform_commands_that_need_input":       constantList("apply", "import", "init", "plan", "refresh"),
		"get_terraform_commands_that_need_parallelism": constantList("apply", "plan", "destroy"),
	}
	for why, names := range map[string][]string{
		"runs a command":              {"run_cmd"},
		"decrypts a secret":           {"rsadecrypt"},
		"asks AWS":                    {"get_aws_account_alias", "get_aws_account_id", "get_aws_caller_identity_arn", "get_aws_caller_identity_user_id"},
		"differs from run to run":     {"get_terraform_command", "get_terraform_cli_args", "uuid", "bcrypt"},
		"is known to Terragrunt only": {"get_working_dir", "get_default_retryable_errors", "mark_glob_as_read"},
	} {
		for _, name := range names {
			s.functions.Functions[name] = ofValues(func([]cty.Value) (cty.Value, error) {
				return s.unknown(neverRun(s.placeOfCall(name), name, why)), nil
			})
		}
	}
	return s.functions
}

type implementation = func(args []cty.Value) (cty.Value, error)

func newFunction(param function.Parameter, impl implementation) function.Function {
	return function.New(&function.Spec{
		VarParam: &param,
		Type:     function.StaticReturnType(cty.DynamicPseudoType),
		Impl:     func(args []cty.Value, _ cty.Type) (cty.Value, error) { return impl(args) },
	})
}

func ofTexts(impl implementation) function.Function {
	return newFunction(function.Parameter{Name: "text", Type: cty.String}, impl)
}

func ofValues(impl implementation) function.Function {
	return newFunction(function.Parameter{Name: "value", Type: cty.DynamicPseudoType, AllowNull: true, AllowDynamicType: true}, impl)
}

func constant(text string) function.Function {
	return ofTexts(func([]cty.Value) (cty.Value, error) { return cty.StringVal(text), nil })
}

func constantList(texts ...string) function.Function {
	return ofTexts(func([]cty.Value) (cty.Value, error) {
		var list []cty.Value
		for _, text := range texts {
			list = append(list, cty.StringVal(text))
		}
		return cty.ListVal(list), nil
	})
}

func plainf(format string, args ...any) error { return eval.Plain{Err: fmt.Errorf(format, args...)} }

// A missing error says that a variable or a file which a function is to read does not exist.
type missing struct{ error }

func (m missing) Unwrap() error      { return m.error }
func (missing) Is(target error) bool { return target == fs.ErrNotExist }

func missingf(format string, args ...any) error {
	return eval.Plain{Err: missing{fmt.Errorf(format, args...)}}
}

// unknown notes why a function has no value.
func (s *scope) unknown(reason error) cty.Value {
	if s.current.unknown == nil {
		s.current.unknown = reason
	}
	if s.current.mistake == nil && isMistake(reason) {
		s.current.mistake = reason
	}
	return cty.DynamicVal
}

// placeOfCall finds a function in the current expression, since no function is told its place.
func (s *scope) placeOfCall(name string) hcl.Range {
	for _, call := range callsIn(s.current.expr) {
		if call.Name == name {
			return call.Range()
		}
	}
	return s.current.expr.Range()
}

// trying wraps try or can, so that functions know when a failure would be caught.
func (s *scope) trying(name string) function.Function {
	original := s.reader.pure().Functions[name]
	return function.New(&function.Spec{
		Params: original.Params(), VarParam: original.VarParam(),
		Type: function.StaticReturnType(cty.DynamicPseudoType),
		Impl: func(args []cty.Value, _ cty.Type) (cty.Value, error) {
			s.current.trying++
			defer func() { s.current.trying-- }()
			config, isRead := tryToReadConfig(args)
			switch {
			case !isRead:
				return original.Call(args)
			case name == "can":
				return cty.True, nil
			}
			return config, nil
		},
	})
}

// tryToReadConfig evaluates the first argument of try or can, if that is a configuration or a
// part of one. Those functions would make all of it unknown, if any of it is.
func tryToReadConfig(args []cty.Value) (config cty.Value, isRead bool) {
	if len(args) == 0 {
		return cty.NilVal, false
	}
	first := customdecode.ExpressionClosureFromVal(args[0])
	expr := first.Expression
	if part, ok := expr.(*hclsyntax.RelativeTraversalExpr); ok {
		expr = part.Source
	}
	if call, ok := expr.(*hclsyntax.FunctionCallExpr); !ok || call.Name != "read_terragrunt_config" {
		return cty.NilVal, false
	}
	config, diags := first.Value()
	return config, !diags.HasErrors() && config.IsKnown()
}

func pathFunction(find func([]cty.Value) (string, error), spell func(dir string) string) function.Function {
	return ofTexts(func(args []cty.Value) (cty.Value, error) {
		dir, err := find(args)
		return cty.StringVal(spell(dir)), err
	})
}

func (s *scope) wayFrom(dir string) string { return relative(dir, s.configDir()) }
func (s *scope) wayTo(dir string) string   { return relative(s.configDir(), dir) }

// repoRoot finds what "git rev-parse --show-toplevel" would print.
func (s *scope) repoRoot([]cty.Value) (string, error) {
	root := s.reader.repoRoots.Get(s.configDir(), func() string {
		unlinked, err := tfconfig.Dir{Path: filepath.ToSlash(s.configDir())}.Follow(".")
		if err != nil {
			return ""
		}
		for dir := range ancestors(filepath.FromSlash(unlinked.Path)) {
			entry := filepath.Join(dir, ".git")
			if info := s.reader.stat(entry); info != nil && (!info.IsDir() || s.reader.exists(filepath.Join(entry, "HEAD"))) {
				return dir
			}
		}
		return ""
	})
	if root == "" {
		return "", missingf("%s is not in a git repository", s.reader.Name(s.configDir()))
	}
	return root, nil
}

func (s *scope) findInParentFolders(args []cty.Value) (cty.Value, error) {
	if len(args) > 2 {
		return cty.NilVal, plainf("it takes a name and perhaps a fallback")
	}
	name := ""
	if len(args) > 0 {
		name = args[0].AsString()
	}
	for dir := range ancestors(filepath.Dir(s.configDir())) {
		candidate := filepath.Join(dir, name)
		if name == "" {
			candidate, _ = s.reader.UnitIn(dir)
		}
		if s.reader.exists(candidate) {
			return cty.StringVal(candidate), nil
		}
	}
	if len(args) == 2 {
		return args[1], nil
	}
	if name == "" {
		name = UnitFile
	}
	return cty.NilVal, missingf("no directory above %s holds %s", s.reader.Name(s.configDir()), name)
}

func (s *scope) getEnv(args []cty.Value) (cty.Value, error) {
	if len(args) == 0 || len(args) > 2 || args[0].AsString() == "" {
		return cty.NilVal, plainf("it takes a name and perhaps a default")
	}
	if value, isSet := os.LookupEnv(args[0].AsString()); isSet {
		s.readEnvironment = true
		return cty.StringVal(value), nil
	}
	if len(args) == 2 {
		return args[1], nil
	}
	err := missingf("the environment variable %s is not set", args[0].AsString())
	if s.current.trying > 0 {
		return cty.NilVal, err
	}
	// Often it is a password that only a later step is given, and that no source needs.
	return s.unknown(tfconfig.Errorf(s.placeOfCall("get_env"), "%w", err)), nil
}

// readConfig is read_terragrunt_config where [scope.part] cannot tell what is needed of the file.
func (s *scope) readConfig(args []cty.Value) (cty.Value, error) {
	if len(args) == 0 || len(args) > 2 || args[0].IsNull() || args[0].Type() != cty.String {
		return cty.NilVal, plainf("it takes a path and perhaps a default")
	}
	target := s.configFile(args[0].AsString())
	if len(args) == 2 && !s.reader.exists(target) {
		return args[1], nil
	}
	other, err := s.read(target)
	if err != nil && !s.reader.exists(target) {
		return cty.NilVal, missingf("%w", err)
	}
	if err != nil {
		return s.unknown(err), nil
	}
	if s.current.trying > 0 {
		// Terragrunt evaluates the whole file, and takes the next argument if any of it fails.
		switch v := other.judge(); {
		case v.failure != nil:
			return cty.NilVal, missingf("%w", v.failure)
		case v.doubt != nil:
			return s.unknown(v.doubt), nil
		}
	}
	whole := other.document(nil)
	if whole.err != nil {
		s.unknown(whole.err)
	}
	return whole.value, nil
}

// readVarFile returns a file of variables as JSON text.
func (s *scope) readVarFile(args []cty.Value) (cty.Value, error) {
	if len(args) != 1 {
		return cty.NilVal, plainf("it takes a path")
	}
	path := absolute(s.configDir(), args[0].AsString())
	parsed := s.reader.open(path)
	switch {
	case !s.reader.exists(path):
		return cty.NilVal, missingf("%w", parsed.err)
	case parsed.err != nil:
		return s.unknown(parsed.err), nil
	case strings.HasSuffix(path, "json"):
		return cty.StringVal(string(parsed.text)), nil
	}
	values := map[string]cty.Value{}
	for name, attribute := range parsed.attributes {
		value, diags := attribute.Expr.Value(nil)
		if diags.HasErrors() {
			return cty.NilVal, tfconfig.FromDiagnostics(diags)
		}
		values[name] = value
	}
	text, err := ctyjson.SimpleJSONValue{Value: cty.ObjectVal(values)}.MarshalJSON()
	return cty.StringVal(string(text)), err
}

// decryptFile decrypts nothing. But for try and can, it fails if the file does not exist.
func (s *scope) decryptFile(args []cty.Value) (cty.Value, error) {
	// In a stack, Terragrunt may start from the directory in which it was run.
	if s.current.trying > 0 && len(args) == 1 && filepath.Base(s.config) != StackFile {
		if path := absolute(s.configDir(), args[0].AsString()); !s.reader.exists(path) {
			return cty.NilVal, missingf("%s does not exist", s.reader.Name(path))
		}
	}
	const name = "sops_decrypt_file"
	return s.unknown(neverRun(s.placeOfCall(name), name, "decrypts a secret")), nil
}

func markAsRead(args []cty.Value) (cty.Value, error) {
	if len(args) != 1 {
		return cty.NilVal, plainf("it takes a path")
	}
	return args[0], nil
}

func constraintCheck(args []cty.Value) (cty.Value, error) {
	if len(args) != 2 {
		return cty.NilVal, plainf("it takes a version and a constraint")
	}
	given, versionErr := version.NewSemver(args[0].AsString())
	constraint, constraintErr := version.NewConstraint(args[1].AsString())
	if err := errors.Join(versionErr, constraintErr); err != nil {
		return cty.NilVal, err
	}
	return cty.BoolVal(constraint.Check(given)), nil
}

func deepMerge(args []cty.Value) (cty.Value, error) {
	merged := cty.EmptyObjectVal
	for _, arg := range args {
		if isMap(arg) {
			merged = mergeDeeply(merged, arg)
		} else if !arg.IsNull() {
			return cty.NilVal, plainf("it takes maps")
		}
	}
	return merged, nil
}
