package cli

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
)

// A Value says how a flag's text is read. It is a pflag.Value.
type Value struct {
	// Placeholder stands for the text in help pages. A switch has none.
	Placeholder string
	// Implied is the text that applies when the flag is given without "=". If it
	// is empty, the next word is the text.
	Implied string
	// Store keeps the text. Its error says what is wanted, and never repeats
	// the text.
	Store func(text string) error

	choices      []string // offered by completion
	isList       bool     // whether the environment variable is a list with commas
	isOn         *bool    // set only for a switch
	section, env string
}

// Set stores the text.
func (v *Value) Set(text string) error { return v.Store(text) }

// Type returns what pflag prints after the flag's name in a help page.
func (v *Value) Type() string {
	if v.isOptional() {
		return ""
	}
	return cmp.Or(v.Placeholder, "bool")
}

// isOptional reports whether the flag may be given with or without a text.
func (v *Value) isOptional() bool { return v.Implied != "" && v.isOn == nil }

// String tells cobra whether a switch is on. Other values may be secrets, and are
// never shown.
func (v *Value) String() string { return strconv.FormatBool(v.isOn != nil && *v.isOn) }

// Switch is a flag that is on when given.
func Switch(to *bool) Value {
	return Value{Implied: "true", isOn: to, choices: []string{"true", "false"}, Store: func(text string) error {
		switch strings.ToLower(text) {
		case "true", "1", "yes", "on":
			*to = true
		case "false", "0", "no", "off":
			*to = false
		default:
			return errors.New("want true or false")
		}
		return nil
	}}
}

// Count is a positive whole number.
func Count(to *int) Value {
	return Value{Placeholder: "N", Store: func(text string) error {
		n, err := strconv.Atoi(text)
		if err != nil || n < 1 {
			return errors.New("want a whole number, 1 or more")
		}
		*to = n
		return nil
	}}
}

// Size is a positive number of bytes, with an optional unit.
func Size(to *int64) Value {
	return Value{Placeholder: "SIZE", Store: func(text string) error {
		n, err := humanize.ParseBytes(text)
		// ParseBytes drops commas, and would take 1,5GB for 15GB.
		if err != nil || n == 0 || n > math.MaxInt64 || strings.Contains(text, ",") {
			return errors.New("want a size above zero, such as 500MB or 1.5GiB")
		}
		*to = int64(n)
		return nil
	}}
}

// Duration is a positive time.Duration that may begin with days: "30d", "1d12h".
func Duration(to *time.Duration) Value {
	return Value{Placeholder: "DURATION", Store: func(text string) error {
		d, err := parseDuration(text)
		if err != nil || d <= 0 {
			return errors.New("want a duration above zero, with a unit, such as 90s, 10m, 12h or 30d")
		}
		*to = d
		return nil
	}}
}

func parseDuration(text string) (time.Duration, error) {
	if match := regexp.MustCompile(`^(\d+(?:\.\d+)?)d(.*)$`).FindStringSubmatch(text); match != nil {
		days, err := strconv.ParseFloat(match[1], 64)
		if err != nil {
			return 0, err
		}
		text = fmt.Sprintf("%fh%s", days*24, match[2])
	}
	return time.ParseDuration(text)
}

// Choice is one of a few words, in any letter case.
func Choice[T ~string](to *T, placeholder string, choices ...string) Value {
	return Value{Placeholder: placeholder, choices: choices, Store: func(text string) error {
		text = strings.ToLower(text)
		if !slices.Contains(choices, text) {
			return fmt.Errorf("want %s", joinWords(choices, "or"))
		}
		*to = T(text)
		return nil
	}}
}

// Text is any text that check accepts.
func Text(to *string, placeholder string, check func(string) error) Value {
	return Value{Placeholder: placeholder, Store: func(text string) error {
		*to = text
		return check(text)
	}}
}

// List is text that may be given several times. Each must pass the checks.
func List(to *[]string, placeholder string, checks ...func(string) error) Value {
	return Value{Placeholder: placeholder, isList: true, Store: func(text string) error {
		*to = append(*to, text)
		for _, check := range checks {
			if err := check(text); err != nil {
				return err
			}
		}
		return nil
	}}
}
