package dedup

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/modfetch/modfetch/internal/testing/testserver"
)

func working(dir string, overwritten ...string) ModuleUse {
	return ModuleUse{Called: []string{dir}, Read: []string{dir}, Working: true, Confined: true, Overwritten: overwritten}
}

func largeMonorepo() files {
	all := with(monorepo, nil)
	for i := range maxAlwaysComplete {
		all[fmt.Sprintf("data/%d.txt", i)] = "data"
	}
	return all
}

func wantFile(t *testing.T, dir, name, want string) {
	t.Helper()
	if got, err := os.ReadFile(filepath.Join(dir, name)); string(got) != want {
		t.Errorf("%s holds %q, want %q: %v", name, got, want, err)
	}
}

func TestWorkingPackageKeepsWhatIsAdded(t *testing.T) {
	f := newFixture(t)
	place := func(content files, use ModuleUse) *Placement {
		placements := f.calls(content, use, "x/p", "y/p")
		f.store.Place(t.Context(), LinkAuto, placements...)
		return placements[0]
	}
	dest := place(monorepo, working("modules/a")).Dest
	added := files{"modules/a/state.json": "state", "modules/a/.terraform/modules/m/.git/HEAD": "head"}
	with(added, files{"modules/a/main.tf": "the unit's"}).Write(t, dest)
	if p := place(monorepo, working("modules/a")); !errors.Is(p.Err, ErrRefused) {
		t.Errorf("an edit gave %v", p.Err)
	}
	f.must(place(monorepo, working("modules/a", "modules/a/main.tf")).Err)
	files{"modules/a/main.tf": "the unit's"}.Write(t, dest)
	if p := place(monorepo, working("modules/a", "modules/a/main.tf")); p.Outcome != Kept {
		t.Errorf("got %q and %v, want it kept", p.Outcome, p.Err)
	}

	p := place(with(monorepo, files{"README.md": "new"}), working("modules/a"))
	if p.Err != nil || !p.Shared || len(p.Warnings) > 0 {
		t.Errorf("the next version: %+v", p)
	}
	for name, want := range with(added, files{"README.md": "new", "modules/a/main.tf": "a"}) {
		wantFile(t, dest, name, want)
	}
	f.verified(p)
}

func TestWorkingPackageLeavesNoStateWithoutItsModule(t *testing.T) {
	f := newFixture(t)
	large := largeMonorepo()
	first := f.calls(large, working("modules/a"), "x/p", "y/p")
	f.place(LinkAuto, Linked, first...)
	files{"modules/a/terraform.tfstate": "state"}.Write(t, first[0].Dest)

	second := f.calls(large, working("modules/b"), "x/p", "y/p")
	f.store.Place(t.Context(), LinkAuto, second...)
	f.must(errors.Join(second[0].Err, second[1].Err))
	wantFile(t, second[0].Dest, "modules/a/terraform.tfstate", "state")
	wantFile(t, second[0].Dest, "modules/a/main.tf", "a")
	if !isMissing(filepath.Join(second[1].Dest, "modules/a/terraform.tfstate")) {
		t.Error("the state reached the other destination")
	}
}

func TestWorkingPackageLinksToNoDirectory(t *testing.T) {
	reaching, generating := working("modules/a"), working("modules/a")
	reaching.Confined, generating.Generated = false, []string{"main.tf"}
	for _, mode := range []LinkMode{LinkAuto, LinkStore} {
		f := newFixture(t)
		place := func(content files, use ModuleUse) string {
			placements := f.calls(content, use, "x/p", "y/p")
			f.place(mode, Linked, placements...)
			f.verified(placements...)
			return placements[0].Dest
		}
		if got := f.linked(place(monorepo, working("modules/a"))); got != "README.md data/one.txt data/two.txt modules/b/main.tf" {
			t.Errorf("a small package links %s", got)
		}
		if got := f.linked(place(monorepo, generating)); got != "README.md data/one.txt data/two.txt" {
			t.Errorf("with a generated file it links %s", got)
		}
		dest := place(largeMonorepo(), working("modules/a"))
		if got := f.linked(dest); got != "README.md" || !isMissing(filepath.Join(dest, "modules/b")) {
			t.Errorf("a large package links %s, or has an unused directory", got)
		}
		dest = place(largeMonorepo(), reaching)
		if wantFile(t, dest, "data/7.txt", "data"); !isDir(filepath.Join(dest, "data")) {
			t.Error("data is no real directory")
		}
	}
}

func TestWorkingPackageWithOmittedDirsIsVerified(t *testing.T) {
	f := newFixture(t)
	placements := f.calls(largeMonorepo(), working("modules/a"), "x/p", "y/p", "z/p")
	f.place(LinkAuto, Linked, placements...)
	files{"modules/b/main.tf": "another version"}.Write(t, placements[0].Dest)
	f.must(os.Remove(filepath.Join(placements[1].Dest, "modules/a/main.tf")))
	for i, want := range []string{"changed modules/b/main.tf", "missing modules/a/main.tf", "<nil>"} {
		if got := fmt.Sprint(f.store.Verify(t.Context(), placements[i].Dest, placements[i].Snapshot.Digest())); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestForcedWorkingPackageKeepsWhatWasNotPlaced(t *testing.T) {
	f := newFixture(t)
	first := f.calls(files{"main.tf": "old", "gone.tf": "old"}, working("."), "x/p")
	f.place(LinkAuto, Copied, first...)
	added := files{"terraform.tfstate": "state", "keys/id.pem": "key"}
	with(added, files{"main.tf": "edited"}).Write(t, first[0].Dest)
	f.place(LinkAuto, Copied, forced(f.calls(files{"main.tf": "new"}, working("."), "x/p"))...)
	if diff := with(added, files{"main.tf": "new"}).Diff(testserver.ReadFiles(t, first[0].Dest)); diff != "" {
		t.Error(diff)
	}
}
