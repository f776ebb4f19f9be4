package testserver

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// A Home is an empty home directory, and an environment in which no setting,
// proxy or credential of the real user applies.
type Home struct {
	Dir       string
	GitConfig string // the global git configuration file

	t   T
	env []string
}

// NewHome makes a Home for child processes. It leaves this process alone, so
// parallel tests may use it.
//
// Cloud SDKs are kept from their metadata addresses: AWS's probe is turned
// off, and Google's goes to a loopback server that answers 404.
func NewHome(t T) *Home {
	t.Helper()
	dir := t.TempDir()
	h := &Home{Dir: dir, GitConfig: filepath.Join(dir, ".gitconfig"), t: t}
	check(t, os.WriteFile(h.GitConfig, []byte(baseGitConfig), 0o600))
	h.env = append(goCaches(),
		"HOME="+dir,
		"USERPROFILE="+dir,
		"XDG_CONFIG_HOME="+filepath.Join(dir, ".config"),
		"XDG_CACHE_HOME="+filepath.Join(dir, ".cache"),
		"AppData="+filepath.Join(dir, ".config"),
		"LocalAppData="+filepath.Join(dir, ".cache"),
		"GIT_CONFIG_NOSYSTEM=1",
		"GIT_TERMINAL_PROMPT=0",
		"AWS_EC2_METADATA_DISABLED=true",
		"GCE_METADATA_HOST="+NewServer(t, http.NotFoundHandler(), Options{}).Host,
		"CHECKPOINT_DISABLE=1",
	)
	return h
}

const baseGitConfig = `[user]
	name = Test
	email = test@example.test
[init]
	defaultBranch = main
`

// Vars returns only the variables that the Home sets, as NAME=value.
func (h *Home) Vars() []string { return slices.Clone(h.env) }

// Environ returns a whole environment for exec.Cmd.Env: this process's without
// the user's settings, then the Home's, then extra. The last value wins.
func (h *Home) Environ(extra ...string) []string {
	return slices.Concat(slices.DeleteFunc(os.Environ(), isUserSetting), h.env, extra)
}

// Config adds a value to the global git configuration.
func (h *Home) Config(key, value string) {
	h.t.Helper()
	runGit(h.t, h.Dir, nil, "config", "--file", h.GitConfig, "--add", key, value)
}

// Isolate moves this process into a new Home until the test ends. Like
// t.Setenv it rules out t.Parallel; packages with parallel tests use [Main].
func Isolate(t testing.TB) *Home {
	t.Helper()
	h := NewHome(t)
	h.enter(t.Setenv)
	return h
}

// Main runs a package's tests inside one Home:
//
//	func TestMain(m *testing.M) { os.Exit(testserver.Main(m)) }
func Main(m interface{ Run() int }) int {
	code := 1
	err := Run(func(t T) {
		NewHome(t).enter(func(name, value string) { check(t, os.Setenv(name, value)) })
		code = m.Run()
	})
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
	}
	return code
}

func (h *Home) enter(setenv func(name, value string)) {
	for _, entry := range os.Environ() {
		if isUserSetting(entry) {
			name, _, _ := strings.Cut(entry, "=")
			setenv(name, "") // so that t.Setenv restores it
			check(h.t, os.Unsetenv(name))
		}
	}
	for _, entry := range h.env {
		name, value, _ := strings.Cut(entry, "=")
		setenv(name, value)
	}
}

func isUserSetting(entry string) bool {
	entry = strings.ToUpper(entry)
	return slices.ContainsFunc([]string{
		"GIT_", "SSH_", "XDG_", "HGRCPATH=", "NETRC=", "MODFETCH_",
		"HTTP_PROXY=", "HTTPS_PROXY=", "ALL_PROXY=", "NO_PROXY=",
		"AWS_", "GOOGLE_", "GCE_", "CLOUDSDK_", "STORAGE_EMULATOR_HOST=", "DOCKER_",
		"TF_", "TG_", "TERRAGRUNT_", "OTEL_",
	}, func(prefix string) bool { return strings.HasPrefix(entry, prefix) })
}

// goCaches pins the go command's directories, which would otherwise follow
// HOME and make a test that builds something start from nothing.
func goCaches() []string {
	var env []string
	pin := func(name string, base func() (string, error), rest string) {
		if dir, err := base(); err == nil && os.Getenv(name) == "" {
			env = append(env, name+"="+filepath.Join(dir, rest))
		}
	}
	pin("GOCACHE", os.UserCacheDir, "go-build")
	pin("GOPATH", os.UserHomeDir, "go")
	pin("GOENV", os.UserConfigDir, "go/env")
	return env
}
