package eval

import (
	"errors"
	"maps"
	"slices"

	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/convert"
	"github.com/zclconf/go-cty/cty/function/stdlib"
)

// coalesce skips empty strings as well as nulls.
func coalesce(args []cty.Value) (cty.Value, error) {
	return stdlib.Coalesce(slices.DeleteFunc(slices.Clone(args), cty.StringVal("").RawEquals)...)
}

func isMap(value cty.Value) bool { return value.Type().IsMapType() || value.Type().IsObjectType() }

func lookup(args []cty.Value) (cty.Value, error) {
	if len(args) < 2 || len(args) > 3 || args[0].IsNull() || !isMap(args[0]) {
		return cty.NilVal, errors.New("it takes a map, a key and perhaps a default")
	}
	key, err := convert.Convert(args[1], cty.String)
	if err != nil || key.IsNull() {
		return cty.NilVal, errors.New("the key must be a string")
	}
	if value, ok := args[0].AsValueMap()[key.AsString()]; ok {
		return value, nil
	}
	if len(args) == 2 {
		return cty.NilVal, errors.New("the map has no such key")
	}
	return args[2], nil
}

func length(args []cty.Value) (cty.Value, error) {
	switch kind := args[0].Type(); {
	case kind == cty.String:
		return stdlib.Strlen(args[0])
	case kind.IsObjectType():
		return cty.NumberIntVal(int64(len(kind.AttributeTypes()))), nil
	}
	return stdlib.Length(args[0])
}

func index(args []cty.Value) (cty.Value, error) {
	if !args[0].Type().IsListType() && !args[0].Type().IsTupleType() {
		return cty.NilVal, errors.New("it takes a list")
	}
	for i, element := range args[0].AsValueSlice() {
		if equal := element.Equals(args[1]); !equal.IsKnown() {
			return cty.DynamicVal, nil
		} else if equal.True() {
			return cty.NumberIntVal(int64(i)), nil
		}
	}
	return cty.NilVal, errors.New("the list has no such element")
}

func one(args []cty.Value) (cty.Value, error) {
	kind := args[0].Type()
	isSequence := kind.IsListType() || kind.IsTupleType() || kind.IsSetType()
	if !isSequence || args[0].LengthInt() > 1 {
		return cty.NilVal, errors.New("it takes a list of at most one element")
	}
	return append(args[0].AsValueSlice(), cty.NullVal(cty.DynamicPseudoType))[0], nil
}

func allTrue(args []cty.Value) (cty.Value, error) {
	if !args[0].IsWhollyKnown() {
		return cty.DynamicVal, nil
	}
	return cty.BoolVal(len(slices.DeleteFunc(args[0].AsValueSlice(), cty.True.RawEquals)) == 0), nil
}

func anyTrue(args []cty.Value) (cty.Value, error) {
	if !args[0].IsWhollyKnown() {
		return cty.DynamicVal, nil
	}
	return cty.BoolVal(slices.ContainsFunc(args[0].AsValueSlice(), cty.True.RawEquals)), nil
}

func sum(args []cty.Value) (cty.Value, error) {
	numbers := args[0].AsValueSlice()
	if len(numbers) == 0 || slices.ContainsFunc(numbers, cty.Value.IsNull) {
		return cty.NilVal, errors.New("it takes one or more numbers")
	}
	total := cty.Zero
	for _, number := range numbers {
		total = total.Add(number)
	}
	return total, nil
}

func matchKeys(args []cty.Value) (cty.Value, error) {
	if !args[1].IsWhollyKnown() || !args[2].IsWhollyKnown() {
		return cty.DynamicVal, nil
	}
	common, _ := convert.UnifyUnsafe([]cty.Type{args[1].Type(), args[2].Type()})
	if common == cty.NilType || args[0].LengthInt() != args[1].LengthInt() {
		return cty.NilVal, errors.New("it takes a key for each value, and keys of the same type to search for")
	}
	keys, keysErr := convert.Convert(args[1], common)
	wanted, wantedErr := convert.Convert(args[2], common)
	if err := errors.Join(keysErr, wantedErr); err != nil {
		return cty.NilVal, err
	}
	values, wantedKeys := args[0].AsValueSlice(), wanted.AsValueSlice()
	var found []cty.Value
	for i, key := range keys.AsValueSlice() {
		if slices.ContainsFunc(wantedKeys, key.RawEquals) {
			found = append(found, values[i])
		}
	}
	if len(found) == 0 {
		return cty.ListValEmpty(args[0].Type().ElementType()), nil
	}
	return cty.ListVal(found), nil
}

func transpose(args []cty.Value) (cty.Value, error) {
	if !args[0].IsWhollyKnown() {
		return cty.DynamicVal, nil
	}
	lists, keysByElement := args[0].AsValueMap(), map[string][]cty.Value{}
	for _, key := range slices.Sorted(maps.Keys(lists)) {
		if lists[key].IsNull() || slices.ContainsFunc(lists[key].AsValueSlice(), cty.Value.IsNull) {
			return cty.NilVal, errors.New("it takes no null")
		}
		for _, element := range lists[key].AsValueSlice() {
			keysByElement[element.AsString()] = append(keysByElement[element.AsString()], cty.StringVal(key))
		}
	}
	if len(keysByElement) == 0 {
		return cty.MapValEmpty(cty.List(cty.String)), nil
	}
	result := map[string]cty.Value{}
	for element, keys := range keysByElement {
		result[element] = cty.ListVal(keys)
	}
	return cty.MapVal(result), nil
}
