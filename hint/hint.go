// Package hint carries the next steps that go with errors.
//
// A hint is a value, and no part of its error's text. One that speaks of a setting
// does not spell it, so each program can name it as its users know it: the
// modfetch command prints [Force] as --force.
package hint

import (
	"slices"
	"strings"
)

// A Setting is something that a caller can choose. Its value is the name of the
// option, or of the function, in the library. More settings may be added.
type Setting string

// The settings that hints speak of.
const (
	CacheDir          Setting = "CacheDir"
	Fetch             Setting = "Client.Fetch"
	FindRoots         Setting = "FindRoots"
	Force             Setting = "Force"
	Frozen            Setting = "Frozen"
	Git               Setting = "Git"
	Insecure          Setting = "Insecure"
	Install           Setting = "terraform.Install"
	Keep              Setting = "Keep"
	InstallUnits      Setting = "terragrunt.Install"
	KeepGit           Setting = "KeepGit"
	MaxEntries        Setting = "Limits.MaxEntries"
	MaxSize           Setting = "Limits.MaxSize"
	MaxWindow         Setting = "Limits.MaxWindow"
	Merge             Setting = "Merge"
	Mirrors           Setting = "Mirrors"
	ModeDir           Setting = "ModeDir"
	ModeFile          Setting = "ModeFile"
	Name              Setting = "Name"
	Offline           Setting = "Offline"
	Providers         Setting = "Providers"
	Prune             Setting = "Client.PruneCache"
	Remove            Setting = "Client.Remove"
	RetryTimeout      Setting = "RetryTimeout"
	Seed              Setting = "mirror.Seed"
	SkipEscapingLinks Setting = "SkipEscapingLinks"
	Sync              Setting = "manifest.Sync"
	TagPrefix         Setting = "TagPrefix"
	Tool              Setting = "Tool"
	Update            Setting = "Update"
	Var               Setting = "Var"
	VarFile           Setting = "VarFile"
)

// The fields of getter.Unpack that hints speak of.
const (
	AllowEscapingLinks Setting = "Unpack.AllowEscapingLinks"
	AllowSetuid        Setting = "Unpack.AllowSetuid"
	Exclude            Setting = "Unpack.Exclude"
	Include            Setting = "Unpack.Include"
	Preserve           Setting = "Unpack.Preserve"
	StripComponents    Setting = "Unpack.StripComponents"
)

// A Hint is one next step.
type Hint struct {
	// Text has a "{}" in the place of each of Settings.
	Text     string
	Settings []Setting
	// Address is an address to try instead, if there is one. A getter leaves out
	// the subdirectory, which it does not know, and the pipeline adds it.
	Address string
}

// Words returns the hint for people, with each setting spelled by name. An address
// follows on a line of its own.
func (h Hint) Words(name func(Setting) string) string {
	words := h.Text
	for _, setting := range h.Settings {
		words = strings.Replace(words, "{}", name(setting), 1)
	}
	if h.Address != "" {
		words += "\n" + h.Address
	}
	return words
}

// String returns the hint with the library's names for its settings.
func (h Hint) String() string {
	return h.Words(func(setting Setting) string { return string(setting) })
}

type hintedError struct {
	error
	hint Hint
}

func (e *hintedError) Unwrap() error { return e.error }

// Attach returns err with a hint. A nil err or an empty hint changes nothing.
func Attach(err error, hint Hint) error {
	if err == nil || hint.Text == "" {
		return err
	}
	return &hintedError{err, hint}
}

// With is [Attach] for a hint that has no address.
func With(err error, text string, settings ...Setting) error {
	return Attach(err, Hint{Text: text, Settings: settings})
}

// Of returns the distinct hints anywhere in err, innermost first.
func Of(err error) []Hint { return collect(nil, err) }

func collect(hints []Hint, err error) []Hint {
	switch e := err.(type) { //nolint:errorlint // This is the walk itself.
	case *hintedError:
		hints = collect(hints, e.error)
		if !slices.ContainsFunc(hints, func(other Hint) bool { return other.String() == e.hint.String() }) {
			hints = append(hints, e.hint)
		}
	case interface{ Unwrap() error }:
		hints = collect(hints, e.Unwrap())
	case interface{ Unwrap() []error }:
		for _, inner := range e.Unwrap() {
			hints = collect(hints, inner)
		}
	}
	return hints
}
