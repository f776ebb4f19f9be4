package dedup

import (
	"errors"
	"io/fs"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/modfetch/modfetch/internal/testing/testserver"
)

func (f *fixture) keeping(content files, globs ...string) *Placement {
	p := f.at(content, "d")[0]
	p.Keep = &Keep{Globs: globs}
	return p
}

func (f *fixture) merging(owner string, content files) *Placement {
	p := f.at(content, "d")[0]
	p.Owner = owner
	return p
}

func (f *fixture) uninstall(p Placement) error {
	p.Dest = f.path("d")
	f.store.Uninstall(f.Context(), &p)
	return p.Err
}

// has compares d, apart from the records in it, with the union of parts.
func (f *fixture) has(parts ...files) {
	f.Helper()
	want, got := files{}, testserver.ReadFiles(f, f.path("d"))
	for _, part := range parts {
		maps.Copy(want, f.asPlaced(part))
	}
	maps.DeleteFunc(got, func(name, _ string) bool { return strings.HasPrefix(name, stateName+"/") })
	if diff := want.Diff(got); diff != "" {
		f.Fatal(diff)
	}
}

// refuses expects an error that has text, and that no file changes.
func (f *fixture) refuses(text string, placements ...*Placement) {
	f.Helper()
	before := f.readAll()
	f.store.Place(f.Context(), LinkAuto, placements...)
	for _, p := range placements {
		if p.Err == nil || !strings.Contains(p.Err.Error(), text) {
			f.Fatalf("got %v, want an error with %q", p.Err, text)
		}
	}
	if diff := before.Diff(f.readAll()); diff != "" {
		f.Fatal(diff)
	}
}

func TestKeptFilesSurviveUpgradesAndRemoval(t *testing.T) {
	f := newFixture(t)
	f.place(LinkAuto, Copied, f.at(v1, "d")...)
	mine := files{"data/db": "rows", "sub/__pycache__/run.pyc": "code"}
	mine.Write(t, f.path("d"))
	f.refuses("extra", f.at(v2, "d")...)

	upgrade := f.keeping(v2, "./data/", "**/__pycache__")
	f.place(LinkStore, Copied, upgrade)
	f.has(v2, mine)
	check := &Verification{Dest: upgrade.Dest, Digest: upgrade.Snapshot.Digest(), Keep: upgrade.Keep}
	f.store.VerifyAll(t.Context(), check)
	f.must(check.Err)
	if _, err := fs.Stat(Files(upgrade.Dest), "main.tf"); err != nil || !Placed(upgrade.Dest) {
		t.Fatalf("it does not count as placed: %v", err)
	}
	if listed, _ := fs.Glob(Files(upgrade.Dest), "da*"); len(listed) != 0 {
		t.Errorf("Files lists %v", listed)
	}

	// The globs need not be given again, and force does not override them.
	f.edit("d/main.tf", "edited")
	f.edit("d/notes", "added")
	f.refuses("changed main.tf; extra notes", f.at(v1, "d")...)
	f.store.VerifyAll(t.Context(), check)
	if check.Err == nil || check.Err.Error() != "changed main.tf; extra notes" {
		t.Errorf("verify found %v", check.Err)
	}
	if err := f.uninstall(Placement{}); !errors.Is(err, ErrRefused) {
		t.Fatalf("removing edits gave %v", err)
	}
	f.place(LinkAuto, Copied, forced(f.at(v1, "d"))...)
	f.has(v1, mine)
	f.place(LinkAuto, Kept, f.at(v1, "d")...)

	f.must(f.uninstall(Placement{}))
	f.has(mine)
	if got := f.names("."); !slices.Equal(got, []string{"d"}) {
		t.Errorf("left %v", got)
	}
	f.place(LinkAuto, Copied, f.keeping(v2, "data", "**/*.pyc"))
	f.has(v2, mine)
}

func TestKeptDefaultIsPlacedOnlyWhileAbsent(t *testing.T) {
	f := newFixture(t)
	one, two := files{"tool": "1", "etc/conf": "1"}, files{"tool": "2", "etc/conf": "2", "etc/new": "2"}
	f.place(LinkAuto, Copied, f.keeping(one, "etc/**"))
	f.has(one)
	f.place(LinkAuto, Copied, f.keeping(two, "etc/**"))
	f.has(two, files{"etc/conf": "1"})
	f.must(os.Remove(f.path("d/etc/conf")))
	f.place(LinkAuto, Copied, f.keeping(two, "etc/**"))
	f.has(two)
	f.must(f.uninstall(Placement{}))
	f.has(files{"etc/conf": "2", "etc/new": "2"})
}

func TestKeepTurnsASharedLinkIntoADirectory(t *testing.T) {
	f := newFixture(t)
	f.needSymlinks()
	f.place(LinkAuto, Linked, f.at(v2, "d", "e")...)
	f.refuses("shared copy", f.merging("a", v1))
	f.place(LinkAuto, Copied, f.keeping(v2, "data"))
	f.edit("d/data", "rows")
	f.holds("e", v2)
}

func TestForceLosesNothingThatIsKept(t *testing.T) {
	f := newFixture(t)
	f.place(LinkAuto, Copied, f.keeping(v1, "**/*.db"))
	f.edit("d/sub/my.db", "rows")
	f.refuses("sub is a directory", forced(f.at(files{"sub": "a file"}, "d"))...)
	file := forced(f.at(files{"one": "file"}, "d"))[0]
	file.File = true
	f.refuses("cannot be replaced as a whole", file)
}

func TestFileDoesNotReplaceAPopulatedDirectory(t *testing.T) {
	f := newFixture(t)
	f.edit("d/notes", "mine")
	file := forced(f.at(files{"one": "file"}, "d"))[0]
	file.File = true
	f.refuses("is a directory that holds files", file)
}

func TestBadGlobsAreRefused(t *testing.T) {
	f := newFixture(t)
	for _, glob := range []string{"", ".", "..", "a/../../b", "/etc", "[a", "{a", strings.Repeat("a", 5000)} {
		f.refuses("is not a pattern", f.keeping(v1, glob))
	}
}

func TestMergedSourcesTouchOnlyTheirOwn(t *testing.T) {
	f := newFixture(t)
	mine := files{"notes": "mine", "bin/mine": "mine"}
	mine.Write(t, f.path("d"))
	f.must(os.Mkdir(f.path("d/empty"), 0o777))
	a1 := files{"bin/a": "1", "share/a/old": "1", "empty/a": "1", "LICENSE": "same", "turns/dir": "1", "file": "1"}
	a2 := files{"bin/a": "2", "share/a2": "2", "LICENSE": "same", "turns": "2", "file/dir": "2"}
	b := files{"bin/b": "1", "share/b": "1", "LICENSE": "same"}
	f.place(LinkStore, Copied, f.merging("a", a1), f.merging("b", b))
	f.has(mine, a1, b)
	upgrade := f.merging("a", a2)
	f.place(LinkAuto, Copied, upgrade)
	f.has(mine, a2, b)
	f.place(LinkAuto, Kept, f.merging("a", a2), f.merging("b", b))
	check := &Verification{Dest: upgrade.Dest, Digest: upgrade.Snapshot.Digest(), Owner: "a"}
	f.store.VerifyAll(t.Context(), check)
	f.must(check.Err)

	if err := f.uninstall(Placement{}); err == nil || !strings.Contains(err.Error(), `"a", "b"`) {
		t.Fatalf("removing without a name gave %v", err)
	}
	if err := f.uninstall(Placement{Owner: "c"}); !errors.Is(err, fs.ErrNotExist) {
		t.Fatalf("removing an unknown name gave %v", err)
	}
	f.must(f.uninstall(Placement{Owner: "a"}))
	f.has(mine, b)
	f.store.VerifyAll(t.Context(), check)
	if check.Err == nil || check.Err.Error() != "missing bin/a, file/dir, share/a2 and 1 more" {
		t.Errorf("verify found %v", check.Err)
	}
	f.must(f.uninstall(Placement{}))
	if got := f.names("d"); !slices.Equal(got, []string{"bin", "empty", "notes"}) {
		t.Errorf("left %v", got)
	}
	if err := f.uninstall(Placement{Force: true}); !errors.Is(err, ErrRefused) {
		t.Fatalf("removing the user's directory gave %v", err)
	}
}

func TestRemovingTheLastMergedSourceRemovesADirectoryMadeForIt(t *testing.T) {
	f := newFixture(t)
	f.place(LinkAuto, Copied, f.merging("a", v1))
	f.place(LinkAuto, Copied, f.merging("b", files{"sub/b": "b"}))
	f.must(f.uninstall(Placement{Owner: "a"}))
	f.must(f.uninstall(Placement{Owner: "b"}))
	if got := f.names("."); len(got) > 0 {
		t.Errorf("left %v", got)
	}
}

func TestClashesAreRefusedBeforeAnythingIsWritten(t *testing.T) {
	f := newFixture(t)
	files{"notes": "mine", "dir/mine": "mine"}.Write(t, f.path("d"))
	f.place(LinkAuto, Copied, f.merging("a", files{"tool": "a"}))

	f.refuses("overwrite: notes", f.merging("b", files{"new": "b", "notes": "b"}))
	f.refuses("overwrite: notes", f.merging("b", files{"new": "b", "notes": "mine"}))
	f.refuses("overwrite: notes", f.merging("a", files{"tool": "a", "notes": "mine"}))
	f.refuses("overwrite: notes", f.merging("b", files{"notes/b": "b"}))
	f.refuses(`tool (of "a")`, f.merging("b", files{"tool": "b"}))
	f.refuses("dir is a directory", forced([]*Placement{f.merging("b", files{"dir": "b"})})...)
	f.refuses("keeps its records", f.merging("b", files{".modfetch/x.merged": "b"}))
	f.refuses("both have", f.merging("b", files{"new": "b"}), f.merging("c", files{"new": "c"}))
	f.refuses("both have", f.merging("b", files{"new": "b"}), f.merging("c", files{"new/c": "c"}))
	f.refuses("both have", f.merging("b", files{"inner/b": "b"}), f.at(v2, "d/inner")[0])
	f.refuses("two sources are merged", f.merging("b", v1), f.merging("b", v2))
	f.edit("d/tool", "edited")
	f.refuses("changed tool", f.merging("a", files{"other": "a"}))

	// A file that was taken by force is not removed with the source that lost it.
	f.place(LinkAuto, Copied, forced([]*Placement{f.merging("b", files{"tool": "b"})})...)
	f.must(f.uninstall(Placement{Owner: "a"}))
	f.has(files{"notes": "mine", "dir/mine": "mine", "tool": "b"})
}

func TestMergeWritesThroughNoLink(t *testing.T) {
	f := newFixture(t)
	f.needSymlinks()
	linked := files{"lib": testserver.Link("lib64"), "lib64/a": "1"}
	f.place(LinkAuto, Copied, f.merging("a", linked))
	f.refuses("lib is a link", forced([]*Placement{f.merging("b", files{"lib/b": "b"})})...)
	f.refuses("a merged source has placed", f.at(v2, "d/lib/b")...)

	unlinked := files{"lib/b": "2", "lib64/a": "2"}
	f.place(LinkAuto, Copied, f.merging("a", unlinked))
	f.has(unlinked)
	f.place(LinkAuto, Copied, f.merging("a", linked))
	f.has(linked)

	// The user moves a directory of the source away, and links to it.
	f.must(os.Rename(f.path("d/lib64"), f.path("moved")))
	f.must(os.Symlink("../moved", f.path("d/lib64")))
	f.must(f.uninstall(Placement{}))
	f.holds("moved", files{"a": "1"})
}

func TestMergeWithoutItsRecord(t *testing.T) {
	f := newFixture(t)
	f.place(LinkAuto, Copied, f.merging("a", v2))
	f.must(os.RemoveAll(f.path("d/" + stateName)))
	f.place(LinkAuto, Kept, f.merging("a", v2))

	// A record that names a file outside is ignored.
	f.edit("outside", "two")
	path := mergedSite(f.path("d"), "a").record
	text, err := os.ReadFile(path)
	f.must(err)
	f.must(os.WriteFile(path, []byte(strings.Replace(string(text), `"main.tf"`, `"../outside"`, 1)), 0o666))
	if err := f.uninstall(Placement{Force: true}); !errors.Is(err, ErrRefused) || isMissing(f.path("outside")) {
		t.Errorf("a forged record gave %v", err)
	}
}

func TestMergeWhereLinksCannotBeMade(t *testing.T) {
	f := newFixture(t)
	f.store.symlink = func(*os.Root, string, string) error { return errors.ErrUnsupported }
	p := f.merging("a", v1)
	f.place(LinkAuto, Copied, p)
	f.place(LinkAuto, Kept, f.merging("a", v1))
	f.has(v1, files{"alias.tf": "one"})
	check := &Verification{Dest: p.Dest, Digest: p.Snapshot.Digest(), Owner: "a"}
	f.store.VerifyAll(t.Context(), check)
	f.must(check.Err)
}

func TestLinkOfAPackageIsNotFollowed(t *testing.T) {
	f := newFixture(t)
	f.needSymlinks()
	f.place(LinkAuto, Copied, f.at(files{"lib": testserver.Link("lib64"), "lib64/main.tf": "two", "lib64/new/deep/file": "x"}, "d")...)
	for owner, text := range map[string]string{"": "did not make it", "a": "a package has placed"} {
		p := f.at(v2, "d/lib")[0]
		p.FollowLink, p.Owner = true, owner
		f.refuses(text, p)
	}
}

func TestLinkToADirectoryStays(t *testing.T) {
	f := newFixture(t)
	f.needSymlinks()
	f.must(os.MkdirAll(f.path("disk/real"), 0o777))
	f.must(os.Symlink("disk/real", f.path("d")))
	following := func(content files) *Placement {
		p := f.at(content, "d")[0]
		p.FollowLink = true
		return p
	}
	for _, content := range []files{v1, v2} {
		p := following(content)
		p.Force = true
		f.place(LinkStore, Copied, p)
		f.holds("disk/real", content)
		f.must(f.store.Verify(t.Context(), p.Dest, p.Snapshot.Digest()))
	}
	f.must(f.uninstall(Placement{FollowLink: true}))
	f.holds("d", files{})

	// Force empties no directory of the user's through a link.
	f.edit("disk/real/notes", "mine")
	f.refuses("did not make it", following(v2))
	f.place(LinkAuto, Copied, forced([]*Placement{following(v2)})...)
	f.holds("disk/real", files{"notes": "mine"})
}
