// Package git fetches sources from git repositories by driving the git program,
// version 2.31 or later, so that the user's credential helpers, insteadOf rules,
// proxies, remote helpers and ssh settings apply, as they would to a clone of the
// address in its destination.
//
// It owns the clone policy. With depth > 0, ref must be a branch or tag, and one
// commit is moved. Otherwise the history of every branch and tag is cloned, and
// ref is anything that git checkout takes. A pin is a commit id.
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
	"os"
	"slices"
	"strconv"
	"sync"

	"golang.org/x/sync/semaphore"
	"golang.org/x/term"

	"github.com/modfetch/modfetch/getter"
	"github.com/modfetch/modfetch/source"
)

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
type Getter struct {
	options Options
	// terminal is held by the one git process that may prompt.
	terminal *semaphore.Weighted
}

var _ getter.Cloner = (*Getter)(nil)

// New returns a getter. It does not look for git until it is used.
func New(options Options) *Getter {
	return &Getter{options: options, terminal: semaphore.NewWeighted(1)}
}

// Check implements [getter.Checker].
func (*Getter) Check(src source.Source, _ getter.Mode) error {
	_, err := parseAddress(src, "")
	return err
}

// Resolve gives each query the id of the commit that its ref names now. While
// the cache has nothing of the remote, it may leave that to Fetch, which can then
// move the history and the files side by side.
func (g *Getter) Resolve(ctx context.Context, env getter.Env, queries []*getter.Query) error {
	var questions []*question
	var addrs []address
	for _, query := range queries {
		addr, err := parseAddress(query.Source, query.Dest)
		if query.Err = err; err == nil {
			questions, addrs = append(questions, &question{Query: query, address: addr}), append(addrs, addr)
		}
	}
	if overlaps(env, addrs) {
		return nil
	}
	groups, err := groupByRoute(ctx, g, env, questions, func(q *question) *address { return &q.address })
	if err != nil {
		return err
	}
	if len(groups) == 1 {
		return g.resolve(ctx, env, groups[0])
	}
	for _, group := range groups {
		err := g.resolve(ctx, env, group)
		for _, q := range group {
			q.Err = cmp.Or(q.Err, err)
		}
	}
	return nil
}

// Fetch writes the files of each job's commit. It moves only what the cache
// lacks of those commits, and of their [getter.Job.Paths] if they have any.
func (g *Getter) Fetch(ctx context.Context, env getter.Env, jobs []*getter.Job) error {
	groups, err := g.groupTasks(ctx, env, jobs)
	if err != nil {
		return err
	}
	if len(groups) == 1 {
		return g.fetchTasks(ctx, env, groups[0])
	}
	for _, group := range groups {
		err := g.fetchTasks(ctx, env, group)
		for _, t := range group {
			t.Err = cmp.Or(t.Err, err)
		}
	}
	return nil
}

// fetchTasks does tasks that have one route.
func (g *Getter) fetchTasks(ctx context.Context, env getter.Env, tasks []*task) error {
	tasks, err := g.prepare(ctx, env, tasks)
	if err != nil {
		return err
	}
	s, err := g.begin(env)
	if err != nil {
		return err
	}
	defer s.close()
	if len(tasks) > 1 {
		s.memory = memory{files: map[string][]byte{}, room: maxKeptBytes}
	}
	s.deliver(ctx, tasks, func(p *plan) error { return p.write(ctx) })
	return nil
}

// groupTasks fails the jobs that are wrong as written, and groups the others by
// their routes.
func (g *Getter) groupTasks(ctx context.Context, env getter.Env, jobs []*getter.Job) ([][]*task, error) {
	var tasks []*task
	for _, job := range jobs {
		addr, err := parseAddress(job.Source, job.Dest)
		if err == nil && job.Pin != "" {
			err = checkPin(job.Pin)
		}
		if job.Err = err; err == nil {
			tasks = append(tasks, &task{job, addr})
		}
	}
	return groupByRoute(ctx, g, env, tasks, func(t *task) *address { return &t.address })
}

// prepare resolves the tasks that came without a pin, and returns those that have
// not failed.
func (g *Getter) prepare(ctx context.Context, env getter.Env, tasks []*task) ([]*task, error) {
	var unpinned []*task
	var questions []*question
	var addrs []address
	for _, t := range tasks {
		if t.Pin == "" {
			unpinned, addrs = append(unpinned, t), append(addrs, t.address)
			questions = append(questions, &question{Query: &getter.Query{Source: t.Source}, address: t.address})
		}
	}

	var beside sync.WaitGroup
	besideCtx, abandon := context.WithCancel(ctx)
	defer abandon()
	if len(unpinned) > 0 && overlaps(env, addrs) {
		beside.Go(func() { g.prefetch(besideCtx, env, unpinned) })
	}
	err := g.resolve(ctx, env, questions)
	if err != nil {
		abandon()
	}
	beside.Wait()
	for i, t := range unpinned {
		t.Pin, t.Branch, t.Err = questions[i].Pin, questions[i].Branch, questions[i].Err
		t.Warnings = append(t.Warnings, questions[i].Warnings...)
	}
	return slices.DeleteFunc(slices.Clone(tasks), func(t *task) bool { return t.Err != nil }), err
}

func checkPin(pin getter.Pin) error {
	if isID(string(pin)) {
		return nil
	}
	return getter.WithHint(getter.Errorf(getter.ErrInvalid, "the pin %.80q is not a full commit id", pin),
		"the lock file was edited; resolve the source again with --update")
}

// mayPrompt reports whether there is a user to ask.
func (g *Getter) mayPrompt() bool {
	allowed, err := strconv.ParseBool(os.Getenv("GIT_TERMINAL_PROMPT"))
	return !g.options.NoPrompt && (allowed || err != nil) && term.IsTerminal(int(os.Stdin.Fd()))
}
