// Package policy owns modfetch.policy.hcl: it finds and reads the files, and judges
// addresses by them.
//
// Where several files apply, an address must pass each, so none can loosen another. A
// mistake in a file is an error, and never a rule that is skipped. Where servers may read
// an address in several ways, deny takes any of the readings and allow none.
package policy

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/modfetch/modfetch/hint"
	"github.com/modfetch/modfetch/internal/fault"
	"github.com/modfetch/modfetch/internal/flathcl"
)

// FileName is the name of a policy file that is found without being named.
const FileName = "modfetch.policy.hcl"

const formatVersion = 1

// The names of the settings.
const (
	versionSetting   = "version"
	allowSetting     = "allow"
	denySetting      = "deny"
	helpersSetting   = "allow_remote_helpers"
	branchesSetting  = "deny_branches"
	plainSetting     = "deny_plain_http"
	commitIDsSetting = "require_commit_ids"
)

// ErrUnusable marks a policy file that cannot be read, or has a mistake. Such an error
// matches fault.ErrInvalid too.
var ErrUnusable = errors.New("the policy cannot be used")

// A file is one policy file.
type file struct {
	path string
	// lines has the line of each setting that is in force.
	lines       map[string]int
	allow, deny []listed
	helpers     []string
}

// A listed is a pattern in a list.
type listed struct {
	pattern
	text string
	line int
}

func (f *file) has(setting string) bool { return f.lines[setting] != 0 }

// serverSetting returns the first setting that says which servers may be contacted, or "".
func (f *file) serverSetting() string {
	for _, setting := range []string{allowSetting, denySetting, plainSetting, helpersSetting} {
		if f.has(setting) {
			return setting
		}
	}
	return ""
}

func parse(path string, data []byte) (*file, error) {
	var all flathcl.Block
	err := flathcl.Parse(path, data, flathcl.Handler{
		Setting: func(setting flathcl.Setting) error {
			all.Settings = append(all.Settings, setting)
			return checkVersion(setting)
		},
		Block: func(block flathcl.Block) error {
			return hint.With(block.Errorf("a policy has no blocks"), `write settings, such as allow = ["github.com/acme"]`)
		},
	})
	if err != nil {
		return nil, err
	}
	settings, err := all.Index(versionSetting, allowSetting, denySetting, helpersSetting, branchesSetting, plainSetting, commitIDsSetting)
	if err != nil {
		return nil, err
	}
	if _, found := settings[versionSetting]; !found {
		return nil, hint.With(flathcl.Pos{File: path, Line: 1}.Errorf("the policy has no version"), fmt.Sprintf("begin it with version = %d", formatVersion))
	}
	f := &file{path: path, lines: map[string]int{}}
	var problems []error
	for _, setting := range all.Settings {
		problems = append(problems, f.set(setting))
	}
	return f, errors.Join(problems...)
}

// checkVersion comes before the other settings are looked at, which a later format may change.
func checkVersion(setting flathcl.Setting) error {
	if setting.Name != versionSetting {
		return nil
	}
	version, err := setting.Int()
	if err == nil && version != formatVersion {
		err = hint.With(setting.Errorf("the policy has version %d, and this modfetch reads version %d", version, formatVersion), "correct it, or upgrade modfetch")
	}
	return err
}

func (f *file) set(setting flathcl.Setting) (err error) {
	inForce := true
	switch setting.Name {
	case allowSetting:
		f.allow, err = patternsOf(setting)
	case denySetting:
		f.deny, err = patternsOf(setting)
	case helpersSetting:
		f.helpers, err = helpersOf(setting)
	case branchesSetting, plainSetting, commitIDsSetting:
		inForce, err = setting.Bool()
	}
	if inForce {
		f.lines[setting.Name] = setting.Line
	}
	return err
}

func itemsOf(setting flathcl.Setting) ([]string, error) {
	items, err := setting.List()
	if err == nil && len(items) == 0 {
		err = hint.With(setting.Errorf("the list %s is empty", setting.Name), `remove the setting; to refuse every host, write deny = ["*"]`)
	}
	return items, err
}

func patternsOf(setting flathcl.Setting) ([]listed, error) {
	items, err := itemsOf(setting)
	problems := []error{err}
	var patterns []listed
	for i, text := range items {
		pos := flathcl.Pos{File: setting.File, Line: setting.ItemLines[i]}
		p, err := parsePattern(text)
		if err != nil {
			problems = append(problems, pos.Errorf("item %d of %s: %w", i+1, setting.Name, err))
		}
		patterns = append(patterns, listed{p, text, pos.Line})
	}
	return patterns, errors.Join(problems...)
}

func helpersOf(setting flathcl.Setting) ([]string, error) {
	names, err := itemsOf(setting)
	isNoName := func(name string) bool {
		return name == "" || strings.Trim(name, "abcdefghijklmnopqrstuvwxyz0123456789+-.") != ""
	}
	if i := slices.IndexFunc(names, isNoName); i >= 0 {
		pos := flathcl.Pos{File: setting.File, Line: setting.ItemLines[i]}
		err = hint.With(pos.Errorf("item %d of %s is not the name of a helper", i+1, setting.Name), `for git-remote-codecommit, write "codecommit"`)
	}
	return names, err
}

// unusable gives err the kinds of a policy that cannot be used. It keeps joined errors apart.
func unusable(err error) error {
	joined, isJoined := err.(interface{ Unwrap() []error })
	if !isJoined {
		return fault.Errorf(ErrUnusable, "%w", fault.Errorf(fault.ErrInvalid, "%w", err))
	}
	var all []error
	for _, inner := range joined.Unwrap() {
		all = append(all, unusable(inner))
	}
	return errors.Join(all...)
}
