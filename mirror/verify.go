package mirror

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/modfetch/modfetch/dedup"
	"github.com/modfetch/modfetch/getter"
	"github.com/modfetch/modfetch/internal/batch"
	"github.com/modfetch/modfetch/internal/mirrorformat"
	"github.com/modfetch/modfetch/internal/pace"
	"github.com/modfetch/modfetch/internal/parallel"
	"github.com/modfetch/modfetch/internal/retry"
	"github.com/modfetch/modfetch/lock"
)

// A Report tells what [Seed] did, or what [Verify] found.
type Report struct {
	// Items are in the order of their first sources.
	Items []Item
	// Commits are in the order of their repositories. There are none without [Options.Git].
	Commits []Commit
	// Providers are those of [SeedProviders] or [VerifyProviders], sorted by name.
	Providers []Provider
	// Warnings are things that the user should know.
	Warnings []string
}

// An Item is one archive.
type Item struct {
	Digest dedup.Digest
	// Sources are the addresses that have this digest, sorted, without secrets.
	Sources []string
	State   State
	// Size is that of the archive, if it is sound.
	Size int64
	// Err is nil if the archive is sound. [getter.Hints] finds its hints.
	Err error
}

// A State says what became of an [Item]. More states may be added.
type State string

// The states. An item in one of the last three has an error.
const (
	Present  State = "present"  // It was sound already.
	Added    State = "added"    // It was missing, and Seed wrote it.
	Repaired State = "repaired" // It was damaged, and Seed replaced it.
	Missing  State = "missing"
	Damaged  State = "damaged"
	Failed   State = "failed" // It could not be read, fetched or written.
)

// Err returns the errors of all items, each after its first source, and of all
// commits and providers, or nil.
func (r Report) Err() error {
	var failures []error
	for _, item := range r.Items {
		if item.Err != nil {
			failures = append(failures, fmt.Errorf("%s: %w", item.Sources[0], item.Err))
		}
	}
	for _, commit := range r.Commits {
		if commit.Err != nil {
			failures = append(failures, fmt.Errorf("commit %s of %s: %w", commit.ID, commit.Repository, commit.Err))
		}
	}
	for _, p := range r.Providers {
		if p.Err != nil {
			failures = append(failures, fmt.Errorf("%s %s %s: %w", p.Address, p.Version, p.Platform, p.Err))
		}
	}
	return errors.Join(failures...)
}

// Verify reads every archive that the mirror's index names or that the given
// lock files pin, and checks it against its digest. The error of an item that
// is missing or damaged matches getter.ErrIntegrity.
//
// The returned error is about the index. If that is damaged, the report still
// covers the lock files.
func Verify(ctx context.Context, m *Mirror, locks ...*lock.File) (Report, error) {
	ctx = m.paced(ctx)
	entries, err := m.indexWithRetries(ctx)
	if err != nil && !errors.Is(err, getter.ErrIntegrity) {
		return Report{}, err
	}
	var report Report
	if m.options.Git {
		err = errors.Join(err, m.verifyCommits(ctx, &report, entries, locks))
	}
	for _, file := range locks {
		entries = append(entries, file.Entries()...)
	}
	report.Items = m.inspectAll(ctx, entries)
	return report, err
}

func (m *Mirror) indexWithRetries(ctx context.Context) (entries []lock.Entry, err error) {
	err = m.retry(ctx, func() (err error) {
		if entries, err = m.Index(ctx); err != nil {
			return err
		}
		unpacked, err := forClient{m}.UnpackedIndex(ctx)
		entries = append(entries, unpacked...)
		return err
	})
	return entries, m.wrap(err)
}

// inspectAll reads the archives of entries, and returns an item for each digest.
func (m *Mirror) inspectAll(ctx context.Context, entries []lock.Entry) []Item {
	byDigest := batch.GroupBy(entries, func(entry lock.Entry) dedup.Digest { return entry.Digest })
	items := parallel.Map(m.options.Jobs, byDigest, func(same []lock.Entry) Item {
		sources := batch.Map(same, func(entry lock.Entry) string { return entry.Source })
		slices.Sort(sources)
		return m.inspect(ctx, Item{Digest: same[0].Digest, Sources: slices.Compact(sources)})
	})
	slices.SortFunc(items, func(a, b Item) int {
		return cmp.Or(cmp.Compare(a.Sources[0], b.Sources[0]), cmp.Compare(a.Digest, b.Digest))
	})
	return items
}

// inspect reads an item's archive, and returns the item with its state.
func (m *Mirror) inspect(ctx context.Context, item Item) Item {
	err := m.retry(ctx, func() (err error) {
		item.Size, err = m.reader.Check(ctx, item.Digest, m.options.Limits)
		return err
	})
	switch {
	case err == nil:
		item.State = Present
	case mirrorformat.MayBeMissing(err):
		item.State = Missing
		err = getter.WithHint(getter.Errorf(getter.ErrIntegrity, "%s is missing", mirrorformat.ArchiveName(item.Digest)), "seeding the mirror again adds it")
	case errors.Is(err, getter.ErrIntegrity), errors.Is(err, getter.ErrLimit):
		// Damage to a tar header can look like a file past the limit.
		item.State = Damaged
		err = getter.Errorf(getter.ErrIntegrity, "%w", err)
	default:
		item.State = Failed
	}
	item.Err = m.wrap(err)
	return item
}

// retry repeats work after transient failures.
func (m *Mirror) retry(ctx context.Context, work func() error) error {
	return m.policy().Do(ctx, work)
}

// paced returns a context in which requests to the mirror are paced, by a client's
// pacers if ctx has them.
func (m *Mirror) paced(ctx context.Context) context.Context {
	if pace.IsPaced(ctx) {
		return ctx
	}
	return m.policy().Context(ctx)
}

func (m *Mirror) policy() retry.Policy {
	logRetry := func(err error, _ time.Duration) {
		m.options.Logger.Debug("trying the mirror again", "mirror", m.name, "error", err)
	}
	return retry.Policy{Attempts: m.options.Attempts, Timeout: m.options.RetryTimeout, Hosts: &m.hosts, OnRetry: logRetry}
}
