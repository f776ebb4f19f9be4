package terraform

import (
	"cmp"
	"fmt"
	"io/fs"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/modfetch/modfetch"
	"github.com/modfetch/modfetch/dedup"
	"github.com/modfetch/modfetch/getter"
	"github.com/modfetch/modfetch/source"
	"github.com/modfetch/modfetch/terraform/internal/address"
	"github.com/modfetch/modfetch/terraform/internal/config"
	"github.com/modfetch/modfetch/terraform/internal/eval"
)

// A node is one call in a root's tree.
type node struct {
	parent   *node
	children []*node
	call     *config.Call
	key      string
	depth    int

	address address.Address
	// owner is the call whose package holds the module: the node itself, a caller,
	// or nil in the user's own files.
	owner *node
	// request and result belong to a node that is its own owner.
	request *modfetch.Request
	result  modfetch.Result

	dir   config.Dir
	place place
	// scope is nil until the module has been read.
	scope *eval.Scope
}

// below yields the calls under n, each before its own.
func (n *node) below(yield func(*node) bool) { n.yieldChildren(yield) }

func (n *node) yieldChildren(yield func(*node) bool) bool {
	for _, child := range n.children {
		if !yield(child) || !child.yieldChildren(yield) {
			return false
		}
	}
	return true
}

// A place names a module's files, whichever root or call leads to them.
type place struct {
	digest dedup.Digest
	path   string
}

// moveTo gives n its module's directory.
func (n *node) moveTo(dir config.Dir) {
	n.dir = dir
	switch {
	case n.owner != nil:
		n.place = place{n.owner.result.Entry.Digest, dir.Path}
	case filepath.IsAbs(dir.Path):
		n.place = place{path: dir.Path}
	default:
		// Other roots may have another name for it. Behind a link, "../x" is not
		// the directory that its text says, so the path is not cleaned.
		n.place = place{path: dir.Root + "/" + dir.Path}
	}
}

// open finds the module in n's package. Result.Subdir will not do: it has links
// followed, and the tools apply a later ".." to the path as it is written.
func (n *node) open(files fs.FS) {
	subdir := path.Join(".", n.result.Entry.Subdir, n.result.Source.Subdir())
	if _, err := fs.Stat(files, subdir); err != nil {
		if matches, _ := fs.Glob(files, subdir); len(matches) == 1 {
			subdir = matches[0]
		} else if n.result.Subdir != "" {
			subdir = n.result.Subdir
		}
	}
	n.moveTo(config.Dir{Root: n.dir.Root, Package: files, Mount: n.dir.Mount, Path: subdir})
}

func (n *node) position() string { return config.Position(n.parent.dir.String(), n.call.At) }

func (n *node) shownSource() string {
	if n.address.Kind == address.Remote {
		return source.Redact(n.address.Fetch)
	}
	return n.address.Recorded
}

// evaluate finds the call's address, and returns its version constraint.
func (n *node) evaluate(tool Tool) (constraint string, err error) {
	text, err := n.parent.scope.String(n.call.Source)
	if err != nil {
		return "", fmt.Errorf("its source cannot be evaluated: %w", err)
	}
	parsed, err := address.Parse(text, tool.registryHost)
	if err != nil {
		return "", err
	}
	if n.call.Version != nil {
		if constraint, err = n.parent.scope.String(n.call.Version); err != nil {
			return "", fmt.Errorf("its version cannot be evaluated: %w", err)
		}
	}
	if constraint != "" && parsed.Kind != address.Registry {
		return "", getter.WithHint(getter.Errorf(getter.ErrInvalid, "only a registry module can have a version"),
			"remove the version; in a git address, name a tag with ?ref=")
	}
	if parsed.Kind == address.Remote && n.inRemotePackage() {
		// The files would be copied into the workspace, the cache and any mirror.
		if src, err := source.Parse(parsed.Fetch); err == nil && src.IsLocal() {
			return "", getter.Errorf(getter.ErrIntegrity, "%s is on this machine, which a module from elsewhere may not name", src)
		}
	}
	n.address = parsed
	return constraint, nil
}

func (n *node) inRemotePackage() bool {
	owner := n.parent.owner
	return owner != nil && !owner.result.Source.IsLocal()
}

// checkCycle fails if n's module is that of one of its callers. A computed
// address on the way might lead elsewhere the next time round, so such a cycle
// is left to the limit on depth.
func (n *node) checkCycle() error {
	first := n.parent
	for first != nil && first.place != n.place {
		first = first.parent
	}
	if first == nil {
		return nil
	}
	var keys []string
	for at := n; at != first; at = at.parent {
		if !eval.IsConstant(at.call.Source) || at.call.Version != nil && !eval.IsConstant(at.call.Version) {
			return nil
		}
		keys = append(keys, at.key)
	}
	keys = append(keys, cmp.Or(first.key, "the root"))
	slices.Reverse(keys)
	return getter.Errorf(getter.ErrInvalid, "the calls form a cycle: %s, which is the same module as %s", strings.Join(keys, " -> "), keys[0])
}
