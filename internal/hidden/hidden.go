// Package hidden lets a public type hand a value to other packages of this module,
// without exporting a name.
package hidden

// A Field is embedded, under an unexported alias, by the type that holds the value. Its
// methods are unexported, so the type gains nothing that other modules can use.
type Field[T any] struct{ value T }

// NewField returns a field that holds value.
func NewField[T any](value T) Field[T] { return Field[T]{value} }

func (f Field[T]) hiddenValue() T { return f.value }

func (f *Field[T]) setHiddenValue(value T) { f.value = value }

// Set changes the value of the Field[T] that holder embeds.
func Set[T any](holder interface{ setHiddenValue(T) }, value T) { holder.setHiddenValue(value) }

// Get returns the value of the Field[T] that holder embeds, if it embeds one.
func Get[T any](holder any) (value T, found bool) {
	field, found := holder.(interface{ hiddenValue() T })
	if found {
		value = field.hiddenValue()
	}
	return value, found
}
