package dedup

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/modfetch/modfetch/getter"
	"github.com/modfetch/modfetch/hint"
	"github.com/modfetch/modfetch/internal/disk"
	"github.com/modfetch/modfetch/internal/store"
	"github.com/modfetch/modfetch/internal/waiting"
)

// stopIn locks a state directory as a stopped process would, until resume is called.
func (f *fixture) stopIn(dir string) (resume func()) {
	f.Helper()
	f.must(os.MkdirAll(dir, 0o777))
	lock, err := disk.TryLock(filepath.Join(dir, lockName))
	f.must(err)
	waiting.NewNote(filepath.Join(dir, noteName))
	resume = func() { f.must(lock.Unlock()) }
	f.Cleanup(resume)
	return resume
}

// patient returns a context with a stall timeout of five seconds, which collects reports.
func (f *fixture) patient(reports *[]string) context.Context {
	report := func(subject, holder string) { *reports = append(*reports, subject+": "+holder) }
	return waiting.WithRules(f.Context(), waiting.Rules{StallTimeout: 5 * time.Second, Report: report})
}

func thisProcess() string { return fmt.Sprintf("process %d on ", os.Getpid()) }

func TestSlowCloneIsWaitedFor(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t)
		slow, waiter := f.at(v2, "slow")[0], f.at(v2, "waiter")[0]
		slow.Clone = func(_ context.Context, dir string) error {
			time.Sleep(20 * time.Second)
			v2.Write(t, dir)
			return nil
		}
		go f.store.Place(t.Context(), LinkAuto, slow)
		synctest.Wait()
		var reports []string
		f.store.Place(f.patient(&reports), LinkAuto, waiter)
		synctest.Wait()
		f.must(errors.Join(slow.Err, waiter.Err))
		if len(reports) != 1 || !strings.HasPrefix(reports[0], f.path(stateName)+": "+thisProcess()) {
			t.Errorf("reported %q", reports)
		}
		if names := f.names(stateName); slices.Contains(names, noteName) {
			t.Errorf("left %q", names)
		}
	})
}

func TestStoppedHolderOfAWorkspaceFailsTheRun(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t)
		f.place(LinkAuto, Copied, f.at(v1, "d")...)
		resume := f.stopIn(f.path(stateName))
		p := f.at(v2, "d")[0]
		f.store.Place(f.patient(new([]string)), LinkAuto, p)
		if p.Err == nil || !strings.Contains(p.Err.Error(), thisProcess()) || len(hint.Of(p.Err)) != 1 {
			t.Errorf("got %v", p.Err)
		}
		f.holds("d", v1)

		resume()
		f.place(LinkAuto, Copied, f.at(v2, "d")...)
		if names := f.names(stateName); slices.Contains(names, noteName) {
			t.Errorf("left %q", names)
		}
	})
}

func TestStoppedHolderOfTheTreesIsBypassed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t)
		f.stopIn(f.store.treesDir())
		p := f.at(v1, "d")[0]
		f.store.Place(f.patient(new([]string)), LinkStore, p)
		if p.Outcome != Copied || len(p.Warnings) != 1 || !strings.Contains(p.Warnings[0], thisProcess()) {
			t.Errorf("got %q, %q and %v", p.Outcome, p.Warnings, p.Err)
		}
		f.holds("d", v1)
	})
}

func TestTreeIsNotRemovedUnderARun(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t)
		placements := f.at(v2, "d")
		f.place(LinkStore, Linked, placements...)
		digest := placements[0].Snapshot.Digest()
		f.must(placements[0].Snapshot.Close())
		f.edit("d/main.tf", "damaged")
		resume := f.stopIn(f.store.treesDir())
		if err := f.store.Delete(digest); !errors.Is(err, store.ErrInUse) {
			t.Errorf("Delete gave %v", err)
		}
		if err := f.store.Audit(t.Context(), digest); !errors.Is(err, store.ErrInUse) || !errors.Is(err, getter.ErrIntegrity) {
			t.Errorf("Audit gave %v", err)
		}
		if isMissing(f.store.treePath(digest)) {
			t.Fatal("the tree is gone")
		}
		resume()
		f.must(f.store.Delete(digest))
		if items, err := f.store.List(); len(items) > 0 || err != nil {
			t.Errorf("left %v, %v", items, err)
		}
	})
}

func TestPrunedSnapshotIsNotDamaged(t *testing.T) {
	f := newFixture(t)
	placements := f.at(v2, "d")
	f.place(LinkStore, Linked, placements...)
	digest := placements[0].Snapshot.Digest()
	f.must(errors.Join(placements[0].Snapshot.Close(), f.store.snapshots.Remove(store.Digest(digest))))
	f.must(f.store.Audit(t.Context(), digest))
	f.holds("d", v2)

	f.edit("d/main.tf", "damaged")
	if err := f.store.Audit(t.Context(), digest); !errors.Is(err, getter.ErrIntegrity) {
		t.Errorf("a damaged tree without its pack gave %v", err)
	}
	f.must(f.store.Audit(t.Context(), digest)) // Now nothing is left of it.
}
