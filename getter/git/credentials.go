package git

import (
	"cmp"
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"

	"github.com/modfetch/modfetch/internal/fault"
)

// loginHelper answers git's request for credentials from the environment. The
// shell's printf is built in, so they reach no command line.
const loginHelper = `!f() { test "$1" != get || printf 'username=%s\npassword=%s\n' "$MODFETCH_GIT_USERNAME" "$MODFETCH_GIT_PASSWORD"; }; f`

// addCredentials gives git the address's credentials, for its origin alone.
func (r *remote) addCredentials(ctx context.Context, c *command) error {
	login := r.route.login
	scope := "credential." + r.route.origin
	switch password, _ := login.Password(); {
	case login == nil:
	case r.askHelpers:
		c.settings = append(c.settings, setting{scope + ".username", login.Username()})
		if mayBeToken(login.Username()) {
			// An askpass program gets the user name on its command line.
			c.env = append(c.env, "GIT_ASKPASS=")
		}
	default:
		// The empty entry drops the user's helpers, which would answer first,
		// and would be told to store the password.
		c.settings = append(c.settings, setting{scope + ".helper", ""}, setting{scope + ".helper", loginHelper})
		c.env = append(c.env, "MODFETCH_GIT_USERNAME="+login.Username(), "MODFETCH_GIT_PASSWORD="+password)
	}
	if r.sshKey == nil {
		return nil
	}
	if r.sshCommand == "" {
		if err := r.installKey(ctx); err != nil {
			return err
		}
	}
	c.env = append(c.env, "GIT_SSH_COMMAND="+r.sshCommand)
	return nil
}

// installKey writes the private key to a file that ends with the session, and
// adds it to the ssh command that git would have used.
func (r *remote) installKey(ctx context.Context) error {
	// Not in the session's directory: that is in the cache, which CI saves even
	// after a kill.
	file, err := os.CreateTemp("", "modfetch-key-") // Its mode is 0600.
	if err != nil {
		return fault.Disk(err)
	}
	r.removeKey() // An earlier try may have left one.
	r.keyFile = file.Name()
	_, err = file.Write(r.sshKey)
	if err := errors.Join(err, file.Close()); err != nil {
		return fault.Disk(err)
	}
	ssh := os.Getenv("GIT_SSH_COMMAND")
	if ssh == "" {
		// Naming what is no repository keeps out the one we may be standing in.
		out, err := r.run(ctx, r.withRoute(command{gitDir: r.temp, args: []string{"config", "--default=", "--get", "core.sshCommand"}}))
		if err != nil {
			return err
		}
		ssh = cmp.Or(strings.TrimSpace(out), shellQuote(cmp.Or(os.Getenv("GIT_SSH"), "ssh")))
	}
	r.sshCommand = ssh + " -o IdentitiesOnly=yes -i " + shellQuote(filepath.ToSlash(file.Name()))
	return nil
}

func (r *remote) removeKey() {
	if r.keyFile != "" {
		_ = os.Remove(r.keyFile) // Only its owner could read one that stays.
	}
}

func shellQuote(word string) string { return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'" }
