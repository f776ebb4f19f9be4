package dedup

import (
	"errors"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/modfetch/modfetch/internal/testing/testserver"
	"github.com/modfetch/modfetch/warning"
)

func (f *fixture) warned(p *Placement, kind warning.Kind, text string) {
	f.Helper()
	if got := p.TypedWarnings(); len(got) != 1 || got[0].Kind != kind || !strings.Contains(got[0].Text, text) {
		f.Fatalf("warned of %v, want %s with %q", got, kind, text)
	}
}

// newPrefix makes d as /usr/local is on Debian, with a bin that lies elsewhere.
func newPrefix(t *testing.T) *fixture {
	f := newFixture(t)
	f.needSymlinks()
	files{"d/share/man/mine": "mine", "d/man": testserver.Link("share/man"), "far/bin/mine": "mine"}.Write(t, f.work)
	f.must(os.Symlink(f.path("far/bin"), f.path("d/bin")))
	return f
}

func TestMergeFollowsTheUsersLinks(t *testing.T) {
	f := newPrefix(t)
	f.place(LinkAuto, Copied, f.merging("a", files{"man/man1/a": "1", "bin/a": "1", "bin/old": "1"}))
	f.holds("far/bin", files{"mine": "mine", "a": "1", "old": "1"})
	f.refuses(`share/man/man1/a (of "a")`, f.merging("b", files{"share/man/man1/a": "b"}))
	f.refuses("two paths of the source", f.merging("b", files{"share/man/b": "1", "man/b": "2"}))
	f.refuses("would not lead where it should", f.merging("b", files{"lib/b": "b", "bin/b": testserver.Link("../lib/b")}))

	f.place(LinkAuto, Copied, f.merging("a", files{"share/man/man1/a": "2", "bin/a": "2"}))
	f.holds("d/share/man", files{"mine": "mine", "man1/a": "2"})
	f.must(f.uninstall(Placement{}))
	f.holds("far/bin", files{"mine": "mine"})
	f.holds("d/man/", files{"mine": "mine"})
}

func TestMergeFollowsNoOtherLink(t *testing.T) {
	f := newPrefix(t)
	f.place(LinkAuto, Copied, f.merging("a", files{"lib": testserver.Link("share"), "bin/a": "1"}))
	f.must(os.MkdirAll(f.path("d/.git/hooks"), 0o777))
	for _, target := range []string{"lib", "lib/man", ".git/hooks", stateName, "absent", "link", "bin/mine"} {
		f.edit("d/link", testserver.Link(target))
		f.refuses("link is a link", forced([]*Placement{f.merging("b", files{"link/b": "b"})})...)
	}

	// Without its record, a package's link would pass for the user's.
	path := mergedSite(f.path("d"), "a").record
	text, err := os.ReadFile(path)
	f.must(errors.Join(err, os.Truncate(path, 0)))
	f.refuses("is damaged", f.merging("b", files{"lib/b": "b"}))
	f.must(os.WriteFile(path, text, 0o666))

	// The link now leads to the user's own copy.
	f.edit("copy/a", "1")
	f.edit("d/bin", testserver.Link("../copy"))
	f.refuses("has appeared or changed", forced([]*Placement{f.merging("a", files{"bin/a": "2"})})...)
	f.must(f.uninstall(Placement{Force: true}))
	f.holds("copy", files{"a": "1"})
}

func TestEscapingLinkBehindTheUsersLinkIsNotFollowed(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("a package's absolute links are Unix paths")
	}
	f := newPrefix(t)
	escaping := func(name string) *Placement {
		content := files{name: testserver.Link(filepath.ToSlash(f.path("far")))}
		return &Placement{Snapshot: f.unpacked(content, 1), Dest: f.path("d"), Owner: "a"}
	}
	f.refuses("would not lead where it should", escaping("bin/out"))
	f.place(LinkAuto, Copied, escaping("man/out"))
	f.refuses("a package has placed", f.merging("b", files{"share/man/out/b": "b"}))
	f.refuses("a package has placed", f.merging("a", files{"share/man/out/b": "b"}))
	f.refuses("a merged source has placed", f.at(v2, "d/share/man/out/b")...)

	f.place(LinkAuto, Copied, escaping("share/man/out"))
	f.refuses("a package has placed", f.merging("b", files{"man/out/b": "b"}))
	f.refuses("a merged source has placed", f.at(v2, "d/man/out/b")...)
}

func TestOneRunCanHandAFileOver(t *testing.T) {
	f := newFixture(t)
	f.place(LinkAuto, Copied, f.merging("a", files{"a": "1", "moves": "1", "both": "1", "goes": "1"}), f.merging("b", files{"both": "1", "goes": "1"}))
	f.edit("d/moves", "edited")
	a, b := files{"a": "2", "both": "2"}, files{"moves": "2", "both": "2"}
	giver, taker := f.merging("a", a), f.merging("b", b)
	f.store.Place(t.Context(), LinkAuto, giver, taker)
	if !errors.Is(giver.Err, ErrSkipped) || !errors.Is(taker.Err, ErrRefused) {
		t.Fatalf("got %v and %v", giver.Err, taker.Err)
	}
	f.edit("d/moves", "1")
	f.place(LinkAuto, Copied, f.merging("a", a), f.merging("b", b))
	f.has(a, b)
}

func TestGuessedUpgradeIsSaidAloudOrRefused(t *testing.T) {
	f := newFixture(t)
	guessed := func(address string, content files) *Placement {
		p := f.merging("tool-VERSION", content)
		p.GuessedFrom = address
		return p
	}
	f.place(LinkAuto, Copied, guessed("tool-1.0", v2))
	f.refuses("another version of tool-1.0", guessed("tool-1.1", files{"unrelated": "1"}))
	upgrade := guessed("tool-2.0", files{"main.tf": "three"})
	f.place(LinkAuto, Copied, upgrade)
	f.warned(upgrade, warning.SourceReplaced, "tool-1.0")
	// The same address may come to hold anything.
	f.place(LinkAuto, Copied, guessed("tool-2.0", files{"unrelated": "1"}))
}

func TestForceSparesWhatAnotherSourceKeeps(t *testing.T) {
	f := newFixture(t)
	keeper := f.merging("a", files{"tool": "a"})
	keeper.Keep = &Keep{Globs: []string{"data"}}
	f.place(LinkAuto, Copied, keeper)
	f.edit("d/data/db", "rows")
	f.refuses(`"a" keeps it`, forced([]*Placement{f.merging("b", files{"data/db": "b"})})...)
	f.refuses("sources are merged", forced([]*Placement{f.at(v2, "d")[0]})...)
	f.refuses("sources are merged", forced([]*Placement{f.keeping(v2, "logs")})...)
}

func TestMergingIntoWhatWasPlacedWhole(t *testing.T) {
	f := newFixture(t)
	f.place(LinkAuto, Copied, f.keeping(v2, "data"))
	f.edit("d/data/db", "rows")
	f.refuses("keeps it", forced([]*Placement{f.merging("b", files{"data/db": "b"})})...)
	f.place(LinkAuto, Copied, f.merging("b", files{"plugin": "b"}))
	f.must(f.uninstall(Placement{Force: true}))
	f.has(v2, files{"data/db": "rows"})

	// The same version turns into a merged source, with its directories and its globs.
	f.place(LinkAuto, Kept, f.merging("a", v2))
	f.place(LinkAuto, Copied, f.merging("a", files{"new": "a file", "data/db": "default"}))
	f.must(f.uninstall(Placement{}))
	f.has(files{"data/db": "rows"})
	if Placed(f.path("d")) {
		t.Error("a record is left")
	}
}

func TestForceNeedsToKnowWhatIsKept(t *testing.T) {
	f := newFixture(t)
	f.place(LinkAuto, Copied, f.keeping(v2, "data"))
	f.edit("d/data/db", "rows")
	f.must(os.Truncate(siteBeside(f.path("d")).record, 0))
	f.refuses("is damaged", forced(f.at(v1, "d"))...)
	f.place(LinkAuto, Copied, forced([]*Placement{f.keeping(v1, "data")})...)
	f.has(v1, files{"data/db": "rows"})
}

func TestRestoringADeletedFileIsSaidAloud(t *testing.T) {
	f := newFixture(t)
	f.place(LinkAuto, Copied, f.merging("a", v2))
	f.must(os.Remove(f.path("d/main.tf")))
	again := f.merging("a", v2)
	f.place(LinkAuto, Copied, again)
	f.warned(again, warning.FilesRestored, "main.tf")
}

func TestUpgradeOfTimesAloneIsRepeatedUnlessItWasSwappedIn(t *testing.T) {
	f := newFixture(t)
	at := func(seconds int64) *Placement {
		return &Placement{Snapshot: f.unpacked(v2, seconds), Dest: f.path("d")}
	}
	f.place(LinkAuto, Copied, at(1000))
	// This leaves what a kill just before the swap does.
	exchange, path := f.store.exchange, recordOf(f.path("d"))
	var beforeSwap []byte
	f.store.exchange = func(string, string) (err error) {
		beforeSwap, err = os.ReadFile(path)
		return err
	}
	f.place(LinkAuto, Copied, at(2000))
	f.must(os.WriteFile(path, beforeSwap, 0o666))
	f.store.exchange = exchange

	f.place(LinkAuto, Copied, at(2000))
	f.place(LinkAuto, Kept, at(2000))
	if info, err := os.Stat(f.path("d/main.tf")); err != nil || !info.ModTime().Equal(time.Unix(2000, 0)) {
		t.Errorf("got %v, %v", info, err)
	}
}

// A record may have come with a checkout, or be damaged.
func FuzzRecordLine(f *testing.F) {
	for _, line := range []string{`owner "a"`, `address "b"`, `updating ""`, `followed "a\x00b"`, `keep "**"`, `made ""`, `detail "d 755 1 a"`, `detail "h b\x00a"`} {
		f.Add(line)
	}
	f.Fuzz(func(t *testing.T, line string) {
		r := record{versions: []version{{digest: unknownDetails}}}
		if !r.parseLine(line) || !r.isConfined() {
			return
		}
		var again record
		for _, line := range strings.Split(strings.TrimSuffix(string(r.encode()), "\n"), "\n")[1:] {
			if !again.parseLine(line) {
				t.Fatalf("%q was written, and cannot be read", line)
			}
		}
	})
}
