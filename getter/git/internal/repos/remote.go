// Package repos keeps the bare repositories that the cache has of each remote, and
// fetches into them as little as will do.
//
// A [Session] is one use of the cache. A [Remote] is the cached repositories of one
// repository on a server. A [Store] reads objects from whichever of them has one.
//
// Nothing in the cache is trusted. A repository is stripped to its objects and refs
// before git sees it, and one that turns out to be damaged is fetched again, once.
package repos

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"os"
	"path/filepath"

	"github.com/modfetch/modfetch/getter"
	"github.com/modfetch/modfetch/getter/git/internal/endpoint"
	"github.com/modfetch/modfetch/getter/git/internal/gitcmd"
	"github.com/modfetch/modfetch/getter/git/internal/objects"
	"github.com/modfetch/modfetch/getter/git/internal/transport"
	"github.com/modfetch/modfetch/internal/fault"
)

// layout is the directory of Env.Dir that this version reads and writes. A
// change that older versions would misread needs a new name.
const layout = "v1"

// IsEmpty reports whether the cache has nothing of env's remote.
func IsEmpty(env getter.Env) bool {
	entries, _ := os.ReadDir(filepath.Join(env.Dir, layout))
	return len(entries) == 0
}

// A Session is one use of the cache: for a source's remote and those of its submodules.
type Session struct {
	// Origin is the source's own remote.
	Origin *Remote
	// MemoryLeft is how many more bytes of files the session may keep in memory.
	MemoryLeft int64

	terminal  *transport.Terminal
	remotes   map[string]*Remote
	readers   objects.Pool
	keptBlobs map[string][]byte
}

// Open starts a session, which the caller must close.
func Open(git *gitcmd.Runner, terminal *transport.Terminal, origin endpoint.Endpoint) *Session {
	s := &Session{terminal: terminal, remotes: map[string]*Remote{}, readers: objects.Pool{Git: git}, keptBlobs: map[string][]byte{}}
	s.Origin = s.remote(origin, layout)
	return s
}

// Close ends the session's processes, and removes its private keys.
func (s *Session) Close() {
	for _, r := range s.remotes {
		r.closeReaders()
		r.RemoveKey()
	}
}

// Submodule returns the remote of a submodule.
func (s *Session) Submodule(e endpoint.Endpoint) *Remote {
	return s.remote(e, filepath.Join(layout, "submodules", shortHash(e.URL)))
}

func shortHash(text string) string {
	sum := sha256.Sum256([]byte(text))
	return hex.EncodeToString(sum[:8])
}

func (s *Session) remote(e endpoint.Endpoint, dir string) *Remote {
	if s.remotes[e.URL] == nil {
		s.remotes[e.URL] = &Remote{
			Client:  &transport.Client{Runner: s.readers.Git, Endpoint: e, Terminal: s.terminal},
			session: s, dir: dir, exists: map[string]bool{}, stores: map[gitcmd.Format]*Store{},
		}
	}
	return s.remotes[e.URL]
}

// A Remote is a repository on a server, and what the cache holds of it.
type Remote struct {
	*transport.Client
	// HasOldData is set once the remote uses a repository that is older than the
	// session. Only such a one can be damaged, or hold what the server has dropped.
	HasOldData bool

	session *Session
	// dir is relative to Env.Dir.
	dir string
	// exists has an entry for each repository that has been sanitised.
	exists map[string]bool
	stores map[gitcmd.Format]*Store
}

// Reader returns a reader of the objects in gitDir, which the caller must close.
func (r *Remote) Reader(gitDir string) *objects.Reader {
	return &objects.Reader{Pool: &r.session.readers, GitDir: gitDir}
}

// A kind says what one of a remote's repositories holds. The kinds are kept apart
// because a shallow fetch would cut a history short, and because a repository may
// tell the server that it has a commit only if it has all of the commit's files.
type kind string

const (
	// historyRepo holds every commit of every branch and tag, and no files
	// unless the server cannot leave them out.
	historyRepo kind = "history"
	// completeRepo holds every commit with its files.
	completeRepo kind = "complete"
	// shallowRepo holds single commits with all their files.
	shallowRepo kind = "shallow"
	// sparseRepo holds single commits with their trees and some of their files.
	sparseRepo kind = "sparse"
)

func allKinds() []kind { return []kind{shallowRepo, sparseRepo, completeRepo, historyRepo} }

// A repository is a bare repository in the cache.
type repository struct {
	Dir    string
	Format gitcmd.Format
	kind   kind
}

func (r *Remote) repository(kind kind, format gitcmd.Format) repository {
	return repository{filepath.Join(r.Env.Dir, r.dir, string(kind)+"."+string(format)), format, kind}
}

// find returns a repository of the cache, made safe to use, and whether it exists.
func (r *Remote) find(kind kind, format gitcmd.Format) (repository, bool, error) {
	repo := r.repository(kind, format)
	if exists, known := r.exists[repo.Dir]; known {
		return repo, exists, nil
	}
	if err := makeRealDirs(r.Env.Dir, r.dir); err != nil {
		return repo, false, err
	}
	exists, err := sanitise(repo)
	if err != nil {
		return repo, false, fault.Disk(err)
	}
	r.exists[repo.Dir] = exists
	r.HasOldData = r.HasOldData || exists
	return repo, exists, nil
}

func (r *Remote) discard(repo repository) error {
	r.closeReaders()
	r.exists[repo.Dir] = false
	return fault.Disk(os.RemoveAll(repo.Dir))
}

// DiscardIfDamaged removes all the remote's repositories if err may come from damage
// in them, and reports whether it did. It does so at most once, since what this
// session has fetched itself is not damaged.
func (r *Remote) DiscardIfDamaged(err error) bool {
	if !errors.Is(err, gitcmd.ErrMaybeDamaged) || !r.HasOldData {
		return false
	}
	r.Env.Logger.Debug("rebuilding the cached repository", "remote", r.URL, "cause", err)
	r.HasOldData = false
	for _, kind := range allKinds() {
		if errors.Join(r.discard(r.repository(kind, gitcmd.SHA1)), r.discard(r.repository(kind, gitcmd.SHA256))) != nil {
			return false
		}
	}
	for _, st := range r.stores {
		st.reset()
	}
	return true
}

// fetchIntoCache fetches into a cached repository, which it makes if need be. It
// reports damage only on evidence: the fetch fails there, works in an empty
// repository, and then fails there again, which rules out a remote that failed once.
func (r *Remote) fetchIntoCache(ctx context.Context, kind kind, format gitcmd.Format, options transport.FetchOptions) error {
	repo, exists, err := r.find(kind, format)
	if err == nil && !exists {
		r.exists[repo.Dir] = true
		err = gitcmd.InitBare(repo.Dir, format)
	}
	if err != nil {
		return err
	}
	err = r.Fetch(ctx, repo.Dir, options)
	switch {
	case !r.HasOldData:
		return err
	case errors.Is(err, gitcmd.ErrOtherFormat):
		return gitcmd.MaybeDamaged(err)
	case !errors.Is(err, gitcmd.ErrUnexplained):
		return err
	}
	empty, err := r.TempRepository(format)
	if err != nil {
		return err
	}
	defer os.RemoveAll(empty)
	if err := r.Fetch(ctx, empty, options); err != nil {
		return err
	}
	err = r.Fetch(ctx, repo.Dir, options)
	if errors.Is(err, gitcmd.ErrUnexplained) {
		return gitcmd.Damaged("%v", err)
	}
	return err
}
