package dedup

import (
	"errors"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/modfetch/modfetch/internal/testing/testserver"
)

func sharedCopyOf(p *Placement) string {
	link, _ := readLink(aliasOf(p.Dest, p.Snapshot.Digest()))
	return filepath.Join(link.dir, link.digest.Hex())
}

func wantShared(t *testing.T, p *Placement, want string) {
	t.Helper()
	if got := strings.Join(slices.Sorted(maps.Keys(testserver.ReadFiles(t, sharedCopyOf(p)))), " "); got != want {
		t.Errorf("the shared copy has %.200s, want %s", got, want)
	}
}

func nestedMonorepo() files {
	return with(largeMonorepo(), files{"one/notes.txt": "1", "one/m/main.tf": "1", "two/notes.txt": "2", "two/m/main.tf": "2"})
}

func TestSharedCopyHasOnlyWhatIsLinkedAndNeverShrinks(t *testing.T) {
	f := newFixture(t)
	content := nestedMonorepo()
	first := f.calls(content, working("one/m"), "a/p", "b/p")
	f.place(LinkAuto, Linked, first...)
	wantShared(t, first[0], "README.md one/notes.txt")

	second := f.calls(content, working("two/m"), "c/p")
	again := f.calls(content, working("one/m"), "a/p")
	f.store.Place(t.Context(), LinkAuto, second[0], again[0])
	if second[0].Outcome != Linked || again[0].Outcome != Kept {
		t.Errorf("the new one is %q, and the old one %q", second[0].Outcome, again[0].Outcome)
	}
	f.place(LinkAuto, Linked, f.calls(content, working("two/m"), "d/p", "e/p")...)
	wantShared(t, first[0], "README.md one/notes.txt two/notes.txt")

	roots := f.calls(content, ModuleUse{Called: []string{"modules/a"}}, "f/p", "g/p")
	f.place(LinkAuto, Linked, roots...)
	f.place(LinkAuto, Kept, f.calls(content, working("one/m"), "a/p", "b/p")...)
	wantFile(t, roots[0].Dest, "data/7.txt", "data")
	f.verified(first[1], second[0], roots[0])
}

func TestPartialCopyIsVerifiedWithoutTheStore(t *testing.T) {
	f := newFixture(t)
	first := f.calls(nestedMonorepo(), working("one/m"), "a/p", "b/p")
	f.place(LinkAuto, Linked, first...)
	verify := func() error {
		return NewStore(t.TempDir()).Verify(t.Context(), first[0].Dest, first[0].Snapshot.Digest())
	}
	f.must(verify())

	// Others make the copy anew, without a file that the first ones link to.
	f.must(os.RemoveAll(filepath.Dir(sharedCopyOf(first[0]))))
	f.place(LinkAuto, Linked, f.calls(nestedMonorepo(), working("two/m"), "c/p", "d/p")...)
	if drift, ok := errors.AsType[*Drift](verify()); !ok || !slices.Equal(drift.Missing, []string{"one/notes.txt"}) {
		t.Errorf("a dangling link gave %v", drift)
	}
	f.store.Place(t.Context(), LinkAuto, f.calls(nestedMonorepo(), working("one/m"), "a/p", "b/p")...)
	f.must(verify())

	files{"README.md": "edited"}.Write(t, sharedCopyOf(first[0]))
	if drift, ok := errors.AsType[*Drift](verify()); !ok || !slices.Equal(drift.Changed, []string{"README.md"}) {
		t.Errorf("an edit gave %v", drift)
	}
}

func TestPartialCopySurvivesARunThatEndsBeforeTheSwap(t *testing.T) {
	f := newFixture(t)
	first := f.calls(nestedMonorepo(), working("one/m"), "a/p", "b/p")
	f.place(LinkAuto, Linked, first...)
	f.place(LinkAuto, Linked, f.calls(nestedMonorepo(), working("two/m"), "c/p", "d/p")...)
	f.must(os.RemoveAll(filepath.Join(sharedCopyOf(first[0]), "two"))) // The new record, and the old copy.

	f.verified(first...)
	f.place(LinkAuto, Linked, f.calls(nestedMonorepo(), working("two/m"), "e/p", "f/p")...)
	wantShared(t, first[0], "README.md one/notes.txt two/notes.txt")
}
