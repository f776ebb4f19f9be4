// Package gitmirror owns the git part of a mirror, and serves it over git's smart HTTP.
//
// That part is one pack for each pinned commit, and an index of the repositories that
// the commits belong to and of the names that were locked. A pack is named by its commit,
// and has the commit's trees and files but none of its history.
//
// Nothing in a mirror is trusted. git sees only packs, which it hashes as it reads them,
// and names that have been checked.
package gitmirror

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/modfetch/modfetch/getter"
	"github.com/modfetch/modfetch/internal/gitname"
	"github.com/modfetch/modfetch/internal/mirrorformat"
)

const (
	// IndexName is the path of the index in a mirror.
	IndexName = "git/index.json"
	// PackDir holds the packs, whose names end in PackExt.
	PackDir = "git/commits"
	PackExt = ".pack"

	version      = 1
	maxIndexSize = 32 << 20
)

// ErrDamagedIndex marks an index that cannot be read, and that a seed replaces.
var ErrDamagedIndex = errors.New("the file is damaged")

// PackName returns the path of a commit's pack in a mirror.
func PackName(commit string) string { return PackDir + "/" + commit + PackExt }

// An Index has the repositories of a mirror, by their paths.
type Index map[string]*Repository

// A Repository is what a mirror holds of one repository.
type Repository struct {
	// Path is as in [Address], and is also the repository's path under a [Handler].
	Path string `json:"path"`
	// Users are the user names that its addresses were seen with, sorted.
	Users []string `json:"users,omitempty"`
	// Names maps full names, such as refs/tags/v1 and HEAD, to the ids of Commits.
	Names map[string]string `json:"names"`
	// Commits are by their ids.
	Commits map[string]Commit `json:"commits"`
}

// A Commit is what a checkout of a commit needs besides its pack.
type Commit struct {
	// UsesLFS is set if the content of some of its files is in Git LFS.
	UsesLFS    bool        `json:"lfs,omitempty"`
	Submodules []Submodule `json:"submodules,omitempty"`
}

// A Submodule is the commit of another repository that a commit holds.
type Submodule struct {
	// Repository is a path. It is empty if the submodule's address cannot have one.
	Repository string `json:"repository"`
	Commit     string `json:"commit"`
}

// Sorted returns the repositories in the order of their paths.
func (x Index) Sorted() []*Repository {
	return slices.SortedFunc(maps.Values(x), func(a, b *Repository) int { return cmp.Compare(a.Path, b.Path) })
}

// Commit returns what the index says of a repository's commit, if it lists it.
func (x Index) Commit(path, id string) (Commit, bool) {
	if x[path] == nil {
		return Commit{}, false
	}
	commit, isListed := x[path].Commits[id]
	return commit, isListed
}

// Named returns the id of the commit that a repository's name gives, or "".
func (x Index) Named(path, name string) string {
	if x[path] == nil {
		return ""
	}
	return x[path].Names[name]
}

// Checkout returns a repository's commit and then those of its submodules at any depth,
// each once, whether or not the index lists them.
func (x Index) Checkout(path, id string) []Submodule {
	parts := []Submodule{{path, id}}
	seen := map[Submodule]bool{parts[0]: true}
	for i := 0; i < len(parts); i++ {
		commit, _ := x.Commit(parts[i].Repository, parts[i].Commit)
		for _, submodule := range commit.Submodules {
			if !seen[submodule] {
				seen[submodule] = true
				parts = append(parts, submodule)
			}
		}
	}
	return parts
}

// AddCommit lists a commit in the repository at an address.
func (x Index) AddCommit(address Address, id string, commit Commit) {
	if x[address.Path] == nil {
		x[address.Path] = &Repository{Path: address.Path, Names: map[string]string{}, Commits: map[string]Commit{}}
	}
	repository := x[address.Path]
	repository.Commits[id] = commit
	if !slices.Contains(repository.knownUsers(), address.User) {
		repository.Users = append(repository.Users, address.User)
		slices.Sort(repository.Users)
	}
}

// Add adds all that other lists. Its names replace those that are there.
func (x Index) Add(other Index) {
	for path, added := range other {
		for id, commit := range added.Commits {
			x.AddCommit(Address{Path: path}, id, commit)
			for _, user := range added.Users {
				x.AddCommit(Address{path, user}, id, commit)
			}
		}
		for _, name := range slices.Sorted(maps.Keys(added.Names)) {
			// git cannot have both refs/heads/a and refs/heads/a/b.
			maps.DeleteFunc(x[path].Names, func(old, _ string) bool { return isBelow(old, name) || isBelow(name, old) })
			x[path].Names[name] = added.Names[name]
		}
	}
}

func isBelow(name, parent string) bool {
	return strings.HasPrefix(name, parent) && strings.HasPrefix(name[len(parent):], "/")
}

// An indexFile is an index as it is stored.
type indexFile struct {
	Version int `json:"version"`
	// Checksum finds damage that leaves the file well-formed.
	Checksum     string        `json:"checksum"`
	Repositories []*Repository `json:"repositories"`
}

func checksumOf(repositories []*Repository) string {
	hash := sha256.New()
	_ = json.NewEncoder(hash).Encode(repositories) // Neither these types nor a hash can fail.
	return hex.EncodeToString(hash.Sum(nil))
}

// ReadIndex returns a mirror's index, which is empty if no commit was ever seeded.
func ReadIndex(ctx context.Context, store mirrorformat.Store) (Index, error) {
	file, err := store.Open(ctx, IndexName)
	if mirrorformat.MayBeMissing(err) {
		return Index{}, nil
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", IndexName, err)
	}
	defer file.Close()
	return decode(file)
}

// UpdateIndex adds seeded to a mirror's index, and writes nothing if that changes nothing.
// It reports whether it replaced a damaged index.
func UpdateIndex(ctx context.Context, store mirrorformat.WritableStore, seeded Index) (wasDamaged bool, err error) {
	err = store.Swap(ctx, IndexName, func(old io.Reader) (data []byte, err error) {
		index := Index{}
		if old != nil {
			index, err = decode(old)
		}
		if wasDamaged = errors.Is(err, ErrDamagedIndex); wasDamaged {
			index = Index{}
		} else if err != nil {
			return nil, err
		}
		before := checksumOf(index.Sorted())
		index.Add(seeded)
		if !wasDamaged && checksumOf(index.Sorted()) == before {
			return nil, nil
		}
		return encode(index)
	})
	return wasDamaged, err
}

func encode(index Index) ([]byte, error) {
	repositories := index.Sorted()
	data, err := json.MarshalIndent(indexFile{version, checksumOf(repositories), repositories}, "", "  ")
	if len(data) >= maxIndexSize {
		return nil, indexTooLarge()
	}
	return append(data, '\n'), err
}

func indexTooLarge() error {
	return getter.WithHint(getter.Errorf(getter.ErrLimit, "%s is past the limit of %d MiB", IndexName, maxIndexSize>>20),
		"seed a new mirror from the lock files that are still in use")
}

func decode(r io.Reader) (Index, error) {
	data, err := io.ReadAll(io.LimitReader(r, maxIndexSize+1))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", IndexName, err)
	}
	if len(data) > maxIndexSize {
		return nil, indexTooLarge()
	}
	// Past a value of another type, Unmarshal goes on, and so still finds the version.
	var file indexFile
	err = json.Unmarshal(data, &file)
	switch {
	case file.Version > version:
		return nil, getter.WithHint(getter.Errorf(getter.ErrInvalid,
			"%s has format version %d, which is newer than this modfetch reads (%d)", IndexName, file.Version, version), "upgrade modfetch")
	case err != nil:
		return nil, damagedIndex(err.Error())
	case file.Version != version || file.Checksum != checksumOf(file.Repositories):
		return nil, damagedIndex("its version or its checksum is wrong")
	}
	index := Index{}
	for _, repository := range file.Repositories {
		if !repository.isValid() {
			return nil, damagedIndex("it holds a path, a name or an id that git cannot be given")
		}
		index[repository.Path] = repository
	}
	return index, nil
}

func damagedIndex(cause string) error {
	err := getter.Errorf(getter.ErrIntegrity, "%s: %w: %s", IndexName, ErrDamagedIndex, cause)
	return getter.WithHint(err, "seeding the mirror's git commits again repairs it")
}

func (r *Repository) isValid() bool {
	if r == nil || !isValidPath(r.Path) || r.Names == nil || len(r.Commits) == 0 {
		return false
	}
	for name, id := range r.Names {
		if _, isListed := r.Commits[id]; !isListed || !isValidName(name) {
			return false
		}
	}
	isBadSubmodule := func(s Submodule) bool {
		return !gitname.IsID(s.Commit) || s.Repository != "" && !isValidPath(s.Repository)
	}
	for id, commit := range r.Commits {
		if !gitname.IsID(id) || slices.ContainsFunc(commit.Submodules, isBadSubmodule) {
			return false
		}
	}
	return !slices.ContainsFunc(r.Users, func(user string) bool { return !isValidUser(user) })
}
