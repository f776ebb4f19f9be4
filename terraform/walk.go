package terraform

import (
	"context"
	"errors"
	"io/fs"
	"path"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"

	"github.com/modfetch/modfetch"
	"github.com/modfetch/modfetch/dedup"
	"github.com/modfetch/modfetch/getter"
	"github.com/modfetch/modfetch/internal/parallel"
	"github.com/modfetch/modfetch/terraform/internal/address"
	"github.com/modfetch/modfetch/terraform/internal/config"
	"github.com/modfetch/modfetch/terraform/internal/eval"
	"github.com/modfetch/modfetch/terraform/internal/memo"
)

// The limits of one root's tree. Twenty modules that each call the next twice
// make a million calls.
const (
	maxDepth = 64
	maxCalls = config.MaxCalls
)

// A walker reads the trees of roots, a level of packages at a time, so that
// each remote is asked once per level for all that any root wants of it.
type walker struct {
	*settings
	roots []*root
	// acquire gets packages, and files opens one of them.
	acquire func(context.Context, ...modfetch.Request) []modfetch.Result
	files   func(modfetch.Result) fs.FS

	modules memo.Map[moduleKey, loaded]
	parser  config.Parser
}

type moduleKey struct {
	place
	tool Tool
}

type loaded struct {
	module *config.Module
	err    error
}

func newWalker(options Options, dirs []string) (*walker, error) {
	s, err := options.settle()
	if err != nil {
		return nil, err
	}
	roots, err := newRoots(s, dirs)
	if err != nil {
		return nil, err
	}
	tools := newDetector()
	each(roots, func(r *root) { r.fail(r.open(s.Tool, tools)) })
	return &walker{settings: s, roots: roots, files: modfetch.Result.Files}, nil
}

func each[T any](items []T, do func(T)) { parallel.Each(2*runtime.GOMAXPROCS(0), items, do) }

// sound returns the roots that have not failed.
func (w *walker) sound() []*root {
	return slices.DeleteFunc(slices.Clone(w.roots), (*root).failed)
}

// reports ends the run.
func (w *walker) reports() []Report {
	reports := make([]Report, len(w.roots))
	for i, r := range w.roots {
		for _, n := range r.packages() {
			if err := n.result.Err; err != nil && !errors.Is(err, dedup.ErrSkipped) {
				n.result.Err = n.blame(err)
			}
		}
		reports[i] = r.finishReport()
	}
	return reports
}

// A branch is the walk of one root. It goes on past failures, to report all.
type branch struct {
	*walker
	*root
	// waiting are the calls whose packages are needed next.
	waiting []*node
	// postponed are the local calls into packages that have not arrived.
	postponed []localCall
	// backendHost is worked out when an address first needs it.
	backendHost func() (string, error)
	// tooLarge ends the walk.
	tooLarge bool
}

func (w *walker) walk(ctx context.Context, roots []*root) {
	branches := make([]*branch, len(roots))
	for i, r := range roots {
		branches[i] = &branch{walker: w, root: r}
	}
	each(branches, (*branch).start)
	for {
		var level []*node
		tools := map[*node]Tool{}
		for _, b := range branches {
			if b.tooLarge {
				b.abandon()
			}
			for _, n := range b.waiting {
				level, tools[n] = append(level, n), b.tool
			}
		}
		if len(level) == 0 {
			break
		}
		for i, result := range w.acquire(ctx, requestsOf(level)...) {
			level[i].result = result
		}
		// Parse in parallel first, since one root may have the whole level.
		each(level, func(n *node) {
			if n.result.Err == nil {
				n.open(w.files(n.result))
				w.load(n, tools[n])
			}
		})
		each(branches, (*branch).advance)
	}
	each(branches, (*branch).shapePackages)
}

func requestsOf(nodes []*node) []modfetch.Request {
	requests := make([]modfetch.Request, len(nodes))
	for i, n := range nodes {
		requests[i] = *n.request
	}
	return requests
}

// load reads n's module, unless another call has led to the same files.
func (w *walker) load(n *node, tool Tool) loaded {
	return w.modules.Get(moduleKey{n.place, tool}, func() loaded {
		files, err := config.List(n.dir)
		if err != nil {
			return loaded{err: err}
		}
		if tool == "" && files.DependsOnTool(&w.parser) {
			return loaded{err: errWhichTool("they would read different files of this module")}
		}
		module, err := files.Load(&w.parser, tool == OpenTofu)
		return loaded{module, err}
	})
}

func (b *branch) start() {
	b.top, b.keys = &node{}, map[string]*node{}
	b.top.moveTo(config.Dir{Root: b.dir, Path: "."})
	own := b.load(b.top, b.tool)
	if own.err != nil {
		b.fail(config.Within(b.top.dir, own.err))
		return
	}
	tests, err := config.TestCalls(b.top.dir, filepath.ToSlash(b.TestDir), b.tool == OpenTofu)
	b.fail(config.Within(b.top.dir, err))

	b.top.scope = eval.NewRoot(own.module, b.top.dir, b.dataDir, b.inputs)
	b.backendHost = sync.OnceValues(func() (string, error) { return b.findBackendHost(own.module) })
	b.expand(b.top, slices.Concat(own.module.Calls, tests))
	b.resumePostponed()
}

// abandon forgets the packages that have not been asked for.
func (b *branch) abandon() {
	for _, n := range b.waiting {
		n.owner, n.request = nil, nil
	}
	b.waiting = nil
}

// advance enters the packages that have arrived.
func (b *branch) advance() {
	arrived := b.waiting
	b.waiting = nil
	for _, n := range arrived {
		if n.result.Err == nil {
			b.enter(n)
		}
	}
	b.resumePostponed()
}

// enter reads n's module, and follows its calls as far as they are local.
func (b *branch) enter(n *node) {
	if err := n.checkCycle(); err != nil {
		b.fail(n.blame(err))
		return
	}
	found := b.load(n, b.tool)
	if _, inFile := found.err.(*config.Error); inFile { //nolint:errorlint // Load does not wrap it.
		failure := n.blame(config.Within(n.dir, found.err))
		failure.inModule = true
		b.fail(failure)
		return
	} else if found.err != nil {
		b.fail(n.blame(found.err))
		return
	}
	n.scope = n.parent.scope.Call(n.call, found.module, n.dir)
	n.scope.TraceWrites()
	b.expand(n, found.module.Calls)
}

func (b *branch) expand(parent *node, calls []*config.Call) {
	for _, call := range calls {
		if b.tooLarge {
			return
		}
		n := &node{parent: parent, call: call, key: strings.TrimPrefix(parent.key+"."+call.Name, "."), depth: parent.depth + 1}
		parent.children = append(parent.children, n)
		if err := b.follow(n); err != nil {
			b.fail(n.blame(err))
		}
	}
}

func (b *branch) follow(n *node) error {
	if err := b.admit(n); err != nil {
		return err
	}
	constraint, err := n.evaluate(b.tool)
	if err != nil {
		return err
	}
	if n.address.Kind == address.Local {
		return b.followLocal(n)
	}
	if err := b.replaceGenericHost(n); err != nil {
		return err
	}
	if strings.EqualFold(n.key, manifestName) {
		return getter.Errorf(getter.ErrInvalid, "its package would take the place of %s; rename it", manifestName)
	}

	n.owner, n.dir = n, config.Dir{Root: b.dir, Mount: path.Join(b.mount, n.key)}
	n.request = &modfetch.Request{
		Name: n.key, Source: n.address.Fetch, Version: constraint, Package: true, Tool: string(b.tool),
		Dir: b.dir, Dest: filepath.Join(b.modulesDir, n.key), Workspace: b.dataDir, Group: b.dir,
	}
	b.pin(n)
	b.waiting = append(b.waiting, n)
	return nil
}

// admit checks that the tree has room for n.
func (b *branch) admit(n *node) error {
	if other := b.keys[n.key]; other != nil {
		return getter.Errorf(getter.ErrInvalid, "its key %q is also that of the call at %s; rename one", n.key, other.position())
	}
	b.keys[n.key] = n
	switch {
	case n.depth > maxDepth:
		b.tooLarge = true
		return getter.WithHint(getter.Errorf(getter.ErrLimit, "calls are nested more than %d deep", maxDepth),
			"look for a cycle: a module that calls itself, or one of its callers")
	case len(b.keys) > maxCalls:
		b.tooLarge = true
		return getter.Errorf(getter.ErrLimit, "the root has more than %d calls", maxCalls)
	}
	return nil
}
