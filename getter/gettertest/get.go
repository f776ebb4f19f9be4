package gettertest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"testing"

	"github.com/hashicorp/go-hclog"

	"github.com/modfetch/modfetch/getter"
	"github.com/modfetch/modfetch/internal/batch"
	"github.com/modfetch/modfetch/source"
)

// NewEnv returns an environment with empty directories, the default limits and
// a logger that discards.
func NewEnv(t testing.TB) getter.Env {
	return getter.Env{
		Dir:          t.TempDir(),
		TempDir:      t.TempDir(),
		Logger:       hclog.NewNullLogger(),
		Progress:     func(int64) {},
		Limits:       getter.Limits{MaxSize: getter.DefaultMaxSize, MaxEntries: getter.DefaultMaxEntries},
		StallTimeout: getter.DefaultStallTimeout,
	}
}

// A Request says what [Get] fetches. Only Address is required.
type Request struct {
	// Address may have a subdirectory, which the getter sees as Job.Paths.
	Address string
	Mode    getter.Mode
	// Pin is fetched without resolving, as if a lock file had supplied it.
	Pin getter.Pin
	// Env is given to the getter. The default is a [NewEnv].
	Env *getter.Env
}

// A Result is what a getter delivered.
type Result struct {
	// Files is the package, or the subdirectory that the address names.
	Files    Files
	Pin      getter.Pin
	Warnings []string
}

// Get resolves one address with g, follows its redirects with g too, and
// fetches it into memory. It tries once, and returns the getter's error as it
// is.
func Get(t testing.TB, g getter.Getter, request Request) (Result, error) {
	t.Helper()
	src, err := source.Parse(request.Address)
	if err != nil {
		return Result{}, err
	}
	var env getter.Env
	if request.Env != nil {
		env = *request.Env
	} else {
		env = NewEnv(t)
	}
	it := &item{src: src, getter: g, mode: request.Mode, Result: Result{Pin: request.Pin}}
	r := runner{t: t, env: env, dir: func(string) string { return env.Dir }}
	if request.Pin == "" {
		r.resolve(t.Context(), it)
	}
	r.fetch(t.Context(), it)
	return it.Result, it.err
}

// An item is one source on its way through a runner.
type item struct {
	src    source.Source // after resolving, the one that redirects led to
	getter getter.Getter // of src
	mode   getter.Mode
	// beforeAdd, if set, runs before each addition to the tree and may fail it.
	beforeAdd func() error

	Result
	resolved getter.Pin
	err      error
}

// A runner stands in for the pipeline.
type runner struct {
	t    testing.TB
	env  getter.Env
	dir  func(remote string) string
	next getter.Getter
}

const maxRedirects = 10

// eachRemote calls do with the items of each remote that have not failed.
func (r runner) eachRemote(items []*item, do func(getter.Env, []*item)) {
	pending := slices.DeleteFunc(slices.Clone(items), func(it *item) bool { return it.err != nil })
	for _, group := range batch.GroupBy(pending, func(it *item) string { return remoteOf(it) + " " + it.src.Credentials() }) {
		env := r.env
		env.Dir = r.dir(remoteOf(group[0]))
		do(env, group)
	}
}

func remoteOf(it *item) string { return it.src.Getter() + "::" + it.src.Remote() }

func (r runner) resolve(ctx context.Context, items ...*item) {
	for hop := 0; len(items) > 0; hop++ {
		var redirected []*item
		r.eachRemote(items, func(env getter.Env, group []*item) {
			queries := batch.Map(group, func(it *item) *getter.Query { return &getter.Query{Source: withoutSubdir(it.src), Mode: it.mode} })
			err := group[0].getter.Resolve(ctx, env, queries)
			for i, it := range group {
				query := queries[i]
				it.Pin, it.resolved, it.err = query.Pin, query.Pin, cmp.Or(query.Err, err)
				it.Warnings = append(it.Warnings, query.Warnings...)
				if it.err == nil && !query.Redirect.IsZero() {
					it.err = r.redirect(it, query.Redirect, hop)
					redirected = append(redirected, it)
				}
			}
		})
		items = redirected
	}
}

func (r runner) redirect(it *item, to source.Source, hop int) (err error) {
	switch {
	case to.IsLocal():
		return fmt.Errorf("gettertest: the getter redirected to the local source %s", to)
	case hop == maxRedirects:
		return fmt.Errorf("gettertest: more than %d redirects", maxRedirects)
	}
	if r.next != nil {
		it.getter = r.next
	}
	it.src, err = to.WithSubdir(path.Join(to.Subdir(), it.src.Subdir()))
	return err
}

func (r runner) fetch(ctx context.Context, items ...*item) {
	r.eachRemote(items, func(env getter.Env, group []*item) {
		jobs, trees := make([]*getter.Job, len(group)), make([]*tree, len(group))
		for i, it := range group {
			trees[i] = newTree(r.t, env.Limits, it.beforeAdd)
			jobs[i] = &getter.Job{Source: withoutSubdir(it.src), Mode: it.mode, Pin: it.Pin, Tree: trees[i]}
			if subdir := it.src.Subdir(); subdir != "" {
				jobs[i].Paths = []string{subdir}
			}
		}
		err := group[0].getter.Fetch(ctx, env, jobs)
		for i, it := range group {
			it.Pin, it.err = jobs[i].Pin, cmp.Or(jobs[i].Err, err)
			it.Warnings = append(it.Warnings, jobs[i].Warnings...)
			trees[i].seal()
			if it.err == nil {
				it.Files, it.err = trees[i].files(it.src.Subdir())
			}
		}
	})
}

// withoutSubdir returns src without its subdirectory.
func withoutSubdir(src source.Source) source.Source {
	src, _ = src.WithSubdir("") // The empty subdirectory is always valid.
	return src
}

func isTransient(err error) bool {
	_, ok := errors.AsType[*getter.TransientError](err)
	return ok
}
