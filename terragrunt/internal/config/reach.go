package config

import (
	"bytes"
	"path/filepath"
	"regexp"
	"sync"
)

var (
	// mayLeave matches a hook, or a way to go up from the working directory.
	mayLeave = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`_hook\b|get_working_dir|\.\.[/"]`) })
	// fromUnit matches a line whose paths start from the unit, and not from the working directory.
	fromUnit = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`^\s*(source|config_path|paths|download_dir)\s*=|get_(parent_|original_)?terragrunt_dir|read_terragrunt_config|find_in_parent_folders`)
	})
)

// MayLeaveWorkingDir reports whether a hook, an input or an argument may name a file of the
// source outside the working directory. It searches the text of the unit, of its values and of
// the files that are merged into it, so it errs towards yes.
func (u *Unit) MayLeaveWorkingDir() bool {
	texts := [][]byte{u.scope.reader.open(filepath.Join(u.Dir, ValuesFile)).text}
	for _, layer := range u.layers {
		texts = append(texts, layer.file.text)
	}
	for _, text := range texts {
		for line := range bytes.Lines(text) {
			if mayLeave().Match(line) && !fromUnit().Match(line) {
				return true
			}
		}
	}
	return false
}
