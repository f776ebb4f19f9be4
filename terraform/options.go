package terraform

import (
	"cmp"
	"errors"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/modfetch/modfetch/getter"
	"github.com/modfetch/modfetch/hint"
	"github.com/modfetch/modfetch/internal/eval"
	"github.com/modfetch/modfetch/internal/initargs"
	"github.com/modfetch/modfetch/internal/pick"
)

// Options say how roots are read and installed. Every zero value is a good
// default.
//
// Only and Private pick calls by key, such as "vpc" or "eks.kms". A key may hold
// the wildcards of [path.Match], and covers the calls below it too. Only also
// takes sources, such as "github.com/acme/infra//vpc" or "terraform-aws-modules/*".
type Options struct {
	forUnits
	// Tool is the program that the roots are for. The default is to find that
	// out for each root, and to fail only if it matters and nothing tells.
	Tool Tool
	// Variables give values to the variables of every root. A later one wins,
	// and all win over TF_VAR_ variables, a root's own tfvars files, and the
	// flags in $TF_CLI_ARGS and $TF_CLI_ARGS_init.
	Variables []Variable
	// DataDir defaults to $TF_DATA_DIR, and then to ".terraform". A relative one
	// is in each root.
	DataDir string
	// TestDir holds test files, as each root itself may. The default is the
	// -test-directory of $TF_CLI_ARGS or $TF_CLI_ARGS_init, and then "tests".
	TestDir string

	// Providers makes [Install] also put the providers of each root's .terraform.lock.hcl
	// in terraform.d/plugins, where init finds them. It makes [Verify] check them.
	Providers bool

	// Update resolves locked packages again.
	Update bool
	// Only limits the update to these calls, and implies Update. Calls that share
	// a lock entry with one of them move with it.
	Only []string
	// Private gives these calls a writable copy of their own, as calls that are
	// seen to write under path.module get anyway.
	Private []string
	// Force replaces or removes an installed package although it was edited.
	Force bool
}

// A Variable is a -var or a -var-file argument. Make one with [Var] or
// [VarFile].
type Variable struct {
	text   string
	isFile bool
}

// Var sets one variable, from "NAME=VALUE". As in the tools, VALUE is plain text
// unless the variable's type is a collection, an object or "any".
func Var(assignment string) Variable { return Variable{text: assignment} }

// VarFile sets the variables in a tfvars file. A relative name is taken from
// the working directory, not from the roots.
func VarFile(name string) Variable { return Variable{text: name, isFile: true} }

// complete checks the options and fills in their defaults. It returns the values of
// o.Variables.
func (o *Options) complete() (eval.Inputs, error) {
	o.DataDir = cmp.Or(o.DataDir, os.Getenv("TF_DATA_DIR"), ".terraform")
	o.TestDir = cmp.Or(o.TestDir, testDirFromInitArgs(), "tests")

	var err error
	o.Tool, err = ParseTool(string(o.Tool))
	problems := []error{err}
	for _, pattern := range o.Private {
		if _, err := path.Match(pattern, ""); err != nil {
			problems = append(problems, getter.Errorf(getter.ErrInvalid, "%q is not a key or a pattern for one", pattern))
		}
	}
	inputs := eval.Inputs{}
	for _, variable := range o.Variables {
		if !variable.isFile {
			problems = append(problems, inputs.Assign(variable.text))
		} else if err := inputs.Read(eval.VarFile{Dir: ".", Name: variable.text}); err != nil {
			// Whatever is wrong with the file, it is the option that is invalid.
			problems = append(problems, hint.With(getter.Errorf(getter.ErrInvalid, "%v", err), strings.Join(getter.Hints(err), "; ")))
		}
	}
	return inputs, errors.Join(problems...)
}

// testDirFromInitArgs ignores arguments that cannot be read: they are an error
// only for a root that needs a variable, and init reports them in any case.
func testDirFromInitArgs() string {
	flags, _ := initargs.Find("test-directory")
	if len(flags) == 0 {
		return ""
	}
	return flags[len(flags)-1].Value
}

func anyCovers(patterns []string, key string) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool { return pick.Covers(pattern, key) })
}
