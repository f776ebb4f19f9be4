package repos

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/modfetch/modfetch/getter/git/internal/gitcmd"
	"github.com/modfetch/modfetch/getter/git/internal/refs"
	"github.com/modfetch/modfetch/getter/git/internal/transport"
	"github.com/modfetch/modfetch/internal/fault"
)

// extraPrefix is where a history keeps the names that are neither branches nor tags.
const extraPrefix = "refs/modfetch/"

// A History is a repository with all the remote's branches and tags.
type History struct {
	repository
	Refs refs.Table
}

// Shallow returns the list of shallow commits. Only a shallow remote gives one.
func (h History) Shallow() string {
	list, _ := os.ReadFile(filepath.Join(h.Dir, "shallow"))
	return string(list)
}

// DefaultBranch returns the full name of the branch that HEAD named at the clone.
func (h History) DefaultBranch() string { return headBranch(filepath.Join(h.Dir, refs.Head)) }

// UpdateHistory clones or updates the remote's history, with the files of every
// commit if withFiles is set. Its table also has those of extraNames that exist.
func (r *Remote) UpdateHistory(ctx context.Context, withFiles bool, extraNames []string) (History, error) {
	repo, wasCached, err := r.findInAnyFormat(completeRepo)
	if err == nil && !wasCached && !withFiles {
		repo, wasCached, err = r.findInAnyFormat(historyRepo)
	}
	if err != nil {
		return History{}, err
	}
	// With a list of shallow commits, either the remote is shallow itself, or the
	// file was planted to hide commits.
	if _, err := os.Lstat(filepath.Join(repo.Dir, "shallow")); wasCached && err == nil {
		if err := r.discard(repo); err != nil {
			return History{}, err
		}
		wasCached = false
	}
	extraNames = distinct(extraNames)
	if !wasCached {
		if repo, err = r.clone(ctx, repo.kind); err != nil {
			return History{}, err
		}
		// A clone has learnt HEAD, but no other extra name.
		extraNames = slices.DeleteFunc(extraNames, func(name string) bool { return name == refs.Head })
	}
	if wasCached || len(extraNames) > 0 {
		if err := r.fetchHistory(ctx, repo, extraNames); err != nil {
			return History{}, err
		}
	}
	stored, err := r.Search(ctx, repo.Dir, "show-ref", "--head")
	table := refs.Table{}
	for name, id := range refs.Parse(stored) {
		extra, isExtra := strings.CutPrefix(name, extraPrefix)
		switch {
		case isExtra && slices.Contains(extraNames, extra):
			table[extra] = id
		case refs.IsBranchOrTag(name), name == refs.Head && !wasCached:
			table[name] = id
		}
	}
	return History{repo, table}, err
}

// CompleteHistory returns the history with the files of every commit. It asks the
// remote only if the cache lacks the wanted commit.
func (st *Store) CompleteHistory(ctx context.Context, want Want) (h History, hasCommit bool, err error) {
	isInHistory := func() bool {
		_, err := st.Git(ctx, h.Dir, "cat-file", "-e", want.Commit)
		return err == nil
	}
	var exists bool
	if h.repository, exists, err = st.find(completeRepo, st.Format); err != nil {
		return h, false, err
	}
	if exists && isInHistory() {
		stored, err := st.Search(ctx, h.Dir, "show-ref", "--head")
		return History{h.repository, refs.Parse(stored)}, true, err
	}
	h, err = st.UpdateHistory(ctx, true, refs.ExtraHistory(want.Ref))
	return h, err == nil && isInHistory(), err
}

func (r *Remote) findInAnyFormat(kind kind) (repository, bool, error) {
	repo, exists, err := r.find(kind, gitcmd.SHA1)
	if err != nil || exists {
		return repo, exists, err
	}
	return r.find(kind, gitcmd.SHA256)
}

// withFilter calls transfer with the filter that suits kind, and again without one if
// that may be why it failed: a server may forbid it, and git cannot apply it to a
// tag of a tree. A server that knows no filters just ignores it.
func withFilter(kind kind, transfer func(filter string) error) error {
	if kind == historyRepo {
		if err := transfer("tree:0"); !gitcmd.MaybeRefused(err) {
			return err
		}
	}
	return transfer("")
}

// clone makes a new history. Unlike a fetch, it learns the object format from
// the remote, and writes all refs to one file.
func (r *Remote) clone(ctx context.Context, kind kind) (repository, error) {
	incoming := filepath.Join(r.Env.Dir, r.dir, "incoming")
	defer os.RemoveAll(incoming)
	err := withFilter(kind, func(filter string) error {
		if err := os.RemoveAll(incoming); err != nil {
			return fault.Disk(err)
		}
		return r.CloneBare(ctx, incoming, filter)
	})
	if err != nil {
		return repository{}, err
	}
	config, err := os.ReadFile(filepath.Join(incoming, "config"))
	if err != nil {
		return repository{}, err
	}
	repo := r.repository(kind, gitcmd.SHA1)
	if strings.Contains(strings.ToLower(string(config)), "\tobjectformat = sha256") {
		repo = r.repository(kind, gitcmd.SHA256)
	}
	if err := errors.Join(gitcmd.InitBare(incoming, repo.Format), r.discard(repo)); err != nil {
		return repo, err
	}
	if err := os.Rename(incoming, repo.Dir); err != nil {
		return repo, fault.Disk(err)
	}
	r.exists[repo.Dir] = true
	if kind == completeRepo {
		err = r.discard(r.repository(historyRepo, repo.Format)) // Nothing reads it now.
	}
	return repo, err
}

// fetchHistory makes repo's refs equal to the remote's, moved and deleted ones
// included.
func (r *Remote) fetchHistory(ctx context.Context, repo repository, extraNames []string) error {
	refspecs := []string{"+refs/heads/*:refs/heads/*", "+refs/tags/*:refs/tags/*"}
	for _, name := range extraNames {
		// As a pattern, a name that the remote lacks is pruned instead of
		// failing the whole fetch.
		refspecs = append(refspecs, "+"+name+"*:"+extraPrefix+name+"*")
	}
	flags := []string{"--prune", "--update-shallow", "--no-show-forced-updates"}
	return withFilter(repo.kind, func(filter string) error {
		return r.fetchIntoCache(ctx, repo.kind, repo.Format, transport.FetchOptions{Refspecs: refspecs, Filter: filter, Flags: flags})
	})
}

// TempClone makes a temporary repository with the objects of the repository from, the
// branches, tags and HEAD of table, and a list of shallow commits.
func (r *Remote) TempClone(from string, format gitcmd.Format, table refs.Table, shallow string) (string, error) {
	dir, err := r.TempRepository(format, from)
	if err != nil {
		return "", err
	}
	var packed strings.Builder
	for name, id := range table {
		if refs.IsBranchOrTag(name) {
			fmt.Fprintf(&packed, "%s %s\n", id, name)
		}
	}
	for file, content := range map[string]string{"packed-refs": packed.String(), "shallow": shallow, refs.Head: table[refs.Head]} {
		if content != "" {
			err = errors.Join(err, os.WriteFile(filepath.Join(dir, file), []byte(content), 0o666))
		}
	}
	return dir, fault.Disk(err)
}
