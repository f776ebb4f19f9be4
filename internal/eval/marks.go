package eval

import (
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/function"
)

// A mark follows a value into all that is computed from it. No marked value may
// become an address or part of a message.
type mark string

const (
	sensitive mark = "sensitive"
	ephemeral mark = "ephemeral"
)

// markFunction returns a function that sees its argument's marks.
func markFunction(impl func(cty.Value) cty.Value) function.Function {
	spec := newSpec(func(args []cty.Value) (cty.Value, error) { return impl(args[0]), nil })
	spec.Params = []function.Parameter{{Name: "value", Type: cty.DynamicPseudoType, AllowMarked: true, AllowNull: true, AllowDynamicType: true}}
	return function.New(spec)
}

func markSensitive(value cty.Value) cty.Value { return value.Mark(sensitive) }
func isSensitive(value cty.Value) cty.Value   { return cty.BoolVal(value.HasMark(sensitive)) }

func nonSensitive(value cty.Value) cty.Value {
	plain, marks := value.Unmark()
	delete(marks, sensitive)
	return plain.WithMarks(marks)
}

func ephemeralAsNull(value cty.Value) cty.Value {
	// Transform fails only if the callback does.
	result, _ := cty.Transform(value, func(_ cty.Path, part cty.Value) (cty.Value, error) {
		if part.HasMark(ephemeral) {
			return cty.NullVal(part.Type()), nil
		}
		return part, nil
	})
	return result
}
