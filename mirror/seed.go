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
	"github.com/modfetch/modfetch/lock"
)

// SeedOptions configure [Seed].
type SeedOptions struct {
	// Requests lend their Source and Version, secrets included, to the lock
	// entries that they stand for. They add nothing to what is seeded. A
	// directory's manifest lends its addresses without being asked.
	Requests []modfetch.Request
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
	store, ok := to.store.(WritableStore)
	if !ok {
		return Report{}, getter.WithHint(to.wrap(getter.Errorf(getter.ErrInvalid, "this kind of mirror can only be read")),
			"seed a directory and upload its files, or seed a gs:// prefix")
	}
	wants, err := readWants(dirs, options.Requests)
	if err != nil {
		return Report{}, err
	}
	// Find a newer format, or a refusal, before anything is fetched.
	if _, err := to.indexWithRetries(ctx); err != nil && !errors.Is(err, getter.ErrNotFound) && !errors.Is(err, getter.ErrIntegrity) {
		return Report{}, err
	}
	if dir, ok := store.(directory); ok {
		dir.tidy()
	}

	s := &seeder{client: client, mirror: to, store: store, wants: map[dedup.Digest][]want{}}
	entries := make([]lock.Entry, len(wants))
	for i, w := range wants {
		entries[i] = w.entry
		s.wants[w.entry.Digest] = append(s.wants[w.entry.Digest], w)
	}
	s.report.Items = itemsOf(entries)
	eachItem(s.report.Items, func(item *Item) { to.inspect(ctx, item) })
	if err := s.fill(ctx); err != nil {
		return s.report, err
	}
	err = s.writeIndex(ctx)
	return s.report, err
}

type seeder struct {
	client *modfetch.Client
	mirror *Mirror
	store  WritableStore
	wants  map[dedup.Digest][]want
	report Report
}

func lacking(item Item) bool { return item.State == Missing || item.State == Damaged }

// fill writes the archives that are lacking.
func (s *seeder) fill(ctx context.Context) error {
	var wants []want
	var requests []modfetch.Request
	for _, item := range s.report.Items {
		if lacking(item) {
			for _, w := range s.wants[item.Digest] {
				wants, requests = append(wants, w), append(requests, w.request)
			}
		}
	}
	if len(requests) == 0 {
		return nil
	}
	run, err := s.client.Begin(ctx)
	if err != nil {
		return err
	}
	// Any one source of a digest will do.
	files, failures := map[dedup.Digest]fs.FS{}, map[dedup.Digest]error{}
	for i, result := range run.Acquire(ctx, requests...) {
		if digest := wants[i].entry.Digest; result.Err != nil {
			failures[digest] = explain(result.Err, wants[i])
		} else if result.Entry.Digest != digest {
			failures[digest] = getter.Errorf(getter.ErrIntegrity, "the lock file pins %s, but the source has %s", digest, result.Entry.Digest)
		} else {
			files[digest] = result.Files()
		}
	}
	eachItem(s.report.Items, func(item *Item) {
		switch {
		case !lacking(*item):
		case files[item.Digest] == nil:
			item.State, item.Err = Failed, failures[item.Digest]
		default:
			s.put(ctx, item, files[item.Digest])
		}
	})
	return run.Close()
}

func explain(err error, w want) error {
	if w.request.Source == w.entry.Source && errors.Is(err, getter.ErrAuth) {
		return getter.WithHint(err, "a lock file holds no secrets; if this address needs one, run sync or tf with the same cache first")
	}
	return err
}

func (s *seeder) put(ctx context.Context, item *Item, files fs.FS) {
	var counter counted
	err := s.mirror.retry(ctx, func() error {
		return s.store.Put(ctx, archiveName(item.Digest), func(w io.Writer) error {
			counter = counted{w: w}
			return pack(ctx, &counter, files, item.Digest)
		})
	})
	switch {
	case err != nil:
		item.State, item.Err = Failed, s.mirror.wrap(fmt.Errorf("writing %s: %w", archiveName(item.Digest), err))
	case item.State == Damaged:
		item.State, item.Size, item.Err = Repaired, counter.n, nil
	default:
		item.State, item.Size, item.Err = Added, counter.n, nil
	}
}

type counted struct {
	w io.Writer
	n int64
}

func (c *counted) Write(p []byte) (int, error) {
	n, err := c.w.Write(p)
	c.n += int64(n)
	return n, err
}

// writeIndex adds the entries whose archives are sound.
func (s *seeder) writeIndex(ctx context.Context) error {
	var seeded []lock.Entry
	for _, item := range s.report.Items {
		for _, w := range s.wants[item.Digest] {
			if item.Err == nil {
				seeded = append(seeded, w.entry)
			}
		}
	}
	if len(seeded) == 0 && len(s.report.Items) > 0 {
		return nil
	}
	var rebuilt bool
	edit := func(file io.Reader) (_ []byte, err error) {
		var old []lock.Entry
		if file != nil {
			old, err = readIndex(file)
		}
		if rebuilt = errors.Is(err, getter.ErrIntegrity); err != nil && !rebuilt {
			return nil, err
		}
		merged := merge(forIndex(old), forIndex(seeded))
		if file != nil && !rebuilt && slices.Equal(old, merged) {
			return nil, nil
		}
		return formatIndex(merged)
	}
	if err := s.mirror.retry(ctx, func() error { return s.store.Swap(ctx, indexName, edit) }); err != nil {
		return s.mirror.wrap(fmt.Errorf("writing the index: %w", err))
	}
	if rebuilt {
		s.report.Warnings = append(s.report.Warnings,
			"the index was damaged, and now lists only what was seeded this time; seed the mirror's other lock files again to list theirs")
	}
	return nil
}
