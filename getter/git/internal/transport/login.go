package transport

import (
	"cmp"
	"context"
	"errors"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"golang.org/x/sync/semaphore"
	"golang.org/x/term"

	"github.com/modfetch/modfetch/getter/git/internal/endpoint"
	"github.com/modfetch/modfetch/getter/git/internal/gitcmd"
	"github.com/modfetch/modfetch/internal/environ"
	"github.com/modfetch/modfetch/internal/fault"
	"github.com/modfetch/modfetch/internal/waiting"
)

// loginHelper answers git's request for credentials from the environment. The
// shell's printf is built in, so they reach no command line.
const loginHelper = `!f() { test "$1" != get || printf 'username=%s\npassword=%s\n' "$MODFETCH_GIT_USERNAME" "$MODFETCH_GIT_PASSWORD"; }; f`

// addCredentials gives git the address's credentials, for its origin alone.
func (c *Client) addCredentials(ctx context.Context, command *gitcmd.Command) error {
	login := c.Route.Login
	scope := "credential." + c.Route.Origin
	password, _ := login.Password()
	switch {
	case login == nil:
	case c.useHelpers:
		command.Settings = append(command.Settings, gitcmd.Set(scope+".username", login.Username()))
		if endpoint.MayBeToken(login.Username()) {
			// An askpass program gets the user name on its command line.
			command.Env = append(command.Env, "GIT_ASKPASS=")
		}
	default:
		// The empty entry drops the user's helpers, which would answer first,
		// and would be told to store the password.
		command.Settings = append(command.Settings, gitcmd.Set(scope+".helper", ""), gitcmd.Set(scope+".helper", loginHelper))
		command.Env = append(command.Env, "MODFETCH_GIT_USERNAME="+login.Username(), "MODFETCH_GIT_PASSWORD="+password)
	}
	if c.SSHKey == nil {
		return nil
	}
	if c.sshCommand == "" {
		if err := c.installKey(ctx); err != nil {
			return err
		}
	}
	command.Env = append(command.Env, "GIT_SSH_COMMAND="+c.sshCommand)
	return nil
}

// installKey writes the private key to a file that lasts until RemoveKey, and
// adds it to the ssh command that git would have used.
func (c *Client) installKey(ctx context.Context) error {
	// Not in the runner's directory: that is in the cache, which CI saves even
	// after a kill.
	file, err := os.CreateTemp("", "modfetch-key-") // Its mode is 0600.
	if err != nil {
		return fault.Disk(err)
	}
	c.RemoveKey() // An earlier try may have left one.
	c.keyFile = file.Name()
	_, err = file.Write(c.SSHKey)
	if err := errors.Join(err, file.Close()); err != nil {
		return fault.Disk(err)
	}
	ssh := c.Vars().Get("GIT_SSH_COMMAND")
	if ssh == "" {
		out, err := c.Run(ctx, c.withRoute(gitcmd.Command{GitDir: c.Env.TempDir, Args: []string{"config", "--default=", "--get", "core.sshCommand"}}))
		if err != nil {
			return err
		}
		ssh = cmp.Or(strings.TrimSpace(out), shellQuote(cmp.Or(c.Vars().Get("GIT_SSH"), "ssh")))
	}
	c.sshCommand = ssh + " -o IdentitiesOnly=yes -i " + shellQuote(filepath.ToSlash(file.Name()))
	return nil
}

// RemoveKey removes the file of the private key, if one was written.
func (c *Client) RemoveKey() {
	if c.keyFile != "" {
		_ = os.Remove(c.keyFile) // Only its owner could read one that stays.
	}
}

func shellQuote(word string) string { return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'" }

// A Terminal lets one git process at a time prompt the user.
type Terminal struct {
	noPrompt     bool
	beforePrompt func()
	inUse        *semaphore.Weighted
}

// NewTerminal takes the getter's options of the same names.
func NewTerminal(noPrompt bool, beforePrompt func()) *Terminal {
	return &Terminal{noPrompt, beforePrompt, semaphore.NewWeighted(1)}
}

// mayPrompt reports whether there is a user to ask.
func (t *Terminal) mayPrompt(vars environ.Vars) bool {
	allowed, err := strconv.ParseBool(vars.Get("GIT_TERMINAL_PROMPT"))
	turnedOff := t.noPrompt || err == nil && !allowed
	return !turnedOff && term.IsTerminal(int(os.Stdin.Fd()))
}

func (t *Terminal) acquire(ctx context.Context) error {
	waiting.Unlock(ctx) // A user may take any time to answer.
	err := t.inUse.Acquire(ctx, 1)
	if err == nil && t.beforePrompt != nil {
		t.beforePrompt()
	}
	return err
}
