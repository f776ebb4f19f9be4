// Package terraform installs the module trees of Terraform and OpenTofu
// configurations, so that the init that follows downloads no module.
//
// It reads a root's configuration as it is, follows its calls, and fills
// .terraform/modules as the tool would. Each root has its own lock file. A root
// is placed whole or not at all, and modules.json is written last, so a run that
// fails leaves the previous tree in use.
//
// A root is a directory in which the tool is run. A call is a module block, and
// its key joins the names of the calls that lead to it, as in "eks.kms". A package
// is what is downloaded for a call: a repository or an archive, with one module
// or several.
//
// The client needs the getters of the addresses in use. For registry modules
// that is package registry, and the getters of the locations that it names.
package terraform

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/modfetch/modfetch"
	"github.com/modfetch/modfetch/getter"
	"github.com/modfetch/modfetch/hint"
	"github.com/modfetch/modfetch/internal/batch"
	"github.com/modfetch/modfetch/internal/hidden"
	"github.com/modfetch/modfetch/internal/pick"
	"github.com/modfetch/modfetch/internal/remote"
)

// Install installs the module tree of each root, and brings its lock file up to
// date. The default is the working directory, and a root that is named twice
// gets one report. All roots share their fetches and their repeated packages.
//
// An error means that the options were bad and nothing was placed. Other
// failures are in the reports, and stop no other root.
func Install(ctx context.Context, client *modfetch.Client, options Options, roots ...string) ([]Report, error) {
	frozen := client.Frozen()
	if frozen && (options.Update || len(options.Only) > 0) {
		return nil, hint.With(getter.Errorf(getter.ErrInvalid, "a frozen lock file cannot be updated"), "drop {} or {}", hint.Frozen, hint.Update)
	}
	w, err := newWalker(options, roots, toInstall)
	if err != nil {
		return nil, err
	}
	run, end, err := options.begin(ctx, client)
	if err != nil {
		return nil, err
	}
	defer end()
	w.checkPolicies(run)
	providers := w.walkAndStartProviders(ctx, run, frozen)
	defer providers.close()
	if err := w.checkPatterns(); err != nil {
		return nil, err
	}

	w.checkLocks()
	each(w.workingRoots(), func(r *root) { r.warnOfTakeover(ctx, client) })

	w.generateStacks(ctx)
	w.placeSources(ctx, run)
	placing := w.workingRoots()
	each(placing, func(r *root) { r.prepare(ctx, options.Force) })
	var packages []*moduleCall
	for _, r := range w.workingRoots() {
		packages = append(packages, r.packages()...)
	}
	for i, result := range run.Place(ctx, requestsOf(packages)...) {
		packages[i].result = result
	}
	// What was placed must be recorded, even after a signal.
	each(placing, func(r *root) { r.fail(r.commit(context.WithoutCancel(ctx), options.Force)) })
	w.writeLocks(ctx, placing)
	providers.install(ctx)
	each(placing, func(r *root) { r.fail(r.finishUnit(options.Force)) })
	return w.reports(), nil
}

// Requests returns a request for each package that the roots call, at any
// depth, with its address as written, secrets included. It reads packages
// through the client, as they are locked, and places nothing. A mirror is seeded
// with these where the lock file's own addresses lack credentials.
//
// With an error, the requests are those that were found all the same.
func Requests(ctx context.Context, client *modfetch.Client, options Options, roots ...string) ([]modfetch.Request, error) {
	w, err := newWalker(options, roots, toInspect)
	if err != nil {
		return nil, err
	}
	run, end, err := options.begin(ctx, client)
	if err != nil {
		return nil, err
	}
	defer end()
	if s := options.survey(); s != nil {
		w.takeSurvey(ctx, run, client.Frozen(), s)
		return nil, nil
	}
	w.walkIn(ctx, run, client.Frozen())

	var requests []modfetch.Request
	var problems []error
	for i, report := range w.reports() {
		requests = append(requests, requestsOf(w.roots[i].pinnedCalls())...)
		for _, definition := range w.roots[i].definitions() {
			requests = append(requests, definition.Request)
		}
		if err := errors.Join(report.Err, modfetch.Failures(report.Results)); err != nil {
			problems = append(problems, fmt.Errorf("%s: %w", report.Dir, err))
		}
	}
	return requests, errors.Join(problems...)
}

// checkPolicies fails each root whose policy has a mistake, even if it has nothing to fetch.
func (w *walker) checkPolicies(run *modfetch.Run) {
	session, _ := hidden.Get[remote.Session](run)
	for _, r := range w.workingRoots() {
		_, err := session.Policies.For(r.ownDir())
		r.fail(err)
	}
}

// checkPatterns fails if a pattern of Options.Only matches no call. It says nothing
// if a root failed, since the call may be in the part that was not read.
func (w *walker) checkPatterns() error {
	if len(w.Only)+len(w.Private) == 0 || slices.ContainsFunc(w.roots, (*root).failed) {
		return nil
	}
	var calls []modfetch.Request
	for _, r := range w.roots {
		calls = append(calls, batch.Map(r.pinnedCalls(), r.requestAsWritten)...)
		for _, definition := range r.definitions() {
			calls = append(calls, definition.Request)
		}
		for key := range r.byKey {
			calls = append(calls, modfetch.Request{Name: key}) // A local call has no request.
		}
	}
	keys := slices.Compact(slices.Sorted(slices.Values(batch.Map(calls, func(call modfetch.Request) string { return call.Name }))))
	for _, pattern := range w.Private {
		if !slices.ContainsFunc(keys, func(key string) bool { return pick.Covers(pattern, key) }) {
			// One setting often serves many runs, so this is no reason to stop.
			w.roots[0].warnf("there is no call %q to make private", pattern)
		}
	}
	var err error
	for _, pattern := range w.only {
		if !slices.ContainsFunc(calls, func(call modfetch.Request) bool { return pattern.PicksCall(call.Name, &call) }) {
			err = errors.Join(err, pattern.ErrUnmatched("there is no call %q to update"))
		}
	}
	if len(keys) == 0 {
		return err
	}
	return hint.With(err, "the calls are "+pick.ListSome(keys, 30))
}
