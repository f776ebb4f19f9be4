package fault

import (
	"errors"
	"reflect"
	"slices"

	"github.com/modfetch/modfetch/hint"
)

// Rewrite returns err with edit applied to its text and to its hints. The result
// matches what err matches in errors.Is.
//
// Nothing leads from the result back to text that edit would change. For an
// error inside err that holds such text, errors.As finds a copy with its exported
// fields edited, or nothing if the text is somewhere else in it.
func Rewrite(err error, edit func(string) string) error {
	return RewriteHints(err, edit, func(h hint.Hint) hint.Hint { return h })
}

// RewriteHints is [Rewrite], with editHint applied to each hint first.
func RewriteHints(err error, edit func(string) string, editHint func(hint.Hint) hint.Hint) error {
	if err == nil {
		return nil
	}
	var out error = &rewritten{text: edit(err.Error()), original: err, parts: editor(edit).safeParts(err)}
	for _, h := range hint.Of(err) {
		h = editHint(h)
		h.Text, h.Address = edit(h.Text), edit(h.Address)
		out = hint.Attach(out, h)
	}
	return out
}

// rewritten has no Unwrap, which would lead back to the old text.
type rewritten struct {
	text     string
	original error
	// parts are the errors inside original that may be handed out, outermost first.
	parts []error
}

func (e *rewritten) Error() string        { return e.text }
func (e *rewritten) Is(target error) bool { return errors.Is(e.original, target) }

func (e *rewritten) As(target any) bool {
	return slices.ContainsFunc(e.parts, func(part error) bool { return errors.As(part, target) })
}

// innerErrors returns the errors that errors.As visits next after err.
func innerErrors(err error) []error {
	var inner []error
	switch e := err.(type) { //nolint:errorlint // This is one step of the walk itself.
	case *rewritten:
		return e.parts
	case interface{ Unwrap() error }:
		inner = []error{e.Unwrap()}
	case interface{ Unwrap() []error }:
		inner = slices.Clone(e.Unwrap())
	}
	return slices.DeleteFunc(inner, func(err error) bool { return err == nil })
}

// An editor changes a text, usually by taking secrets out of it.
type editor func(string) string

// safeParts returns err or an edited copy of it if that is safe, and otherwise
// the safe errors inside it.
func (edit editor) safeParts(err error) []error {
	if edit.isSafe(err) {
		return []error{err}
	}
	if edited := edit.copyWithFieldsEdited(err); edited != nil && edit.isSafe(edited) {
		return []error{edited}
	}
	var parts []error
	for _, inner := range innerErrors(err) {
		parts = append(parts, edit.safeParts(inner)...)
	}
	return parts
}

// isSafe reports whether edit would change no text that can be reached from err.
func (edit editor) isSafe(err error) bool {
	texts := append(Hints(err), err.Error())
	for _, field := range exportedFields(reflect.ValueOf(err)) {
		switch value := field.Interface().(type) {
		case string:
			texts = append(texts, value)
		case []byte:
			texts = append(texts, string(value))
		case []string:
			texts = append(texts, value...)
		}
	}
	if slices.ContainsFunc(texts, func(text string) bool { return edit(text) != text }) {
		return false
	}
	return !slices.ContainsFunc(innerErrors(err), func(inner error) bool { return !edit.isSafe(inner) })
}

// copyWithFieldsEdited serves errors such as *url.Error and *fs.PathError. It uses
// reflection because a program's own getters bring types that are unknown here.
// It returns nil for an error without exported fields.
func (edit editor) copyWithFieldsEdited(err error) error {
	original := reflect.ValueOf(err)
	if len(exportedFields(original)) == 0 {
		return nil
	}
	copied := reflect.New(original.Type().Elem())
	copied.Elem().Set(original.Elem())
	for _, field := range exportedFields(copied) {
		switch value := field.Interface().(type) {
		case string:
			field.Set(reflect.ValueOf(edit(value)))
		case []byte:
			field.Set(reflect.ValueOf([]byte(edit(string(value)))))
		case []string:
			texts := slices.Clone(value)
			for i := range texts {
				texts[i] = edit(texts[i])
			}
			field.Set(reflect.ValueOf(texts))
		case error:
			// A safe cause stays as it is, since callers compare it with == too.
			if field.Type() == reflect.TypeFor[error]() && !edit.isSafe(value) {
				field.Set(reflect.ValueOf(Rewrite(value, edit)))
			}
		}
	}
	edited, _ := reflect.TypeAssert[error](copied) // It has the type of err.
	return edited
}

// exportedFields returns those of the struct that pointer points to, if it does.
func exportedFields(pointer reflect.Value) []reflect.Value {
	if pointer.Kind() != reflect.Pointer || pointer.Elem().Kind() != reflect.Struct {
		return nil
	}
	var fields []reflect.Value
	for i := range pointer.Elem().NumField() {
		if field := pointer.Elem().Field(i); field.CanInterface() {
			fields = append(fields, field)
		}
	}
	return fields
}
