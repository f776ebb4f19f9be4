package acquire

import (
	"cmp"
	"context"
	"errors"
	"runtime"
	"slices"
	"strings"
	"sync"

	"github.com/modfetch/modfetch/dedup"
	"github.com/modfetch/modfetch/getter"
	"github.com/modfetch/modfetch/internal/batch"
	"github.com/modfetch/modfetch/internal/parallel"
	"github.com/modfetch/modfetch/internal/plan"
	"github.com/modfetch/modfetch/internal/records"
	"github.com/modfetch/modfetch/internal/remote"
	"github.com/modfetch/modfetch/internal/resolve"
	"github.com/modfetch/modfetch/internal/store"
	"github.com/modfetch/modfetch/lock"
)

// A downloader has getters fetch targets. It fetches each part of a package once in
// a run, and all that wait for one remote in one call.
type downloader struct {
	store   *openStore
	remotes *remote.Visitor
	records records.Book
	queue   batch.Queue[orderKey, order, delivery]

	mu sync.Mutex
	// latePins are the pins that a getter told only with a download.
	latePins map[plan.Identity]latePin
}

type latePin struct {
	pin    getter.Pin
	branch string
}

// An order asks for the part of a target that a task wants.
type order struct {
	task   plan.Task
	target resolve.Target
}

// A delivery is the outcome of an order.
type delivery struct {
	files    *store.Snapshot
	from     resolve.From
	pin      getter.Pin
	branch   string
	escaping []string
	warnings []string
	err      error
}

// A packageKey is equal for the orders that one job of a getter serves.
type packageKey struct {
	source plan.Identity
	pin    getter.Pin
}

// An orderKey is equal for the orders that one delivery serves.
type orderKey struct {
	packageKey
	subdir string
	file   bool
	locked dedup.Digest
}

func (o order) key() orderKey {
	part := partOf(o.task, o.target)
	return orderKey{packageKey{plan.Identify(part.Package, o.target.Mode), part.Pin}, part.Subdir, part.File, o.task.Locked.Digest}
}

func partOf(task plan.Task, target resolve.Target) records.Part {
	return records.Part{
		Package: target.Package, Redirected: len(target.Redirects) > 0, Pin: target.Pin,
		Subdir: target.Subdir(task), File: task.Request.Mode == getter.ModeFile,
	}
}

func newDownloader(store *openStore, remotes *remote.Visitor, book records.Book) *downloader {
	d := &downloader{store: store, remotes: remotes, records: book, latePins: map[plan.Identity]latePin{}}
	d.queue.Key = order.key
	d.queue.Lane = func(o order) string { return remote.Name(o.target.Package) }
	d.queue.Work = d.fromRemote
	d.queue.Cancelled = func(_ order, err error) delivery { return delivery{err: err} }
	return d
}

// download returns each snapshot with the files of its target, or with an error.
func (d *downloader) download(ctx context.Context, missing []Snapshot) []Snapshot {
	orders := batch.Map(missing, func(s Snapshot) order { return order{s.Task, s.Target} })
	for i, got := range d.queue.Do(ctx, orders) {
		s := missing[i].withWarnings(got.warnings...)
		s.Files, s.From, s.Escaping, s.Err = got.files, got.from, got.escaping, got.err
		if got.err == nil {
			s.Entry = got.entry(orders[i])
		}
		missing[i] = s
	}
	return missing
}

// entry returns the lock entry of an order that was delivered.
func (got delivery) entry(o order) lock.Entry {
	entry := o.target.Entry(o.task)
	entry.Pin, entry.Branch, entry.Digest = got.pin, cmp.Or(entry.Branch, got.branch), dedup.Digest(got.files.Digest())
	return entry
}

// fromRemote takes the orders for one remote.
func (d *downloader) fromRemote(ctx context.Context, orders []order) []delivery {
	visit, err := d.remotes.Visit(ctx, orders[0].target.Package)
	if err != nil {
		return slices.Repeat([]delivery{{err: err}}, len(orders))
	}
	defer visit.End()

	deliveries := make([]delivery, len(orders))
	var jobs []*job
	jobOf := map[packageKey]*job{}
	for i, o := range orders {
		o = d.withLatePin(o)
		// Another process may have fetched it while this one waited for the remote.
		deliveries[i] = d.fromStore(ctx, o)
		if deliveries[i].files != nil {
			continue
		}
		key := o.key().packageKey
		if jobOf[key] == nil {
			jobOf[key] = new(job)
			jobs = append(jobs, jobOf[key])
		}
		jobOf[key].orders = append(jobOf[key].orders, o)
		jobOf[key].deliveries = append(jobOf[key].deliveries, &deliveries[i])
	}
	if len(jobs) > 0 {
		d.fetch(ctx, visit, jobs)
		parallel.Each(runtime.GOMAXPROCS(0), jobs, func(j *job) { d.publish(ctx, j) })
	}
	return deliveries
}

// withLatePin gives all parts of a package one pin within a run, also where the getter
// tells it only with the first of them.
func (d *downloader) withLatePin(o order) order {
	d.mu.Lock()
	defer d.mu.Unlock()
	if o.target.Pin == "" {
		late := d.latePins[o.key().source]
		o.target.Pin, o.target.Branch = late.pin, late.branch
	}
	return o
}

// fromStore leaves the files nil unless the store has them. Where the cache's note
// and a lock disagree, the lock's digest is looked for.
func (d *downloader) fromStore(ctx context.Context, o order) delivery {
	digest, escaping := d.records.DigestOf(partOf(o.task, o.target))
	if o.task.IsLocked() && digest != o.task.Locked.Digest {
		digest, escaping = o.task.Locked.Digest, nil
	}
	files, from, warnings := d.store.find(ctx, store.Digest(digest))
	return delivery{files: files, from: from, pin: o.target.Pin, branch: o.target.Branch, escaping: escaping, warnings: warnings}
}

// A job is one pin of one package, and the orders that are parts of it.
type job struct {
	getter.Job
	orders []order
	// deliveries are where the outcome of each order goes.
	deliveries []*delivery
	staging    *store.Staging
}

// fetch has the getter write each job's package to a staging area.
func (d *downloader) fetch(ctx context.Context, visit *remote.Visit, jobs []*job) {
	visit.Begin(remote.EventFetch)
	ctx = visit.Retry.Context(ctx)
	errs := visit.Retry.Each(ctx, len(jobs), func(indexes []int) []error {
		attempt := make([]*getter.Job, len(indexes))
		for n, i := range indexes {
			if err := jobs[i].reset(d.store); err != nil {
				return slices.Repeat([]error{err}, len(indexes))
			}
			attempt[n] = &jobs[i].Job
		}
		callErr := visit.Getter.Fetch(ctx, visit.Env, attempt)
		return batch.Map(attempt, func(j *getter.Job) error { return cmp.Or(j.Err, callErr) })
	})
	for i, err := range errs {
		jobs[i].Err = err
	}
}

// reset readies the job for an attempt, with an empty tree.
func (j *job) reset(store *openStore) (err error) {
	j.discard()
	j.staging, err = store.stage()
	if err != nil {
		return err
	}
	first := j.orders[0]
	j.Job = getter.Job{Source: first.target.Package, Mode: first.target.Mode, Dest: first.task.Request.Dest, Pin: first.target.Pin, Tree: j.staging}
	subdirs := batch.Map(j.orders, func(o order) string { return o.target.Subdir(o.task) })
	if !slices.Contains(subdirs, "") {
		slices.Sort(subdirs)
		j.Paths = slices.Compact(subdirs)
	}
	return nil
}

func (j *job) discard() {
	if j.staging != nil {
		_ = j.staging.Close() // What stays is swept by a later run.
		j.staging = nil
	}
}

// publish stores the part that each of the job's orders wants as a snapshot.
func (d *downloader) publish(ctx context.Context, j *job) {
	defer j.discard()
	err := cmp.Or(j.Err, checkPin(j.Pin))
	parts := make([]*store.Part, len(j.orders))
	for i, o := range j.orders {
		parts[i] = &store.Part{Subdir: o.target.Subdir(o.task), File: o.task.Request.Mode == getter.ModeFile, Err: err}
	}
	if err == nil {
		d.keepLatePin(j)
		j.staging.Publish(ctx, parts...)
	}
	for i, o := range j.orders {
		got := j.deliveries[i]
		got.from, got.pin, got.branch = resolve.FromOrigin, j.Pin, cmp.Or(got.branch, j.Branch)
		got.escaping, got.warnings, got.err = parts[i].Escaping, append(got.warnings, j.Warnings...), parts[i].Err
		if got.err == nil {
			got.files, got.err = d.store.openNew(parts[i].Digest)
		}
		if got.err == nil {
			d.remotes.Env.Logger.Debug("fetched a snapshot", "source", o.task.Wanted, "pin", j.Pin, "digest", parts[i].Digest)
			o.target.Pin = j.Pin
			d.records.SetDigest(partOf(o.task, o.target), o.task, records.Note{Entry: got.entry(o), Escaping: got.escaping})
		}
	}
}

func (d *downloader) keepLatePin(j *job) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if first := j.orders[0]; first.target.Pin == "" {
		d.latePins[first.key().source] = latePin{j.Pin, j.Branch}
	}
}

// checkPin refuses a pin that a lock file could not hold.
func checkPin(pin getter.Pin) error {
	const maxLength = 1024
	isControl := func(r rune) bool { return r < ' ' || r == 0x7f }
	if pin == "" || len(pin) > maxLength || strings.ContainsFunc(string(pin), isControl) {
		return errors.New("the getter gave no pin that is one line of text")
	}
	return nil
}
