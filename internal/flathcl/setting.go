package flathcl

import "strconv"

// A Type is the type of a setting's value.
type Type int

// The types. A List holds only strings.
const (
	String Type = iota
	Number
	Bool
	List
)

// A Setting is NAME = VALUE.
type Setting struct {
	Pos
	Name string
	Type Type
	// Value is a string's text, or a number or boolean as it is written.
	Value string
	// Items are those of a list, and ItemLines has the line of each.
	Items     []string
	ItemLines []int
}

// Text returns a value that must be a string.
func (s Setting) Text() (string, error) {
	switch s.Type {
	case String:
		return s.Value, nil
	case List:
		return "", s.Errorf("the value of %s must be one string, not a list", s.Name)
	default:
		return "", s.Errorf("the value of %s must be in double quotes", s.Name)
	}
}

// Bool returns a value that must be a boolean.
func (s Setting) Bool() (bool, error) {
	if s.Type != Bool {
		return false, s.Errorf("the value of %s must be true or false, without quotes", s.Name)
	}
	return s.Value == "true", nil
}

// Int returns a value that must be a whole number. It is never negative.
func (s Setting) Int() (int, error) {
	value, err := strconv.ParseInt(s.Value, 10, 32)
	if s.Type != Number || err != nil {
		return 0, s.Errorf("the value of %s must be a whole number below 2^31, without quotes", s.Name)
	}
	return int(value), nil
}

// List returns a value that must be a list.
func (s Setting) List() ([]string, error) {
	if s.Type != List {
		return nil, s.Errorf(`the value of %s must be a list, such as ["a", "b"]`, s.Name)
	}
	return s.Items, nil
}
