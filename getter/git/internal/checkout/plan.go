package checkout

import (
	"cmp"
	"context"
	"path"
	"slices"
	"strings"

	"github.com/modfetch/modfetch/getter/git/internal/endpoint"
	"github.com/modfetch/modfetch/getter/git/internal/gitcmd"
	"github.com/modfetch/modfetch/getter/git/internal/lfs"
	"github.com/modfetch/modfetch/getter/git/internal/objects"
	"github.com/modfetch/modfetch/getter/git/internal/repos"
	"github.com/modfetch/modfetch/internal/batch"
	"github.com/modfetch/modfetch/internal/listing"
	"github.com/modfetch/modfetch/internal/unpack"
)

// maxLinkHops is how many links one lookup follows, as on Linux.
const maxLinkHops = 40

// A Plan is the entries that one job needs, as far as the cache can tell.
type Plan struct {
	Job *Job
	// Repos begins with the source's own, and has each parent before its submodules.
	Repos []*Repo

	session *repos.Session
	routes  *endpoint.RouteFinder
	dirs    []string
	// pendingLinks are in the plan, but what they lead to is not yet.
	pendingLinks []*node
	// unlisted are the paths of submodules that .gitmodules does not list.
	unlisted []string
	// These count the entries of the directories that were opened.
	wantedSeen, unwantedSeen int
}

// A Repo is the part of a plan that comes from one commit of one repository. Its Want
// says which, and what the cache lacks of it.
type Repo struct {
	repos.Want
	// Parent is nil for the source's own. SubmoduleName is from its .gitmodules.
	Parent        *Repo
	SubmoduleName string

	root *node
	// nesting is how many submodules deep it lies.
	nesting int
	// files are the files and links to write. attributeFiles are the .gitattributes
	// that may apply to them.
	files, attributeFiles []*node
	// lacksTrees is set if the walk could not go everywhere it had to.
	lacksTrees bool
	// submodules has the entries of .gitmodules by path, once it has been read.
	submodules map[string]submodule
}

// Path returns where the repository lies in the package.
func (r *Repo) Path() string { return r.root.path }

// pathOf returns a node's path in the repository.
func (r *Repo) pathOf(n *node) string { return listing.Relative(r.root.path, n.path) }

// topFileID returns the blob of a regular file at the top of the repository, or "".
func (r *Repo) topFileID(name string) string {
	if file := r.root.child(name); file != nil && file.IsFile() {
		return file.ID
	}
	return ""
}

// A node is one entry of a package.
type node struct {
	objects.Entry
	// path is from the top of the package.
	path   string
	parent *node
	// repo holds the node's content. For a submodule that is open, it is its own.
	repo *Repo
	// children are sorted by name.
	children []*node
	// opened is set once children have been looked for, and included once the node
	// and all below it are in the plan.
	opened, included bool
	// unwanted marks a file that is not selected, but may say how to read others.
	unwanted bool
}

// child returns the entry of an open directory that has a name, or nil.
func (n *node) child(name string) *node {
	i, found := slices.BinarySearchFunc(n.children, name, func(c *node, name string) int { return strings.Compare(c.Name, name) })
	if !found {
		return nil
	}
	return n.children[i]
}

// include puts the node in the plan, without what lies below it.
func (n *node) include() {
	if !n.included && !n.IsDir() && !n.unwanted {
		n.repo.files = append(n.repo.files, n)
	}
	n.included = true
}

func idsOf(nodes []*node) []string { return batch.Map(nodes, func(n *node) string { return n.ID }) }

func newPlan(session *repos.Session, routes *endpoint.RouteFinder, job *Job) *Plan {
	store := session.Origin.Store(gitcmd.FormatOf(string(job.Pin)))
	repo := &Repo{Want: repos.Want{
		Store: store, Commit: string(job.Pin), Ref: job.Ref,
		AllFiles: job.WantsAllFiles(), WithHistory: store.Env.WillClone && job.Depth == 0,
	}}
	repo.root = &node{Entry: objects.Entry{Mode: objects.ModeDir}, repo: repo}
	return &Plan{Job: job, Repos: []*Repo{repo}, session: session, routes: routes}
}

// walk fills in the plan, and returns the repos of which the cache lacks something.
func (p *Plan) walk(ctx context.Context) (lacking []*Repo, err error) {
	if err := p.includeWanted(ctx, p.Repos[0].root); err != nil {
		return nil, err
	}
	for _, repo := range p.Repos {
		if repo.lacksTrees {
			repo.Blobs = nil
		} else if !repo.Store.HasFetchedWhole(repo.Commit) {
			ids := slices.Concat(repo.Blobs, idsOf(repo.files), idsOf(repo.attributeFiles))
			if id := repo.topFileID(lfs.ConfigFile); id != "" {
				ids = append(ids, id)
			}
			if repo.Blobs, err = repo.Store.MissingBlobs(ctx, ids); err != nil {
				return nil, err
			}
		}
		if repo.lacksTrees || len(repo.Blobs) > 0 {
			lacking = append(lacking, repo)
		}
	}
	return lacking, nil
}

// includeWanted includes the job's paths, and whatever the links in them lead to.
func (p *Plan) includeWanted(ctx context.Context, root *node) error {
	if p.Job.wantsTop() {
		return p.includeAll(ctx, root)
	}
	for _, pattern := range p.Job.Paths {
		parts := strings.Split(pattern, "/")
		if err := p.includePath(ctx, root, parts, len(parts)); err != nil {
			return err
		}
	}
	for len(p.pendingLinks) > 0 { // Following one link may find more.
		link := p.pendingLinks[0]
		p.pendingLinks = p.pendingLinks[1:]
		if err := p.includePath(ctx, link, nil, 0); err != nil {
			return err
		}
	}
	return nil
}

// includePath follows the parts of a path from current, as a kernel would, and includes
// where they lead and the links on the way. Only the last globParts of them may be
// patterns: the rest come from links. The pipeline reports a path that leads nowhere.
func (p *Plan) includePath(ctx context.Context, current *node, parts []string, globParts int) error {
	for hops := 0; current != nil; {
		if current.Mode == objects.ModeLink {
			current.include()
			hops++
			target, found, err := current.repo.Store.Read(ctx, objects.Blob, current.ID)
			leadsNowhere := hops > maxLinkHops || len(target) > listing.MaxPathLength || path.IsAbs(string(target))
			if err != nil || !found || leadsNowhere {
				return err
			}
			current, parts = current.parent, append(strings.Split(string(target), "/"), parts...)
			continue
		}
		if len(parts) == 0 || current.IsFile() {
			return p.includeAll(ctx, current)
		}
		part, mayBeGlob := parts[0], len(parts) <= globParts
		parts = parts[1:]
		globParts = min(globParts, len(parts))
		switch part {
		case "", ".":
		case "..":
			current = current.parent
		default:
			if err := p.open(ctx, []*node{current}); err != nil {
				return err
			}
			current = current.match(part, mayBeGlob)
		}
	}
	return nil
}

// match returns the one entry of an open directory that a name or pattern stands for,
// or nil.
func (n *node) match(name string, mayBeGlob bool) *node {
	if child := n.child(name); child != nil || !mayBeGlob {
		return child
	}
	names := batch.Map(n.children, func(child *node) string { return child.Name })
	matches := batch.Map(listing.MatchStep(name, names), n.child)
	if len(matches) == 1 {
		return matches[0]
	}
	// Several matches are an error, and the pipeline needs them for its message.
	for _, match := range matches {
		if !match.IsDir() {
			match.include()
		}
	}
	return nil
}

// includeAll includes top and all below it, reading one level of trees at a time.
func (p *Plan) includeAll(ctx context.Context, top *node) error {
	for level := []*node{top}; len(level) > 0; {
		var dirs []*node
		for _, n := range level {
			if n.IsDir() && !n.included {
				dirs = append(dirs, n)
			} else if n.Mode == objects.ModeLink {
				p.pendingLinks = append(p.pendingLinks, n)
			}
			n.include()
		}
		if err := p.open(ctx, dirs); err != nil {
			return err
		}
		level = nil
		for _, dir := range dirs {
			level = append(level, dir.children...)
		}
	}
	return nil
}

// open gives directories their children, where the cache has their trees.
func (p *Plan) open(ctx context.Context, dirs []*node) error {
	var withTrees []*node
	idsByStore := map[*repos.Store][]string{}
	for _, dir := range dirs {
		if dir.opened {
			continue
		}
		dir.opened = true
		hasTree, err := p.findTree(ctx, dir)
		if err != nil {
			return err
		}
		if hasTree {
			withTrees = append(withTrees, dir)
			idsByStore[dir.repo.Store] = append(idsByStore[dir.repo.Store], dir.ID)
		}
	}
	for store, ids := range idsByStore {
		if err := store.LoadTrees(ctx, ids); err != nil {
			return err
		}
	}
	for _, dir := range withTrees {
		entries, found := dir.repo.Store.Trees[dir.ID]
		if !found {
			dir.repo.lacksTrees = true
		}
		if err := p.addChildren(dir, entries); err != nil {
			return err
		}
	}
	return nil
}

// findTree reports whether a directory's tree is known, and makes dir.ID its id. At
// the root of a repo, that takes reading the commit.
func (p *Plan) findTree(ctx context.Context, dir *node) (known bool, err error) {
	if dir.Mode == objects.ModeSubmodule {
		if err := p.addSubmodule(ctx, dir); err != nil {
			return false, InSubmodule(dir.path, err)
		}
	}
	repo := dir.repo
	if dir != repo.root {
		return dir.Mode != objects.ModeSubmodule, nil // Such a submodule was left out.
	}
	dir.ID, err = repo.Store.RootTree(ctx, repo.Commit)
	repo.lacksTrees = dir.ID == ""
	return !repo.lacksTrees, err
}

func (p *Plan) addChildren(dir *node, entries []objects.Entry) error {
	nodes, err := p.childNodes(dir, entries)
	if err != nil {
		return err
	}
	for i := range nodes {
		child := &nodes[i]
		if _, err := listing.Clean(child.path); err != nil {
			return err
		}
		dir.children = append(dir.children, child)
		if child.IsDir() {
			p.dirs = append(p.dirs, child.path)
		} else if child.Name == ".gitattributes" && child.IsFile() {
			dir.repo.attributeFiles = append(dir.repo.attributeFiles, child)
		}
	}
	// git's own order puts "a.b" before the directory "a".
	slices.SortFunc(dir.children, func(a, b *node) int { return strings.Compare(a.Name, b.Name) })
	return nil
}

// childNodes returns, in one allocation, the nodes of the entries of dir that matter.
func (p *Plan) childNodes(dir *node, entries []objects.Entry) ([]node, error) {
	var nodes []node
	if !unpack.IsSelective(p.Job.Tree) {
		nodes = make([]node, 0, len(entries))
	}
	for _, entry := range entries {
		child := node{Entry: entry, path: listing.Join(dir.path, entry.Name), parent: dir, repo: dir.repo}
		child.unwanted = !unpack.Wants(p.Job.Tree, child.path, !entry.IsFile())
		if child.unwanted {
			p.unwantedSeen++
		} else {
			p.wantedSeen++
		}
		// A few small trees that repeat each other can stand for billions of entries.
		if err := cmp.Or(dir.repo.Store.Limits.CheckEntries(p.wantedSeen), unpack.CheckUnwanted(p.unwantedSeen)); err != nil {
			return nil, err
		}
		isSettings := entry.IsFile() && (entry.Name == ".gitattributes" || entry.Name == ".gitmodules" || entry.Name == lfs.ConfigFile)
		if !listing.InGitDir(entry.Name) && (!child.unwanted || isSettings) {
			nodes = append(nodes, child)
		}
	}
	return nodes, nil
}
