package testserver

import (
	"bytes"
	"io"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
)

// ownMark is set for the fixtures' own processes, which a Shim leaves out.
const ownMark = "TESTSERVER_OWN_PROCESS"

// gitVars makes git ignore all outside configuration, and write the same
// object ids on every run. Each setting is "key=value".
func gitVars(settings ...string) []string {
	env := []string{
		ownMark + "=1",
		"LC_ALL=C",
		"GIT_CONFIG_NOSYSTEM=1",
		"GIT_CONFIG_GLOBAL=" + os.DevNull,
		"GIT_ATTR_NOSYSTEM=1",
		"GIT_TERMINAL_PROMPT=0",
	}
	for _, role := range []string{"GIT_AUTHOR", "GIT_COMMITTER"} {
		env = append(env, role+"_NAME=Test", role+"_EMAIL=test@example.test", role+"_DATE="+strconv.Itoa(epoch)+" +0000")
	}
	settings = append([]string{"gc.auto=0", "maintenance.auto=false", "core.fsync=none", "core.attributesFile=" + os.DevNull}, settings...)
	for i, setting := range settings {
		key, value, _ := strings.Cut(setting, "=")
		n := strconv.Itoa(i)
		env = append(env, "GIT_CONFIG_KEY_"+n+"="+key, "GIT_CONFIG_VALUE_"+n+"="+value)
	}
	return append(env, "GIT_CONFIG_COUNT="+strconv.Itoa(len(settings)))
}

// epoch is the time of a repository's first commit.
const epoch = 1_700_000_000

func gitEnviron(settings ...string) []string {
	return append(slices.DeleteFunc(os.Environ(), isUserSetting), gitVars(settings...)...)
}

// uploadSettings says what upload-pack offers.
func uploadSettings(filter, wantByID bool) []string {
	return []string{
		"uploadpack.allowFilter=" + strconv.FormatBool(filter),
		"uploadpack.allowAnySHA1InWant=" + strconv.FormatBool(wantByID),
	}
}

// Git runs git in dir, free of all outside configuration, and returns its
// standard output without the last newline.
func Git(t T, dir string, args ...string) string {
	t.Helper()
	return runGit(t, dir, nil, args...)
}

func runGit(t T, dir string, stdin io.Reader, args ...string) string {
	t.Helper()
	var stderr bytes.Buffer
	cmd := exec.Command("git", args...)
	cmd.Dir, cmd.Env, cmd.Stdin, cmd.Stderr = dir, gitEnviron(), stdin, &stderr
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("testserver: git %s: %v\n%s", strings.Join(args, " "), err, stderr.String())
	}
	return strings.TrimSuffix(string(out), "\n")
}
