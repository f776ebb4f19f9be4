package modfetch

import (
	"cmp"
	"context"
	"runtime"
	"slices"

	"github.com/modfetch/modfetch/dedup"
	"github.com/modfetch/modfetch/getter"
	"github.com/modfetch/modfetch/internal/parallel"
)

// A download is one pin of one package, and the wants that are parts of it.
type download struct {
	getter.Job
	wants   []*want
	staging *dedup.Staging
}

// fetch has the getter deliver each package once, however many of its
// subdirectories are wanted, and stores those as snapshots.
func (v *visit) fetch(ctx context.Context, wants []*want) {
	type key struct {
		identity
		pin getter.Pin
	}
	var downloads []*download
	for _, same := range groupBy(wants, func(w *want) key { return key{identify(w.at, w.getterMode()), w.pin} }) {
		downloads = append(downloads, &download{wants: same})
	}
	if len(downloads) == 0 {
		return
	}
	v.progress.begin(EventFetch)
	retryEach(ctx, v.Run, v.progress, downloads, func(d *download) *error { return &d.Err }, func(downloads []*download) error {
		jobs := make([]*getter.Job, len(downloads))
		for i, d := range downloads {
			if err := d.reset(v.Run); err != nil {
				return err
			}
			jobs[i] = &d.Job
		}
		return v.getter.Fetch(ctx, v.env, jobs)
	})
	parallel.Each(runtime.GOMAXPROCS(0), downloads, func(d *download) {
		defer d.discard()
		v.publish(ctx, d)
	})
}

// reset readies the job for an attempt, with an empty tree.
func (d *download) reset(r *Run) (err error) {
	d.discard()
	if d.staging, err = r.stage(); err != nil {
		return err
	}
	first := d.wants[0]
	d.Job = getter.Job{Source: first.at, Mode: first.getterMode(), Dest: first.firstDest(), Pin: first.pin, Tree: d.staging}
	for _, w := range d.wants {
		d.Paths = append(d.Paths, w.subdir())
	}
	slices.Sort(d.Paths)
	if d.Paths = slices.Compact(d.Paths); d.Paths[0] == "" {
		d.Paths = nil
	}
	return nil
}

func (d *download) discard() {
	if d.staging != nil {
		_ = d.staging.Close() // What stays is swept by a later run.
		d.staging = nil
	}
}

// learn keeps a pin that came only with its fetch for the rest of the run.
func (v *visit) learn(d *download) {
	v.mu.Lock()
	defer v.mu.Unlock()
	key := queryKey{identity: identify(d.Source, d.Mode)}
	if query, asked := v.resolved[key]; asked && query.Pin == "" && d.wants[0].pin == "" {
		query.Pin, query.Branch = d.Pin, d.Branch
		v.resolved[key] = query
	}
}

func (v *visit) publish(ctx context.Context, d *download) {
	if d.Err == nil {
		d.Err = checkPin(d.Pin)
	}
	parts := make([]*dedup.Part, len(d.wants))
	for i, w := range d.wants {
		parts[i] = &dedup.Part{Subdir: w.subdir(), File: w.mode == getter.ModeFile, Err: d.Err}
	}
	if d.Err == nil {
		v.learn(d)
		d.staging.Publish(ctx, parts...)
	}
	for i, w := range d.wants {
		part := parts[i]
		var snapshot *dedup.Snapshot
		if part.Err == nil {
			snapshot, part.Err = v.open(ctx, part.Digest, true)
		}
		if part.Err != nil {
			w.fail(part.Err)
			continue
		}
		v.env.Logger.Debug("fetched a snapshot", "source", w.asked, "pin", d.Pin, "digest", part.Digest)
		w.pin, w.branch, w.warnings = d.Pin, cmp.Or(w.branch, d.Branch), append(w.warnings, d.Warnings...)
		if !w.isDownload() { // Its pin means nothing without its URL.
			v.note(w.pinKey(), w.record(w.reached(part.Digest), part.Escaping))
		}
		w.deliver(snapshot, part.Escaping, FromOrigin)
	}
}
