package modfetch

import (
	"cmp"
	"context"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/modfetch/modfetch/dedup"
	"github.com/modfetch/modfetch/getter"
	"github.com/modfetch/modfetch/lock"
	"github.com/modfetch/modfetch/source"
)

func (c *Client) placements(tasks []*task) []*dedup.Placement {
	placements := make([]*dedup.Placement, len(tasks))
	for i, t := range tasks {
		p := &dedup.Placement{
			Snapshot: t.snapshot, Dest: t.Dest, Workspace: t.request.Workspace,
			File: t.request.Mode == getter.ModeFile, Private: t.request.Private, Module: t.request.Module,
			Force: t.request.Force || c.opts.Force, Group: t.request.Group, Err: t.Err,
		}
		if t.Err == nil && t.Dest == "" {
			p.Err = getter.Errorf(getter.ErrInvalid, "no destination is given")
		}
		if t.Err == nil && t.Source.IsLocal() {
			p.Origin = localOrigin(t.Source, t.request.Package)
		}
		placements[i] = p
	}
	return placements
}

// localOrigin returns what a destination must not overlap, of a local source.
func localOrigin(src source.Source, whole bool) string {
	dir := src.LocalPath()
	if src.Getter() != "file" {
		// Only a repository's history is read, so its work tree may hold destinations.
		history := filepath.Join(dir, "."+src.Getter())
		if _, err := os.Lstat(history); err == nil {
			return history
		}
	} else if !whole {
		subdir := src.Subdir()
		if matches, _ := fs.Glob(os.DirFS(dir), subdir); len(matches) == 1 { // Any other count fails later.
			subdir = matches[0]
		}
		return filepath.Join(dir, filepath.FromSlash(subdir))
	}
	return dir
}

// checkDestinations fails the tasks whose destinations cannot be, before anything
// is fetched for them.
func (c *Client) checkDestinations(tasks []*task) {
	placements := c.placements(tasks)
	c.store.Check(placements...)
	for i, t := range tasks {
		t.Err = placements[i].Err
	}
}

// place hands the snapshots to the dedup layer.
func (r *Run) place(ctx context.Context, tasks []*task) {
	placements := r.client.placements(tasks)
	lockedDigests := map[*lock.File][]dedup.Digest{}
	for i, t := range tasks {
		file := t.request.Lock
		if lockedDigests[file] == nil {
			lockedDigests[file] = digestsOf(file)
		}
		placements[i].Previous = lockedDigests[file]
		placements[i].FetchPrevious = func(ctx context.Context) { r.fetchPrevious(ctx, t, tasks) }
		if t.Err == nil && r.client.opts.KeepGit {
			r.keepHistory(t, placements[i])
		}
	}
	r.client.store.Place(ctx, r.client.opts.Link, placements...)
	for i, t := range tasks {
		t.Placed, t.Err = placements[i].Outcome, placements[i].Err
		t.Shared = placements[i].Shared
		t.Warnings = append(t.Warnings, placements[i].Warnings...)
	}
}

func digestsOf(file *lock.File) (digests []dedup.Digest) {
	for _, entry := range file.Entries() {
		digests = append(digests, entry.Digest)
	}
	return digests
}

// fetchPrevious acquires what t's lock pins and no task wants any more, since t's
// destination may be a copy of it. It asks only the host that t itself names. A
// failure needs no report: the destination is then refused.
func (r *Run) fetchPrevious(ctx context.Context, t *task, tasks []*task) {
	wanted := map[dedup.Digest]bool{}
	for _, other := range tasks {
		wanted[other.Entry.Digest] = true
	}
	var requests []Request
	for _, entry := range t.request.Lock.Entries() {
		src, err := source.Parse(entry.Source)
		if err != nil || wanted[entry.Digest] || !sameServer(src.In(t.Source.Dir()), t.Source) {
			continue
		}
		requests = append(requests, Request{
			Source: entry.Source, Dir: t.request.Dir, Dest: t.Dest, Tool: t.request.Tool, Mode: t.request.Mode,
			Package: t.request.Package, Lock: t.request.Lock,
		})
	}
	r.Acquire(ctx, requests...)
}

func sameServer(a, b source.Source) bool {
	if a.Getter() != b.Getter() {
		return false
	}
	if a.IsLocal() || b.IsLocal() {
		return a.Remote() == b.Remote()
	}
	return a.URL().Scheme == b.URL().Scheme && a.URL().Host == b.URL().Host
}

// keepHistory makes a placement a real clone, if its source can be one.
func (r *Run) keepHistory(t *task, p *dedup.Placement) {
	src := packageOf(t.Source)
	if location, ok := remoteLocation(t.Entry); ok {
		src = location
		if visited := t.want.visited; len(visited) > 0 && t.want.location() == t.Entry.Location {
			src, _ = visited[len(visited)-1].WithSubdir(location.Subdir()) // It has its secrets.
		}
	}
	cloner, ok := r.client.opts.Getters[src.Getter()].(getter.Cloner)
	if !ok {
		return
	}
	if src.Subdir() != "" || t.want.asked.Subdir() != "" || p.File {
		t.Warnings = append(t.Warnings, "a part of a repository cannot be a clone, so --keep-git does not apply")
		return
	}
	p.CloneName = string(t.Entry.Pin) + " " + t.Entry.Source
	p.Clone = func(ctx context.Context, dir string) (err error) {
		if r.client.opts.Offline && !src.IsLocal() {
			return getter.WithHint(getter.Errorf(ErrOffline, "a clone needs its origin, which --offline forbids asking"), "leave out --keep-git")
		}
		visitErr := r.visit(ctx, src, func(v *visit) {
			v.progress.begin(EventFetch)
			err = r.retry(ctx, v.progress, func() error {
				if err := os.RemoveAll(dir); err != nil {
					return err
				}
				return cloner.Clone(ctx, v.env, src, t.Entry.Pin, dir)
			})
		})
		return cmp.Or(visitErr, err)
	}
}
