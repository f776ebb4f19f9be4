package relock

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/modfetch/modfetch"
	"github.com/modfetch/modfetch/dedup"
	"github.com/modfetch/modfetch/lock"
)

// entries reads words like "a1": a source, which is a package if it is a
// capital, and the digit of its digest.
func entries(words string) (all []lock.Entry) {
	for word := range strings.FieldsSeq(words) {
		all = append(all, lock.Entry{Source: word[:1], Package: word[0] < 'a', Digest: dedup.Digest("mf1:" + strings.Repeat(word[1:], 64))})
	}
	return all
}

func results(worked, failed string) (all []modfetch.Result) {
	for _, entry := range entries(worked) {
		all = append(all, modfetch.Result{Entry: entry})
	}
	for _, entry := range entries(failed) {
		all = append(all, modfetch.Result{Entry: entry, Err: errors.New("failed")})
	}
	return all
}

func TestWrite(t *testing.T) {
	for name, c := range map[string]struct {
		old, meanwhile, worked, failed, want string
		packages                             bool
		changes                              int
	}{
		"adds, moves and drops":       {old: "a1 b1 P1", worked: "b2 c1", want: "b2 c1 P1", changes: 3},
		"packages leave sources":      {old: "a1 P1", worked: "Q1", packages: true, want: "a1 Q1", changes: 2},
		"unchanged":                   {old: "a1", worked: "a1 a1", want: "a1"},
		"a failure drops nothing":     {old: "a1 b1", worked: "c1", failed: "b2 d1", want: "a1 b1 c1", changes: 1},
		"an update wins, first":       {old: "a1", worked: "a2 a1", want: "a2", changes: 1},
		"an update wins, last":        {old: "a1", worked: "a1 a2", want: "a2", changes: 1},
		"the last module was removed": {old: "a1", changes: 1},
		"another process wrote":       {old: "a1", meanwhile: "P1", worked: "a2", want: "a2 P1", changes: 1},
	} {
		dir := t.TempDir()
		if err := os.WriteFile(filepath.Join(dir, lock.FileName), lock.New(entries(c.old+" "+c.meanwhile)...).Bytes(), 0o644); err != nil {
			t.Fatal(err)
		}
		old, kind := lock.New(entries(c.old)...), lock.Key{Package: c.packages}.Kind()
		outcome, err := Write(t.Context(), dir, old, modfetch.Reconcile(old, kind, results(c.worked, c.failed)))
		changes, written := outcome.Changes, outcome.Written
		got, loadErr := Load(dir)
		if err != nil || loadErr != nil || len(changes) != c.changes || written != (c.changes > 0) || !slices.Equal(got.Entries(), entries(c.want)) {
			t.Errorf("%s: got %v, %v, %v, %v and\n%s", name, changes, written, err, loadErr, got.Bytes())
		}
	}
}

func TestWriteWithNothingToRecordOnlyClearsLeftovers(t *testing.T) {
	dir := t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, "."+lock.FileName+".tmp"), []byte("vers"), 0o644); err != nil {
		t.Fatal(err)
	}
	outcome, err := Write(t.Context(), dir, nil, modfetch.Reconcile(nil, lock.KindSource, results("", "a1")))
	written := outcome.Written
	if left, _ := os.ReadDir(dir); written || err != nil || len(left) > 0 {
		t.Errorf("got %v, %v and the files %v", written, err, left)
	}
}

func TestUnusedAndMissing(t *testing.T) {
	old := lock.New(entries("a1 b1 P1")...)
	keys := []lock.Key{{Source: "a"}, {Source: "c"}, {Source: "c"}}
	for want, err := range map[string]error{"uses:\n  b": Unused(old, lock.KindSource, keys), "uses:\n  P": Unused(old, lock.KindPackage, keys), "for:\n  c": Missing(old, keys)} {
		if !errors.Is(err, modfetch.ErrFrozen) || !strings.HasSuffix(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	if err := errors.Join(Unused(old, lock.KindPackage, []lock.Key{{Source: "P", Package: true}}), Missing(old, keys[:1])); err != nil {
		t.Error(err)
	}
}

func TestEnvironmentsThatRunAtOnceKeepEachOthersMarks(t *testing.T) {
	dir := t.TempDir()
	run := func(old *lock.File, name, word string) *lock.File {
		t.Helper()
		environment := Environment{Name: name, Chosen: map[lock.Key]bool{entries(word)[0].Key(): true}}
		if _, err := Write(t.Context(), dir, old, environment.KeepOthers(old, modfetch.Reconcile(old, lock.KindPackage, results(word, "")))); err != nil {
			t.Fatal(err)
		}
		written, err := Load(dir)
		if err != nil {
			t.Fatal(err)
		}
		return written
	}
	onlyDev := run(nil, "dev", "P1")
	if got := run(nil, "prod", "P1").Entries(); len(got) != 1 || got[0].Environments != "dev prod" {
		t.Errorf("after both added the entry: %v", got)
	}
	if got := run(onlyDev, "dev", "Q1").Entries(); len(got) != 2 || got[0].Environments != "prod" {
		t.Errorf("after dev left the entry: %v", got)
	}
}
