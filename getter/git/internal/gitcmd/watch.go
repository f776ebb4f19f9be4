package gitcmd

import (
	"cmp"
	"context"
	"fmt"
	"io/fs"
	"math"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/modfetch/modfetch/getter"
)

// RunTransfer runs a command that downloads into dir. It reports the bytes that
// arrive, and ends the command if it stalls, or if it brings more than maxPackages
// packages could hold. Zero packages is no limit.
//
// git counts bytes only in text meant for people, and has a timeout only for HTTP,
// so this watches the disk.
func (r *Runner) RunTransfer(ctx context.Context, c Command, dir string, maxPackages int) (string, error) {
	t := &transfer{Runner: r, dir: dir, sizeBefore: sizeOf(dir), maxPackages: int64(maxPackages), mayPrompt: c.Prompt}
	watched, stop := context.WithCancelCause(ctx)
	var watcher sync.WaitGroup
	watcher.Go(func() { stop(t.watch(watched)) })
	out, err := r.run(watched, c, &t.stderr)
	stoppedByWatcher := ctx.Err() == nil && watched.Err() != nil
	if err != nil && stoppedByWatcher {
		err = context.Cause(watched)
	}
	stop(nil)
	watcher.Wait()
	t.reportProgress()
	return out, err
}

// A transfer is the state of one call to RunTransfer.
type transfer struct {
	*Runner
	dir                               string
	sizeBefore, received, maxPackages int64
	mayPrompt                         bool
	stderr                            stderrTail
}

// watch returns when ctx ends, or with the reason to end the transfer.
func (t *transfer) watch(ctx context.Context) error {
	timeout := cmp.Or(t.Env.StallTimeout, getter.DefaultStallTimeout)
	ticker := time.NewTicker(max(min(timeout/4, 100*time.Millisecond), time.Millisecond))
	defer ticker.Stop()
	// This is a generous bound on what a pack holds besides the content of files.
	packOverhead := 1<<20 + 256*int64(min(t.Limits.MaxEntries, math.MaxInt32))
	lastActive, lastTotal := time.Now(), int64(0)
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-ticker.C:
		}
		t.reportProgress()
		total := t.received + t.stderr.written.Load()
		if total != lastTotal || t.mayPrompt { // A user may take any time over a prompt.
			lastActive, lastTotal = time.Now(), total
		}
		if time.Since(lastActive) > timeout {
			return &getter.TransientError{Err: fmt.Errorf("the transfer stalled: nothing arrived for %s", timeout)}
		}
		if t.maxPackages > 0 {
			if err := t.Limits.CheckSize(t.received/t.maxPackages - packOverhead); err != nil {
				return err
			}
		}
	}
}

func (t *transfer) reportProgress() {
	growth := sizeOf(t.dir) - t.sizeBefore - t.received
	if growth > 0 {
		t.received += growth
		t.Env.Progress(growth)
	}
	// Runs that wait for this one must also learn of work that brings no bytes, such as the
	// server's packing. Other output, such as a greeting, is no sign of work.
	if t.stderr.meterMoved.Swap(false) {
		t.Env.Progress(0)
	}
}

// sizeOf adds up the files below dir, apart from those that git derives itself.
// Files come and go meanwhile, so errors are ignored.
func sizeOf(dir string) (total int64) {
	_ = filepath.WalkDir(dir, func(_ string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() || strings.Contains(entry.Name(), "idx") || strings.HasSuffix(entry.Name(), ".promisor") {
			return nil
		}
		if info, err := entry.Info(); err == nil {
			total += info.Size()
		}
		return nil
	})
	return total
}
