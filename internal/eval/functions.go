package eval

import (
	"crypto/md5"  //nolint:gosec // The language has these hashes.
	"crypto/sha1" //nolint:gosec // The language has these hashes.
	"crypto/sha256"
	"crypto/sha512"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"maps"
	"net/url"
	"path/filepath"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/ext/customdecode"
	"github.com/hashicorp/hcl/v2/ext/tryfunc"
	"github.com/hashicorp/hcl/v2/ext/typeexpr"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	yaml "github.com/zclconf/go-cty-yaml"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/function"
	"github.com/zclconf/go-cty/cty/function/stdlib"

	"github.com/modfetch/modfetch/internal/tfconfig"
)

// PureFunctions returns the functions of the language that depend on no directory.
// Goroutines may share them. It leaves out those whose result the tool would not
// repeat (uuid, bcrypt, plantimestamp), and rsadecrypt, whose result is a secret.
func PureFunctions() *hcl.EvalContext {
	anyList := cty.List(cty.DynamicPseudoType)
	table := map[string]function.Function{
		"abs": stdlib.AbsoluteFunc, "ceil": stdlib.CeilFunc, "floor": stdlib.FloorFunc, "log": stdlib.LogFunc,
		"max": stdlib.MaxFunc, "min": stdlib.MinFunc, "parseint": stdlib.ParseIntFunc, "pow": stdlib.PowFunc,
		"signum": stdlib.SignumFunc, "sum": newFunction(sum, cty.List(cty.Number)),

		"chomp": stdlib.ChompFunc, "format": stdlib.FormatFunc, "formatlist": stdlib.FormatListFunc,
		"formatdate": stdlib.FormatDateFunc, "indent": stdlib.IndentFunc, "join": stdlib.JoinFunc,
		"lower": stdlib.LowerFunc, "regex": stdlib.RegexFunc, "regexall": stdlib.RegexAllFunc,
		"split": stdlib.SplitFunc, "strrev": stdlib.ReverseFunc, "substr": stdlib.SubstrFunc,
		"timeadd": stdlib.TimeAddFunc, "title": stdlib.TitleFunc, "trim": stdlib.TrimFunc,
		"trimprefix": stdlib.TrimPrefixFunc, "trimspace": stdlib.TrimSpaceFunc, "trimsuffix": stdlib.TrimSuffixFunc,
		"upper": stdlib.UpperFunc, "replace": newFunction(replace, cty.String, cty.String, cty.String),
		"startswith": textPredicate(strings.HasPrefix), "endswith": textPredicate(strings.HasSuffix),
		"strcontains": textPredicate(strings.Contains),
		"timecmp":     newFunction(timeCompare, cty.String, cty.String), "timestamp": newFunction(timestamp),

		"chunklist": stdlib.ChunklistFunc, "coalescelist": stdlib.CoalesceListFunc, "compact": stdlib.CompactFunc,
		"concat": stdlib.ConcatFunc, "contains": stdlib.ContainsFunc, "distinct": stdlib.DistinctFunc,
		"element": stdlib.ElementFunc, "flatten": stdlib.FlattenFunc, "keys": stdlib.KeysFunc,
		"merge": stdlib.MergeFunc, "range": stdlib.RangeFunc, "reverse": stdlib.ReverseListFunc,
		"setintersection": stdlib.SetIntersectionFunc, "setsubtract": stdlib.SetSubtractFunc,
		"setunion": stdlib.SetUnionFunc, "slice": stdlib.SliceFunc, "sort": stdlib.SortFunc,
		"values": stdlib.ValuesFunc, "zipmap": stdlib.ZipmapFunc,
		"coalesce": variadic(coalesce), "lookup": variadic(lookup),
		"index":   newFunction(index, cty.DynamicPseudoType, cty.DynamicPseudoType),
		"length":  newFunction(length, cty.DynamicPseudoType),
		"one":     newFunction(one, cty.DynamicPseudoType),
		"alltrue": newFunction(allTrue, cty.List(cty.Bool)), "anytrue": newFunction(anyTrue, cty.List(cty.Bool)),
		"setproduct": stdlib.SetProductFunc, "transpose": newFunction(transpose, cty.Map(cty.List(cty.String))),
		"matchkeys": newFunction(matchKeys, anyList, anyList, anyList),

		"tobool": stdlib.MakeToFunc(cty.Bool), "tonumber": stdlib.MakeToFunc(cty.Number),
		"tostring": stdlib.MakeToFunc(cty.String), "tolist": stdlib.MakeToFunc(cty.List(cty.DynamicPseudoType)),
		"tomap": stdlib.MakeToFunc(cty.Map(cty.DynamicPseudoType)), "toset": stdlib.MakeToFunc(cty.Set(cty.DynamicPseudoType)),
		"try": unknownOnRefusal(tryfunc.TryFunc), "can": unknownOnRefusal(tryfunc.CanFunc), "convert": typeexpr.ConvertFunc,
		"sensitive": markFunction(markSensitive), "nonsensitive": markFunction(nonSensitive), "issensitive": markFunction(isSensitive),
		"ephemeralasnull": markFunction(ephemeralAsNull),

		"cidrhost": networkFunction(cidrHost, cty.Number), "cidrnetmask": networkFunction(cidrNetmask),
		"cidrsubnet": networkFunction(cidrSubnet, cty.Number, cty.Number), "cidrsubnets": cidrSubnets(),
		"cidrcontains": networkFunction(cidrContains, cty.String),

		"csvdecode": stdlib.CSVDecodeFunc, "jsondecode": stdlib.JSONDecodeFunc, "jsonencode": stdlib.JSONEncodeFunc,
		"yamldecode": yaml.YAMLDecodeFunc, "yamlencode": yaml.YAMLEncodeFunc, "urlencode": textFunction(url.QueryEscape),
		"urldecode": newFunction(urlDecode, cty.String), "uuidv5": newFunction(uuidV5, cty.String, cty.String),
		"base64encode": encoded(base64.StdEncoding.EncodeToString), "base64decode": newFunction(base64Decode, cty.String),
		"base64gzip": encoded(base64Gzip), "base64gunzip": newFunction(base64Gunzip, cty.String),
		"textencodebase64": newFunction(textEncodeBase64, cty.String, cty.String),
		"textdecodebase64": newFunction(textDecodeBase64, cty.String, cty.String),

		"basename": textFunction(filepath.Base), "dirname": textFunction(filepath.Dir),
		"pathexpand": newFunction(pathExpand, cty.String),
	}
	for name, encode := range digests() {
		table[name] = encoded(encode)
	}
	return withFunctions(nil, table)
}

// WithFileFunctions adds the functions that read files to the pure ones, for one
// goroutine at a time. The function find says where a file is, or refuses it.
// Absolute paths are made from dir's root.
func WithFileFunctions(pure *hcl.EvalContext, dir tfconfig.Dir, find func(name string) (tfconfig.Dir, error)) *hcl.EvalContext {
	files := &fileReader{find: find}
	table := map[string]function.Function{
		"abspath": textFunction(dir.Absolute),
		"file":    newFunction(files.file, cty.String), "filebase64": files.encoded(base64.StdEncoding.EncodeToString),
		"fileexists": newFunction(files.fileExists, cty.String), "fileset": newFunction(files.fileSet, cty.String, cty.String),
		"templatefile":   newFunction(files.templateFile, cty.String, cty.DynamicPseudoType),
		"templatestring": newFunction(files.templateString, cty.String, cty.DynamicPseudoType),
	}
	for name, encode := range digests() {
		table["file"+name] = files.encoded(encode)
	}
	files.functions = withFunctions(pure, table)
	return files.functions
}

func digests() map[string]func([]byte) string {
	toHex, toBase64 := hex.EncodeToString, base64.StdEncoding.EncodeToString
	return map[string]func([]byte) string{
		"md5": digest(md5.New, toHex), "sha1": digest(sha1.New, toHex), "sha256": digest(sha256.New, toHex), "sha512": digest(sha512.New, toHex),
		"base64sha256": digest(sha256.New, toBase64), "base64sha512": digest(sha512.New, toBase64),
	}
}

func withFunctions(parent *hcl.EvalContext, table map[string]function.Function) *hcl.EvalContext {
	ctx := parent.NewChild()
	ctx.Functions = maps.Clone(table)
	for name, each := range table {
		ctx.Functions["core::"+name] = each
	}
	return ctx
}

type implementation = func(args []cty.Value) (cty.Value, error)

func newFunction(impl implementation, params ...cty.Type) function.Function {
	spec := newSpec(impl)
	for _, kind := range params {
		spec.Params = append(spec.Params, function.Parameter{Name: "value", Type: kind})
	}
	return function.New(spec)
}

func variadic(impl implementation) function.Function {
	spec := newSpec(impl)
	spec.VarParam = &function.Parameter{Name: "values", Type: cty.DynamicPseudoType, AllowNull: true, AllowDynamicType: true}
	return function.New(spec)
}

func newSpec(impl implementation) *function.Spec {
	return &function.Spec{
		Type: function.StaticReturnType(cty.DynamicPseudoType),
		Impl: func(args []cty.Value, _ cty.Type) (cty.Value, error) { return impl(args) },
	}
}

func textFunction(f func(string) string) function.Function {
	return newFunction(func(args []cty.Value) (cty.Value, error) { return cty.StringVal(f(args[0].AsString())), nil }, cty.String)
}

func textPredicate(f func(string, string) bool) function.Function {
	return newFunction(func(args []cty.Value) (cty.Value, error) {
		return cty.BoolVal(f(args[0].AsString(), args[1].AsString())), nil
	}, cty.String, cty.String)
}

// unknownOnRefusal keeps try and can from taking a function that only modfetch lacks
// for a failure: the tool would succeed, and use another value. It may also do so
// where an unknown operand overrules the failure.
func unknownOnRefusal(original function.Function) function.Function {
	spec := newSpec(func(args []cty.Value) (cty.Value, error) {
		for _, arg := range args {
			closure := customdecode.ExpressionClosureFromVal(arg)
			_, diags := closure.Value()
			if !diags.HasErrors() {
				break
			}
			isUncertain := func(diag *hcl.Diagnostic) bool {
				return refusalIn(diag) != nil || mayBeOverruled(closure.Expression, diag)
			}
			if slices.ContainsFunc(diags, isUncertain) {
				return cty.DynamicVal, nil
			}
		}
		return original.Call(args)
	})
	spec.Params, spec.VarParam = original.Params(), original.VarParam()
	return function.New(spec)
}

// refusalIn returns the refusal that diag reports, or nil. A function that modfetch
// does not have counts as one.
func refusalIn(diag *hcl.Diagnostic) error {
	if _, unknown := hcl.DiagnosticExtra[hclsyntax.FunctionCallUnknownDiagExtra](diag); unknown {
		return refusal{tfconfig.FromDiagnostics(hcl.Diagnostics{diag})}
	}
	if call, ok := hcl.DiagnosticExtra[hclsyntax.FunctionCallDiagExtra](diag); ok {
		if cause, ok := errors.AsType[refusal](call.FunctionCallError()); ok {
			return cause
		}
	}
	return nil
}

// A refusal is the failure of a function in modfetch that would succeed in the tool.
type refusal struct{ error }

// replace takes a pattern between slashes for a regular expression.
func replace(args []cty.Value) (cty.Value, error) {
	pattern := args[1].AsString()
	if len(pattern) > 1 && pattern[0] == '/' && pattern[len(pattern)-1] == '/' {
		return stdlib.RegexReplace(args[0], cty.StringVal(pattern[1:len(pattern)-1]), args[2])
	}
	return stdlib.Replace(args[0], args[1], args[2])
}
