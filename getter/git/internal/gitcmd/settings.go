package gitcmd

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/modfetch/modfetch/getter"
	"github.com/modfetch/modfetch/hint"
	"github.com/modfetch/modfetch/internal/environ"
)

// A Setting is one entry of git's configuration.
type Setting struct{ Key, Value string }

// Set returns the setting of key to value.
func Set(key, value string) Setting { return Setting{key, value} }

// ParseSetting reads one entry of `git config --list --null`.
func ParseSetting(entry string) Setting {
	key, value, hasValue := strings.Cut(entry, "\n")
	if !hasValue {
		value = "true" // That is what a key alone means.
	}
	return Setting{key, value}
}

// ParseConfig reads a repository's file that has the syntax of git's configuration,
// such as .gitmodules. name is for errors.
func (r *Runner) ParseConfig(ctx context.Context, name string, data []byte) ([]Setting, error) {
	out, err := r.Run(ctx, Command{
		GitDir: r.Env.TempDir,
		Args:   []string{"config", "--file=-", "--no-includes", "--null", "--list"},
		Stdin:  strings.NewReplacer("\uFEFF", "", "\r\n", "\n", "\r", "\n").Replace(string(data)),
	})
	if failure, ok := errors.AsType[*Error](err); ok && errors.Is(err, getter.ErrInvalid) {
		// The hint that err has is about the user's own files.
		cause := strings.TrimSuffix(failure.Message, " in standard input")
		return nil, hint.With(getter.Errorf(getter.ErrInvalid, "the repository's %s is malformed: %s", name, cause), "ask its publisher to mend it")
	}
	var settings []Setting
	for entry := range strings.SplitSeq(out, "\x00") {
		if strings.Contains(entry, "\n") { // These files have no use for a key without a value.
			settings = append(settings, ParseSetting(entry))
		}
	}
	return settings, err
}

// environment returns the command's environment. Of two entries with one name, the
// later counts. emptyHome is a directory without any configuration.
func (c Command) environment(vars environ.Vars, emptyHome string) []string {
	readsUserConfig := c.AsUser && !c.ReplacesConfig
	env := slices.DeleteFunc(vars.All(), func(entry string) bool {
		name, _, _ := strings.Cut(entry, "=")
		return isRepositoryVariable(name) || !readsUserConfig && strings.HasPrefix(name, "GIT_CONFIG_")
	})
	env = append(env, "LC_ALL=C", "LANGUAGE=C", "GIT_NO_LAZY_FETCH=1", "GIT_DEFAULT_REF_FORMAT=files")
	count := 0
	switch {
	case readsUserConfig:
		// git itself complains of a count that is not a number.
		count, _ = strconv.Atoi(vars.Get("GIT_CONFIG_COUNT"))
	case c.AsUser:
		// HOME stays, for ssh, .netrc and credential helpers.
		env = append(env, "GIT_CONFIG_NOSYSTEM=1", "GIT_CONFIG_GLOBAL="+os.DevNull)
	default:
		// GIT_CONFIG_GLOBAL is newer than the oldest git that we support.
		env = append(env, "HOME="+emptyHome, "XDG_CONFIG_HOME="+emptyHome, "GIT_CONFIG_NOSYSTEM=1", "GIT_ATTR_NOSYSTEM=1")
	}
	for _, setting := range c.Settings {
		env = append(env, fmt.Sprintf("GIT_CONFIG_KEY_%d=%s", count, setting.Key), fmt.Sprintf("GIT_CONFIG_VALUE_%d=%s", count, setting.Value))
		count++
	}
	if len(c.Settings) > 0 {
		env = append(env, "GIT_CONFIG_COUNT="+strconv.Itoa(count))
	}
	if !c.Prompt {
		env = append(env, "GIT_TERMINAL_PROMPT=0", "GCM_INTERACTIVE=never")
		if vars.Get("SSH_ASKPASS") == "" {
			env = append(env, "SSH_ASKPASS_REQUIRE=never")
		}
	}
	return append(env, c.Env...)
}

// isRepositoryVariable names the variables that tie git to one repository, as
// they do inside a hook, or that change how it reads our arguments.
func isRepositoryVariable(name string) bool {
	switch name {
	case "GIT_ALTERNATE_OBJECT_DIRECTORIES", "GIT_CONFIG", "GIT_OBJECT_DIRECTORY", "GIT_DIR", "GIT_WORK_TREE",
		"GIT_IMPLICIT_WORK_TREE", "GIT_GRAFT_FILE", "GIT_INDEX_FILE", "GIT_REPLACE_REF_BASE", "GIT_PREFIX",
		"GIT_INTERNAL_SUPER_PREFIX", "GIT_SHALLOW_FILE", "GIT_COMMON_DIR", "GIT_NAMESPACE", "GIT_QUARANTINE_PATH",
		"GIT_ATTR_SOURCE", "GIT_DEFAULT_HASH", "GIT_TEMPLATE_DIR", "GIT_FLUSH", "GIT_LITERAL_PATHSPECS",
		"GIT_GLOB_PATHSPECS", "GIT_NOGLOB_PATHSPECS", "GIT_ICASE_PATHSPECS", "GIT_LFS_SKIP_SMUDGE":
		return true
	}
	return false
}
