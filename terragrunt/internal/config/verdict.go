package config

import (
	"cmp"
	"errors"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"

	"github.com/modfetch/modfetch/internal/tfconfig"
)

// A verdict says whether Terragrunt can read a configuration, if the commands in it succeed.
// The zero verdict says that it can.
type verdict struct {
	// failure is certain: a variable or a file is missing. Only this may select a fallback.
	failure error
	// doubt is any other error. It may be modfetch's alone, or depend on what is never evaluated.
	doubt error
}

func (v verdict) and(other verdict) verdict {
	return verdict{failure: cmp.Or(v.failure, other.failure), doubt: cmp.Or(v.doubt, other.doubt)}
}

// judge evaluates all that Terragrunt does when it reads the file, also what no source can use.
func (s *scope) judge() verdict {
	v, err := s.verdicts.Get(&s.chain, "the configuration", func() verdict {
		includes, err := s.allIncludes()
		if cause, ok := errors.AsType[missingInclude](err); ok && cause.includer == s {
			return verdict{failure: err}
		}
		if err != nil {
			return verdict{doubt: err}
		}
		v := s.judgeFile()
		for _, each := range includes {
			v = v.and(each.judgeFile())
		}
		// Merging the files may fail too.
		if whole := s.document(nil); isMistake(whole.err) {
			v = v.and(verdict{doubt: whole.err})
		}
		return v
	})
	if err != nil {
		return verdict{doubt: errorAt(s.file.at, err)}
	}
	return v
}

// judgeFile takes in the file of values beside this one.
func (s *scope) judgeFile() verdict {
	v := s.judgeBlock(&s.file.block).and(verdict{doubt: s.checkSections()})
	switch values, err := s.valuesScope(); {
	case err != nil:
		return v.and(verdict{doubt: err})
	case values != nil:
		return v.and(values.judgeBlock(&values.file.block))
	}
	return v
}

// checkSections finds a block or an attribute that Terragrunt refuses. Another version of it
// may accept the name, so the failure is not certain.
func (s *scope) checkSections() error {
	if strings.HasSuffix(s.path, ".stack.hcl") || strings.HasSuffix(s.path, ValuesFile) {
		return nil
	}
	for _, name := range s.file.attributeNames() {
		if !slices.Contains(sections, name) {
			return tfconfig.Errorf(s.file.attributes[name].Range, "Terragrunt 1.0 and 1.1 have no attribute %s", name)
		}
	}
	for _, b := range s.file.blocks {
		if b.kind != "include" && !slices.Contains(sections, b.kind) {
			return tfconfig.Errorf(b.at, "Terragrunt 1.0 and 1.1 have no %s block", b.kind)
		}
	}
	return nil
}

func (s *scope) judgeBlock(b *block) (v verdict) {
	// An include block has been evaluated. The others are templates, which reading does not fill in.
	if b.kind == "include" || b.kind == "autoinclude" || len(b.all("expansion")) > 0 {
		return verdict{}
	}
	for _, name := range b.attributeNames() {
		v = v.and(s.judgeExpression(b.expr(name)))
	}
	for _, inner := range b.blocks {
		v = v.and(s.judgeBlock(inner))
	}
	return v
}

func (s *scope) judgeExpression(expr hcl.Expression) (v verdict) {
	// An unknown element of a map must cast no doubt on the others.
	if elements, diags := hcl.ExprMap(expr); !diags.HasErrors() {
		for _, element := range elements {
			v = v.and(s.judgeExpression(element.Key)).and(s.judgeExpression(element.Value))
		}
		return v
	}
	// As inside try, functions fail for what is missing, and do not put that off.
	strict := &frame{expr: expr, trying: 1}
	environment, leave := s.enter(strict)
	failure := environment.FindMissing(expr)
	leave()
	if failure != nil {
		return verdict{failure: failure}
	}

	lenient := &frame{expr: expr}
	environment, leave = s.enter(lenient)
	_, err := environment.Evaluate(expr)
	leave()
	switch {
	case isMistake(err):
		return verdict{doubt: err}
	case err != nil:
		// An unknown condition may choose the branch that fails.
		return verdict{doubt: cmp.Or(strict.mistake, lenient.mistake)}
	}
	return verdict{doubt: strict.mistake}
}
