package mirror

import (
	"cmp"
	"context"
	"errors"
	"io"
	"slices"
	"sync"

	"github.com/modfetch/modfetch/getter"
	"github.com/modfetch/modfetch/hint"
	"github.com/modfetch/modfetch/internal/batch"
	"github.com/modfetch/modfetch/internal/gitmirror"
	"github.com/modfetch/modfetch/internal/mirrorformat"
	"github.com/modfetch/modfetch/internal/parallel"
	"github.com/modfetch/modfetch/lock"
)

// A Commit is one git commit of one repository in a mirror.
type Commit struct {
	// Repository is HOST/PATH, without ".git".
	Repository string
	ID         string
	// Sources are the addresses that need it, themselves or as a submodule, sorted, without
	// secrets. There may be none.
	Sources []string
	State   State
	// Size is that of its pack, if it is sound.
	Size int64
	// Err is nil if it is sound. [getter.Hints] finds its hints.
	Err error
}

// A packSet knows the state of the packs that one seed or verification has met. It is
// safe for concurrent use.
type packSet struct {
	mirror *Mirror
	mu     sync.Mutex
	byID   map[string]*packState
}

type packState struct {
	// mu is held while the pack is read or written.
	mu sync.Mutex
	// state is empty until the pack has been read.
	state State
	size  int64
	err   error
}

func (m *Mirror) newPackSet() *packSet { return &packSet{mirror: m, byID: map[string]*packState{}} }

func (s *packSet) get(id string) *packState {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.byID[id] == nil {
		s.byID[id] = &packState{}
	}
	return s.byID[id]
}

// inspect reads a commit's pack, unless it has been read, and returns its error.
func (s *packSet) inspect(ctx context.Context, id string) error {
	pack, m := s.get(id), s.mirror
	pack.mu.Lock()
	defer pack.mu.Unlock()
	if pack.state != "" {
		return pack.err
	}
	err := m.retry(ctx, func() error {
		return gitmirror.ReadPack(ctx, m.reader.Store, id, func(r io.Reader) (err error) {
			pack.size, err = gitmirror.CheckPack(ctx, r, id, "", m.options.Limits.MaxSize)
			return err
		})
	})
	switch {
	case err == nil:
		pack.state = Present
	case mirrorformat.MayBeMissing(err):
		pack.state, err = Missing, withSeedHint(getter.Errorf(getter.ErrIntegrity, "%s is missing", gitmirror.PackName(id)))
	case errors.Is(err, getter.ErrIntegrity), errors.Is(err, getter.ErrLimit):
		pack.state, err = Damaged, withSeedHint(getter.Errorf(getter.ErrIntegrity, "%w", err))
	default:
		pack.state = Failed
	}
	pack.err = m.wrap(err)
	return pack.err
}

func withSeedHint(err error) error {
	return hint.With(err, "run `{}` with {} and a lock file that pins it", hint.Seed, hint.Git)
}

// inspectAll reads the packs of commits side by side.
func (s *packSet) inspectAll(ctx context.Context, commits []Commit) {
	parallel.Each(s.mirror.options.Jobs, commits, func(commit Commit) {
		_ = s.inspect(ctx, commit.ID) // The set keeps the error.
	})
}

// describe gives commits the states of their packs, once no pack is read or written.
func (s *packSet) describe(commits []Commit) []Commit {
	return batch.Map(commits, func(commit Commit) Commit {
		pack := s.get(commit.ID)
		commit.State, commit.Size, commit.Err = pack.state, pack.size, pack.err
		return commit
	})
}

// commitsOf returns the commits of pins, and those of their submodules as far as index
// knows them, sorted.
func commitsOf(index gitmirror.Index, pins []gitmirror.Pin) []Commit {
	sources := map[gitmirror.Submodule][]string{}
	for _, pin := range pins {
		for _, part := range index.Checkout(pin.Path, pin.Commit) {
			sources[part] = append(sources[part], pin.Source)
		}
	}
	var commits []Commit
	for part, list := range sources {
		slices.Sort(list)
		if part.Repository != "" {
			named := batch.Filter(slices.Compact(list), func(source string) bool { return source != "" })
			commits = append(commits, Commit{Repository: part.Repository, ID: part.Commit, Sources: named})
		}
	}
	slices.SortFunc(commits, func(a, b Commit) int { return cmp.Or(cmp.Compare(a.Repository, b.Repository), cmp.Compare(a.ID, b.ID)) })
	return commits
}

// unservedWarnings tells of the pins that git cannot fetch, other than for lack of seeding.
func unservedWarnings(index gitmirror.Index, pins []gitmirror.Pin) []string {
	var warnings []string
	for _, pin := range pins {
		if reason := index.WhyUnserved(pin); reason != "" && (pin.Obstacle != nil || index.Lists(pin)) {
			warnings = append(warnings, "git itself cannot fetch "+pin.Source+" from the mirror: "+reason)
		}
	}
	slices.Sort(warnings)
	return slices.Compact(warnings)
}

func (m *Mirror) gitIndex(ctx context.Context) (index gitmirror.Index, err error) {
	err = m.retry(ctx, func() (err error) {
		index, err = gitmirror.ReadIndex(ctx, m.reader.Store)
		return err
	})
	return index, m.wrap(err)
}

// verifyCommits adds to report the commits that the mirror lists, and those that the
// lock files need. Without any, it takes the latest of the indexed entries instead.
func (m *Mirror) verifyCommits(ctx context.Context, report *Report, indexed []lock.Entry, locks []*lock.File) error {
	index, indexErr := m.gitIndex(ctx)
	if indexErr != nil && !errors.Is(indexErr, gitmirror.ErrDamagedIndex) {
		return indexErr
	}
	pins, earlier := gitmirror.SplitPins(indexed)
	index.DropOutdatedNames(pins, earlier)
	if len(locks) > 0 {
		pins = nil
	}
	for _, file := range locks {
		locked, _ := gitmirror.SplitPins(file.Entries())
		pins = append(pins, locked...)
	}
	report.Warnings = append(report.Warnings, unservedWarnings(index, pins)...)

	// unlisted says what the index lacks of a commit: its name, or all of it.
	unlisted := map[gitmirror.Submodule]string{}
	for _, pin := range pins {
		if !index.Lists(pin) {
			unlisted[gitmirror.Submodule{Repository: pin.Path, Commit: pin.Commit}] = cmp.Or(pin.Name, "it")
		}
	}
	for path, repository := range index {
		for id := range repository.Commits {
			pins = append(pins, gitmirror.Pin{Address: gitmirror.Address{Path: path}, Commit: id})
		}
	}
	packs, commits := m.newPackSet(), commitsOf(index, pins)
	packs.inspectAll(ctx, commits)
	report.Commits = batch.Map(packs.describe(commits), func(commit Commit) Commit {
		if name := unlisted[gitmirror.Submodule{Repository: commit.Repository, Commit: commit.ID}]; name != "" && commit.Err == nil {
			commit.State, commit.Size = Missing, 0
			commit.Err = withSeedHint(m.wrap(getter.Errorf(getter.ErrIntegrity, "%s does not list %s", gitmirror.IndexName, name)))
		}
		return commit
	})
	return indexErr
}
