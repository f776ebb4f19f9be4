package git

import (
	"cmp"
	"context"
	"slices"

	"github.com/modfetch/modfetch/getter"
)

// An effort is a way of asking for a commit's objects. Each moves more than the
// one before, and works on more servers.
type effort int

const (
	notAsked effort = iota
	// askedTrees is the commit and its trees, by id.
	askedTrees
	// askedBlobs is single files, by id. Links and submodules can reveal the
	// need for more, so there may be several rounds.
	askedBlobs
	askedLastBlobs = askedBlobs + 2
	// askedWhole is the commit with all its files, by id.
	askedWhole = askedLastBlobs + 1
	// askedByName is the same through a branch or tag, which may have moved.
	askedByName = askedWhole + 1
	// askedHistory is a complete clone.
	askedHistory = askedByName + 1
)

// snapshots is where shallow and sparse repositories keep a ref to each commit.
// The next fetch offers those to the server, which then sends only differences.
const snapshots = "refs/snapshots/"

// A need is what one checkout lacks of one commit.
type need struct {
	commit string
	// ref is how the source named the commit. It helps with servers that refuse
	// ids. For a submodule it is the commit itself.
	ref string
	// whole is set if all its files are wanted, and history if a clone with its
	// history will be made too.
	whole, history bool
	// blobs are the missing files. If there are none, trees are missing.
	blobs []string
}

// nextEffort returns the way to ask for a need, given what has been tried.
func nextEffort(n need, tried effort) (effort, error) {
	next := tried + 1
	switch {
	case tried == askedWhole:
		return 0, damaged("the server sent the commit %s, but some of its objects are missing", n.commit)
	case tried == askedHistory:
		return 0, getter.WithHint(getter.Errorf(getter.ErrNotFound, "the remote has no commit %s", n.commit),
			"it was never pushed, or a force-push removed it; if a lock file pins it, resolve the source again with --update")
	case next >= askedWhole:
		return next, nil
	case !n.whole && len(n.blobs) > 0:
		return max(next, askedBlobs), nil
	case n.whole || tried != notAsked:
		return askedWhole, nil
	}
	return askedTrees, nil
}

// supply asks the remote for needs, with one request for each kind of effort. It
// does not promise that they are met: the caller looks again, and what is still
// missing comes back here to be asked for another way.
func (st *store) supply(ctx context.Context, needs []need) error {
	st.closeStores()
	defer st.closeStores()
	if !st.hasAskedHistory && slices.ContainsFunc(needs, func(n need) bool { return n.history }) {
		return st.askHistory(ctx, needs)
	}
	// Jobs that share a commit share the greatest of their efforts.
	efforts := map[string]effort{}
	for _, n := range needs {
		next, _ := nextEffort(n, st.tried[n.commit]) // The caller has dropped the hopeless.
		efforts[n.commit] = max(efforts[n.commit], next)
	}
	for _, step := range []struct {
		from, to effort
		ask      func(context.Context, []need) error
	}{
		{askedTrees, askedTrees, st.askTrees},
		{askedBlobs, askedLastBlobs, st.askBlobs},
		{askedWhole, askedWhole, st.askWhole},
		{askedByName, askedByName, st.askByName},
		{askedHistory, askedHistory, st.askHistory},
	} {
		batch := slices.DeleteFunc(slices.Clone(needs), func(n need) bool { return efforts[n.commit] < step.from || efforts[n.commit] > step.to })
		if len(batch) == 0 {
			continue
		}
		err := step.ask(ctx, batch)
		refused := wasRefused(err)
		if err != nil && (!refused || step.to == askedHistory) {
			return err
		}
		for _, n := range batch {
			if refused {
				efforts[n.commit] = max(askedWhole, step.to+1)
			} else {
				st.tried[n.commit] = efforts[n.commit]
			}
		}
		if refused {
			st.env.Logger.Debug("asking the server another way", "remote", st.url, "cause", err)
		}
	}
	return nil
}

// distinct returns the sorted, different results of list for all needs.
func distinct(needs []need, list func(need) []string) []string {
	var all []string
	for _, n := range needs {
		all = append(all, list(n)...)
	}
	slices.Sort(all)
	return slices.Compact(all)
}

func byID(n need) []string { return []string{"+" + n.commit + ":" + snapshots + n.commit} }

func (st *store) fetchInto(ctx context.Context, role role, req request) error {
	repo, err := st.open(role, st.format)
	if err != nil {
		return err
	}
	return st.fetchIntoCache(ctx, repo, req)
}

func (st *store) fetchTrees(ctx context.Context, refspecs []string) error {
	return st.fetchInto(ctx, sparseRole, request{refspecs: refspecs, options: []string{"--depth=1"}, filter: "blob:none"})
}

func (st *store) fetchWhole(ctx context.Context, refspecs []string) error {
	return st.fetchInto(ctx, shallowRole, request{refspecs: refspecs, options: []string{"--depth=1"}, limited: len(refspecs)})
}

func (st *store) askTrees(ctx context.Context, needs []need) error {
	return st.fetchTrees(ctx, distinct(needs, byID))
}

func (st *store) askBlobs(ctx context.Context, needs []need) error {
	return st.fetchInto(ctx, sparseRole, request{
		refspecs: distinct(needs, func(n need) []string { return n.blobs }),
		filter:   "blob:none",
		// Offering a commit would tell the server that we have its files.
		settings: []setting{{"fetch.negotiationAlgorithm", "noop"}},
		limited:  len(needs),
	})
}

func (st *store) askWhole(ctx context.Context, needs []need) error {
	return st.fetchWhole(ctx, distinct(needs, byID))
}

// askByName serves the servers that send only what a ref points at. git prefers
// a tag to a branch, as the clone policy does.
func (st *store) askByName(ctx context.Context, needs []need) error {
	refspecs := distinct(needs, func(n need) []string {
		if len(fullNames(n.ref)) == 0 {
			return nil
		}
		return []string{"+" + cmp.Or(n.ref, head)}
	})
	if len(refspecs) == 0 {
		return errRefused
	}
	return st.fetchWhole(ctx, refspecs)
}

func (st *store) askHistory(ctx context.Context, needs []need) error {
	st.hasAskedHistory = true
	_, err := st.updateHistory(ctx, true, otherRefs(needs))
	return err
}

// otherRefs lists the refs besides branches and tags that may hold the needs.
func otherRefs(needs []need) []string {
	return distinct(needs, func(n need) []string {
		var names []string
		for _, side := range sidesOf(n.ref) {
			if name := extraRef(side); name != "" {
				names = append(names, name)
			} else if mayBeNameless(side) {
				names = append(names, head)
			}
		}
		return names
	})
}

// probe asks the server whether it has a commit. A fetch with a depth asks even
// for what is cached.
func (st *store) probe(ctx context.Context, commit string) error {
	st.closeStores()
	return st.askTrees(ctx, []need{{commit: commit}})
}
