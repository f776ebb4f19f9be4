package terraform

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"

	"github.com/modfetch/modfetch"
	"github.com/modfetch/modfetch/dedup"
	"github.com/modfetch/modfetch/getter"
	"github.com/modfetch/modfetch/internal/address"
	"github.com/modfetch/modfetch/internal/batch"
	"github.com/modfetch/modfetch/internal/hidden"
	"github.com/modfetch/modfetch/internal/provider"
	"github.com/modfetch/modfetch/internal/relock"
	"github.com/modfetch/modfetch/internal/tfconfig"
	"github.com/modfetch/modfetch/internal/workdir"
	"github.com/modfetch/modfetch/source"
)

// forUnits lets package terragrunt put its units in the place of the roots.
type forUnits = hidden.Field[*workdir.Batch]

func (o Options) batch() *workdir.Batch {
	batch, _ := hidden.Get[*workdir.Batch](o.forUnits)
	return batch
}

// begin returns the run to fetch in, and what ends this call's use of it.
func (o Options) begin(ctx context.Context, client *modfetch.Client) (run *modfetch.Run, end func(), err error) {
	if batch := o.batch(); batch != nil {
		return batch.Run, func() {}, nil
	}
	run, err = client.Begin(ctx)
	return run, func() { _ = run.Close() }, err // All that was placed is complete by then.
}

// A unit is what a root has in addition if it is the working directory of a Terragrunt unit.
type unit struct {
	*workdir.Unit
	workdir.Location
	// source stands for the unit's source, if that is a package. It has no parent and no block.
	source *moduleCall
	// view has the files that Terragrunt will put together. It is nil until the source has arrived.
	view *tfconfig.View
	// hadDataDir says that the root's data directory is older than this run.
	hadDataDir bool
	// saved has what was saved of Terragrunt's own download, if this run replaces one.
	saved workdir.Saved
}

// newUnitRoots returns a root for each unit and each stack.
func newUnitRoots(units []*workdir.Unit) []*root {
	roots := make([]*root, len(units))
	byUnit := map[*workdir.Unit]*root{}
	for i, u := range units {
		roots[i] = &root{top: &moduleCall{}, unit: &unit{Unit: u}, report: Report{Dir: u.Dir, Warnings: u.Warnings}}
		byUnit[u] = roots[i]
	}
	for _, r := range roots {
		if r.stack = byUnit[r.unit.Stack]; r.stack != nil {
			r.stack.members = append(r.stack.members, r)
		}
	}
	return roots
}

func (r *root) isStack() bool { return r.unit != nil && r.unit.IsStack }

// source returns the call that stands for a unit's source, or nil.
func (r *root) source() *moduleCall {
	if r.unit == nil {
		return nil
	}
	return r.unit.source
}

// origin is the first step of each chain of calls in a unit that has a source.
func (r *root) origin() *Call {
	if r.unit == nil || r.unit.Source == "" {
		return nil
	}
	return &Call{Key: workdir.SourceKey, Position: r.unit.Position}
}

// ownDir is the directory that the user keeps the lock file of providers in.
func (r *root) ownDir() string {
	if r.unit != nil {
		return r.unit.UnitDir
	}
	return r.dir
}

// here is the root module's directory.
func (r *root) here() tfconfig.Dir {
	dir := tfconfig.Dir{Root: r.dir, Path: "."}
	if r.unit != nil {
		dir.View = r.unit.view
	}
	return dir
}

// openUnit is open for a unit or a stack. A stack is opened before its units.
func (r *root) openUnit(options Options, tools *detector) (err error) {
	u := r.unit
	r.fail(u.Err)
	if r.stack == nil {
		r.locked, err = relock.Load(u.Dir)
	} else if r.locked = r.stack.locked; r.locked == nil {
		err = dedup.ErrSkipped
	}
	if err != nil {
		r.locked = nil
		return err
	}
	r.pins = newPins(r.locked)
	if u.IsStack || u.Err != nil {
		return nil
	}
	r.top.origin = r.origin()
	if u.Location, err = u.Locate(); err != nil {
		return r.top.wrap(err)
	}
	r.tool = cmp.Or(options.Tool, Tool(u.Tool), tools.forUnit(u.UnitDir, r.locked))
	return r.moveToWorkingDir(options.DataDir)
}

// moveToWorkingDir follows no link in the package's directory, since that may be of another version.
func (r *root) moveToWorkingDir(dataDir string) error {
	u := r.unit
	realPackageDir, err := followLinks(u.PackageDir)
	if err != nil {
		return err
	}
	r.setDirs(u.WorkingDir(), dataDir)
	r.realDir = path.Join(realPackageDir, u.Subdir)
	r.realModulesDir = path.Join(r.realDir, r.mount)
	if filepath.IsAbs(dataDir) {
		r.realModulesDir, err = followLinks(r.modulesDir)
	}
	r.installed, u.hadDataDir = readInstalledTree(r.modulesDir), exists(r.dataDir)
	return err
}

// startUnit asks for the unit's source, or enters it if it is a directory on this machine.
func (w *rootWalk) startUnit() {
	u := w.unit
	if u.Address == "" && u.Archive == "" {
		w.failCall(w.top, w.enterUnit(nil))
		return
	}
	request, err := w.sourceRequest()
	if err != nil {
		w.failCall(w.top, err)
		return
	}
	u.source = &moduleCall{key: workdir.SourceKey, origin: w.origin(), request: request, address: address.Address{Kind: address.Remote, Fetch: u.Source}}
	w.choosePin(u.source)
	w.waiting = append(w.waiting, u.source)
}

func (w *rootWalk) sourceRequest() (*modfetch.Request, error) {
	u := w.unit
	request := &modfetch.Request{
		Name: workdir.SourceKey, Source: cmp.Or(u.Address, u.Archive), Package: !workdir.IsRedirect(u.Address), Tool: string(w.tool),
		Dir: u.UnitDir, Dest: u.PackageDir, Module: &dedup.ModuleUse{Working: true},
	}
	if u.StackArchive != nil && !u.Query.Has("checksum") {
		w.addChecksum(request, u.StackArchive.Content)
	}
	module, isRegistry := strings.CutPrefix(u.Address, "tfr://")
	if !isRegistry {
		return request, address.CheckNoVersionTags(request.Source)
	}
	request.Version = u.Version
	if strings.HasPrefix(module, "/") {
		host, err := w.tool.registryHost()
		if host = cmp.Or(os.Getenv("TG_TF_DEFAULT_REGISTRY_HOST"), host); host == "" {
			return nil, err
		}
		request.Source = "tfr://" + host + module
	}
	return request, nil
}

// addChecksum gives an archive that a stack generates a lock entry of its own. The stack's units
// share a lock file, and each may have another archive of one name. With its checksum, an
// archive also gets a new entry when its definition moves.
func (w *rootWalk) addChecksum(request *modfetch.Request, content []byte) {
	checksum := fmt.Sprintf("sha256:%x", sha256.Sum256(content))
	key, _ := request.LockKey() // The pipeline reports an invalid address.
	// An entry without a checksum stays in use for as long as it pins this content.
	if entry, _ := w.locked.Find(key); string(entry.Pin) != checksum {
		request.Checksum = checksum
	}
}

// enterSource enters the unit's source, which has arrived.
func (w *rootWalk) enterSource() error {
	u, result := w.unit, w.unit.source.result
	if u.source.request.Version != "" {
		u.Query.Set("version", result.Entry.Version) // Terragrunt adds the version that it chose.
	}
	files := w.files(result)
	u.source.dir.Package = files
	// The tool starts from where the package's links lead.
	reached, err := tfconfig.Dir{Package: files, Path: "."}.Follow(u.Subdir)
	if err != nil {
		return err
	}
	if reached.Path != u.Subdir {
		u.Subdir = reached.Path
		if err := w.moveToWorkingDir(w.DataDir); err != nil {
			return err
		}
	}
	if info, err := fs.Stat(files, u.Subdir); err != nil || !info.IsDir() {
		return getter.Errorf(getter.ErrNotFound, "the package has no directory %s", u.Subdir)
	}
	return w.enterUnit(files)
}

func (w *rootWalk) enterUnit(files fs.FS) error {
	u := w.unit
	if u.LocalDir != "" && !u.HasLocalSource(u.Location) {
		return getter.Errorf(getter.ErrNotFound, "there is no directory %s", source.Redact(filepath.Join(u.LocalDir, u.Subdir)))
	}
	u.view = &tfconfig.View{Dir: u.PackageDir, Files: u.View(u.Location, files)}
	u.ProviderLock, _ = tfconfig.ReadAll(w.here(), provider.LockName) // Only a run with providers needs it, and reports a failure.
	w.top.fromUnit = u.nameOf
	return w.enterRoot()
}

// nameOf turns a FILE:LINE from the working directory into one from the unit's. It names the
// original of a file that Terragrunt copies.
func (u *unit) nameOf(position string) string {
	file, _, _ := strings.Cut(position, ":")
	if _, err := fs.Stat(u.Files, file); err == nil || filepath.IsAbs(position) {
		return position
	}
	dir := u.WorkingDir()
	if original := filepath.Join(u.LocalDir, u.Subdir); u.LocalDir != "" && exists(filepath.Join(original, file)) {
		dir = original
	}
	return u.FromUnit(filepath.Join(dir, position))
}

// shapeSource is shapePackages for a unit's source. The modules in it count as the root's own.
func (w *rootWalk) shapeSource(readsOf func(*moduleCall) tfconfig.Reads, anyGoesUp bool) {
	u := w.unit
	files, request := u.source.dir.Package, u.source.request
	// Only git replaces a link, if Terragrunt downloads over the package. Unpacking writes through it.
	request.Private = u.source.result.Source.Getter() != "git" || anyCovers(w.Private, workdir.SourceKey)

	use := request.Module
	use.Read = []string{u.Subdir}
	use.Confined = !u.MayLeaveDir && !anyGoesUp
	for _, file := range u.Generated {
		if file.Overwrites {
			use.Generated = append(use.Generated, path.Base(file.Path))
		}
		if dir := path.Dir(path.Join(u.Subdir, file.Path)); fs.ValidPath(dir) {
			use.Called = append(use.Called, dir)
		}
	}
	for _, name := range u.Overwritten(u.Location, files) {
		if isFile(files, name) {
			use.Overwritten = append(use.Overwritten, name)
		}
	}
	for _, c := range append(w.calls(), w.top) {
		use.Confined = use.Confined && !readsOf(c).RunsPrograms
		inside, isInSource := c.dir.InView(c.dir.Path)
		if !isInSource {
			continue
		}
		use.Called = append(use.Called, inside)
		use.Read = append(use.Read, pathsRead(tfconfig.Dir{Package: files, Path: inside}, readsOf(c), anyGoesUp)...)
		if c.scope.Written() || c != w.top && anyCovers(w.Private, c.key) {
			request.Private = true
		}
	}
}

// describeUnit puts the calls of a unit that has a source below one for that source.
func (r *root) describeUnit(calls []Call) []Call {
	if r.isStack() {
		return batch.Map(r.definitions(), r.describeDefinition)
	}
	if r.origin() == nil {
		return calls
	}
	call := Call{Source: source.Redact(r.unit.Source), Local: r.unit.LocalDir != ""}
	if c := r.source(); c != nil {
		c.describePackage(&call)
	}
	call.Name, call.Key, call.Position, call.Calls = workdir.SourceKey, workdir.SourceKey, r.unit.Position, calls
	if r.top.scope != nil {
		call.Dir = r.unit.FromUnit(r.dir)
	}
	return []Call{call}
}
