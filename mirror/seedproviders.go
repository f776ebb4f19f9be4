package mirror

import (
	"context"
	"errors"
	"io"
	"slices"
	"strings"

	"github.com/modfetch/modfetch"
	"github.com/modfetch/modfetch/getter"
	"github.com/modfetch/modfetch/internal/batch"
	"github.com/modfetch/modfetch/internal/dirhash"
	"github.com/modfetch/modfetch/internal/disk"
	"github.com/modfetch/modfetch/internal/mirrorformat"
	"github.com/modfetch/modfetch/internal/parallel"
	"github.com/modfetch/modfetch/internal/provider"
)

// SeedProviders copies the providers that the roots' .terraform.lock.hcl files name into
// the mirror's directory "providers", which the tools can then use as a filesystem_mirror
// or a network_mirror.
//
// Like [Seed], it reads back what is there, uses the client only for what is missing or
// damaged, removes nothing, and may be interrupted or run beside other seeders.
//
// The failure of one provider is in the report, and does not stop the others. The
// returned error is about the input, or the mirror as a whole.
func SeedProviders(ctx context.Context, client *modfetch.Client, to *Mirror, options ProviderOptions, roots ...string) (Report, error) {
	ctx = to.paced(ctx)
	store, err := to.writableStore()
	if err != nil {
		return Report{}, err
	}
	jobs, warnings, err := options.readRoots(roots)
	if err != nil {
		return Report{}, err
	}
	if err := to.beginSeed(ctx); err != nil {
		return Report{}, err
	}
	s := &providerSeeder{mirror: to, store: store, jobs: jobs.sorted()}
	s.catalog, err = to.catalog(ctx)
	if mirrorformat.IsDamaged(err) {
		warnings = append(warnings, mirrorformat.CatalogName+" was damaged, and now lists only what was seeded this time; "+
			"seed the mirror's other roots again to list their providers")
	} else if err != nil {
		return Report{}, err
	}
	if dir, ok := store.(mirrorformat.Directory); ok {
		for _, job := range s.jobs {
			dir.TidyProvider(job.Address())
		}
	}

	parallel.Each(to.options.Jobs, s.jobs, func(job *providerJob) { s.inspect(ctx, job) })
	err = s.writeZips(ctx, client)
	if err == nil {
		err = s.writeLists(ctx)
	}
	for _, job := range s.jobs {
		if job.err == nil {
			job.checkLocks()
		}
	}
	return jobs.report(warnings), err
}

type providerSeeder struct {
	mirror *Mirror
	store  WritableStore
	// catalog is as it was before this seed.
	catalog mirrorformat.Catalog
	jobs    []*providerJob
}

// inspect sets the state that a job has in the mirror. A zip file that only the lists
// lack, as after an interrupted seed, is mended by writeLists.
func (s *providerSeeder) inspect(ctx context.Context, job *providerJob) {
	s.mirror.inspectZip(ctx, s.catalog, job)
	if !slices.ContainsFunc(job.requests, job.isWantedBy) {
		return
	}
	s.mirror.inspectLists(ctx, s.catalog, job)
	if job.state == Damaged {
		job.state, job.err = Repaired, nil
	}
}

// writeZips fetches and writes the zip files that the mirror has for none of their roots.
func (s *providerSeeder) writeZips(ctx context.Context, client *modfetch.Client) error {
	lacking := batch.Filter(s.jobs, func(job *providerJob) bool {
		return job.state != Failed && !slices.ContainsFunc(job.requests, job.isWantedBy)
	})
	if len(lacking) == 0 {
		return nil
	}
	run, err := client.Begin(ctx)
	if err != nil {
		return err
	}
	fetcher := provider.NewFetcher(run)
	parallel.Each(s.mirror.options.Jobs, lacking, func(job *providerJob) {
		found, err := fetchZip(ctx, fetcher, job)
		if err == nil {
			err = s.writeZip(ctx, job, found)
		}
		if err != nil {
			job.fail(Failed, err)
		}
	})
	fetcher.Close()
	return run.Close()
}

// fetchZip returns a zip file that matches the lock file of any of the job's roots.
func fetchZip(ctx context.Context, fetcher *provider.Fetcher, job *providerJob) (provider.Copy, error) {
	var failures []error
	for _, alike := range batch.GroupBy(job.requests, func(r provider.Request) string { return strings.Join(r.Hashes, " ") }) {
		found, err := fetcher.Zip(ctx, alike[0])
		if err == nil {
			return found, nil
		}
		roots := batch.Map(alike, func(r provider.Request) string { return r.Root })
		failures = append(failures, inRoot(strings.Join(roots, ", "), err))
	}
	return provider.Copy{}, errors.Join(failures...)
}

func (s *providerSeeder) writeZip(ctx context.Context, job *providerJob, found provider.Copy) error {
	err := s.mirror.put(ctx, s.store, job.MirrorPath(), func(w io.Writer) (err error) {
		job.size, err = copyChecked(ctx, w, found)
		return err
	})
	if err != nil {
		return err
	}
	job.warnings = found.Warnings
	if job.state == Present {
		job.warnings = append(job.warnings, "the mirror had another package under this name, which no lock file of this seed accepts, and it was replaced")
	}
	if job.state == Missing {
		job.state = Added
	} else {
		job.state = Repaired
	}
	job.hashes, job.err = provider.ListHashes(found.Hashes), nil
	return nil
}

// copyChecked writes a zip file to w, and fails unless it still has its hash.
func copyChecked(ctx context.Context, w io.Writer, found provider.Copy) (size int64, err error) {
	file, info, err := disk.OpenRegular(found.Zip)
	if err != nil {
		return 0, err
	}
	defer file.Close()
	sum, _, err := dirhash.Copy(ctx, w, file)
	if err == nil && dirhash.OfZip(sum) != found.Hashes.Zip {
		err = getter.WithHint(getter.Errorf(getter.ErrIntegrity, "the cached zip file changed while it was read"), "seed again, which fetches it anew")
	}
	return info.Size(), err
}

// writeLists names the sound zip files in the tools' lists, and then in the catalog.
func (s *providerSeeder) writeLists(ctx context.Context) error {
	listedZip := func(job *providerJob) mirrorformat.ProviderZip { return job.Listed(job.hashes) }
	isSound := func(job *providerJob) bool { return job.err == nil }
	changed := batch.Filter(s.jobs, func(job *providerJob) bool { return isSound(job) && job.state != Present })
	parallel.Each(s.mirror.options.Jobs, batch.GroupBy(changed, (*providerJob).Address), func(jobs []*providerJob) {
		err := s.mirror.retry(ctx, func() error { return mirrorformat.AddToLists(ctx, s.store, s.catalog, batch.Map(jobs, listedZip)) })
		if err != nil {
			for _, job := range jobs {
				job.fail(Failed, s.mirror.wrap(err))
			}
		}
	})
	if len(s.jobs) > 0 && !slices.ContainsFunc(s.jobs, isSound) {
		return nil
	}
	zips := batch.Map(batch.Filter(changed, isSound), listedZip)
	return s.mirror.wrap(s.mirror.retry(ctx, func() error {
		if err := mirrorformat.AddToCatalog(ctx, s.store, zips); err != nil {
			return err
		}
		// The index is what marks a place as a mirror, even one without modules.
		err := s.mirror.reader.CheckFormat(ctx)
		if mirrorformat.MayBeMissing(err) {
			_, err = mirrorformat.UpdateIndex(ctx, s.store, nil)
		}
		return err
	}))
}
