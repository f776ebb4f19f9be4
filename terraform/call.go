package terraform

import (
	"cmp"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"

	"github.com/modfetch/modfetch"
	"github.com/modfetch/modfetch/dedup"
	"github.com/modfetch/modfetch/getter"
	"github.com/modfetch/modfetch/hint"
	"github.com/modfetch/modfetch/internal/address"
	"github.com/modfetch/modfetch/internal/eval"
	"github.com/modfetch/modfetch/internal/tfconfig"
	"github.com/modfetch/modfetch/source"
)

// A moduleCall is one call in a root's tree. [Call] is what a report shows of it.
type moduleCall struct {
	parent   *moduleCall
	children []*moduleCall
	block    *tfconfig.Call
	key      string
	depth    int
	// origin is set only in a unit with a source: in its top, and in the call for that source.
	origin *Call
	// fromUnit is set in the top of a unit. It names a position in the root from the unit's directory.
	fromUnit func(position string) string

	address address.Address
	// owner is the call whose package holds the module: this call or another. It is
	// nil in the user's own files.
	owner *moduleCall
	// request and result are set only in a call that is its own owner.
	request *modfetch.Request
	result  modfetch.Result
	// link is set if the address is a directory on this machine.
	link *directoryLink

	dir tfconfig.Dir
	// unplaced is set if dir is one that a manifest has yet to place. Only a survey goes on then.
	unplaced bool
	// scope is nil until the module has been read.
	scope *eval.Scope
}

func (c *moduleCall) appendDescendants(calls []*moduleCall) []*moduleCall {
	for _, child := range c.children {
		calls = child.appendDescendants(append(calls, child))
	}
	return calls
}

// A moduleID names a module's files, whichever root or call leads to them.
type moduleID struct {
	digest dedup.Digest
	path   string
}

func (c *moduleCall) moduleID() moduleID {
	if c.owner == nil {
		return moduleID{path: c.dir.OSPath(c.dir.Path)}
	}
	return moduleID{c.owner.result.Entry.Digest, c.dir.Path}
}

// findSubdir returns the directory that a "//subdir" or its wildcards name in files,
// or else fallback.
func findSubdir(files fs.FS, subdir, fallback string) string {
	if subdir == "." {
		return subdir
	}
	if _, err := fs.Stat(files, subdir); err == nil {
		return subdir
	}
	if matches, _ := fs.Glob(files, subdir); len(matches) == 1 {
		return matches[0]
	}
	return cmp.Or(fallback, subdir)
}

// openPackage finds the module in c's package. Result.Subdir is only the fallback: it
// has links followed, and the tools apply a later ".." to the path as it is written.
func (c *moduleCall) openPackage(files fs.FS) {
	written := path.Join(".", c.result.Entry.Subdir, c.result.Source.Subdir())
	c.dir.Package, c.dir.Path = files, findSubdir(files, written, c.result.Subdir)
}

func (c *moduleCall) position() string {
	position, top := tfconfig.Position(c.parent.dir.String(), c.block.At), c
	for top.parent != nil {
		top = top.parent
	}
	if top.fromUnit != nil {
		return top.fromUnit(position)
	}
	return position
}

// evaluate sets the call's address, and returns its version constraint.
func (c *moduleCall) evaluate(tool Tool) (constraint string, err error) {
	text, err := c.parent.scope.String(c.block.Source)
	if err != nil {
		return "", fmt.Errorf("its source cannot be evaluated: %w", err)
	}
	parsed, err := address.Parse(text, tool.registryHost)
	if err != nil {
		return "", err
	}
	if c.block.Version != nil {
		if constraint, err = c.parent.scope.String(c.block.Version); err != nil {
			return "", fmt.Errorf("its version cannot be evaluated: %w", err)
		}
	}
	if constraint != "" && parsed.Kind != address.Registry {
		return "", hint.With(getter.Errorf(getter.ErrInvalid, "only a registry module can have a version"),
			"remove the version; in a git address, name a tag with ?ref=")
	}
	callerWasDownloaded := c.parent.owner != nil && !c.parent.owner.result.Source.IsLocal()
	if parsed.Kind == address.Remote && callerWasDownloaded {
		// The files would be copied into the workspace, the cache and any mirror.
		if src, err := source.Parse(parsed.Fetch); err == nil && src.IsLocal() {
			return "", getter.Errorf(getter.ErrIntegrity, "%s is on this machine, which a module from elsewhere may not name", src)
		}
	}
	c.address = parsed
	return constraint, nil
}

// checkCycle fails if c's module is that of one of its callers. A computed
// address on the way might lead elsewhere the next time round, so such a cycle
// is left to the limit on depth.
func (c *moduleCall) checkCycle() error {
	id, first := c.moduleID(), c.parent
	for first != nil && first.moduleID() != id {
		first = first.parent
	}
	if first == nil {
		return nil
	}
	var keys []string
	for step := c; step != first; step = step.parent {
		if !eval.IsConstant(step.block.Source) || !eval.IsConstant(step.block.Version) {
			return nil
		}
		keys = append(keys, step.key)
	}
	keys = append(keys, cmp.Or(first.key, "the root"))
	slices.Reverse(keys)
	return getter.Errorf(getter.ErrInvalid, "the calls form a cycle: %s, which is the same module as %s", strings.Join(keys, " -> "), keys[0])
}
