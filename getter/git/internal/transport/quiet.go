package transport

import (
	"cmp"
	"errors"
	"slices"
	"strings"

	"github.com/modfetch/modfetch/getter"
	"github.com/modfetch/modfetch/getter/git/internal/gitcmd"
	"github.com/modfetch/modfetch/hint"
)

// makeSSHVerbose has ssh say why it fails, whatever the user has set. A later -v outranks
// both -q and LogLevel.
func (c *Client) makeSSHVerbose(command *gitcmd.Command) {
	const variable = "GIT_SSH_COMMAND="
	ssh := cmp.Or(c.Vars().Get("GIT_SSH_COMMAND"), c.Route.SSHCommand, shellQuote(cmp.Or(c.Vars().Get("GIT_SSH"), "ssh")))
	if i := slices.IndexFunc(command.Env, func(entry string) bool { return strings.HasPrefix(entry, variable) }); i >= 0 {
		ssh = strings.TrimPrefix(command.Env[i], variable) // It has the address's key.
	}
	// A verbose master would keep standard error open after git has ended.
	command.Env = append(command.Env, variable+ssh+" -v -o ControlMaster=no")
}

// explainSilence makes the failure of an ssh that printed nothing transient. It may have
// met a refused handshake as well as a refused key, so it is not worth a long wait.
func (c *Client) explainSilence(err error) error {
	failure, isFailure := errors.AsType[*gitcmd.Error](err)
	if !isFailure || !errors.Is(err, gitcmd.ErrSilent) || !c.Route.Host.SSH {
		return err
	}
	err = getter.Errorf(gitcmd.ErrSilent, "git %s: ssh could not connect to %s, and did not say why", failure.Command, c.Route.Host.Address)
	return &getter.TransientError{Err: hint.With(err,
		"the server may be busy or may refuse the key; let the ssh command in GIT_SSH_COMMAND or core.sshCommand print its errors")}
}
