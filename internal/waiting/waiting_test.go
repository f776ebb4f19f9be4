package waiting

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

// waitFor waits for a lock that is busy until free returns true. In a synctest bubble the
// time that it returns is simulated.
func waitFor(ctx context.Context, notePath string, free func() bool) (reports []string, took time.Duration, err error) {
	report := func(subject, holder string) { reports = append(reports, subject+": "+holder) }
	ctx = WithRules(ctx, Rules{StallTimeout: 5 * time.Second, Report: report})
	began := time.Now()
	err = For(ctx, func() (*Lock, error) {
		if free() {
			return nil, nil
		}
		return &Lock{Subject: "the thing", NotePath: notePath}, nil
	})
	return reports, time.Since(began).Round(time.Second), err
}

func never() bool { return false }

func TestHolderThatAdvancesIsWaitedFor(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		note := NewNote(filepath.Join(t.TempDir(), "holder"))
		end := time.Now().Add(20 * time.Second)
		reports, _, err := waitFor(t.Context(), note.path, func() bool {
			note.Advance()
			return time.Now().After(end)
		})
		want := fmt.Sprintf("the thing: process %d on ", os.Getpid())
		if err != nil || len(reports) != 1 || !strings.HasPrefix(reports[0], want) {
			t.Errorf("got %q and %v, want one report that starts with %q", reports, err, want)
		}
	})
}

func TestShortWaitIsSilent(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		end := time.Now().Add(900 * time.Millisecond)
		reports, _, err := waitFor(t.Context(), "", func() bool { return time.Now().After(end) })
		if err != nil || reports != nil {
			t.Errorf("got %q and %v", reports, err)
		}
	})
}

func TestChangeOfHolderIsNoProgress(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		path := filepath.Join(t.TempDir(), "holder")
		process := 0
		_, took, err := waitFor(t.Context(), path, func() bool {
			process++
			return os.WriteFile(path, fmt.Appendf(nil, noteFormat, process, 0, "runner", 0), 0o666) != nil
		})
		if _, stalled := errors.AsType[*StalledError](err); !stalled || took != 5*time.Second {
			t.Errorf("got %v after %s, want a stall after the timeout", err, took)
		}
	})
}

func TestHolderThatStalledLongAgoIsNotWaitedFor(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		note := NewNote(filepath.Join(t.TempDir(), "holder"))
		note.Advance()
		if err := os.Chtimes(note.path, time.Time{}, time.Now().Add(-time.Hour)); err != nil {
			t.Fatal(err)
		}
		_, took, err := waitFor(t.Context(), note.path, never)
		if _, stalled := errors.AsType[*StalledError](err); !stalled || took != 0 {
			t.Errorf("got %v after %s, want a stall at once", err, took)
		}
	})
}

func FuzzNote(f *testing.F) {
	f.Add(fmt.Appendf(nil, noteFormat, 1, 2, "runner", 3))
	f.Add([]byte("holder2 1\n"))
	f.Fuzz(func(t *testing.T, text []byte) {
		path := filepath.Join(t.TempDir(), "holder")
		if err := os.WriteFile(path, text, 0o666); err != nil {
			t.Fatal(err)
		}
		holder, _ := new(watcher).look(path)
		if holder != unknownHolder && (!strings.HasPrefix(holder, "process ") || len(holder) > 4*maxNoteSize) {
			t.Errorf("the holder is %q", holder)
		}
	})
}
