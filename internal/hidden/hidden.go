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

// Methods is embedded like a [Field], and beside one. It lends methods, so the package that
// calls them need not import the one that has them.
type Methods struct{ receiver any }

// NewMethods returns what lends the methods of receiver.
func NewMethods(receiver any) Methods { return Methods{receiver} }

func (m Methods) hiddenReceiver() any { return m.receiver }

// As returns the methods that holder lends, if they make up the interface T.
func As[T any](holder any) (methods T, found bool) {
	if lender, lends := holder.(interface{ hiddenReceiver() any }); lends {
		methods, found = lender.hiddenReceiver().(T)
	}
	return methods, found
}
