package mirror

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"

	"github.com/modfetch/modfetch/getter"
	"github.com/modfetch/modfetch/hint"
	"github.com/modfetch/modfetch/internal/dirhash"
	"github.com/modfetch/modfetch/internal/fault"
	"github.com/modfetch/modfetch/internal/mirrorformat"
	"github.com/modfetch/modfetch/internal/parallel"
	"github.com/modfetch/modfetch/internal/provider"
)

// VerifyProviders reads every provider that the mirror lists, and those that the roots'
// .terraform.lock.hcl files name, for each platform. It checks them against those files,
// and that the mirror's lists lead to them. Without roots, it demands the platforms that
// are given of every version that the mirror lists.
//
// The returned error is about the input, or the mirror's catalog of providers. If that is
// damaged, the report still covers the roots.
func VerifyProviders(ctx context.Context, m *Mirror, options ProviderOptions, roots ...string) (Report, error) {
	ctx = m.paced(ctx)
	jobs, warnings, err := options.readRoots(roots)
	if err != nil {
		return Report{}, err
	}
	if err := m.retry(ctx, func() error { return m.reader.CheckFormat(ctx) }); err != nil {
		return Report{}, m.wrap(err)
	}
	catalog, catalogErr := m.catalog(ctx)
	if catalogErr != nil && !mirrorformat.IsDamaged(catalogErr) {
		return Report{}, catalogErr
	}
	var demanded []provider.Platform
	if len(roots) == 0 && len(options.Platforms) > 0 {
		demanded, _ = options.platforms() // readRoots has checked them.
	}
	for _, zip := range catalog {
		pkg := provider.PackageOf(zip)
		jobs.add(pkg)
		for _, platform := range demanded {
			jobs.add(provider.Package{Release: pkg.Release, Platform: platform})
		}
	}
	if len(jobs) == 0 && catalogErr == nil {
		warnings = append(warnings, "the mirror lists no provider")
	}
	parallel.Each(m.options.Jobs, jobs.sorted(), func(job *providerJob) {
		m.inspectZip(ctx, catalog, job)
		if job.hashes != nil {
			m.inspectLists(ctx, catalog, job)
			job.checkLocks()
		}
	})
	return jobs.report(warnings), catalogErr
}

func (m *Mirror) catalog(ctx context.Context) (catalog mirrorformat.Catalog, err error) {
	err = m.retry(ctx, func() (err error) {
		catalog, err = mirrorformat.ReadCatalog(ctx, m.reader.Store)
		return err
	})
	return catalog, m.wrap(err)
}

// inspectZip reads a job's zip file, and sets its state. The file is sound if the catalog
// or a lock file has the hash of its bytes, or if it can be unpacked and the catalog lacks it.
func (m *Mirror) inspectZip(ctx context.Context, catalog mirrorformat.Catalog, job *providerJob) {
	listed := catalog.Hashes(job.Listed(nil))
	err := m.retry(ctx, func() (err error) {
		job.hashes, job.size, err = m.hashZip(ctx, job, listed)
		return err
	})
	isAsListed := listed == nil || slices.Equal(job.hashes, listed)
	locksItsBytes := func(request provider.Request) bool { return request.Has(hashOfBytes(job.hashes)) }
	if err == nil && !isAsListed && !slices.ContainsFunc(job.requests, locksItsBytes) {
		err = getter.Errorf(getter.ErrIntegrity, "it is not the file that was seeded")
	}
	switch {
	case err == nil:
		job.state = Present
	case mirrorformat.MayBeMissing(err):
		job.fail(Missing, m.needsSeeding(getter.Errorf(getter.ErrIntegrity, "%s is missing", job.MirrorPath())))
	case errors.Is(err, getter.ErrIntegrity), errors.Is(err, getter.ErrLimit):
		// Not %w, which would keep the hints about a download.
		job.fail(Damaged, m.needsSeeding(getter.Errorf(getter.ErrIntegrity, "%s: %v", job.MirrorPath(), err)))
	default:
		job.fail(Failed, m.wrap(fmt.Errorf("%s: %w", job.MirrorPath(), err)))
	}
}

// fail says that the mirror has no zip file for the job that is known to be sound.
func (j *providerJob) fail(state State, err error) {
	j.state, j.hashes, j.size, j.err = state, nil, 0, err
}

func (m *Mirror) needsSeeding(err error) error {
	return m.wrap(hint.With(err, "run `{}` with {} for this platform, and a root that locks this version", hint.Seed, hint.Providers))
}

// inspectLists finds out whether the tools and a server can find a sound zip file.
func (m *Mirror) inspectLists(ctx context.Context, catalog mirrorformat.Catalog, job *providerJob) {
	zip := job.Listed(job.hashes)
	err := m.retry(ctx, func() error { return mirrorformat.CheckLists(ctx, m.reader.Store, zip) })
	if err == nil && !slices.Equal(catalog.Hashes(zip), zip.Hashes) {
		err = getter.Errorf(getter.ErrIntegrity, "%s does not list the zip file with its hashes", mirrorformat.CatalogName)
	}
	if errors.Is(err, getter.ErrIntegrity) {
		job.state, job.err = Damaged, m.needsSeeding(err)
	} else if err != nil {
		job.state, job.err = Failed, m.wrap(err)
	}
}

// hashZip returns the hashes and the size of a job's zip file. It inflates nothing if the
// catalog and every lock file have the hash of the file itself. Otherwise it must: only
// the mirror says that its other hashes belong to that file.
func (m *Mirror) hashZip(ctx context.Context, job *providerJob, listed []string) (hashes []string, size int64, err error) {
	needsInflating := func(request provider.Request) bool { return !request.Has(hashOfBytes(listed)) }
	if len(listed) > 0 && !slices.ContainsFunc(job.requests, needsInflating) {
		hash, size, err := m.copyZip(ctx, job, io.Discard)
		if err != nil || hash == hashOfBytes(listed) {
			return listed, size, err
		}
	}
	// A zip file's directory is at its end, and a store cannot seek.
	temp, err := os.CreateTemp("", "modfetch-provider-")
	if err != nil {
		return nil, 0, fault.Disk(err)
	}
	defer os.Remove(temp.Name())
	_, size, err = m.copyZip(ctx, job, temp)
	if err = errors.Join(err, temp.Close()); err != nil {
		return nil, 0, fault.Disk(err)
	}
	all, err := provider.HashZip(ctx, temp.Name(), m.options.Limits)
	return provider.ListHashes(all), size, err
}

// hashOfBytes returns the "zh:" one of a zip file's sorted hashes.
func hashOfBytes(hashes []string) string { return hashes[len(hashes)-1] }

// copyZip writes the mirror's zip file to w, and returns its "zh:" hash.
func (m *Mirror) copyZip(ctx context.Context, job *providerJob, w io.Writer) (hash string, size int64, err error) {
	file, err := m.reader.Store.Open(ctx, job.MirrorPath())
	if err != nil {
		return "", 0, err
	}
	defer file.Close()
	counter := &countingWriter{w: w}
	sum, _, err := dirhash.Copy(ctx, counter, io.LimitReader(file, m.options.Limits.MaxSize))
	if err == nil && counter.n == m.options.Limits.MaxSize {
		err = getter.Errorf(getter.ErrLimit, "it reaches the limit of %d bytes", counter.n)
	}
	return dirhash.OfZip(sum), counter.n, err
}
