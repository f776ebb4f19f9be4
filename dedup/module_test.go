package dedup

import (
	"compress/gzip"
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/modfetch/modfetch/getter"
	"github.com/modfetch/modfetch/internal/testing/testserver"
)

var monorepo = files{
	"README.md":                 "read me",
	"modules/a/main.tf":         "a",
	"modules/a/src/run.sh":      testserver.Exec("#!/bin/sh"),
	"modules/a/examples/x/x.tf": "example",
	"modules/b/main.tf":         "b",
	"data/one.txt":              "one",
	"data/two.txt":              "two",
}

// calls returns a placement in ROOT/.terraform/modules/KEY for each "ROOT/KEY".
func (f *fixture) calls(content files, use ModuleUse, names ...string) []*Placement {
	placements := f.at(content, names...)
	for i, p := range placements {
		root, key := filepath.Split(names[i])
		p.Workspace, p.Group, p.Module = f.path(root+".terraform"), root, &use
		p.Dest = filepath.Join(p.Workspace, "modules", key)
	}
	return placements
}

func calling(dirs ...string) ModuleUse { return ModuleUse{Called: dirs} }

// linked returns the names in dest that link into a shared copy.
func (f *fixture) linked(dest string) string {
	var names []string
	for name, content := range testserver.ReadFiles(f, dest) {
		if strings.Contains(content, stateName) {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return strings.Join(names, " ")
}

func (f *fixture) verified(placements ...*Placement) {
	f.Helper()
	for _, p := range placements {
		f.must(f.store.Verify(f.Context(), p.Dest, p.Snapshot.Digest()))
	}
}

func with(base, more files) files {
	all := maps.Clone(base)
	maps.Copy(all, more)
	return all
}

func gzipped(t *testing.T, text string) string {
	t.Helper()
	var zipped strings.Builder
	out := gzip.NewWriter(&zipped)
	_, err := out.Write([]byte(text))
	if err := errors.Join(err, out.Close()); err != nil {
		t.Fatal(err)
	}
	return zipped.String()
}

func TestWhatAModuleUsesIsReal(t *testing.T) {
	const usual = "README.md data modules/a/examples modules/b"
	a := []string{"modules/a"}
	packedChart := gzipped(t, "chart/Chart.yaml\x00")
	for name, c := range map[string]struct {
		more   files
		use    ModuleUse
		linked string
	}{
		"one call":               {use: ModuleUse{Called: a}, linked: usual},
		"the top":                {use: calling("."), linked: "modules"},
		"two calls":              {use: calling("modules/a", "modules/b"), linked: "README.md data modules/a/examples"},
		"a file is read":         {use: ModuleUse{Called: a, Read: []string{"modules/a/../../data/one.txt"}}, linked: "README.md data/two.txt modules/a/examples modules/b"},
		"a directory is read":    {use: ModuleUse{Called: a, Read: []string{"modules/a/."}}, linked: "README.md data modules/b"},
		"a way back out":         {use: ModuleUse{Called: a, Read: []string{"modules/b/../a/main.tf"}}, linked: "README.md data modules/a/examples modules/b/main.tf"},
		"a missing file is read": {use: ModuleUse{Called: a, Read: []string{"modules/a/absent/x"}}, linked: usual},
		"all is read":            {use: ModuleUse{Called: a, Read: []string{"."}}},
		"a read leaves":          {use: ModuleUse{Called: a, Read: []string{"modules/../../x"}}},
		"a linked file":          {files{"modules/a/v.tf": testserver.Link("../../data/v"), "data/v": testserver.Link("one.txt")}, ModuleUse{Called: a}, "README.md data/two.txt modules/a/examples modules/b"},
		"a linked directory":     {files{"modules/a/src/d": testserver.Link("../../../data")}, ModuleUse{Called: a}, "README.md modules/a/examples modules/b"},
		"a call through a link":  {files{"latest": testserver.Link("modules/a")}, calling("latest"), usual},
		"a link that loops":      {files{"modules/a/loop": testserver.Link("loop")}, ModuleUse{Called: a}, usual},
		"a Dockerfile":           {files{"data/Dockerfile.dev": "FROM x"}, ModuleUse{Called: a}, "README.md data/one.txt data/two.txt modules/a/examples modules/b"},
		"a link to a Dockerfile": {files{"Dockerfile": "FROM x", "modules/b/D": testserver.Link("../../Dockerfile")}, ModuleUse{Called: a}, "README.md data modules/a/examples modules/b/main.tf"},
		"a manifest":             {files{"pod.yaml": "apiVersion: v1\nmetadata: {}", "plain.yaml": "a: 1"}, ModuleUse{Called: a}, usual + " plain.yaml"},
		"a stack":                {files{"stack.json": `{"Resources" : {"a": {"Type": "x"}}}`}, ModuleUse{Called: a}, usual},
		"a packed chart":         {files{"a.tgz": packedChart, "a.tar.gz": packedChart, "a.gz": packedChart}, ModuleUse{Called: a}, "README.md a.gz data modules/a/examples modules/b"},
		"a chart":                {files{"data/Chart.yaml": ""}, ModuleUse{Called: a}, "README.md modules/a/examples modules/b"},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			content := with(monorepo, c.more)
			if !f.hasSymlinks {
				c.linked = "" // Each package is a whole copy.
			}
			placements := f.calls(content, c.use, "one/m", "two/m")
			f.store.Place(f.Context(), LinkAuto, placements...)
			for _, p := range placements {
				if got := f.linked(p.Dest); p.Err != nil || got != c.linked || p.Shared != (got != "") {
					t.Fatalf("the links are %q, want %q; shared %t, error %v", got, c.linked, p.Shared, p.Err)
				}
			}
			f.verified(placements...)
			f.place(LinkAuto, Kept, f.calls(content, c.use, "one/m", "two/m")...)

			// The destination alone can restore a snapshot that the cache has lost.
			if !f.hasSymlinks || !hasModes {
				return // The disk has lost a part of the digest.
			}
			staging, err := f.store.Stage(0, 0)
			f.must(err)
			defer staging.Close()
			f.must(getter.AddFS(f.Context(), staging, Files(placements[0].Dest)))
			part := &Part{Want: placements[0].Snapshot.Digest()}
			staging.Publish(f.Context(), part)
			f.must(part.Err)
		})
	}
}

func TestModuleCopiesMoveAndAreCollected(t *testing.T) {
	f := newFixture(t)
	f.needSymlinks()
	count := func(dir string) int {
		found, _ := fs.Glob(os.DirFS(f.path(dir)), filepath.ToSlash(moduleCopies)+"/*"+filesSuffix)
		return len(found)
	}
	want := func(common, own int) {
		t.Helper()
		if count(".") != common || count("one/.terraform/modules") != own {
			t.Fatalf("%d common and %d own copies, want %d and %d", count("."), count("one/.terraform/modules"), common, own)
		}
	}
	use := calling("modules/a")
	f.place(LinkAuto, Linked, f.calls(monorepo, use, "one/m", "one/n")...)
	want(0, 1)
	f.place(LinkAuto, Linked, f.calls(monorepo, use, "one/m", "one/n", "two/m")...)
	want(1, 0)
	if info, err := os.Stat(f.path("two/.terraform/modules/m/README.md")); err != nil || info.Mode()&0o200 == 0 {
		t.Errorf("the shared copy is not writable: %v", err)
	}
	f.place(LinkStore, Linked, f.calls(monorepo, use, "two/m")...)
	want(1, 0)

	next := f.calls(with(monorepo, files{"data/one.txt": "next"}), use, "one/m", "one/n")
	f.place(LinkAuto, Linked, next...)
	f.verified(next...)
	if want(0, 1); !isMissing(f.path(stateName)) {
		t.Errorf("left %q", f.names(stateName))
	}
	f.place(LinkCopy, Copied, f.calls(monorepo, use, "one/m")...)
	want(0, 1)
	f.must(f.remove("one/.terraform/modules/n"))
	f.must(f.remove("one/.terraform/modules/m"))
	if left := f.names("one/.terraform/modules"); len(left) > 0 {
		t.Errorf("left %q", left)
	}
}

func TestEditsThroughAModulesLinksDoNotSpread(t *testing.T) {
	f := newFixture(t)
	f.needSymlinks()
	both := func() []*Placement {
		return append(f.calls(monorepo, calling("modules/a"), "one/m"), f.calls(monorepo, calling("modules/b"), "two/m")...)
	}
	f.place(LinkAuto, Linked, both()...)
	f.edit("one/.terraform/modules/m/modules/b/main.tf", "mine")

	placements := append(both(), f.calls(monorepo, calling("modules/a"), "new/m")...)
	f.verified(placements[1])
	if err := f.store.Verify(f.Context(), placements[0].Dest, placements[0].Snapshot.Digest()); err == nil || err.Error() != "changed modules/b/main.tf" {
		t.Errorf("verify gave %v", err)
	}
	f.store.Place(f.Context(), LinkAuto, placements...)
	if err := placements[0].Err; !errors.Is(err, ErrRefused) || !strings.Contains(err.Error(), "modules/b/main.tf") {
		t.Errorf("got %v", err)
	}
	f.verified(placements[1:]...)
	if err := f.remove("one/.terraform/modules/m"); !errors.Is(err, ErrRefused) {
		t.Errorf("removing gave %v", err)
	}
	f.holds("one/.terraform/modules/m/modules/b", files{"main.tf": "mine"})

	placements = forced(both())
	f.place(LinkAuto, Linked, placements...)
	f.verified(placements...)
}

func TestLostLinksAndCopiesAreRestored(t *testing.T) {
	for _, lost := range []string{stateName, "one/.terraform/modules/" + stateName, "one/.terraform/modules/m/data"} {
		f := newFixture(t)
		f.needSymlinks()
		f.place(LinkAuto, Linked, f.calls(monorepo, calling("modules/a"), "one/m", "two/m")...)
		f.must(os.RemoveAll(f.path(lost)))
		placements := f.calls(monorepo, calling("modules/a"), "one/m", "two/m")
		if f.store.Verify(f.Context(), placements[0].Dest, placements[0].Snapshot.Digest()) == nil {
			t.Errorf("verify passes without %s", lost)
		}
		f.store.Place(f.Context(), LinkAuto, placements...)
		f.must(placements[0].Err)
		f.verified(placements...)
	}
}

func TestNoSharedCopyIsWrittenThroughAPlantedLink(t *testing.T) {
	for _, planted := range []string{stateName, stateName + "/" + moduleCopiesTop, moduleCopies} {
		f := newFixture(t)
		f.needSymlinks()
		files{planted: testserver.Link(f.path("elsewhere")), "elsewhere/mine": ""}.Write(t, f.work)
		f.place(LinkAuto, Copied, f.calls(monorepo, calling("modules/a"), "one/m", "two/m")...)
		if got := f.names("elsewhere"); len(got) != 1 {
			t.Errorf("through %s came %q", planted, got)
		}
	}
}

func TestModulesWithoutSymbolicLinksAreCopies(t *testing.T) {
	f := newFixture(t)
	f.store.symlinkDir = func(string, string) error { return errors.ErrUnsupported }
	if !f.hasJunctions {
		f.store.junction = os.Symlink
	}
	f.place(LinkAuto, Copied, f.calls(monorepo, calling("modules/a"), "one/m", "one/n")...)
	f.holds("one/.terraform/modules/n", monorepo)
}

func TestAliasStaysWhileARecordCannotBeRead(t *testing.T) {
	f := newFixture(t)
	f.needSymlinks()
	f.place(LinkAuto, Linked, f.calls(monorepo, calling("modules/a"), "one/m", "one/n")...)
	f.edit("one/.terraform/modules/.modfetch/m.placed", "modfetch-record 3\n")
	f.must(f.remove("one/.terraform/modules/n"))
	if _, err := os.Stat(f.path("one/.terraform/modules/m/README.md")); err != nil {
		t.Error(err)
	}
}
