// Package transport runs the git commands that talk to a remote. It gives them the
// endpoint's route and credentials, and tries each way of logging in: the address's
// own login, then the user's credential helpers, and then a prompt. Each command waits
// for its turn at the host.
package transport

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/modfetch/modfetch/getter"
	"github.com/modfetch/modfetch/getter/git/internal/endpoint"
	"github.com/modfetch/modfetch/getter/git/internal/gitcmd"
	"github.com/modfetch/modfetch/getter/git/internal/refs"
	"github.com/modfetch/modfetch/hint"
	"github.com/modfetch/modfetch/internal/fault"
	"github.com/modfetch/modfetch/internal/pace"
	"github.com/modfetch/modfetch/internal/policy"
)

// RemoteName exists only in the environment of a transfer. Given a URL instead,
// git would write it into the repository's configuration.
const RemoteName = "modfetch-origin"

// A Client talks to one remote. The caller must call RemoveKey when it is done.
type Client struct {
	*gitcmd.Runner
	endpoint.Endpoint
	Terminal *Terminal
	// SingleAttempt is set if a failed transfer is not worth another way of logging in,
	// nor a connection to a host that throttles.
	SingleAttempt bool

	// useHelpers is set once a user name without a password has failed as a token,
	// and usePrompt once everything but asking the user has failed.
	useHelpers, usePrompt bool
	// verboseSSH is set once ssh has failed without a word.
	verboseSSH bool
	// movedTo is where redirects have led, if git may not follow them itself.
	movedTo   string
	redirects int
	// sshCommand uses keyFile, which holds the endpoint's SSHKey.
	sshCommand, keyFile string
}

// Transfer runs a command that talks to the remote. dir and maxPackages are as in
// [gitcmd.Runner.RunTransfer].
func (c *Client) Transfer(ctx context.Context, command gitcmd.Command, dir string, maxPackages int) (string, error) {
	return c.transferFrom(ctx, c.Route.Host, command, dir, maxPackages)
}

// transferFrom is Transfer for a command that may talk to another host than the remote's.
func (c *Client) transferFrom(ctx context.Context, host pace.Host, command gitcmd.Command, dir string, maxPackages int) (string, error) {
	if c.SingleAttempt && pace.IsSlowed(ctx, host) {
		return "", pace.ErrHeldBack
	}
	if c.Env.Offline && !c.IsLocal() {
		return "", hint.With(fmt.Errorf("%s is not on this machine, and the network is off", c.URL), "run once without {}", hint.Offline)
	}
	for {
		out, err := c.attempt(ctx, host, command, dir, maxPackages)
		if redirect, isRedirect := errors.AsType[*gitcmd.RedirectError](err); isRedirect && policy.LimitsServers(ctx) {
			if err := c.follow(ctx, redirect); err != nil {
				return "", err
			}
			continue
		}
		if err == nil || ctx.Err() != nil || c.SingleAttempt || errors.Is(err, pace.ErrThrottled) {
			return out, err
		}
		// An old git ignores our settings and fails in many ways. Asking for its
		// version only now saves a process when all is well.
		version, _ := c.Git(ctx, "", "version")
		if err := gitcmd.CheckVersion(version); err != nil {
			return "", err
		}
		_, hasPassword := c.Route.Login.Password()
		switch {
		case errors.Is(err, fault.ErrMaybeHidden) && c.IsLocal() && !c.FromRepository:
			return "", hint.Attach(err, endpoint.SchemeHint(c.Source))
		case errors.Is(err, gitcmd.ErrSilent) && host.SSH && !c.verboseSSH:
			c.verboseSSH = true
		case !errors.Is(err, getter.ErrAuth) || hasPassword:
			return "", err
		case c.Route.Login != nil && !c.useHelpers:
			c.useHelpers = true
		case !c.usePrompt && c.Terminal.mayPrompt(c.Vars()):
			c.usePrompt = true
		default:
			return "", err
		}
	}
}

// withRoute makes a command run with the user's configuration for this remote.
func (c *Client) withRoute(command gitcmd.Command) gitcmd.Command {
	command.AsUser, command.ReplacesConfig = true, c.Route.ReplacesConfig
	command.Settings = slices.Concat(c.Route.Settings, command.Settings)
	return command
}

func (c *Client) attempt(ctx context.Context, host pace.Host, command gitcmd.Command, dir string, maxPackages int) (string, error) {
	command = c.withRoute(command)
	command.Settings = append(command.Settings,
		gitcmd.Set("remote."+RemoteName+".url", cmp.Or(c.movedTo, c.Route.URL)),
		// Whatever arrives is one pack, and nothing is derived from it.
		gitcmd.Set("fetch.unpackLimit", "1"),
		gitcmd.Set("fetch.writeCommitGraph", "false"),
		gitcmd.Set("pack.writeReverseIndex", "false"),
		gitcmd.Set("core.logAllRefUpdates", "false"),
		// A user's own values would fetch every tag, or refuse a shallow remote.
		gitcmd.Set("fetch.prune", "false"),
		gitcmd.Set("fetch.pruneTags", "false"),
		gitcmd.Set("clone.rejectShallow", "false"),
		// Objects are checked as they are read, so a crash can do no harm.
		gitcmd.Set("core.fsync", "none"),
	)
	if c.UsesHelper && c.FromRepository {
		// git then runs the helper only if the user's protocol.allow says "always".
		command.Env = append(command.Env, "GIT_PROTOCOL_FROM_USER=0")
	}
	if c.Env.Insecure {
		command.Env = append(command.Env, "GIT_SSL_NO_VERIFY=1")
	}
	if err := c.addCredentials(ctx, &command); err != nil {
		return "", err
	}
	if c.verboseSSH {
		c.makeSSHVerbose(&command)
	}
	judgesRedirects := policy.LimitsServers(ctx)
	if judgesRedirects {
		command = c.withoutRedirects(command)
	}
	if judgesRedirects || pace.IsSlowed(ctx, host) && c.Vars().Get("GIT_TRACE_CURL") == "" {
		// git tells of a Location or a Retry-After only in this trace, which no message shows.
		command.Env = append(command.Env, "GIT_TRACE_CURL=1", "GIT_TRACE_CURL_NO_DATA=1", "GIT_TRACE_REDACT=1", "GIT_TRACE_BARE=0")
	}
	if c.usePrompt {
		if err := c.Terminal.acquire(ctx); err != nil {
			return "", err
		}
		defer c.Terminal.inUse.Release(1)
		command.Prompt = true
	}
	turn, err := pace.Connect(ctx, host)
	if err != nil {
		return "", err
	}
	out, err := c.RunTransfer(ctx, command, dir, maxPackages)
	err = c.explainSilence(err)
	turn.End(err)
	if errors.Is(err, gitcmd.ErrMaybeDamaged) {
		// The message may come from the remote, so it does not show damage in the cache.
		err = getter.Errorf(gitcmd.ErrUnexplained, "%v", err)
	}
	return out, err
}

// FetchOptions describe one git fetch.
type FetchOptions struct {
	Refspecs []string
	Flags    []string
	// Filter names the objects to leave out, if any.
	Filter   string
	Settings []gitcmd.Setting
	// MaxPackages is how many packages' worth of bytes may arrive, if that is known.
	MaxPackages int
}

// Command returns a fetch into gitDir that does nothing but what the options list.
// lastArgs end with the repository to fetch from.
func (o FetchOptions) Command(gitDir string, lastArgs ...string) gitcmd.Command {
	args := []string{"fetch", "--no-tags", "--no-write-fetch-head", "--no-auto-gc", "--no-recurse-submodules", "--stdin"}
	return gitcmd.Command{GitDir: gitDir, Args: slices.Concat(args, o.Flags, lastArgs), Settings: o.Settings, Stdin: gitcmd.Lines(o.Refspecs)}
}

// Fetch fetches from the remote into the repository at gitDir.
func (c *Client) Fetch(ctx context.Context, gitDir string, options FetchOptions) error {
	if options.Filter != "" {
		options.Settings = append(options.Settings,
			gitcmd.Set("remote."+RemoteName+".promisor", "true"), gitcmd.Set("remote."+RemoteName+".partialCloneFilter", options.Filter))
	}
	command := options.Command(gitDir, append(c.downloadFlags(options.Filter), RemoteName)...)
	_, err := c.Transfer(ctx, command, filepath.Join(gitDir, "objects"), options.MaxPackages)
	return err
}

// CloneBare clones the remote into gitDir, without the objects that filter names.
func (c *Client) CloneBare(ctx context.Context, gitDir, filter string) error {
	args := slices.Concat([]string{"clone", "--bare", "--template="}, c.downloadFlags(filter), []string{"--", c.Route.URL, gitDir})
	_, err := c.Transfer(ctx, gitcmd.Command{Args: args}, filepath.Join(gitDir, "objects"), 0)
	return err
}

func (c *Client) downloadFlags(filter string) []string {
	flags := []string{"--progress"}
	if filter != "" {
		flags = append(flags, "--filter="+filter)
	}
	if c.IsLocal() { // By default a local repository serves neither filters nor commits by id.
		flags = append(flags, "--upload-pack=git -c uploadpack.allowFilter=true -c uploadpack.allowAnySHA1InWant=true upload-pack")
	}
	return flags
}

// ListRefs asks the remote for its branches and tags. With all it asks for every
// name, which is git's only way to ask for HEAD, and also returns the full name of
// the default branch.
func (c *Client) ListRefs(ctx context.Context, all bool) (table refs.Table, defaultBranch string, err error) {
	gitDir, err := c.TempRepository(gitcmd.SHA1)
	if err != nil {
		return nil, "", err
	}
	args := []string{"ls-remote", "--heads", "--tags", RemoteName}
	if all {
		args = []string{"ls-remote", "--symref", RemoteName}
	}
	out, err := c.Transfer(ctx, gitcmd.Command{GitDir: gitDir, Args: args}, "", 0)
	first, _, listsHead := strings.Cut(out, "\t"+refs.Head+"\n")
	if listsHead && strings.HasPrefix(first, "ref: ") {
		defaultBranch = strings.TrimPrefix(first, "ref: ")
	}
	return refs.Parse(out), defaultBranch, err
}
