package mirror

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"

	"github.com/modfetch/modfetch"
	"github.com/modfetch/modfetch/dedup"
	"github.com/modfetch/modfetch/getter"
	"github.com/modfetch/modfetch/hint"
	"github.com/modfetch/modfetch/internal/batch"
	"github.com/modfetch/modfetch/internal/mirrorformat"
	"github.com/modfetch/modfetch/internal/parallel"
	"github.com/modfetch/modfetch/lock"
)

// SeedOptions configure [Seed].
type SeedOptions struct {
	// Requests lend their Source and Version, secrets included, to the lock
	// entries that they stand for. They add nothing to what is seeded. A
	// directory's manifest lends its addresses without being asked.
	Requests []modfetch.Request
	// FindRequests, if set, returns more Requests, as terraform.Requests does. That
	// may mean fetching every package, which a mirror that is nearly complete should
	// not cost. So it is called only after a source has failed, with the directories
	// that lock Terraform packages. Its error becomes a warning if a source still fails.
	FindRequests func(ctx context.Context, roots []string) ([]modfetch.Request, error)
}

// Seed copies everything that the directories' lock files pin into a mirror.
// The default is the working directory.
//
// It reads back each archive that is there already, and uses the client only
// for those that are missing or damaged. It removes nothing. Whatever was
// written stays written, so a seed that was interrupted need only be run again.
//
// The failure of one archive is in the report, and does not stop the others.
// The returned error is about the input, or the mirror as a whole.
func Seed(ctx context.Context, client *modfetch.Client, to *Mirror, options SeedOptions, dirs ...string) (Report, error) {
	ctx = to.paced(ctx)
	store, err := to.writableStore()
	if err != nil {
		return Report{}, err
	}
	if len(dirs) == 0 {
		dirs = []string{"."}
	}
	pins, err := readLocks(dirs)
	if err != nil {
		return Report{}, err
	}
	useAddresses(pins, options.Requests)
	if err := checkPolicy(client, pins); err != nil {
		return Report{}, err
	}
	if err := to.beginSeed(ctx); err != nil {
		return Report{}, err
	}

	s := &seeder{client: client, mirror: to, store: store, pins: pins, lacking: map[dedup.Digest]State{}}
	s.report.Items = to.inspectAll(ctx, batch.Map(pins, func(p pinned) lock.Entry { return p.entry }))
	for _, item := range s.report.Items {
		switch item.State {
		case Missing:
			s.lacking[item.Digest] = Added
		case Damaged:
			s.lacking[item.Digest] = Repaired
		}
	}
	err = s.writeArchives(ctx)
	if err == nil && len(s.lacking) > 0 && options.FindRequests != nil {
		err = s.retryWithRequests(ctx, options)
	}
	if err != nil {
		return s.report, err
	}
	if to.options.Git {
		err = s.seedCommits(ctx, options)
	}
	return s.report, errors.Join(err, s.writeIndex(ctx))
}

func (m *Mirror) writableStore() (WritableStore, error) {
	store, ok := m.reader.Store.(WritableStore)
	if !ok {
		return nil, getter.WithHint(m.wrap(getter.Errorf(getter.ErrInvalid, "this kind of mirror can only be read")),
			"seed a directory and upload its files, or seed a prefix of a bucket")
	}
	return store, nil
}

// beginSeed finds a newer format, or a refusal, before anything is fetched, and removes
// what killed seeders left.
func (m *Mirror) beginSeed(ctx context.Context) error {
	err := m.retry(ctx, func() error { return m.reader.CheckFormat(ctx) })
	if err != nil && !mirrorformat.MayBeMissing(err) {
		return m.wrap(err)
	}
	if dir, ok := m.reader.Store.(mirrorformat.Directory); ok {
		dir.Tidy()
	}
	return nil
}

type seeder struct {
	client *modfetch.Client
	mirror *Mirror
	store  WritableStore
	pins   []pinned
	// lacking has the archives that are still to be written, each with the state
	// that writing it leads to.
	lacking map[dedup.Digest]State
	report  Report

	hasAskedForRequests bool
}

// writeArchives acquires the snapshots that the mirror lacks, and writes them.
func (s *seeder) writeArchives(ctx context.Context) error {
	pins := slices.DeleteFunc(slices.Clone(s.pins), func(p pinned) bool { return s.lacking[p.entry.Digest] == "" })
	if len(pins) == 0 {
		return nil
	}
	run, err := s.client.Begin(ctx)
	if err != nil {
		return err
	}
	// Any one source of a digest will do.
	files, failures := map[dedup.Digest]fs.FS{}, map[dedup.Digest]error{}
	for i, result := range run.Acquire(ctx, batch.Map(pins, func(p pinned) modfetch.Request { return p.request })...) {
		digest := pins[i].entry.Digest
		lacksSecrets := pins[i].request.Source == pins[i].entry.Source
		switch {
		case lacksSecrets && errors.Is(result.Err, getter.ErrAuth):
			failures[digest] = hint.With(result.Err,
				"a lock file holds no secrets; if this address needs one, run {} or {} with the same cache first", hint.Sync, hint.Install)
		case result.Err != nil:
			failures[digest] = result.Err
		case result.Entry.Digest != digest:
			failures[digest] = getter.Errorf(getter.ErrIntegrity, "the lock file pins %s, but the source has %s", digest, result.Entry.Digest)
		default:
			files[digest] = result.Files()
		}
	}
	s.report.Items = parallel.Map(s.mirror.options.Jobs, s.report.Items, func(item Item) Item {
		if s.lacking[item.Digest] == "" {
			return item
		}
		item.State, item.Err = Failed, failures[item.Digest]
		if files[item.Digest] != nil {
			item.Size, item.Err = s.writeArchive(ctx, item.Digest, files[item.Digest])
		}
		if item.Err == nil {
			item.State = s.lacking[item.Digest]
		}
		return item
	})
	for _, item := range s.report.Items {
		if item.Err == nil {
			delete(s.lacking, item.Digest)
		}
	}
	return run.Close()
}

// retryWithRequests is writeArchives with the addresses that FindRequests knows.
func (s *seeder) retryWithRequests(ctx context.Context, options SeedOptions) error {
	asked, findErr := s.findRequests(ctx, options)
	if !asked {
		return nil
	}
	err := s.writeArchives(ctx)
	if findErr != nil && len(s.lacking) > 0 {
		s.report.Warnings = append(s.report.Warnings, "not every call could be read for its credentials:\n"+findErr.Error())
	}
	return err
}

// findRequests gives the pins the addresses that FindRequests knows. It asks at most once,
// and only if there are Terraform roots.
func (s *seeder) findRequests(ctx context.Context, options SeedOptions) (asked bool, err error) {
	var roots []string
	for _, p := range s.pins {
		if p.entry.Package {
			roots = append(roots, p.request.Dir)
		}
	}
	if len(roots) == 0 || s.hasAskedForRequests {
		return false, nil
	}
	s.hasAskedForRequests = true
	requests, err := options.FindRequests(ctx, slices.Compact(roots))
	useAddresses(s.pins, requests)
	return true, err
}

// writeArchive returns the size of the archive that it wrote.
func (s *seeder) writeArchive(ctx context.Context, digest dedup.Digest, files fs.FS) (int64, error) {
	var counter countingWriter
	err := s.mirror.put(ctx, s.store, mirrorformat.ArchiveName(digest), func(w io.Writer) error {
		counter = countingWriter{w: w}
		return mirrorformat.Pack(ctx, &counter, files, digest)
	})
	if err != nil {
		return 0, err
	}
	return counter.n, nil
}

// put is [WritableStore.Put] with retries, so it may call write several times.
func (m *Mirror) put(ctx context.Context, store WritableStore, name string, write func(io.Writer) error) error {
	if err := m.retry(ctx, func() error { return store.Put(ctx, name, write) }); err != nil {
		return m.wrap(fmt.Errorf("writing %s: %w", name, err))
	}
	return nil
}

type countingWriter struct {
	w io.Writer
	n int64
}

func (c *countingWriter) Write(p []byte) (int, error) {
	n, err := c.w.Write(p)
	c.n += int64(n)
	return n, err
}

// writeIndex adds the entries whose archives are sound.
func (s *seeder) writeIndex(ctx context.Context) error {
	sound := map[dedup.Digest]bool{}
	for _, item := range s.report.Items {
		sound[item.Digest] = item.Err == nil
	}
	var seeded []lock.Entry
	for _, p := range s.pins {
		if sound[p.entry.Digest] {
			seeded = append(seeded, p.entry)
		}
	}
	if len(seeded) == 0 && len(s.report.Items) > 0 {
		return nil
	}
	var dropped []string
	err := s.mirror.retry(ctx, func() (err error) {
		dropped, err = mirrorformat.UpdateIndex(ctx, s.store, seeded)
		return err
	})
	if err != nil {
		return s.mirror.wrap(fmt.Errorf("writing the index: %w", err))
	}
	for _, name := range dropped {
		warning := "the index was damaged, and now lists only what was seeded this time"
		if name != mirrorformat.IndexName && name != mirrorformat.UnpackedIndexName {
			warning = "the index's page " + name + " was damaged or missing, and its entries are no longer listed"
		}
		s.report.Warnings = append(s.report.Warnings, warning+"; seed the mirror's other lock files again to list theirs")
	}
	return nil
}
