package git

import (
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
)

// environ returns the environment of a command.
func (s *session) environ(c command) []string {
	readsUserConfig := c.asUser && !c.replacesConfig
	env := slices.DeleteFunc(os.Environ(), func(entry string) bool {
		name, _, _ := strings.Cut(entry, "=")
		return isRepositoryVariable(name) || !readsUserConfig && strings.HasPrefix(name, "GIT_CONFIG_")
	})
	// Of two entries with one name, the later counts.
	env = append(env, "LC_ALL=C", "LANGUAGE=C", "GIT_NO_LAZY_FETCH=1", "GIT_DEFAULT_REF_FORMAT=files")
	count := 0
	switch {
	case readsUserConfig:
		// git itself complains of a count that is no number.
		count, _ = strconv.Atoi(os.Getenv("GIT_CONFIG_COUNT"))
	case c.asUser:
		// HOME stays, for ssh, .netrc and credential helpers.
		env = append(env, "GIT_CONFIG_NOSYSTEM=1", "GIT_CONFIG_GLOBAL="+os.DevNull)
	default:
		// GIT_CONFIG_GLOBAL is newer than the oldest git that we support.
		env = append(env, "HOME="+s.temp, "XDG_CONFIG_HOME="+s.temp, "GIT_CONFIG_NOSYSTEM=1", "GIT_ATTR_NOSYSTEM=1")
	}
	for _, setting := range c.settings {
		env = append(env, fmt.Sprintf("GIT_CONFIG_KEY_%d=%s", count, setting.key), fmt.Sprintf("GIT_CONFIG_VALUE_%d=%s", count, setting.value))
		count++
	}
	if len(c.settings) > 0 {
		env = append(env, "GIT_CONFIG_COUNT="+strconv.Itoa(count))
	}
	if !c.prompt {
		env = append(env, "GIT_TERMINAL_PROMPT=0", "GCM_INTERACTIVE=never")
		if os.Getenv("SSH_ASKPASS") == "" {
			env = append(env, "SSH_ASKPASS_REQUIRE=never")
		}
	}
	return append(env, c.env...)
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
