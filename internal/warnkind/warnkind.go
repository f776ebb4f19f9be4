// Package warnkind remembers the kinds of warnings, for the structs that hold
// their warnings as strings.
package warnkind

import "github.com/modfetch/modfetch/warning"

// A Map has the kind of each text. The zero value is ready to use.
type Map map[string]warning.Kind

// Append is append for warnings of one kind.
func (m *Map) Append(list []string, kind warning.Kind, texts ...string) []string {
	for _, text := range texts {
		if *m == nil {
			*m = Map{}
		}
		(*m)[text] = kind
	}
	return append(list, texts...)
}

// Typed returns the texts with their kinds. One that was not appended is [warning.Other].
func (m Map) Typed(texts []string) []warning.Warning {
	var warnings []warning.Warning
	for _, text := range texts {
		kind := m[text]
		if kind == "" {
			kind = warning.Other
		}
		warnings = append(warnings, warning.Warning{Kind: kind, Text: text})
	}
	return warnings
}

// One returns a list of one warning.
func One(kind warning.Kind, text string) []warning.Warning {
	return []warning.Warning{{Kind: kind, Text: text}}
}
