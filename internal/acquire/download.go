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
	"github.com/modfetch/modfetch/internal/policy"
	"github.com/modfetch/modfetch/internal/records"
	"github.com/modfetch/modfetch/internal/remote"
	"github.com/modfetch/modfetch/internal/resolve"
	"github.com/modfetch/modfetch/internal/store"
	"github.com/modfetch/modfetch/internal/unpack"
	"github.com/modfetch/modfetch/lock"
	"github.com/modfetch/modfetch/warning"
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
	latePins map[latePinKey]latePin
}

// A latePinKey has the policy, since a pin that was learnt under another would keep this one
// from seeing where the source leads.
type latePinKey struct {
	source plan.Identity
	policy *policy.Rules
}

func (o order) latePinKey() latePinKey { return latePinKey{o.key().source, o.task.Policy} }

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
	files     *store.Snapshot
	from      resolve.From
	pin       getter.Pin
	branch    string
	escaping  []string
	lostModes []string
	warnings  []warning.Warning
	err       error
}

// An openOrder is an order, and where its outcome goes.
type openOrder struct {
	order
	delivery *delivery
}

func (o openOrder) isUnpinned() bool       { return o.target.Pin == "" }
func (o openOrder) packageKey() packageKey { return o.key().packageKey }

// A packageKey is equal for the orders that one job of a getter serves.
type packageKey struct {
	source plan.Identity
	pin    getter.Pin
}

// An orderKey is equal for the orders that one delivery serves.
type orderKey struct {
	packageKey
	subdir string
	unpack string
	file   bool
	locked dedup.Digest
	hook   *getter.Hook
	policy *policy.Rules
}

func (o order) key() orderKey {
	part := partOf(o.task, o.target)
	return orderKey{packageKey{plan.Identify(part.Package, o.target.Mode), part.Pin}, part.Subdir, part.Unpack.String(), part.File, o.task.Locked.Digest, o.task.Request.Hook, o.task.Policy}
}

func partOf(task plan.Task, target resolve.Target) records.Part {
	return records.Part{
		Package: target.Package, Redirected: len(target.Redirects) > 0, Pin: target.Pin,
		Subdir: target.Subdir(task), File: task.Request.Mode == getter.ModeFile, Unpack: task.Unpack,
	}
}

func newDownloader(store *openStore, remotes *remote.Visitor, book records.Book) *downloader {
	d := &downloader{store: store, remotes: remotes, records: book, latePins: map[latePinKey]latePin{}}
	d.queue.Key = order.key
	d.queue.Lane = func(o order) string { return remote.Name(o.target.Package) + o.task.Policy.ID() }
	d.queue.Work = d.fromRemote
	d.queue.Cancelled = func(_ order, err error) delivery { return delivery{err: err} }
	return d
}

// download returns each snapshot with the files of its target, or with an error.
func (d *downloader) download(ctx context.Context, missing []Snapshot) []Snapshot {
	orders := batch.Map(missing, func(s Snapshot) order { return order{s.Task, s.Target} })
	for _, o := range orders {
		defer d.remotes.Events.Track(o.target.Package.Remote(), o.task.For).Release()
	}
	for i, got := range d.queue.Do(ctx, orders) {
		s := missing[i].withWarnings(got.warnings...)
		s.Files, s.From, s.Escaping, s.Err = got.files, got.from, got.escaping, got.err
		if got.err == nil {
			s.Entry = got.entry(orders[i])
			s = s.withLostModes(got.lostModes, d.store.newFilesArePrivate)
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
	visit, err := d.remotes.Visit(orders[0].target.Package)
	if err != nil {
		return slices.Repeat([]delivery{{err: err}}, len(orders))
	}
	defer visit.End()

	ctx = orders[0].task.Policy.Guard(ctx, nil) // A lane has one policy.
	deliveries := make([]delivery, len(orders))
	errs := visit.Each(ctx, len(orders), func(ctx context.Context, indexes []int) []error {
		open := make([]openOrder, len(indexes))
		for n, i := range indexes {
			open[n] = openOrder{orders[i], &deliveries[i]}
		}
		err := d.attempt(ctx, visit, open)
		return batch.Map(open, func(o openOrder) error {
			if o.delivery.files != nil || isRefusal(o.delivery.err) {
				return nil
			}
			return cmp.Or(o.delivery.err, err)
		})
	})
	for i, err := range errs {
		if !isRefusal(deliveries[i].err) {
			deliveries[i].err = err
		}
	}
	return deliveries
}

// attempt delivers the orders, if it can. Runs take turns at a remote, and each first
// looks whether the one before it has fetched what it wants.
func (d *downloader) attempt(ctx context.Context, visit *remote.Visit, orders []openOrder) error {
	orders = d.deliverFromStore(ctx, orders)
	if len(orders) == 0 {
		return nil
	}
	waited, err := visit.TakeTurn(ctx)
	if err != nil {
		return err
	}
	if waited && slices.ContainsFunc(orders, openOrder.isUnpinned) {
		visit.EndTurn()
		d.pinAgain(ctx, visit, batch.Filter(orders, openOrder.isUnpinned))
		visit.EndTurn()
		orders = d.deliverFromStore(ctx, orders)
		if len(orders) == 0 {
			return nil
		}
		if _, err := visit.TakeTurn(ctx); err != nil {
			return err
		}
	}
	return d.fetch(ctx, visit, d.deliverFromStore(ctx, orders))
}

// pinAgain asks the getter for the pins that it had left to the download. It may know
// them now, from what another run has added to the cache. A failure is left to the
// download too.
func (d *downloader) pinAgain(ctx context.Context, visit *remote.Visit, orders []openOrder) {
	samePackage := batch.GroupBy(orders, openOrder.packageKey)
	queries := batch.Map(samePackage, func(same []openOrder) *getter.Query {
		return &getter.Query{Source: same[0].target.Package, Mode: same[0].target.Mode, Dest: same[0].task.Request.Dest}
	})
	env, err := visit.Env()
	if err != nil || visit.Getter.Resolve(ctx, env, queries) != nil {
		return
	}
	for i, query := range queries {
		if query.Err != nil || query.Pin == "" {
			continue
		}
		d.keepLatePin(samePackage[i][0].order, latePin{query.Pin, query.Branch})
		for _, o := range samePackage[i] {
			o.delivery.warnings = append(o.delivery.warnings, query.TypedWarnings()...)
		}
	}
}

// withLatePin gives all parts of a package one pin within a run, also where the getter
// tells it only with the first of them.
func (d *downloader) withLatePin(o order) order {
	d.mu.Lock()
	defer d.mu.Unlock()
	if o.target.Pin == "" {
		late := d.latePins[o.latePinKey()]
		o.target.Pin, o.target.Branch = late.pin, late.branch
	}
	return o
}

// deliverFromStore returns the orders that the store cannot serve. Where the cache's note
// and a lock disagree, the lock's digest is looked for.
func (d *downloader) deliverFromStore(ctx context.Context, orders []openOrder) (missing []openOrder) {
	for _, o := range orders {
		o.order = d.withLatePin(o.order)
		note := d.records.NoteOf(partOf(o.task, o.target))
		if o.task.IsLocked() && note.Entry.Digest != o.task.Locked.Digest {
			note = records.Note{Entry: o.task.Locked}
		}
		digest := note.Entry.Digest
		if o.task.Request.Hook != nil {
			digest = "" // The store does not have the download.
		}
		files, from, warnings, err := d.store.find(ctx, store.Digest(digest))
		warnings = append(o.delivery.warnings, warnings...)
		*o.delivery = delivery{
			files: files, from: from, pin: o.target.Pin, branch: o.target.Branch,
			escaping: note.Escaping, lostModes: note.LostModes, warnings: warnings, err: err,
		}
		if files == nil && err == nil {
			missing = append(missing, o)
		}
	}
	return missing
}

// A job is one pin of one package, and the orders that are parts of it.
type job struct {
	getter.Job
	orders  []openOrder
	staging *store.Staging
	// selectors has one for each order.
	selectors []*unpack.Selector
	// verdicts has what each hook has said of the download.
	verdicts map[*getter.Hook]error
}

// fetch has the getter write each package to a staging area, and publishes the parts
// that the orders want.
func (d *downloader) fetch(ctx context.Context, visit *remote.Visit, orders []openOrder) error {
	if len(orders) == 0 {
		return nil
	}
	visit.Begin(remote.EventFetch)
	env, err := visit.Env()
	if err != nil {
		return err
	}
	var jobs []*job
	for _, samePackage := range batch.GroupBy(orders, openOrder.packageKey) {
		staging, err := d.store.stage()
		if err != nil {
			return err
		}
		defer staging.Close() // What stays goes with the run's directory.
		jobs = append(jobs, newJob(samePackage, staging))
	}
	var trail policy.Trail
	callErr := visit.Getter.Fetch(orders[0].task.Policy.Guard(ctx, &trail), env, batch.Map(jobs, func(j *job) *getter.Job { return &j.Job }))
	parallel.Each(runtime.GOMAXPROCS(0), jobs, func(j *job) { d.publish(ctx, j, &trail, callErr) })
	return nil
}

func newJob(orders []openOrder, staging *store.Staging) *job {
	first := orders[0]
	j := &job{orders: orders, staging: staging}
	j.Job = getter.Job{Source: first.target.Package, Mode: first.target.Mode, Dest: first.task.Request.Dest, Pin: first.target.Pin, Tree: staging}
	if slices.ContainsFunc(orders, func(o openOrder) bool { return o.task.Request.Hook != nil }) {
		j.Inspect = j.inspect
	}
	j.Version = first.target.OwnVersion()
	j.selectors = batch.Map(orders, func(o openOrder) *unpack.Selector { return unpack.NewSelector(o.task.Unpack, o.target.Subdir(o.task)) })
	staging.Serve(j.selectors...)
	subdirs := batch.Map(orders, func(o openOrder) string { return o.target.Subdir(o.task) })
	if !slices.Contains(subdirs, "") {
		slices.Sort(subdirs)
		j.Paths = slices.Compact(subdirs)
	}
	return j
}

// publish stores the part that each of the job's orders wants as a snapshot. callErr is
// the error of the getter's whole call.
func (d *downloader) publish(ctx context.Context, j *job, trail *policy.Trail, callErr error) {
	err := cmp.Or(j.Err, callErr, checkPin(j.Pin))
	parts := make([]*store.Part, len(j.orders))
	for i, o := range j.orders {
		parts[i] = &store.Part{Selector: j.selectors[i], File: o.task.Request.Mode == getter.ModeFile, Err: j.errorOf(o, err)}
	}
	if err == nil {
		d.keepLatePin(j.orders[0].order, latePin{j.Pin, j.Branch})
		j.staging.Publish(ctx, batch.Filter(parts, func(part *store.Part) bool { return part.Err == nil })...)
	}
	for i, o := range j.orders {
		got := o.delivery
		got.from, got.pin, got.branch = resolve.FromOrigin, j.Pin, cmp.Or(got.branch, j.Branch)
		got.escaping, got.lostModes = parts[i].Escaping, parts[i].LostModes
		got.warnings, got.err = append(got.warnings, j.TypedWarnings()...), parts[i].Err
		if got.err == nil {
			got.files, got.err = d.store.openNew(parts[i].Digest)
		}
		if got.err == nil {
			d.remotes.Env.Logger.Debug("fetched a snapshot", "source", o.task.Wanted, "pin", j.Pin, "digest", parts[i].Digest)
			o.target.Pin = j.Pin
			d.records.SetTrail(o.task, got.entry(o.order), trail.Of(&j.Job, o.target.Redirects))
			d.records.SetDigest(partOf(o.task, o.target), o.task, records.Note{Entry: got.entry(o.order), Escaping: got.escaping, LostModes: got.lostModes})
		}
	}
}

// keepLatePin remembers the pin of an order that came without one.
func (d *downloader) keepLatePin(o order, late latePin) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if o.target.Pin == "" {
		d.latePins[o.latePinKey()] = late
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
