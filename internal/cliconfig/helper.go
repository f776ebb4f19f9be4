package cliconfig

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/hashicorp/go-version"

	"github.com/modfetch/modfetch/internal/environ"
)

// A Helper is the program of a credentials_helper block, which prints tokens.
type Helper struct {
	program string
	args    []string
	vars    environ.Vars
}

// findHelper returns the newest version of a helper in dirs, or nil. Of equal
// versions, the one in the earlier directory wins.
func findHelper(vars environ.Vars, dirs []string, name string, args []string) *Helper {
	var found *Helper
	var newest *version.Version
	for _, dir := range dirs {
		entries, _ := os.ReadDir(dir) // Most users have no such directory.
		for _, entry := range entries {
			installed := helperVersion(entry.Name(), name)
			if installed == nil || newest != nil && !installed.GreaterThan(newest) {
				continue
			}
			program := filepath.Join(dir, entry.Name())
			if info, err := os.Stat(program); err == nil && !info.IsDir() {
				found, newest = &Helper{program, args, vars}, installed
			}
		}
	}
	return found
}

// helperVersion reads a file name of the form
// terraform-credentials-NAME[_vVERSION[_xPROTOCOL]][.exe]. It returns nil for a
// file that is not the named helper, and 0.0.0 for one without a valid version.
func helperVersion(file, name string) *version.Version {
	file = strings.TrimSuffix(strings.ToLower(file), ".exe")
	file, text, _ := strings.Cut(file, "_v")
	if file != "terraform-credentials-"+strings.ToLower(name) {
		return nil
	}
	text, _, _ = strings.Cut(text, "_x")
	if parsed, err := version.NewVersion(text); err == nil {
		return parsed
	}
	return version.Must(version.NewVersion("0.0.0"))
}

// Token asks the helper for host's token. It returns "" if the helper has none.
func (h *Helper) Token(ctx context.Context, host string) (string, error) {
	cmd := exec.CommandContext(ctx, h.program, append(slices.Clone(h.args), "get", host)...)
	cmd.Env, cmd.WaitDelay = h.vars, time.Second
	output, err := cmd.Output()
	if err != nil {
		// The cause is flattened, because an exec.ExitError holds what was printed.
		return "", fmt.Errorf("the credentials helper %s failed for %s (%s; run it by hand to see its message)", h.program, host, err.Error())
	}
	var credentials struct {
		Token string `json:"token"`
	}
	if json.Unmarshal(output, &credentials) != nil {
		return "", fmt.Errorf("the credentials helper %s did not print a JSON object for %s", h.program, host)
	}
	return credentials.Token, nil
}
