package repos

import (
	"bytes"
	"context"
	"slices"

	"github.com/modfetch/modfetch/getter"
	"github.com/modfetch/modfetch/getter/git/internal/gitcmd"
	"github.com/modfetch/modfetch/getter/git/internal/objects"
)

// maxKeptBlob is the size of the largest file that a session keeps in memory.
const maxKeptBlob = 1 << 20

// A Store is all the objects that the cache has of one remote, whichever
// repository holds them. Reading from it never touches the network: what is
// missing is reported, and fetched in batches by [FetchWants].
type Store struct {
	*Remote
	Format gitcmd.Format
	// View is a temporary repository that has the cached ones as its alternates. It
	// exists once something has been read.
	View string
	// Trees has the trees that LoadTrees has read, by id.
	Trees map[string][]objects.Entry

	contents, headers *objects.Reader
	// rootTrees has the tree of each commit that has been read.
	rootTrees map[string]string
	// tried has the last method by which each commit was fetched.
	tried             map[string]method
	hasFetchedHistory bool
}

// Store returns the remote's store for one object format.
func (r *Remote) Store(format gitcmd.Format) *Store {
	if r.stores[format] == nil {
		r.stores[format] = &Store{Remote: r, Format: format}
		r.stores[format].reset()
	}
	return r.stores[format]
}

// reset drops what is known of the repositories' content.
func (st *Store) reset() {
	st.Trees, st.rootTrees, st.tried = map[string][]objects.Entry{}, map[string]string{}, map[string]method{}
	st.hasFetchedHistory = false
}

// closeReaders must be called before the remote's repositories change.
func (r *Remote) closeReaders() {
	for _, st := range r.stores {
		if st.contents != nil {
			st.contents.Close()
			st.headers.Close()
		}
		st.contents, st.headers = nil, nil
	}
}

// RefreshView makes View show the repositories that the cache has now.
func (st *Store) RefreshView() error {
	st.closeReaders()
	_, err := st.openReaders()
	return err
}

// openReaders prepares the view and its readers, if there is any repository to read.
func (st *Store) openReaders() (ok bool, err error) {
	if st.contents != nil {
		return true, nil
	}
	var dirs []string
	for _, kind := range allKinds() {
		repo, exists, err := st.find(kind, st.Format)
		if err != nil {
			return false, err
		}
		if exists {
			dirs = append(dirs, repo.Dir)
		}
	}
	if len(dirs) == 0 {
		return false, nil
	}
	if st.View == "" {
		st.View, err = st.TempRepository(st.Format, dirs...)
	} else {
		err = gitcmd.WriteAlternates(st.View, dirs)
	}
	if err != nil {
		return false, err
	}
	st.contents, st.headers = st.Reader(st.View), st.Reader(st.View)
	st.headers.HeadersOnly = true
	return true, nil
}

// each calls visit with each of the objects that the store has, which must be of the
// given kind. Without visit, it reads only their headers.
func (st *Store) each(ctx context.Context, kind string, ids []string, visit func(i int, obj objects.Object) error) (missing []string, err error) {
	if ok, err := st.openReaders(); !ok {
		return ids, err
	}
	reader := st.contents
	if visit == nil {
		reader = st.headers
	}
	err = reader.Each(ctx, ids, func(i int, obj objects.Object) error {
		switch {
		case obj.Kind == objects.Missing:
			missing = append(missing, ids[i])
			return nil
		case visit == nil:
			return nil
		case obj.Kind != kind:
			return gitcmd.Damaged("the object %s is a %s, not a %s", ids[i], obj.Kind, kind)
		}
		return visit(i, obj)
	})
	return missing, err
}

// MissingBlobs returns those of ids that the store does not have.
func (st *Store) MissingBlobs(ctx context.Context, ids []string) ([]string, error) {
	return st.each(ctx, objects.Blob, ids, nil)
}

// EachBlob calls visit, in any order, with blobs that the store is known to have. It
// keeps small ones in memory while the session has room: two tags of a repository
// have most of their files in common, and inflating is what reading costs.
func (st *Store) EachBlob(ctx context.Context, ids []string, visit func(i int, obj objects.Object) error) error {
	s := st.session
	var unread []string
	var unreadIndexes []int
	for i, id := range ids {
		data, isKept := s.keptBlobs[id]
		if !isKept {
			unread, unreadIndexes = append(unread, id), append(unreadIndexes, i)
		} else if err := visit(i, objects.Object{ID: id, Kind: objects.Blob, Size: int64(len(data)), Body: bytes.NewReader(data)}); err != nil {
			return err
		}
	}
	missing, err := st.each(ctx, objects.Blob, unread, func(i int, obj objects.Object) error {
		cost := obj.Size + bytes.MinRead
		if obj.Size <= maxKeptBlob && cost <= s.MemoryLeft {
			data, err := obj.Bytes()
			if err != nil {
				return err
			}
			s.keptBlobs[obj.ID] = data
			s.MemoryLeft -= cost
			obj.Body = bytes.NewReader(data)
		}
		return visit(unreadIndexes[i], obj)
	})
	if err == nil && len(missing) > 0 {
		return gitcmd.Damaged("the repository lacks the file %s", missing[0])
	}
	return err
}

// Read returns the content of one object, if the store has it.
func (st *Store) Read(ctx context.Context, kind, id string) (data []byte, found bool, err error) {
	_, err = st.each(ctx, kind, []string{id}, func(_ int, obj objects.Object) (err error) {
		data, err = obj.Bytes()
		found = true
		return err
	})
	return data, found, err
}

// RootTree returns the id of a commit's tree, or "" if the store lacks the commit.
func (st *Store) RootTree(ctx context.Context, commit string) (string, error) {
	if st.rootTrees[commit] == "" {
		data, found, err := st.Read(ctx, objects.Commit, commit)
		if err != nil || !found {
			return "", err
		}
		st.rootTrees[commit] = objects.FirstField(string(data), "tree")
		if st.rootTrees[commit] == "" {
			return "", getter.Errorf(getter.ErrIntegrity, "the commit %s is malformed", commit)
		}
	}
	return st.rootTrees[commit], nil
}

// LoadTrees adds to st.Trees those of ids that the store has.
func (st *Store) LoadTrees(ctx context.Context, ids []string) error {
	unread := slices.DeleteFunc(distinct(ids), func(id string) bool {
		_, isLoaded := st.Trees[id]
		return isLoaded
	})
	_, err := st.each(ctx, objects.Tree, unread, func(_ int, obj objects.Object) error {
		data, err := obj.Bytes()
		if err != nil {
			return err
		}
		entries, err := objects.ParseTree(obj.ID, data)
		if err == nil {
			st.Trees[obj.ID] = entries
		}
		return err
	})
	return err
}

// distinct returns a sorted copy of items without repeats.
func distinct(items []string) []string { return slices.Compact(slices.Sorted(slices.Values(items))) }
