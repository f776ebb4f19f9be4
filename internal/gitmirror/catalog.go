package gitmirror

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/modfetch/modfetch/internal/mirrorformat"
	"github.com/modfetch/modfetch/lock"
)

// A Catalog is what a mirror can give to git at one moment. It must not be changed.
type Catalog struct {
	// Repositories are sorted by path.
	Repositories []*Repository
	// Rewrites send every spelling of the mirror's git sources and their submodules to a
	// [Handler]. They are sorted by path.
	Rewrites []Rewrite
	// Unserved are the git sources that unmodified tools cannot have as they were last
	// seeded, sorted. Sources of other kinds are never among them.
	Unserved []Unserved

	index Index
}

// An Unserved is a git source that unmodified tools cannot have from a mirror.
type Unserved struct {
	Source string
	// Reason reads on from "SOURCE: ".
	Reason string
}

// Load reads the one file that lists a mirror's commits. entries are those of the mirror's
// own index, in its order. A mirror that was never seeded with commits is no error.
func Load(ctx context.Context, store mirrorformat.Store, entries []lock.Entry) (*Catalog, error) {
	index, err := ReadIndex(ctx, store)
	if err != nil {
		return nil, err
	}
	latest, earlier := SplitPins(entries)
	index.DropOutdatedNames(latest, earlier)

	catalog := &Catalog{Repositories: index.Sorted(), index: index}
	// A source whose commit is lacking is sent here too, to learn what to seed.
	rewritten := slices.Clone(catalog.Repositories)
	isRewritten := map[Address]bool{}
	for _, pin := range latest {
		if reason := index.WhyUnserved(pin); reason != "" {
			catalog.Unserved = append(catalog.Unserved, Unserved{pin.Source, reason})
		}
		if pin.Commit != "" && !isRewritten[pin.Address] {
			isRewritten[pin.Address] = true
			rewritten = append(rewritten, &Repository{Path: pin.Path, Users: []string{pin.User}})
		}
	}
	catalog.Rewrites = rewritesFor(rewritten)
	slices.SortFunc(catalog.Unserved, func(a, b Unserved) int {
		return cmp.Or(cmp.Compare(a.Source, b.Source), cmp.Compare(a.Reason, b.Reason))
	})
	catalog.Unserved = slices.Compact(catalog.Unserved)
	return catalog, nil
}

// SplitPins returns the pins of the entries of a mirror's own index: those that each
// source was seeded with last, and the others.
func SplitPins(entries []lock.Entry) (latest, earlier []Pin) {
	seen := map[lock.Key]bool{}
	for _, entry := range entries {
		pin, isGit := PinOf(entry)
		switch {
		case !isGit:
		case seen[entry.Key()]:
			earlier = append(earlier, pin)
		default:
			seen[entry.Key()] = true
			latest = append(latest, pin)
		}
	}
	return latest, earlier
}

// DropOutdatedNames removes each name that a later seed, without commits, has moved.
// It would otherwise give an old commit in silence.
func (x Index) DropOutdatedNames(latest, earlier []Pin) {
	type target struct{ path, name, commit string }
	isLatest := map[target]bool{}
	for _, pin := range latest {
		isLatest[target{pin.Path, pin.Name, pin.Commit}] = true
	}
	for _, pin := range earlier {
		if pin.Name != "" && x.Named(pin.Path, pin.Name) == pin.Commit && !isLatest[target{pin.Path, pin.Name, pin.Commit}] {
			delete(x[pin.Path].Names, pin.Name)
		}
	}
}

// Lists reports whether the index has a pin's commit, those of its submodules, and some
// commit under the pin's name.
func (x Index) Lists(pin Pin) bool {
	isUnlisted := func(part Submodule) bool {
		_, isListed := x.Commit(part.Repository, part.Commit)
		return !isListed && part.Repository != ""
	}
	hasName := pin.Name == "" || x.Named(pin.Path, pin.Name) != ""
	return hasName && !slices.ContainsFunc(x.Checkout(pin.Path, pin.Commit), isUnlisted)
}

// WhyUnserved says why git would not get the files of a pin, or returns "" if it would.
func (x Index) WhyUnserved(pin Pin) string {
	if pin.Obstacle != nil {
		return pin.Obstacle.Error()
	}
	if !x.Lists(pin) {
		return "it was seeded without its git commit"
	}
	if named := x.Named(pin.Path, pin.Name); pin.Name != "" && named != pin.Commit {
		return fmt.Sprintf("it is locked at %.12s, but %s gives %.12s, at which another source was locked", pin.Commit, pin.Name, named)
	}
	for _, part := range x.Checkout(pin.Path, pin.Commit) {
		commit, _ := x.Commit(part.Repository, part.Commit)
		switch {
		case part.Repository == "":
			return "the address of one of its submodules cannot be sent to a server"
		case commit.UsesLFS:
			return "it has files in Git LFS, and git gets only their pointers"
		}
	}
	return ""
}
