// Package git fetches sources from git repositories by driving the git program,
// version 2.31 or later, so that the user's credential helpers, insteadOf rules,
// proxies, remote helpers and ssh settings apply, as they would to a clone of the
// address in its destination.
//
// It owns the clone policy. With depth > 0, ref must be a branch or tag, and one
// commit is moved. Otherwise the history of every branch and tag is cloned, and
// ref is anything that git checkout takes. In place of a ref, a version constraint
// may choose a tag. A pin is a commit id.
//
// What it delivers is the bytes of a checkout that obeys the repository's own
// .gitattributes and none of the user's, with submodules and LFS content. It
// trusts nothing in its cache, stores no secret there, and puts none on a
// command line. Its requests and processes grow with remotes and snapshots,
// never with files.
package git

import (
	"cmp"
	"context"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/modfetch/modfetch/getter"
	"github.com/modfetch/modfetch/getter/git/internal/checkout"
	"github.com/modfetch/modfetch/getter/git/internal/clone"
	"github.com/modfetch/modfetch/getter/git/internal/endpoint"
	"github.com/modfetch/modfetch/getter/git/internal/refs"
	"github.com/modfetch/modfetch/getter/git/internal/transport"
	"github.com/modfetch/modfetch/internal/policy"
	"github.com/modfetch/modfetch/internal/reflist"
	"github.com/modfetch/modfetch/source"
)

// memoryForFiles is how many bytes of files one job may leave in memory for the next.
const memoryForFiles = 24 << 20

// Options configure a [Getter]. The zero value is a sound default.
type Options struct {
	// NoPrompt keeps git and ssh from asking for a password, a passphrase or
	// trust in a host even when standard input is a terminal. Without a
	// terminal they never ask.
	NoPrompt bool
	// BeforePrompt, if set, is called before git or ssh is given the terminal, so
	// that the program can stop drawing on it.
	BeforePrompt func()
}

// A Getter fetches git sources. It is safe for concurrent use.
type Getter struct{ terminal *transport.Terminal }

var (
	_ getter.Cloner        = (*Getter)(nil)
	_ getter.Registry      = (*Getter)(nil)
	_ getter.VersionLister = (*Getter)(nil)
)

// New returns a getter. It does not look for git until it is used.
func New(options Options) *Getter {
	return &Getter{transport.NewTerminal(options.NoPrompt, options.BeforePrompt)}
}

// ReplacesFiles implements [getter.FileReplacer].
func (*Getter) ReplacesFiles() {}

// Check implements [getter.Checker].
func (*Getter) Check(src source.Source, _ getter.Mode) error {
	_, err := endpoint.ParseAddress(src, "")
	return err
}

// Best returns the one of tags that src's version constraint prefers, or "" if it admits
// none, or if src has none.
func (*Getter) Best(src source.Source, tags []string) string {
	versions, err := endpoint.ParseVersions(src)
	if err != nil || versions == nil {
		return ""
	}
	return versions.Best(tags)
}

// Resolve gives each query the id of the commit that its ref names now. While
// the cache has nothing of the remote, it may leave that to Fetch, which can then
// move the history and the files side by side.
//
// With [getter.Env.ResolveOnly] it leaves nothing to Fetch, and fetches the history
// only for a ref that the remote's list of refs cannot answer.
func (g *Getter) Resolve(ctx context.Context, env getter.Env, queries []*getter.Query) error {
	// Fetch resolves too, so resolving works on jobs.
	jobs := make([]*getter.Job, len(queries))
	for i, query := range queries {
		jobs[i] = &getter.Job{Source: query.Source, Dest: query.Dest, Version: query.Version}
	}
	var err error
	parsed := parseJobs(jobs)
	if env.ResolveOnly || !shouldPrefetch(env, parsed) {
		err = g.forEachBatch(ctx, env, parsed, func(b batch) error { return b.resolve(ctx, b.jobs) })
	}
	for i, query := range queries {
		query.Pin, query.Branch, query.Version, query.Err = jobs[i].Pin, jobs[i].Branch, jobs[i].Version, jobs[i].Err
		for _, w := range jobs[i].TypedWarnings() {
			query.Warn(w.Kind, w.Text)
		}
	}
	return err
}

// ListVersions returns the remote's tags, sorted by name, with their commits as pins.
// It lists the remote's refs once, and fetches nothing.
func (g *Getter) ListVersions(ctx context.Context, env getter.Env, query getter.Query) ([]getter.Version, error) {
	var versions []getter.Version
	scope := reflist.Of(ctx)
	err := g.forOneJob(ctx, env, &getter.Job{Source: query.Source, Dest: query.Dest}, func(b batch) error {
		session := b.openCache()
		defer session.Close()
		table, _, err := session.Origin.ListRefs(ctx, scope == reflist.All)
		for _, name := range slices.Sorted(maps.Keys(table)) {
			switch {
			case scope != 0:
				versions = append(versions, getter.Version{Name: name, Pin: getter.Pin(table[name])})
			case strings.HasPrefix(name, refs.Tags):
				versions = append(versions, getter.Version{Name: table.RefForTag(name), Pin: getter.Pin(table[name])})
			}
		}
		return err
	})
	return versions, err
}

// Fetch writes the files of each job's commit. It moves only what the cache
// lacks of those commits, and of their [getter.Job.Paths] if they have any.
func (g *Getter) Fetch(ctx context.Context, env getter.Env, jobs []*getter.Job) error {
	return g.forEachBatch(ctx, env, parseJobs(jobs), func(b batch) error {
		pinned, err := b.pinAll(ctx)
		if err != nil {
			return err
		}
		session := b.openCache()
		defer session.Close()
		if len(pinned) > 1 {
			session.MemoryLeft = memoryForFiles
		}
		checkout.Run(ctx, session, b.routes, pinned, func(plan *checkout.Plan) error { return plan.Write(policy.ForJob(ctx, plan.Job.Job)) })
		return nil
	})
}

// Clone makes dir a clone of src with pin checked out, or with what src names
// now if pin is empty. The clone needs nothing from the cache, has its
// submodules and LFS content, is shallow only if src has a depth, and has no
// secret in its origin's URL.
//
// dir must be absent, empty or a clone of the same repository. A clone is updated
// as git checkout would: it fails rather than overwrite a file that was edited.
func (g *Getter) Clone(ctx context.Context, env getter.Env, src source.Source, pin getter.Pin, dir string) error {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return err
	}
	env.WillClone = true
	return g.forOneJob(ctx, env, &getter.Job{Source: src, Pin: pin, Version: env.CloneVersion, Dest: cmp.Or(env.CloneDest, dir)}, func(b batch) error {
		if err := clone.CheckDestination(ctx, b.git, dir, src); err != nil {
			return err
		}
		pinned, err := b.pinAll(ctx)
		if err != nil {
			return err
		}
		session := b.openCache()
		defer session.Close()
		checkout.Run(ctx, session, b.routes, pinned, func(plan *checkout.Plan) error { return clone.Update(ctx, plan, dir) })
		return nil
	})
}
