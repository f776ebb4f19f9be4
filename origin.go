package modfetch

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync"

	"github.com/modfetch/modfetch/dedup"
	"github.com/modfetch/modfetch/getter"
	"github.com/modfetch/modfetch/internal/cache"
	"github.com/modfetch/modfetch/source"
)

// fromOrigins dispatches wants to their getters, in rounds. A round visits each
// remote once, and a want that is sent elsewhere waits for the next. Registries
// have rounds of their own, first, so that what they name joins the batches of
// sources that name the same remote directly.
func (r *Run) fromOrigins(ctx context.Context, wants []*want) {
	for _, w := range wants {
		w.start()
	}
	for wants = pending(wants); len(wants) > 0; wants = pending(wants) {
		round := slices.DeleteFunc(slices.Clone(wants), func(w *want) bool { return !r.isRegistry(w.at) })
		if len(round) == 0 {
			round = wants
		}
		var visits sync.WaitGroup
		for _, batch := range groupBy(round, func(w *want) [3]string { return [3]string{w.at.Getter(), w.at.Remote(), w.at.Credentials()} }) {
			visits.Go(func() { r.dispatch(ctx, batch) })
		}
		visits.Wait()
	}
}

func (r *Run) isRegistry(src source.Source) bool {
	_, ok := r.client.opts.Getters[src.Getter()].(getter.Registry)
	return ok
}

// dispatch takes the wants of one remote as far as that remote can.
func (r *Run) dispatch(ctx context.Context, wants []*want) {
	if r.client.opts.Offline && !wants[0].at.IsLocal() {
		for _, w := range wants {
			w.err = w.missingOffline()
		}
		return
	}
	visitRemote := r.visit
	if wants[0].isDownload() {
		visitRemote = r.visitOnce
	}
	err := visitRemote(ctx, wants[0].at, func(v *visit) {
		// Another process may have fetched them while this one waited.
		for _, w := range wants {
			r.reuse(ctx, w)
		}
		staying := v.resolve(ctx, pending(wants))
		v.fetch(ctx, slices.DeleteFunc(staying, func(w *want) bool { return v.recall(ctx, w) }))
	})
	for _, w := range pending(wants) {
		if ctx.Err() != nil {
			w.err = ctx.Err()
		} else if err != nil {
			w.fail(err)
		}
	}
}

func (w *want) missingOffline() error {
	switch {
	case w.mirrorErr != nil:
		return w.mirrorErr
	case w.known.Digest != "":
		return errOffline("neither the cache nor a mirror has the snapshot " + string(w.known.Digest))
	default:
		return errOffline("neither the cache nor a mirror knows this source")
	}
}

// A visit is the exclusive use of one remote.
type visit struct {
	*Run
	getter   getter.Getter
	env      getter.Env
	progress *progress
}

// visit calls do once a slot and the cache's directory for src's remote are free.
func (r *Run) visit(ctx context.Context, src source.Source, do func(*visit)) error {
	return r.visitWith(ctx, src, do, func() (*cache.Lease, error) {
		return r.cache.Lease(ctx, src.Getter()+" "+src.Remote(), label(src.WithParam("ref", ""), src.Remote()))
	})
}

// visitOnce is like visit, but the cache keeps nothing that the getter writes.
func (r *Run) visitOnce(ctx context.Context, src source.Source, do func(*visit)) error {
	return r.visitWith(ctx, src, do, r.cache.ScratchLease)
}

func (r *Run) visitWith(ctx context.Context, src source.Source, do func(*visit), takeLease func() (*cache.Lease, error)) error {
	g, err := r.client.getterOf(src)
	if err != nil {
		return err
	}
	select {
	case r.slots <- struct{}{}:
		defer func() { <-r.slots }()
	case <-ctx.Done():
		return ctx.Err()
	}
	lease, err := takeLease()
	if err != nil {
		return err
	}
	defer lease.End()
	opts := &r.client.opts
	progress := &progress{client: r.client, remote: src.Remote(), scrub: src.Scrub}
	defer progress.done()
	do(&visit{Run: r, getter: g, progress: progress, env: getter.Env{
		Dir: lease.Dir, TempDir: lease.TempDir,
		Logger: opts.Logger.Named(src.Getter()).With("remote", src.Remote()), Progress: progress.add,
		Limits: opts.Limits, StallTimeout: opts.StallTimeout,
		Insecure: opts.Insecure, Offline: opts.Offline, WillClone: opts.KeepGit,
	}})
	return nil
}

type queryKey struct {
	identity
	version, tool string
}

// resolve asks for the pins that neither a lock nor this run knows yet, and
// returns the wants that this remote is to supply.
func (v *visit) resolve(ctx context.Context, wants []*want) (staying []*want) {
	_, registry := v.getter.(getter.Registry)
	keys, asked := map[*want]queryKey{}, map[queryKey]*getter.Query{}
	var queries []*getter.Query
	for _, w := range wants {
		if w.pin != "" && !registry {
			continue
		}
		key := queryKey{identity: identify(w.at, w.getterMode())}
		if registry && w.redirects == 0 {
			key.version, key.tool = w.version, w.tool
		}
		if keys[w] = key; asked[key] != nil {
			continue
		}
		v.mu.Lock()
		query, known := v.resolved[key]
		v.mu.Unlock()
		if asked[key] = &query; !known {
			query = getter.Query{Source: w.at, Mode: key.mode, Dest: w.firstDest(), Tool: key.tool, Version: key.version}
			queries = append(queries, &query)
		}
	}
	if len(queries) > 0 {
		v.progress.begin(EventResolve)
		retryEach(ctx, v.Run, v.progress, queries, func(q *getter.Query) *error { return &q.Err }, func(queries []*getter.Query) error {
			return v.getter.Resolve(ctx, v.env, queries)
		})
	}
	for _, w := range wants {
		key, wasAsked := keys[w]
		if wasAsked && asked[key].Err == nil {
			v.mu.Lock()
			v.resolved[key] = *asked[key]
			v.mu.Unlock()
		}
		if !wasAsked || w.answer(*asked[key], registry) {
			staying = append(staying, w)
		}
	}
	return staying
}

// recall supplies w if the cache has what its pin yields.
func (v *visit) recall(ctx context.Context, w *want) bool {
	if w.pin == "" || w.isDownload() {
		return false
	}
	record, ok := v.cache.Recall(w.pinKey())
	// Where the cache and a lock disagree, the origin decides.
	if !ok || w.isLocked() && record.Digest != string(w.locked.Digest) {
		return false
	}
	snapshot := v.cached(ctx, w, dedup.Digest(record.Digest))
	if snapshot != nil {
		v.env.Logger.Debug("reusing a snapshot", "source", w.asked, "pin", w.pin)
		w.deliver(snapshot, record.Escaping, FromCache)
	}
	return snapshot != nil
}

// checkPin refuses a pin that a lock file could not hold.
func checkPin(pin getter.Pin) error {
	if pin == "" || len(pin) > 1024 || strings.ContainsFunc(string(pin), func(r rune) bool { return r < ' ' || r == 0x7f }) {
		return errors.New("the getter gave no pin that is one line of text")
	}
	return nil
}
