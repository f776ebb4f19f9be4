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
	return ModuleUse{Called: []string{dir}, Read: []string{dir}, Working: true, Overwritten: overwritten}
}

func largeMonorepo() files {
	all := with(monorepo, nil)
	for i := range maxWithoutDirLinks {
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

func TestWorkingPackageCarriesNothingThroughALink(t *testing.T) {
	f := newFixture(t)
	large := largeMonorepo()
	first := f.calls(large, working("modules/a"), "x/p", "y/p")
	f.place(LinkAuto, Linked, first...)
	files{"modules/a/terraform.tfstate": "state"}.Write(t, first[0].Dest)

	second := f.calls(large, working("modules/b"), "x/p", "y/p")
	f.store.Place(t.Context(), LinkAuto, second...)
	f.must(errors.Join(second[0].Err, second[1].Err))
	wantFile(t, second[0].Dest, "modules/a/terraform.tfstate", "state")
	if !isMissing(filepath.Join(second[1].Dest, "modules/a/terraform.tfstate")) {
		t.Error("the state reached the other destination")
	}
}

func TestSmallWorkingPackageLinksToNoDirectory(t *testing.T) {
	f := newFixture(t)
	placements := f.calls(monorepo, working("modules/a"), "x/p", "y/p")
	f.place(LinkAuto, Linked, placements...)
	if got := f.linked(placements[0].Dest); got != "README.md data/one.txt data/two.txt modules/b/main.tf" {
		t.Errorf("linked: %s", got)
	}
}

func TestForcedWorkingPackageKeepsOnlyTheToolsState(t *testing.T) {
	f := newFixture(t)
	placements := forced(f.calls(files{"main.tf": "new"}, working("."), "x/p"))
	state := files{"terraform.tfstate": "state", ".terraform/terraform.tfstate": "backend"}
	with(state, files{"main.tf": "old", "gone.tf": "old"}).Write(t, placements[0].Dest)
	f.place(LinkAuto, Copied, placements...)
	if diff := with(state, files{"main.tf": "new"}).Diff(testserver.ReadFiles(t, placements[0].Dest)); diff != "" {
		t.Error(diff)
	}
}

func TestDownloadThroughLinksIsRepaired(t *testing.T) {
	f := newFixture(t)
	large := largeMonorepo()
	first := f.calls(large, working("modules/a"), "x/p", "y/p")
	f.place(LinkAuto, Linked, first...)
	files{"modules/b/main.tf": "another version", "modules/b/new.tf": "new"}.Write(t, first[0].Dest)
	wantFile(t, first[1].Dest, "modules/b/main.tf", "another version")

	second := f.calls(large, working("modules/a"), "x/p", "y/p")
	f.place(LinkAuto, Linked, second...)
	wantFile(t, second[1].Dest, "modules/b/main.tf", "b")
	f.verified(second...)

	files{"modules/b/terraform.tfstate": "state"}.Write(t, first[0].Dest)
	if err := f.try(f.calls(large, working("modules/b"), "x/p")[0]); !errors.Is(err, ErrRefused) {
		t.Errorf("state behind a link gave %v", err)
	}
}
