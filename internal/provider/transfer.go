package provider

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"syscall"

	"github.com/modfetch/modfetch/getter"
	"github.com/modfetch/modfetch/internal/archive"
	"github.com/modfetch/modfetch/internal/cache"
	"github.com/modfetch/modfetch/internal/dirhash"
	"github.com/modfetch/modfetch/internal/fault"
	"github.com/modfetch/modfetch/internal/httpx"
	"github.com/modfetch/modfetch/internal/remote"
	"github.com/modfetch/modfetch/internal/retry"
	"github.com/modfetch/modfetch/internal/waiting"
)

// A transfer is the work on one source, over all its attempts.
type transfer struct {
	*job
	source   source
	progress *remote.Progress
	// report takes the bytes of the present attempt.
	report   func(n int64)
	hasBegun bool
	// download is what has arrived so far, or nil.
	download   *download
	wasResumed bool
	// unfinished keeps the download for a later run. It is nil until this run has claimed it.
	unfinished *cache.UnfinishedZip
}

func (j *job) fromSource(ctx context.Context, s source) (found Copy, err error) {
	progress, policy := j.session.Track(j.request.Package().String())
	defer progress.Release()
	t := &transfer{job: j, source: s, progress: progress}
	defer func() {
		if err == nil || isDiskFull(err) || errors.Is(err, getter.ErrLimit) {
			t.discard()
		}
		t.closeDownload()
		t.unfinished.Close()
	}()
	ctx = policy.Context(ctx)
	err = policy.Do(ctx, func() (err error) {
		found, err = t.attempt(ctx)
		return err
	})
	return found, err
}

// attempt takes the package's lock, so that one run works and the others find its result.
func (t *transfer) attempt(ctx context.Context) (Copy, error) {
	if err := t.slots.Acquire(ctx, 1); err != nil {
		return Copy{}, err
	}
	defer t.slots.Release(1)
	defer t.slot.Unlock()
	for {
		_, err := t.slot.Lock(ctx)
		if err := t.session.IgnoreStall(err); err != nil {
			return Copy{}, err
		}
		if !t.slot.HasChanged() {
			break
		}
		t.slot.Unlock() // All the runs that have waited can check the result at once.
		if found, ok := t.fromCache(ctx); ok {
			return found, nil
		}
	}

	if err := t.receive(waiting.WithUnlock(ctx, t.slot.Unlock)); err != nil {
		return Copy{}, err
	}
	found, err := t.finish(ctx)
	if err == nil || ctx.Err() != nil {
		return found, err
	}
	t.discard()
	if t.wasResumed && errors.Is(err, getter.ErrIntegrity) {
		// The server may have joined two versions. The next attempt starts at zero.
		err = retry.WrongResume(fmt.Errorf("after resuming the download: %w", err))
	}
	return Copy{}, err
}

// receive downloads the zip file, or the rest of it.
func (t *transfer) receive(ctx context.Context) error {
	if t.download == nil && t.source.takesOffset {
		t.resumeEarlierRun(ctx)
	}
	var offset int64
	if t.download != nil {
		offset = t.download.size
	}
	body, isRest, err := t.source.open(ctx, offset)
	if err != nil {
		return err
	}
	defer body.Close()
	if !t.hasBegun && t.source.isTransfer() {
		t.progress.Begin(remote.EventFetch)
	}
	t.hasBegun, t.wasResumed = true, isRest
	if !isRest {
		if err := t.restart(ctx); err != nil {
			return err
		}
	}
	total := int64(-1)
	if length := httpx.LengthOf(body); length >= 0 {
		total = t.download.size + length
	}
	t.report = t.progress.Transfer("", t.download.size, total)
	_, err = io.CopyBuffer(t, archive.Bound(ctx, t.session.Env, body), make([]byte, 256<<10))
	if err != nil && isRest {
		return retry.Resumable(err, t.download.size)
	}
	return err
}

func (t *transfer) claimUnfinished() {
	if t.unfinished == nil {
		t.unfinished = t.slot.UnfinishedZip()
	}
}

// resumeEarlierRun makes what that has left the download, if there is any.
func (t *transfer) resumeEarlierRun(ctx context.Context) {
	t.claimUnfinished()
	if !t.unfinished.Exists() {
		return
	}
	dir, err := t.slot.NewDir()
	if err == nil {
		err = t.unfinished.LinkTo(filepath.Join(dir, cache.ProviderZip))
	}
	if err == nil {
		err = t.downloadIn(ctx, dir)
	}
	if err != nil {
		t.session.Env.Logger.Debug("cannot resume a download", "provider", t.request.Package().String(), "error", err)
	}
}

func (t *transfer) restart(ctx context.Context) error {
	t.discard()
	dir, err := t.slot.NewDir()
	if err == nil {
		err = t.downloadIn(ctx, dir)
	}
	if err == nil && t.source.takesOffset {
		t.unfinished.Keep(filepath.Join(dir, cache.ProviderZip))
	}
	return err
}

func (t *transfer) downloadIn(ctx context.Context, dir string) (err error) {
	u := &unzipper{limits: t.limits, advance: t.slot.Advance}
	if t.wantFiles && t.request.hasKind(dirhash.FilesPrefix) {
		u.dir = filepath.Join(dir, "entries")
	}
	t.download, err = newDownload(ctx, dir, u)
	return err
}

// Write adds to the download, and reports that as progress.
func (t *transfer) Write(data []byte) (int, error) {
	t.slot.Advance()
	if t.source.isTransfer() {
		t.report(int64(len(data)))
	}
	return t.download.Write(data)
}

// finish checks the whole download, and only then names its files and publishes it.
func (t *transfer) finish(ctx context.Context) (Copy, error) {
	d := t.download
	found := Copy{Zip: filepath.Join(d.dir, cache.ProviderZip), From: t.source.supplier}
	sum, err := d.complete()
	if err != nil {
		return Copy{}, err
	}
	t.hasher.Note(found.Zip, sum)
	if found.Hashes, err = d.unzipper.readDirectory(ctx, found.Zip); err != nil {
		return Copy{}, err
	}
	found.Hashes.Zip = dirhash.OfZip(sum)
	if !t.request.Matches(found.Hashes) {
		return Copy{}, t.request.mismatch(found.Hashes.Files)
	}
	if t.wantFiles && t.request.Has(found.Hashes.Files) {
		found.Files = filepath.Join(d.dir, cache.ProviderFiles)
		if err := d.unzipper.arrange(found.Files, &t.hasher); err != nil {
			return Copy{}, err
		}
	}
	if err := os.RemoveAll(d.unzipper.dir); err != nil {
		return Copy{}, fault.Disk(err)
	}
	t.claimUnfinished() // Another source may have left one.
	t.unfinished.Clear()
	makeReadOnly(found.Zip)
	if err := t.slot.Publish(d.dir, found.Hashes, d.unzipper.checkpoints()); err != nil {
		t.session.Env.Logger.Warn("the cache does not keep a provider", "provider", t.request.Package().String(), "error", err)
	}
	d.close()
	t.download = nil
	return found, nil
}

// makeReadOnly fails for a file that another user began. It is checked before each use anyway.
func makeReadOnly(path string) {
	if info, err := os.Stat(path); err == nil {
		_ = os.Chmod(path, info.Mode()&^0o222)
	}
}

// discard removes an unfinished download, for later runs too.
func (t *transfer) discard() {
	t.closeDownload()
	t.unfinished.Clear()
}

// closeDownload removes this run's files of an unfinished download.
func (t *transfer) closeDownload() {
	if t.download != nil {
		t.download.close()
		_ = os.RemoveAll(t.download.dir) // It goes with the run's directory at the latest.
		t.download = nil
	}
}

// isDiskFull reports a failure that every other source would meet too.
func isDiskFull(err error) bool {
	return errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT) || errors.Is(err, syscall.EFBIG)
}
