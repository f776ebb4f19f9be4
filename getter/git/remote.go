package git

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/modfetch/modfetch/getter"
	"github.com/modfetch/modfetch/internal/fault"
)

// remoteName exists only in the environment of a transfer. Given a URL instead,
// git would write it into the repository's configuration.
const remoteName = "modfetch-origin"

// A remote is a repository on a server, and what the cache holds of it.
type remote struct {
	*session
	endpoint
	// home is the remote's directory, relative to the session's.
	home string
	// opened says which repositories exist, of those that were sanitised.
	opened map[string]bool
	// inherited is set if one of them is older than the session.
	inherited bool
	stores    map[objectFormat]*store

	// askHelpers is set once a user name without a password has failed as a
	// token, and prompt once everything but asking the user has failed.
	askHelpers, prompt bool
	// once is set for transfers that are not worth a second try.
	once bool
	// sshCommand uses keyFile, which holds sshKey.
	sshCommand, keyFile string
}

// A transfer is a command that talks to the remote.
type transfer struct {
	command
	// input is the lines of standard input.
	input []string
	// into is the directory that fills as data arrives, if any.
	into string
	// limited is how many packages' worth of bytes may arrive, if that is known.
	limited int
}

// talk runs a transfer, trying each way of logging in that is left.
func (r *remote) talk(ctx context.Context, t transfer) (string, error) {
	if r.env.Offline && !r.isLocal() {
		return "", getter.WithHint(fmt.Errorf("%s is not on this machine, and the network is off", r.url), "run once without --offline")
	}
	for {
		out, err := r.attempt(ctx, t)
		if err == nil || ctx.Err() != nil || r.once {
			return out, err
		}
		// An old git ignores our settings and fails in many ways. Asking only
		// now saves a process when all is well.
		if version, _ := r.run(ctx, command{args: []string{"version"}}); checkVersion(version) != nil {
			return "", checkVersion(version)
		}
		_, hasPassword := r.route.login.Password()
		switch {
		case errors.Is(err, fault.ErrMaybeHidden) && r.isLocal() && !r.fromRepository:
			return "", getter.WithHint(err, schemeHint(r.source))
		case !errors.Is(err, getter.ErrAuth) || hasPassword:
			return "", err
		case r.route.login != nil && !r.askHelpers:
			r.askHelpers = true
		case !r.prompt && r.getter.mayPrompt():
			r.prompt = true
		default:
			return "", err
		}
	}
}

// withRoute makes c run with the user's configuration as it is for this remote.
func (r *remote) withRoute(c command) command {
	c.asUser, c.replacesConfig = true, r.route.replacesConfig
	c.settings = slices.Concat(r.route.settings, c.settings)
	return c
}

func (r *remote) attempt(ctx context.Context, t transfer) (string, error) {
	c := r.withRoute(t.command)
	c.prompt, c.stderr = r.prompt, &transcript{}
	if t.input != nil {
		c.stdin = lines(t.input)
	}
	c.settings = slices.Concat(c.settings, []setting{
		{"remote." + remoteName + ".url", r.route.url},
		// Whatever arrives is one pack, and nothing is derived from it.
		{"fetch.unpackLimit", "1"},
		{"fetch.writeCommitGraph", "false"},
		{"pack.writeReverseIndex", "false"},
		{"core.logAllRefUpdates", "false"},
		// A user's own values would fetch every tag, or refuse a shallow remote.
		{"fetch.prune", "false"},
		{"fetch.pruneTags", "false"},
		{"clone.rejectShallow", "false"},
		// Objects are checked as they are read, so a crash can do no harm.
		{"core.fsync", "none"},
	})
	c.env = slices.Clone(c.env)
	if r.usesHelper && r.fromRepository {
		// git then runs the helper only if the user's protocol.allow says "always".
		c.env = append(c.env, "GIT_PROTOCOL_FROM_USER=0")
	}
	if r.env.Insecure {
		c.env = append(c.env, "GIT_SSL_NO_VERIFY=1")
	}
	if err := r.addCredentials(ctx, &c); err != nil {
		return "", err
	}
	if c.prompt {
		if err := r.getter.terminal.Acquire(ctx, 1); err != nil {
			return "", err
		}
		defer r.getter.terminal.Release(1)
		if before := r.getter.options.BeforePrompt; before != nil {
			before()
		}
	}
	out, err := r.watch(ctx, c, t.into, t.limited)
	if errors.Is(err, errSuspect) {
		// The words may be the remote's, so they do not show damage in the cache.
		err = getter.Errorf(errUnexplained, "%s", err.Error())
	}
	return out, err
}

// uploadPack returns the option that makes a local repository serve filters.
func (r *remote) uploadPack() []string {
	if !r.isLocal() {
		return nil
	}
	return []string{"--upload-pack=git -c uploadpack.allowFilter=true -c uploadpack.allowAnySHA1InWant=true upload-pack"}
}

// A request is one git fetch.
type request struct {
	refspecs []string
	options  []string
	// filter names the objects to leave out, if any.
	filter   string
	settings []setting
	limited  int
}

// fetchArgs begins a fetch that does nothing but what its standard input lists.
func fetchArgs() []string {
	return []string{"fetch", "--no-tags", "--no-write-fetch-head", "--no-auto-gc", "--no-recurse-submodules", "--stdin"}
}

// fetch makes one request, into the repository at gitDir.
func (r *remote) fetch(ctx context.Context, gitDir string, req request) error {
	args := append(fetchArgs(), "--progress")
	if req.filter != "" {
		args = append(args, "--filter="+req.filter)
		req.settings = append(req.settings,
			setting{"remote." + remoteName + ".promisor", "true"}, setting{"remote." + remoteName + ".partialCloneFilter", req.filter})
	}
	_, err := r.talk(ctx, transfer{
		command: command{gitDir: gitDir, args: slices.Concat(args, req.options, r.uploadPack(), []string{remoteName}), settings: req.settings},
		input:   req.refspecs,
		into:    filepath.Join(gitDir, "objects"),
		limited: req.limited,
	})
	return err
}

// fetchIntoCache is fetch for a cached repository. It reports damage only on
// evidence: the request fails there, works in an empty repository, and then fails
// there again, which rules out a remote that failed just once.
func (r *remote) fetchIntoCache(ctx context.Context, repo repository, req request) error {
	err := r.fetch(ctx, repo.dir, req)
	switch {
	case !r.inherited:
		return err
	case errors.Is(err, errOtherFormat):
		return suspect(err)
	case !errors.Is(err, errUnexplained):
		return err
	}
	empty, err := r.scratch(repo.format)
	if err != nil {
		return err
	}
	defer os.RemoveAll(empty)
	if err := r.fetch(ctx, empty, req); err != nil {
		return err
	}
	if err = r.fetch(ctx, repo.dir, req); errors.Is(err, errUnexplained) {
		return damaged("%s", err.Error())
	}
	return err
}

// list asks the remote for its branches and tags. With withHead it asks for
// everything, since git cannot ask for HEAD without that, and also returns the
// full name of the default branch.
func (r *remote) list(ctx context.Context, withHead bool) (refs refTable, defaultBranch string, err error) {
	gitDir, err := r.scratch(formatSHA1)
	if err != nil {
		return nil, "", err
	}
	args := []string{"ls-remote", "--heads", "--tags", remoteName}
	if withHead {
		args = []string{"ls-remote", "--symref", remoteName}
	}
	out, err := r.talk(ctx, transfer{command: command{gitDir: gitDir, args: args}})
	if first, _, ok := strings.Cut(out, "\t"+head+"\n"); ok && strings.HasPrefix(first, "ref: ") {
		defaultBranch = strings.TrimPrefix(first, "ref: ")
	}
	return parseRefs(out), defaultBranch, err
}
