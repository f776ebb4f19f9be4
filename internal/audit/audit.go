// Package audit checks that lock entries are what their origins say, and applies the policy.
//
// It trusts no cache, destination or mirror: it works in an empty cache of its own, which it
// removes. It writes nothing else.
package audit

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/modfetch/modfetch"
	"github.com/modfetch/modfetch/getter"
	"github.com/modfetch/modfetch/hint"
	"github.com/modfetch/modfetch/internal/batch"
	"github.com/modfetch/modfetch/internal/checksum"
	"github.com/modfetch/modfetch/internal/disk"
	"github.com/modfetch/modfetch/internal/download"
	"github.com/modfetch/modfetch/internal/fault"
	"github.com/modfetch/modfetch/internal/inventory"
	"github.com/modfetch/modfetch/internal/policy"
	"github.com/modfetch/modfetch/internal/relock"
	"github.com/modfetch/modfetch/internal/unpack"
	"github.com/modfetch/modfetch/lock"
	"github.com/modfetch/modfetch/source"
	"github.com/modfetch/modfetch/terraform"
)

// A Verdict sums up what is known of an entry.
type Verdict string

// The verdicts.
const (
	Sound     Verdict = "sound"
	Unchecked Verdict = "unchecked"
	Unlocked  Verdict = "unlocked"
	Forbidden Verdict = "forbidden"
	Wrong     Verdict = "wrong"
)

// Verdicts returns them all, the mildest first.
func Verdicts() []Verdict { return []Verdict{Sound, Unchecked, Unlocked, Forbidden, Wrong} }

// A Report is the outcome of an audit.
type Report struct {
	// Dirs may have failures of their own. Those of their calls are among the findings.
	Dirs    []*inventory.Dir
	Results []*Result
}

// A Result is about one entry that a lock file has, or should have.
type Result struct {
	// Dir holds the lock file.
	Dir string
	// Entry has only its key if the file lacks it.
	Entry lock.Entry
	// Verdict is the worst that any finding leads to.
	Verdict  Verdict
	Findings []Finding
}

// A Finding is one thing that is amiss, at one call.
type Finding struct {
	// Dir is the call's directory. Call is nil if none that was read uses the entry.
	Dir  *inventory.Dir
	Call *inventory.Call
	Err  error
}

func (r *Result) add(verdict Verdict, at Finding, err error) {
	if err == nil {
		return
	}
	at.Err = err
	r.Findings = append(r.Findings, at)
	if slices.Index(Verdicts(), verdict) > slices.Index(Verdicts(), r.Verdict) {
		r.Verdict = verdict
	}
}

// Run audits the directories. Of the options, those for the cache, mirrors and lock files do not
// count. An error means that the options or a policy are bad, or that there is no room to work.
func Run(ctx context.Context, options modfetch.Options, reading terraform.Options, dirs inventory.Dirs) (Report, error) {
	if err := checkPolicies(options, dirs); err != nil {
		return Report{}, err
	}
	scratch, err := os.MkdirTemp("", "modfetch-audit-")
	if err != nil {
		return Report{}, fault.Disk(err)
	}
	defer func() { _ = disk.RemoveAll(scratch) }() // The verdicts hold even if some of it stays.
	options.CacheDir, options.CacheMaxSize, options.Mirrors, options.Offline, options.Frozen = scratch, 0, nil, false, false
	client, err := modfetch.New(options)
	if err != nil {
		return Report{}, err
	}
	// The audit reads the stacks first, and then fetches the archives that they generate again.
	ctx = download.WithGivenFiles(ctx, nil)
	found, err := inventory.Take(ctx, client, inventory.Options{Terraform: reading}, dirs)
	if err != nil {
		return Report{}, err
	}

	a := &auditor{byKey: map[resultKey]*Result{}, hasCalls: map[*inventory.Call]bool{}}
	for _, dir := range found {
		a.addCalls(dir)
	}
	for _, dir := range found {
		if dir.Stack == nil {
			a.addOtherEntries(dir, cmp.Or(toolOf(dir), string(reading.Tool)))
		}
	}
	if err := checkClaims(ctx, client, batch.Map(a.uses, func(u use) *claim { return u.claim })); err != nil {
		return Report{}, err
	}
	for _, use := range a.uses {
		use.judge(use.at.Call != nil && a.hasCalls[use.at.Call])
	}
	slices.SortStableFunc(a.results, func(x, y *Result) int {
		return cmp.Or(cmp.Compare(x.Dir, y.Dir), cmp.Compare(x.Entry.Source, y.Entry.Source))
	})
	return Report{Dirs: found, Results: a.results}, nil
}

// checkPolicies finds a mistake before any host is contacted, also where no call would show it.
func checkPolicies(options modfetch.Options, dirs inventory.Dirs) error {
	if options.Policy == nil {
		return nil
	}
	finder := policy.NewFinder(nil)
	for _, dir := range slices.Concat(dirs.Manifests, dirs.Roots, dirs.Units) {
		path, err := disk.Abs(dir)
		if err == nil {
			_, err = finder.For(path)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

type auditor struct {
	results []*Result
	byKey   map[resultKey]*Result
	uses    []use
	// hasCalls has the calls from whose files others were read.
	hasCalls map[*inventory.Call]bool
}

type resultKey struct {
	dir string
	lock.Key
}

// A use is a claim, and where its outcome goes.
type use struct {
	*claim
	result *Result
	at     Finding
}

// resultFor reports whether the result is new.
func (a *auditor) resultFor(dir *inventory.Dir, entry lock.Entry) (*Result, bool) {
	key := resultKey{filepath.Clean(dir.LockDir()), entry.Key()}
	if result := a.byKey[key]; result != nil {
		return result, false
	}
	result := &Result{Dir: dir.LockDir(), Entry: entry, Verdict: Sound}
	a.byKey[key], a.results = result, append(a.results, result)
	return result, true
}

func entryOf(key lock.Key) lock.Entry {
	return lock.Entry{Source: key.Source, Package: key.Package, Unpack: key.Unpack}
}

func (a *auditor) addCalls(dir *inventory.Dir) {
	a.hasCalls[dir.From] = true
	for _, call := range dir.Calls {
		a.hasCalls[call.Parent] = true
	}
	for _, call := range dir.Calls {
		switch {
		case call.Request == nil: // It has no package of its own.
		case call.Locked:
			a.addLockedCall(dir, call)
		default:
			a.addUnlockedCall(dir, call)
		}
	}
}

func (a *auditor) addLockedCall(dir *inventory.Dir, call *inventory.Call) {
	// The call's own entry is what an install would write, which may repair the file's.
	entry, _ := call.Request.Lock.Find(call.Entry.Key())
	result, _ := a.resultFor(dir, entry)
	if _, isInFile := dir.Lock.Find(entry.Key()); !isInFile {
		// It was made for the other tool's registry, and is checked there too. This one
		// may keep the same files elsewhere.
		entry.Location, entry.Pin = "", ""
	}
	a.uses = append(a.uses, use{&claim{request: *call.Request, entry: entry}, result, Finding{Dir: dir, Call: call}})
}

func (a *auditor) addUnlockedCall(dir *inventory.Dir, call *inventory.Call) {
	key, err := call.Request.LockKey()
	if err != nil {
		key.Source = call.Address
	}
	at := Finding{Dir: dir, Call: call}
	result, _ := a.resultFor(dir, entryOf(key))
	result.add(verdictOfFailure(call.Err), at, causeOf(call.Err))
	switch {
	case err != nil:
	case slices.Contains(dir.Lock.Repairs().Stale, key):
		result.add(Wrong, at, errEdited())
	case errors.Is(call.Err, getter.ErrPolicy): // It cannot be locked.
	default:
		missing := getter.Errorf(modfetch.ErrFrozen, "%s has no entry for this source", lock.FileName)
		result.add(Unlocked, at, hint.With(missing, "lock it, and commit "+lock.FileName))
	}
}

func errEdited() error {
	return wrong("the entry in %s was made for another address or version, and then edited", lock.FileName)
}

// addOtherEntries adds those that no call has led to: the entries of other environments, and
// those below a package that could not be read.
func (a *auditor) addOtherEntries(dir *inventory.Dir, tool string) {
	at := Finding{Dir: dir}
	for _, entry := range dir.Lock.Entries() {
		result, isNew := a.resultFor(dir, entry)
		if !isNew {
			continue
		}
		options, err := unpack.Parse(entry.Unpack)
		if src, parseErr := source.Parse(entry.Source); parseErr == nil && (src.IsLocal() || src.UsesRemoteHelper() || checksum.NamesLocalList(src)) {
			err = hint.With(errors.New("no call uses it, and a lock file alone may name neither files on this machine nor a remote helper"),
				"if it is another environment's, give that one's variables with {}", hint.VarFile)
		}
		if err != nil {
			result.add(Unchecked, at, fmt.Errorf("the entry could not be checked: %w", err))
			continue
		}
		request := modfetch.Request{Source: entry.Source, Package: entry.Package, Unpack: options, Dir: dir.Path, Tool: tool}
		a.uses = append(a.uses, use{claim: &claim{request: request, entry: entry}, result: result, at: at})
	}
	for _, key := range dir.Lock.Repairs().Stale {
		if result, isNew := a.resultFor(dir, entryOf(key)); isNew {
			result.add(Wrong, at, errEdited())
		}
	}
	dir.Warnings = append(dir.Warnings, relock.Unrepaired(dir.Lock)...)
}

// toolOf returns the tool whose configuration has the credentials for a directory, or "".
func toolOf(dir *inventory.Dir) string {
	for _, call := range dir.Calls {
		if call.Request != nil {
			return call.Request.Tool
		}
	}
	return ""
}

func (u use) judge(hasCalls bool) {
	var failure error
	if u.at.Call != nil {
		failure = causeOf(u.at.Call.Err)
	}
	violation := u.violation
	if errors.Is(failure, getter.ErrPolicy) {
		violation, failure = failure, nil
	}
	u.result.add(Forbidden, u.at, violation)
	switch {
	case u.problem != nil && hasCalls:
		u.result.add(verdictOfFailure(u.problem), u.at, fmt.Errorf("%w\nthe calls in it were read from the locked files, so they are in doubt too", u.problem))
	case u.problem != nil:
		u.result.add(verdictOfFailure(u.problem), u.at, u.problem)
	case failure != nil && violation == nil:
		u.result.add(Unchecked, u.at, fmt.Errorf("the calls in it could not be read: %w", failure))
	}
}

func verdictOfFailure(err error) Verdict {
	switch {
	case errors.Is(err, getter.ErrIntegrity):
		return Wrong
	case errors.Is(err, getter.ErrPolicy):
		return Forbidden
	}
	return Unchecked
}

// causeOf leaves out the chain of calls, which a finding has itself.
func causeOf(err error) error {
	if failure, ok := errors.AsType[*terraform.CallError](err); ok {
		return failure.Err
	}
	return err
}
