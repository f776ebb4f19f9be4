package hg

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/modfetch/modfetch/getter"
	"github.com/modfetch/modfetch/internal/disk"
	"github.com/modfetch/modfetch/internal/parallel"
)

// runWatched runs a command, and ends it if it stalls.
func (r *repository) runWatched(ctx context.Context, args []string) (string, error) {
	if r.hg.cmd == nil {
		if err := r.hg.start(ctx); err != nil {
			return "", err
		}
	}
	kill := r.hg.cmd.Cancel
	watched, stop := context.WithCancel(ctx)
	var stalled error
	var watcher sync.WaitGroup
	watcher.Go(func() {
		if stalled = r.watch(watched); stalled != nil {
			_ = kill() // It may have ended.
		}
	})
	out, err := r.hg.run(ctx, args)
	stop()
	watcher.Wait()
	if stalled != nil {
		r.hg.stop()
		return "", stalled
	}
	return out, err
}

// watch reports progress while hg's directory changes in size, since hg tells of none. It
// returns when ctx ends, or with an error when a command over ssh has stalled. For HTTP, hg
// has a timeout of its own.
func (r *repository) watch(ctx context.Context) error {
	var lastSize int64
	lastActive := time.Now()
	for parallel.Sleep(ctx, min(r.stallTimeout/4, time.Second)) == nil {
		if size := disk.Usage(r.hg.dir); size != lastSize {
			lastSize, lastActive = size, time.Now()
			r.env.Progress(0)
		}
		if r.host.SSH && time.Since(lastActive) > r.stallTimeout {
			return &getter.TransientError{Err: fmt.Errorf("the transfer stalled: nothing arrived for %s", r.stallTimeout)}
		}
	}
	return nil
}
