package config

import (
	"maps"

	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"

	"github.com/modfetch/modfetch/internal/eval"
)

// A result is what is found at a path of names, such as locals, then ref.
type result struct {
	// value is cty.NilVal if there is nothing at the path.
	value cty.Value
	// missing then counts the last names of the path that lead nowhere.
	missing int
	// err says why value is unknown, as a whole or in part.
	err error
}

func known(value cty.Value) result { return result{value: value} }
func failed(err error) result      { return result{value: cty.DynamicVal, err: err} }

// absent says that the first name of path does not exist.
func absent(path []string) result { return result{missing: len(path)} }

func (r result) exists() bool { return eval.Exists(r.value) }

// isSet is false for what is absent or null.
func (r result) isSet() bool { return r.exists() && !r.value.IsNull() }

// at follows path into the value.
func (r result) at(path []string) result {
	if !r.exists() {
		return result{missing: r.missing + len(path)}
	}
	for i, name := range path {
		inner, diags := hcl.Index(r.value, cty.StringVal(name), nil)
		if diags.HasErrors() {
			return absent(path[i:])
		}
		r.value = inner
	}
	if r.value.IsWhollyKnown() {
		r.err = nil
	}
	return r
}

// object returns what is at path in an object whose attributes get computes. It
// asks for names only if the whole object is wanted.
func object(path []string, names func() []string, get func(path []string) result) result {
	if len(path) > 0 {
		return get(path)
	}
	var whole result
	attributes := map[string]cty.Value{}
	for _, name := range names() {
		part := get([]string{name})
		if part.exists() {
			attributes[name] = part.value
		}
		if whole.err == nil || isMistake(part.err) && !isMistake(whole.err) {
			whole.err = part.err
		}
	}
	whole.value = cty.ObjectVal(attributes)
	return whole
}

func fixed(names ...string) func() []string { return func() []string { return names } }

func isMap(value cty.Value) bool {
	return value.IsKnown() && !value.IsNull() && (value.Type().IsObjectType() || value.Type().IsMapType())
}

func isList(value cty.Value) bool {
	return value.IsKnown() && !value.IsNull() && value.CanIterateElements() && !isMap(value)
}

// mergeDeeply merges maps and joins lists. Otherwise the child's value wins.
func mergeDeeply(parent, child cty.Value) cty.Value {
	parent, parentMarks := parent.Unmark()
	child, childMarks := child.Unmark()
	switch {
	case isMap(parent) && isMap(child):
		merged := map[string]cty.Value{}
		maps.Copy(merged, parent.AsValueMap())
		for name, value := range child.AsValueMap() {
			if earlier, ok := merged[name]; ok {
				value = mergeDeeply(earlier, value)
			}
			merged[name] = value
		}
		child = cty.ObjectVal(merged)
	case isList(parent) && isList(child):
		child = cty.TupleVal(append(parent.AsValueSlice(), child.AsValueSlice()...))
	case !parent.IsKnown() && (isMap(child) || isList(child)):
		child = cty.DynamicVal
	}
	return child.WithMarks(parentMarks, childMarks)
}
