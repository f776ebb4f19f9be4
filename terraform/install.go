// Package terraform installs the module trees of Terraform and OpenTofu
// configurations, so that the init that follows downloads no module.
//
// It reads a root's configuration as it is, follows its calls, and fills
// .terraform/modules as the tool would. Each root has its own lock file. A root
// is placed whole or not at all, and modules.json is written last, so a run that
// fails leaves the previous tree in use.
//
// The client needs the getters of the addresses in use. For registry modules
// that is package registry, and the getters of the locations that it names.
package terraform

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/modfetch/modfetch"
	"github.com/modfetch/modfetch/getter"
)

// Install installs the module tree of each root, and brings its lock file up to
// date. The default is the working directory, and a root that is named twice
// gets one report. All roots share their fetches and their repeated packages.
//
// An error means that the options were bad and nothing was placed. Other
// failures are in the reports, and stop no other root.
func Install(ctx context.Context, client *modfetch.Client, options Options, roots ...string) ([]Report, error) {
	if client.Frozen() && (options.Update || len(options.Only) > 0) {
		return nil, getter.WithHint(getter.Errorf(getter.ErrInvalid, "a frozen lock file cannot be updated"), "drop --frozen or --update")
	}
	w, err := newWalker(options, roots)
	if err != nil {
		return nil, err
	}
	run, err := client.Begin(ctx)
	if err != nil {
		return nil, err
	}
	defer run.Close()

	w.acquire = run.Acquire
	for _, r := range w.roots {
		r.installing = true
	}
	for pending := w.sound(); len(pending) > 0; {
		w.walk(ctx, pending)
		pending = slices.DeleteFunc(pending, func(r *root) bool { return !r.mustWalkAgain(client.Frozen()) })
	}
	if err := w.checkPatterns(); err != nil {
		return nil, err
	}

	each(w.sound(), func(r *root) { r.fail(r.checkLock(client.Frozen())) })
	each(w.sound(), func(r *root) { r.warnOfTakeover(ctx, client) })

	var trees []*tree
	var packages []*node
	for _, r := range w.roots {
		if !r.failed() {
			trees = append(trees, &tree{root: r, force: options.Force})
			packages = append(packages, r.packages()...)
		}
	}
	each(trees, (*tree).prepare)
	for i, result := range run.Place(ctx, requestsOf(packages)...) {
		packages[i].result = result
	}
	// What was placed must be recorded, even after a signal.
	each(trees, func(t *tree) { t.fail(t.commit(context.WithoutCancel(ctx))) })
	each(trees, func(t *tree) { t.writeLock(client.Frozen()) })
	return w.reports(), nil
}

// Requests returns a request for each package that the roots call, at any
// depth, with its address as written, secrets included. It reads packages
// through the client, as they are locked, and places nothing. A mirror is seeded
// with these where the lock file's own addresses lack credentials.
//
// With an error, the requests are those that were found all the same.
func Requests(ctx context.Context, client *modfetch.Client, options Options, roots ...string) ([]modfetch.Request, error) {
	options.Update, options.Only = false, nil
	w, err := newWalker(options, roots)
	if err != nil {
		return nil, err
	}
	run, err := client.Begin(ctx)
	if err != nil {
		return nil, err
	}
	defer run.Close()
	w.acquire = run.Acquire
	w.walk(ctx, w.sound())

	var requests []modfetch.Request
	var problems []error
	for i, report := range w.reports() {
		requests = append(requests, requestsOf(w.roots[i].packages())...)
		if err := errors.Join(report.Err, modfetch.Failures(report.Results)); err != nil {
			problems = append(problems, fmt.Errorf("%s: %w", report.Dir, err))
		}
	}
	return requests, errors.Join(problems...)
}

// checkPatterns fails for a key that no root has. A root that failed may have
// it in the part that was not read.
func (w *walker) checkPatterns() error {
	patterns := slices.Concat(w.Only, w.Private)
	if len(patterns) == 0 || len(w.sound()) < len(w.roots) {
		return nil
	}
	keys := map[string]*node{}
	for _, r := range w.roots {
		maps.Copy(keys, r.keys)
	}
	known := slices.Sorted(maps.Keys(keys))
	var problems []error
	for i, pattern := range patterns {
		if slices.ContainsFunc(known, func(key string) bool { return covers(pattern, key) }) {
			continue
		}
		if i < len(w.Only) {
			problems = append(problems, getter.Errorf(getter.ErrInvalid, "there is no call %q to update", pattern))
			continue
		}
		// One setting often serves many runs, so this is no reason to stop.
		first := &w.roots[0].report
		first.Warnings = append(first.Warnings, fmt.Sprintf("there is no call %q to make private", pattern))
	}
	const shown = 30
	if len(known) > shown {
		known = append(known[:shown], fmt.Sprintf("and %d more", len(known)-shown))
	}
	if len(known) == 0 {
		return errors.Join(problems...)
	}
	return getter.WithHint(errors.Join(problems...), "the calls are "+strings.Join(known, ", "))
}
