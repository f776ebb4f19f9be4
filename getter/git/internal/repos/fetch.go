package repos

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/modfetch/modfetch/getter"
	"github.com/modfetch/modfetch/getter/git/internal/gitcmd"
	"github.com/modfetch/modfetch/getter/git/internal/refs"
	"github.com/modfetch/modfetch/getter/git/internal/transport"
	"github.com/modfetch/modfetch/hint"
	"github.com/modfetch/modfetch/internal/parallel"
)

const (
	// snapshotPrefix is where shallow and sparse repositories keep a ref to each commit.
	// The next fetch offers those to the server, which then sends only differences.
	snapshotPrefix = "refs/snapshots/"
	// remotesAtOnce is how many submodules are fetched side by side.
	remotesAtOnce = 4
)

// A Want is what one checkout lacks of one commit.
type Want struct {
	Store  *Store
	Commit string
	// Ref is how the source named the commit. It helps with servers that refuse
	// ids. For a submodule it is the commit itself.
	Ref string
	// AllFiles is set if the whole commit is wanted, and WithHistory if a clone with
	// its history will be made too.
	AllFiles, WithHistory bool
	// Blobs are the missing files. If there are none, trees are missing.
	Blobs []string
	// Err is set by [FetchWants] if there is no way left to fetch it.
	Err error
}

// A method is a way of fetching a commit's objects. Each moves more than the one
// before, and works on more servers.
type method int

const (
	notFetched method = iota
	// treesByID fetches the commit and its trees.
	treesByID
	// blobsByID fetches single files. Links and submodules can reveal that more are
	// wanted, so it may be repeated, up to lastBlobsByID.
	blobsByID
	lastBlobsByID = blobsByID + 2
	// commitByID fetches the commit with all its files.
	commitByID = lastBlobsByID + 1
	// commitByName does the same through a branch or tag, which may have moved.
	commitByName = commitByID + 1
	// fullClone fetches every commit with its files.
	fullClone = commitByName + 1
)

// nextMethod returns the method to use for a want, given the last that was tried.
func nextMethod(want *Want, tried method) (method, error) {
	next := tried + 1
	switch {
	case tried == commitByID:
		return 0, gitcmd.Damaged("the server sent the commit %s, but some of its objects are missing", want.Commit)
	case tried == fullClone:
		return 0, hint.With(getter.Errorf(getter.ErrNotFound, "the remote has no commit %s", want.Commit),
			"it was never pushed, or a force-push removed it; if a lock file pins it, resolve the source again with {}", hint.Update)
	case next >= commitByID:
		return next, nil
	case !want.AllFiles && len(want.Blobs) > 0:
		return max(next, blobsByID), nil
	case want.AllFiles || tried != notFetched:
		return commitByID, nil
	}
	return treesByID, nil
}

// HasFetchedWhole reports whether the server has just sent all of a commit.
func (st *Store) HasFetchedWhole(commit string) bool { return st.tried[commit] == commitByID }

// FetchWants makes one fetch from each remote for each method that its wants call for.
// It does not promise that they are met: the caller looks again, and passes what is
// still missing, which is then fetched by the next method.
func FetchWants(ctx context.Context, wants []*Want) {
	// The stores of one remote share its state, so they take turns.
	byRemote := map[*Remote][]*Want{}
	for _, want := range wants {
		byRemote[want.Store.Remote] = append(byRemote[want.Store.Remote], want)
	}
	parallel.Each(remotesAtOnce, slices.Collect(maps.Values(byRemote)), func(wants []*Want) {
		for _, st := range wants[0].Store.stores {
			st.fetchOrFail(ctx, where(wants, func(want *Want) bool { return want.Store == st }))
		}
	})
}

func where(wants []*Want, keep func(*Want) bool) []*Want {
	return slices.DeleteFunc(slices.Clone(wants), func(want *Want) bool { return !keep(want) })
}

// fetchOrFail sets Err in the wants that cannot be met, unless it finds the cache
// damaged, in which case the caller's next round starts from an empty one.
func (st *Store) fetchOrFail(ctx context.Context, wants []*Want) {
	methods := map[string]method{}
	for _, want := range wants {
		next, err := nextMethod(want, st.tried[want.Commit])
		// If the commit itself is cached, then an old clone has lost some of its
		// objects, and updating that clone does not bring them back.
		hasLostObjects := errors.Is(err, getter.ErrNotFound) && st.rootTrees[want.Commit] != ""
		if st.DiscardIfDamaged(err) || hasLostObjects && st.DiscardIfDamaged(gitcmd.MaybeDamaged(err)) {
			return
		}
		want.Err = err
		// Wants that share a commit share the greatest of their methods.
		methods[want.Commit] = max(methods[want.Commit], next)
	}
	wants = where(wants, func(want *Want) bool { return want.Err == nil })
	if err := st.fetchByMethods(ctx, wants, methods); err != nil && !st.DiscardIfDamaged(err) {
		for _, want := range wants {
			want.Err = err
		}
	}
}

// fetchByMethods fetches each commit by its method, or by a later one if the server
// refuses that.
func (st *Store) fetchByMethods(ctx context.Context, wants []*Want, methods map[string]method) error {
	st.closeReaders()
	if !st.hasFetchedHistory && slices.ContainsFunc(wants, func(want *Want) bool { return want.WithHistory }) {
		return st.fetch(ctx, fullClone, wants)
	}
	for m := treesByID; m <= fullClone; m++ {
		batch := where(wants, func(want *Want) bool { return methods[want.Commit].withoutRepeat() == m })
		if len(batch) == 0 {
			continue
		}
		err := st.fetch(ctx, m, batch)
		if err != nil && (!gitcmd.MaybeRefused(err) || m == fullClone) {
			return err
		}
		for _, want := range batch {
			if err == nil {
				st.tried[want.Commit] = methods[want.Commit]
			} else {
				methods[want.Commit] = max(commitByID, m+1)
			}
		}
		if err != nil {
			st.Env.Logger.Debug("asking the server another way", "remote", st.URL, "cause", err)
		}
	}
	return nil
}

// withoutRepeat returns blobsByID for each of its repeats.
func (m method) withoutRepeat() method {
	if blobsByID <= m && m <= lastBlobsByID {
		return blobsByID
	}
	return m
}

// fetch makes one request for all the wants.
func (st *Store) fetch(ctx context.Context, m method, wants []*Want) error {
	var byID, byName, blobs, extraNames []string
	for _, want := range wants {
		byID = append(byID, "+"+want.Commit+":"+snapshotPrefix+want.Commit)
		blobs = append(blobs, want.Blobs...)
		extraNames = append(extraNames, refs.ExtraHistory(want.Ref)...)
		if len(refs.FullNames(want.Ref)) > 0 {
			byName = append(byName, "+"+cmp.Or(want.Ref, refs.Head))
		}
	}
	switch m {
	case treesByID:
		return st.fetchTrees(ctx, distinct(byID))
	case blobsByID:
		return st.fetchIntoCache(ctx, sparseRepo, st.Format, transport.FetchOptions{
			Refspecs: distinct(blobs), Filter: "blob:none", MaxPackages: len(wants),
			// Offering a commit would tell the server that we have its files.
			Settings: []gitcmd.Setting{gitcmd.Set("fetch.negotiationAlgorithm", "noop")},
		})
	case commitByID:
		return st.fetchCommits(ctx, distinct(byID))
	case commitByName:
		// This serves the servers that send only what a ref points at. git prefers a
		// tag to a branch, as the clone policy does.
		if len(byName) == 0 {
			return gitcmd.ErrRefused
		}
		return st.fetchCommits(ctx, distinct(byName))
	}
	st.hasFetchedHistory = true
	_, err := st.UpdateHistory(ctx, true, extraNames)
	return err
}

func (st *Store) fetchTrees(ctx context.Context, refspecs []string) error {
	return st.fetchIntoCache(ctx, sparseRepo, st.Format, transport.FetchOptions{Refspecs: refspecs, Flags: []string{"--depth=1"}, Filter: "blob:none"})
}

func (st *Store) fetchCommits(ctx context.Context, refspecs []string) error {
	return st.fetchIntoCache(ctx, shallowRepo, st.Format, transport.FetchOptions{Refspecs: refspecs, Flags: []string{"--depth=1"}, MaxPackages: len(refspecs)})
}

// Probe fails unless the server sends a commit when asked for it by id. A fetch with
// a depth asks even for what is cached.
func (st *Store) Probe(ctx context.Context, commit string) error {
	st.closeReaders()
	return st.fetch(ctx, treesByID, []*Want{{Commit: commit}})
}

// Prefetch fills an empty cache by the names of refs that are still being resolved:
// with all the files of wholeRefs, and with the trees of partialRefs. A failure does
// not matter, since whatever turns out to be missing is fetched again by id.
func (r *Remote) Prefetch(ctx context.Context, wholeRefs, partialRefs []string) {
	r.SingleAttempt = true
	// A name does not tell the object format. A SHA-256 remote fails at once.
	st := r.Store(gitcmd.SHA1)
	refspecs := func(names []string) (refspecs []string) {
		for _, ref := range names {
			refspecs = append(refspecs, "+"+cmp.Or(ref, refs.Head)+":"+snapshotPrefix+shortHash(ref))
		}
		return refspecs
	}
	partialRefs = slices.DeleteFunc(partialRefs, func(ref string) bool { return slices.Contains(wholeRefs, ref) })
	var err error
	if len(wholeRefs) > 0 {
		err = st.fetchCommits(ctx, refspecs(wholeRefs))
	}
	if len(partialRefs) > 0 && err == nil {
		err = st.fetchTrees(ctx, refspecs(partialRefs))
	}
	if err != nil {
		r.Env.Logger.Debug("could not fetch by name", "cause", err)
	}
}
