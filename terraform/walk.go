package terraform

import (
	"context"
	"errors"
	"io/fs"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/modfetch/modfetch"
	"github.com/modfetch/modfetch/getter"
	"github.com/modfetch/modfetch/hint"
	"github.com/modfetch/modfetch/internal/address"
	"github.com/modfetch/modfetch/internal/batch"
	"github.com/modfetch/modfetch/internal/disk"
	"github.com/modfetch/modfetch/internal/eval"
	"github.com/modfetch/modfetch/internal/memo"
	"github.com/modfetch/modfetch/internal/parallel"
	"github.com/modfetch/modfetch/internal/pick"
	"github.com/modfetch/modfetch/internal/tfconfig"
)

// maxDepth bounds a root's tree, as tfconfig.MaxCalls does: twenty modules that each
// call the next twice make a million calls.
const maxDepth = 64

// A purpose says why roots are walked.
type purpose int

const (
	toInstall purpose = iota
	// toInspect moves no pin and writes nothing.
	toInspect
	// toLock chooses pins as toInstall does, and writes nothing.
	toLock
)

// A walker reads the trees of roots, a level of packages at a time, so that
// each remote is asked once per level for all that any root wants of it.
type walker struct {
	Options
	purpose purpose
	frozen  bool
	inputs  eval.Inputs
	only    pick.Patterns
	roots   []*root
	// acquire gets packages, and files opens one of them.
	acquire func(context.Context, ...modfetch.Request) []modfetch.Result
	files   func(modfetch.Result) fs.FS

	// ownModules are the user's. A survey forgets them as it goes.
	ownModules, packageModules *moduleCache
}

type moduleCache struct {
	modules memo.Map[moduleKey, loadedModule]
	parser  tfconfig.Parser
}

type moduleKey struct {
	moduleID
	tool Tool
}

func newWalker(options Options, dirs []string, why purpose) (*walker, error) {
	if s := options.survey(); s != nil && s.ToLock {
		why = toLock
	}
	if why == toInspect {
		options.Update, options.Only = false, nil
	}
	inputs, err := options.complete()
	only, patternsErr := pick.Parse(options.Only...)
	if err := errors.Join(err, patternsErr); err != nil {
		return nil, err
	}
	w := &walker{Options: options, purpose: why, inputs: inputs, only: only, ownModules: new(moduleCache), packageModules: new(moduleCache)}
	tools := newDetector()
	if units := options.batch(); units != nil && len(units.Units) > 0 {
		w.roots = newUnitRoots(units.Units)
		open := func(r *root) { r.fail(r.openUnit(options, tools)) }
		each(batch.Filter(w.roots, (*root).isStack), open)
		each(w.workingRoots(), open)
	} else if w.roots, err = newRoots(dirs, options.DataDir); err != nil {
		return nil, err
	} else {
		each(w.roots, func(r *root) { r.fail(r.open(options.Tool, tools)) })
	}
	if options.survey() != nil {
		return w, nil
	}
	return w, checkModulesDirs(w.workingRoots())
}

func each[T any](items []T, do func(T)) { parallel.Each(2*disk.Workers(), items, do) }

// workingRoots returns the roots that have not failed. A stack is none: it has no tree.
func (w *walker) workingRoots() []*root {
	return batch.Filter(w.roots, func(r *root) bool { return !r.isStack() && !r.failed() })
}

// walkIn reads the roots' trees with packages from a run.
func (w *walker) walkIn(ctx context.Context, run *modfetch.Run, frozen bool) {
	w.acquire, w.files, w.frozen = run.Acquire, modfetch.Result.Files, frozen
	for pending := w.workingRoots(); len(pending) > 0; {
		w.walk(ctx, pending)
		if w.purpose == toInspect {
			return
		}
		updated := updatedKeys(w.roots)
		pending = batch.Filter(w.roots, func(r *root) bool { return r.revisePins(w.frozen, updated) })
	}
}

// A rootWalk is the walk of one root. It goes on past failures, to report them all.
type rootWalk struct {
	*walker
	*root
	// waiting are the calls whose packages are needed next.
	waiting []*moduleCall
	// postponed are the local calls into packages that have not arrived.
	postponed []localCall
	// backendHost is worked out when an address first needs it.
	backendHost func() (string, error)
	// tooLarge ends the walk.
	tooLarge bool
}

func (w *walker) walk(ctx context.Context, roots []*root) {
	walks := make([]*rootWalk, len(roots))
	for i, r := range roots {
		walks[i] = &rootWalk{walker: w, root: r}
	}
	each(walks, (*rootWalk).start)
	for {
		var level []*moduleCall
		for _, walk := range walks {
			level = append(level, walk.nextLevel()...)
		}
		if len(level) == 0 {
			break
		}
		for i, result := range w.acquire(ctx, requestsOf(level)...) {
			level[i].result = result
		}
		// Parse in parallel first, since one root may have the whole level.
		each(level, func(c *moduleCall) {
			if c.result.Err == nil && c.origin == nil {
				c.openPackage(w.files(c.result))
				_, _ = w.load(c, Tool(c.request.Tool)) // enter gets the same error, and reports it.
			}
		})
		each(walks, (*rootWalk).enterArrived)
	}
	if w.survey() == nil {
		each(walks, (*rootWalk).shapePackages)
	}
}

func requestsOf(calls []*moduleCall) []modfetch.Request {
	return batch.Map(calls, func(c *moduleCall) modfetch.Request { return *c.request })
}

func (w *walker) cacheFor(c *moduleCall) *moduleCache {
	if c.owner != nil {
		return w.packageModules
	}
	return w.ownModules
}

// load reads c's module, unless another call has led to the same files.
func (w *walker) load(c *moduleCall, tool Tool) (*tfconfig.Module, error) {
	cache := w.cacheFor(c)
	loaded := cache.modules.Get(moduleKey{c.moduleID(), tool}, func() loadedModule {
		files, err := tfconfig.List(c.dir)
		if err != nil {
			return loadedModule{err: err}
		}
		if tool == "" && files.DependsOnTool(&cache.parser) {
			return loadedModule{err: errWhichTool("they would read different files of this module")}
		}
		module, err := files.Load(&cache.parser, tool == OpenTofu)
		return loadedModule{module, err}
	})
	return loaded.module, loaded.err
}

type loadedModule struct {
	module *tfconfig.Module
	err    error
}

func (w *rootWalk) start() {
	w.top, w.byKey = &moduleCall{origin: w.origin()}, map[string]*moduleCall{}
	if w.unit != nil {
		w.startUnit()
	} else {
		w.fail(tfconfig.Within(w.here(), w.enterRoot()))
	}
}

// enterRoot reads the root module, and follows its calls and those of its tests.
func (w *rootWalk) enterRoot() error {
	dir := w.here()
	w.top.dir = dir
	module, err := w.load(w.top, w.tool)
	if err != nil {
		return err
	}
	tests, err := tfconfig.TestCalls(dir, filepath.ToSlash(w.TestDir), w.tool == OpenTofu)
	w.fail(tfconfig.Within(dir, err))

	root := eval.Root{Dir: w.dir, View: dir.View, DataDir: w.dataDir, Given: w.inputs, IsModulesDir: w.isModulesDir}
	if w.unit != nil {
		root.UnitInput, root.UnitFlags = w.unit.Input, w.unit.InputFlags
	}
	w.top.scope = eval.NewRoot(module, root)
	if w.source() != nil {
		w.top.scope.TraceWrites()
	}
	w.backendHost = sync.OnceValues(func() (string, error) { return w.findBackendHost(module) })
	w.followAll(w.top, slices.Concat(module.Calls, tests))
	w.resumePostponed()
	return nil
}

// nextLevel returns the calls whose packages are needed next. If the tree is too
// large, it drops their requests instead.
func (w *rootWalk) nextLevel() []*moduleCall {
	if w.tooLarge {
		for _, c := range w.waiting {
			c.owner, c.request = nil, nil
		}
		w.waiting = nil
	}
	return w.waiting
}

func (w *rootWalk) enterArrived() {
	arrived := w.waiting
	w.waiting = nil
	for _, c := range arrived {
		switch {
		case c.result.Err != nil:
		case c == w.source():
			w.failCall(w.top, w.enterSource())
		default:
			w.failCall(c, w.enter(c))
		}
	}
	w.resumePostponed()
}

// enter reads c's module, and follows its calls as far as they need no download.
func (w *rootWalk) enter(c *moduleCall) error {
	if err := c.checkCycle(); err != nil {
		return err
	}
	module, err := w.load(c, w.tool)
	if err != nil {
		return err
	}
	c.scope = c.parent.scope.Call(c.block, module, c.dir)
	if w.survey() == nil {
		c.scope.TraceWrites()
	}
	w.followAll(c, module.Calls)
	return nil
}

func (w *rootWalk) followAll(parent *moduleCall, blocks []*tfconfig.Call) {
	for _, block := range blocks {
		if w.tooLarge {
			return
		}
		c := &moduleCall{parent: parent, block: block, key: strings.TrimPrefix(parent.key+"."+block.Name, "."), depth: parent.depth + 1}
		parent.children = append(parent.children, c)
		w.failCall(c, w.follow(c))
	}
}

// follow enters c's module if it is on the disk, and else queues a request for it.
func (w *rootWalk) follow(c *moduleCall) error {
	if err := w.register(c); err != nil {
		return err
	}
	constraint, err := c.evaluate(w.tool)
	if err != nil {
		return err
	}
	if c.address.Kind == address.Local {
		return w.followLocal(c)
	}
	if err := w.replaceGenericHost(c); err != nil {
		return err
	}
	if strings.EqualFold(c.key, manifestName) {
		return getter.Errorf(getter.ErrInvalid, "its package would take the place of %s; rename it", manifestName)
	}

	c.dir = tfconfig.Dir{Root: w.dir, Mount: path.Join(w.mount, c.key)}
	request := modfetch.Request{
		Name: c.key, Source: c.address.Fetch, Version: constraint, Package: true, Tool: string(w.tool),
		Dir: w.dir, Dest: filepath.Join(w.modulesDir, c.key), Workspace: w.dataDir, Group: w.dir,
	}
	c.link = w.linkFor(c, request)
	if c.link != nil {
		return w.enterLinked(c)
	}
	c.owner, c.request = c, &request
	w.choosePin(c)
	w.waiting = append(w.waiting, c)
	return nil
}

// register adds c under its key, and checks the limits of the tree.
func (w *rootWalk) register(c *moduleCall) error {
	if other := w.byKey[c.key]; other != nil {
		return getter.Errorf(getter.ErrInvalid, "its key %q is also that of the call at %s; rename one", c.key, other.position())
	}
	w.byKey[c.key] = c
	switch {
	case c.depth > maxDepth:
		w.tooLarge = true
		return hint.With(getter.Errorf(getter.ErrLimit, "calls are nested more than %d deep", maxDepth),
			"look for a cycle: a module that calls itself, or one of its callers")
	case len(w.byKey) > tfconfig.MaxCalls:
		w.tooLarge = true
		return getter.Errorf(getter.ErrLimit, "the root has more than %d calls", tfconfig.MaxCalls)
	}
	return nil
}
