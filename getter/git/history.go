package git

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/modfetch/modfetch/internal/fault"
)

// extras is where a history keeps the remote's refs that are neither branches
// nor tags.
const extras = "refs/modfetch/"

// A history is a repository with all the remote's branches and tags.
type history struct {
	repository
	refs refTable
}

// findHistory returns the cached repository of a role, in whichever format.
func (r *remote) findHistory(role role) (repository, bool, error) {
	repo, exists, err := r.find(role, formatSHA1)
	if err != nil || exists {
		return repo, exists, err
	}
	return r.find(role, formatSHA256)
}

// updateHistory clones or updates the remote's history, with the files of every
// commit if complete is set. Its table also has those of others, the full names
// of further refs, that the remote has.
func (r *remote) updateHistory(ctx context.Context, complete bool, others []string) (history, error) {
	repo, exists, err := r.findHistory(completeRole)
	if err == nil && !exists && !complete {
		repo, exists, err = r.findHistory(historyRole)
	}
	if err != nil {
		return history{}, err
	}
	// Either the remote is shallow itself, or the file was planted to hide commits.
	if _, err := os.Lstat(filepath.Join(repo.dir, "shallow")); exists && err == nil {
		if err := r.discard(repo); err != nil {
			return history{}, err
		}
		exists = false
	}
	if !exists {
		if repo, err = r.clone(ctx, repo.role); err != nil {
			return history{}, err
		}
		// A clone has learnt HEAD, but no other ref.
		others = slices.DeleteFunc(slices.Clone(others), func(name string) bool { return name == head })
	}
	if exists || len(others) > 0 {
		if err := r.fetchHistory(ctx, repo, others); err != nil {
			return history{}, err
		}
	}
	stored, err := r.readRefs(ctx, repo)
	refs := refTable{}
	for name, id := range stored {
		if other, ok := strings.CutPrefix(name, extras); ok && slices.Contains(others, other) {
			refs[other] = id
		} else if isBranchOrTag(name) || name == head && !exists {
			refs[name] = id
		}
	}
	return history{repo, refs}, err
}

// withFilter calls do with the filter that suits role, and again without one if
// that may be why it failed: a server may forbid it, and git cannot apply it to a
// tag of a tree. A server that knows no filters just ignores it.
func withFilter(role role, do func(filter string) error) error {
	if role == historyRole {
		if err := do("tree:0"); !wasRefused(err) {
			return err
		}
	}
	return do("")
}

// clone makes a new history. Unlike a fetch, it learns the object format from
// the remote, and writes all refs to one file.
func (r *remote) clone(ctx context.Context, role role) (repository, error) {
	incoming := filepath.Join(r.dir, r.home, "incoming")
	defer os.RemoveAll(incoming)
	err := withFilter(role, func(filter string) error {
		args := append([]string{"clone", "--bare", "--progress", "--template="}, r.uploadPack()...)
		if filter != "" {
			args = append(args, "--filter="+filter)
		}
		if err := os.RemoveAll(incoming); err != nil {
			return fault.Disk(err)
		}
		_, err := r.talk(ctx, transfer{command: command{args: append(args, "--", r.route.url, incoming)}, into: filepath.Join(incoming, "objects")})
		return err
	})
	if err != nil {
		return repository{}, err
	}
	config, err := os.ReadFile(filepath.Join(incoming, "config"))
	if err != nil {
		return repository{}, err
	}
	repo := r.repository(role, formatSHA1)
	if strings.Contains(strings.ToLower(string(config)), "\tobjectformat = sha256") {
		repo = r.repository(role, formatSHA256)
	}
	if err := errors.Join(furnish(incoming, repo.format), r.discard(repo)); err != nil {
		return repo, err
	}
	if err := os.Rename(incoming, repo.dir); err != nil {
		return repo, fault.Disk(err)
	}
	r.opened[repo.dir] = true
	if role == completeRole {
		err = r.discard(r.repository(historyRole, repo.format)) // Nothing reads it now.
	}
	return repo, err
}

// fetchHistory makes repo's refs equal to the remote's, moved and deleted ones
// included.
func (r *remote) fetchHistory(ctx context.Context, repo repository, others []string) error {
	refspecs := []string{"+" + heads + "*:" + heads + "*", "+" + tags + "*:" + tags + "*"}
	for _, name := range others {
		// As a pattern, a name that the remote lacks is pruned instead of
		// failing the whole fetch.
		refspecs = append(refspecs, "+"+name+"*:"+extras+name+"*")
	}
	return withFilter(repo.role, func(filter string) error {
		return r.fetchIntoCache(ctx, repo, request{refspecs: refspecs, filter: filter, options: []string{"--prune", "--update-shallow", "--no-show-forced-updates"}})
	})
}

func (r *remote) readRefs(ctx context.Context, repo repository) (refTable, error) {
	out, err := r.search(ctx, repo.dir, "show-ref", "--head")
	return parseRefs(out), err
}

// likeClone makes a scratch repository with the history's commits, and with no
// refs but its branches, tags and HEAD.
func (s *session) likeClone(h history) (string, error) {
	dir, err := s.scratch(h.format, h.dir)
	if err != nil {
		return "", err
	}
	if id := h.refs[head]; id != "" {
		if err := os.WriteFile(filepath.Join(dir, head), []byte(id+"\n"), 0o666); err != nil {
			return "", fault.Disk(err)
		}
	}
	return dir, writeRefs(dir, h.refs, h.boundary())
}

// boundary returns the list of shallow commits. Only a shallow remote gives one.
func (h history) boundary() string {
	list, _ := os.ReadFile(filepath.Join(h.dir, "shallow"))
	return string(list)
}
