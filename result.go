package modfetch

import (
	"io/fs"
	"maps"
	"slices"

	"github.com/modfetch/modfetch/dedup"
	"github.com/modfetch/modfetch/hint"
	"github.com/modfetch/modfetch/internal/acquire"
	"github.com/modfetch/modfetch/internal/fault"
	"github.com/modfetch/modfetch/internal/plan"
	"github.com/modfetch/modfetch/internal/resolve"
	"github.com/modfetch/modfetch/lock"
	"github.com/modfetch/modfetch/source"
	"github.com/modfetch/modfetch/warning"
)

// A Result tells what became of one request.
type Result struct {
	// Name is the request's.
	Name string
	// Source is the parsed address. It is zero if the address is invalid.
	Source source.Source
	// Dest is the absolute path of the destination.
	Dest string
	// Entry is what a lock file should record: the version, pin and digest.
	Entry lock.Entry
	// Subdir is where the module lies in the package, for [Request.Package]. It
	// is a slash path with globs expanded, or empty for the top.
	Subdir string
	// From says where the snapshot came from.
	From From
	// Placed says how the destination got it.
	Placed dedup.Outcome
	// Shared says that the destination is a link to a shared copy, or holds links
	// into one.
	Shared bool
	// Warnings are things that the user should know of a request that worked.
	Warnings []string
	// TypedWarnings are the same warnings, each with its kind.
	TypedWarnings []warning.Warning
	// Err is nil if the request worked. [getter.Hints] finds its hints.
	Err error

	snapshot *dedup.Snapshot
}

// Files returns the snapshot's files, or nil if there is no snapshot. They can
// be read until the [Run] is closed. The file system implements
// [fs.ReadLinkFS], and Open follows links.
func (r Result) Files() fs.FS {
	if r.snapshot == nil {
		return nil
	}
	return r.snapshot
}

// From names the supplier of a snapshot, or who resolved a source.
type From string

// The suppliers.
const (
	FromOrigin From = "origin"
	FromMirror From = "mirror"
	FromCache  From = "cache"
	// FromDest is a destination that still held what the lock pins, after the
	// cache had lost it.
	FromDest From = "destination"
	// FromLock is the request's lock, which resolves but holds no files.
	FromLock From = "lock"
)

// Reconcile returns what a lock file should become after a batch with these results.
// Its entries of the given kind become those of the results, and its others stay. If
// any request failed, nothing is dropped. [lock.Update] writes the outcome.
func Reconcile(old *lock.File, kind lock.Kind, results []Result) *lock.File {
	failed := slices.ContainsFunc(results, func(r Result) bool { return r.Err != nil })
	entries := map[lock.Key]lock.Entry{}
	for _, entry := range old.Entries() {
		if failed || entry.Key().Kind() != kind {
			entries[entry.Key()] = entry
		}
	}
	for _, result := range results {
		entry := result.Entry
		if result.Err != nil || entry.Digest == "" || entry.Key().Kind() != kind {
			continue
		}
		// Of results that share a key, one that was updated wins.
		locked, _ := old.Find(entry.Key())
		locked.Environments = ""
		if _, have := entries[entry.Key()]; !have || entry != locked {
			entries[entry.Key()] = entry
		}
	}
	return lock.New(slices.Collect(maps.Values(entries))...)
}

func placedResult(s acquire.Snapshot, placement *dedup.Placement) Result {
	s.Warnings = slices.Concat(s.Warnings, placement.TypedWarnings())
	result := acquiredResult(s)
	result.Placed, result.Shared = placement.Outcome, placement.Shared
	result.Err = errorOf(s.Resolution, placement.Err)
	return result
}

func removedResult(task plan.Task, placement *dedup.Placement) Result {
	result := resolvedResult(resolve.Resolution{Task: task, Warnings: placement.TypedWarnings(), Err: placement.Err})
	result.Placed = placement.Outcome
	return result
}

func acquiredResult(s acquire.Snapshot) Result {
	result := resolvedResult(s.Resolution)
	if s.Err == nil {
		result.Subdir, result.From, result.snapshot = s.Subdir, From(s.From), (*dedup.Snapshot)(s.Files)
	}
	return result
}

func resolvedResult(r resolve.Resolution) Result {
	result := Result{Name: r.Task.Request.Name, Source: r.Task.Source, Dest: r.Task.Request.Dest, Err: errorOf(r, r.Err)}
	if r.Err == nil {
		result.Entry, result.From = r.Entry, From(r.ResolvedBy)
	}
	for _, w := range slices.Concat(r.Task.Warnings, r.Warnings) {
		w.Text = r.Scrub(w.Text)
		if !slices.Contains(result.Warnings, w.Text) {
			result.Warnings = append(result.Warnings, w.Text)
			result.TypedWarnings = append(result.TypedWarnings, w)
		}
	}
	return result
}

func plannedResult(task plan.Task, err error) Result {
	return resolvedResult(resolve.Resolution{Task: task, Err: err})
}

// errorOf returns err as a result may have it: without secrets, and with whole
// addresses in its hints.
func errorOf(r resolve.Resolution, err error) error {
	return fault.RewriteHints(err, r.Scrub, func(h hint.Hint) hint.Hint { return withSubdir(h, r.Task.Source) })
}

// withSubdir completes an address that a getter suggests in the place of src. Getters
// never see the subdirectory.
func withSubdir(h hint.Hint, src source.Source) hint.Hint {
	suggested, err := source.Parse(h.Address)
	if err != nil || suggested.Subdir() != "" {
		return h
	}
	// What was taken for a path may be meant as the address of any remote.
	if src.IsLocal() || suggested.In(src.Dir()).Remote() == src.Remote() {
		suggested, _ = suggested.WithSubdir(src.Subdir()) // It came from a source.
		h.Address = suggested.String()
	}
	return h
}
