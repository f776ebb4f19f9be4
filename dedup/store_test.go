package dedup

import (
	"bytes"
	"encoding/hex"
	"errors"
	"flag"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"testing/fstest"

	"pgregory.net/rapid"

	"github.com/modfetch/modfetch/getter"
	"github.com/modfetch/modfetch/internal/listing"
	"github.com/modfetch/modfetch/internal/store"
	"github.com/modfetch/modfetch/internal/testing/testserver"
)

func TestMain(m *testing.M) {
	_ = flag.Set("rapid.seed", "1") // The command line overrides it.
	os.Exit(m.Run())
}

func TestSnapshotIsAFileSystem(t *testing.T) {
	f := newFixture(t)
	big := strings.Repeat("0123456789", 60_000)
	snapshot := f.snapshot(files{"a/b/big": big, "a.tf": "", "a/run": testserver.Exec("x"), "link": testserver.Link("a/run")})
	f.must(fstest.TestFS(snapshot, "a/b/big", "a.tf", "a/run", "link"))
	if data, err := fs.ReadFile(snapshot, "a/b/big"); err != nil || string(data) != big {
		t.Errorf("read %d bytes, %v", len(data), err)
	}
}

func TestNamesThatAreNotUTF8(t *testing.T) {
	f := newFixture(t)
	staging, err := f.store.Stage(0, 0)
	f.must(err)
	defer staging.Close()
	f.must(staging.File("caf\xe9/\xff", 0o644, -1, strings.NewReader("x")))
	part := &Part{}
	staging.Publish(t.Context(), part)
	snapshot, err := f.store.Open(part.Digest)
	f.must(err)
	defer snapshot.Close()
	if data, err := fs.ReadFile(snapshot, "caf\xe9/\xff"); err != nil || string(data) != "x" {
		t.Errorf("got %q, %v", data, err)
	}
}

// A pack of format 1 must open in every later release, under the same digest.
func TestPackFormat1(t *testing.T) {
	const digest = Digest("mf1:c41e0769bd0b9ae96677dad0e98d8cfbe7f2a0b28285d4de775fb380757c800d")
	pack, _ := hex.DecodeString("6f6e6574776f066602617692c3ad3540bb803c020b3aee66cd8887123234ea0c6e7143c0add73ff431ed0200067806622f633fc4ccfe74" +
		"5870e2c0d99f71f30ff0656c8dedd41cc1d7d3d376b0dbe685e2f30206066c026c026100000000000000066d667061636b310a")
	f := newFixture(t)
	files{"snapshots/" + digest.Hex(): string(pack)}.Write(t, f.store.dir())
	snapshot, err := f.store.Open(digest)
	f.must(err)
	defer snapshot.Close()
	f.place(LinkAuto, Copied, &Placement{Snapshot: snapshot, Dest: f.path("d")})
	f.holds("d", files{"a": "one", "b/c": testserver.Exec("two"), "l": testserver.Link("a")})
}

func TestAnyDamageToAPackIsFound(t *testing.T) {
	f := newFixture(t)
	digest := f.digest(v1)
	path := f.store.snapshots.PackPath(store.Digest(digest))
	sound, err := os.ReadFile(path)
	f.must(errors.Join(err, os.Chmod(path, 0o644)))
	for i := range sound {
		flipped := bytes.Clone(sound)
		flipped[i] ^= 0x10
		for _, data := range [][]byte{flipped, sound[:i]} {
			f.must(os.WriteFile(path, data, 0o644))
			if err := f.store.Audit(t.Context(), digest); !errors.Is(err, getter.ErrIntegrity) {
				t.Fatalf("damage at byte %d of %d: got %v", i, len(data), err)
			}
		}
	}
}

func FuzzRecord(f *testing.F) {
	f.Add(record{links: []string{"a/b"}, versions: []version{{digest: "d", private: true, clone: "c", refs: "r", files: listing.Listing{{Path: "\xff\n", Kind: 'f'}}}}}.encode())
	path := filepath.Join(f.TempDir(), "record")
	read := func(t *testing.T, data []byte) record {
		if err := os.WriteFile(path, data, 0o666); err != nil {
			t.Fatal(err)
		}
		got, _ := readRecord(path)
		return got
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		if once := read(t, data).encode(); !bytes.Equal(once, read(t, once).encode()) {
			t.Errorf("%q does not survive", once)
		}
	})
}

func TestVerifyNamesFilesWithAndWithoutTheCache(t *testing.T) {
	f := newFixture(t)
	content := maps.Clone(v1)
	if !f.hasSymlinks {
		delete(content, "alias.tf") // Only the cache would know that its copy stands for a link.
	}
	placements := f.at(content, "copy", "link", "twin")
	f.place(LinkAuto, Copied, placements[0])
	f.place(LinkAuto, f.repeat(), placements[1:]...)
	digest := placements[0].Snapshot.Digest()
	f.must(placements[0].Snapshot.Close()) // Windows cannot delete an open one.
	for _, dest := range []string{"copy", "link"} {
		f.must(f.store.Verify(t.Context(), f.path(dest), digest))
		f.edit(dest+"/main.tf", "edited")
		f.edit(dest+"/more/x", "")
		f.must(errors.Join(os.Remove(f.path(dest+"/old.tf")), os.Chmod(f.path(dest+"/sub/run.sh"), 0o644)))
	}
	edited := &Drift{Changed: []string{"main.tf", "sub/run.sh"}, Missing: []string{"old.tf"}, Extra: []string{"more/x"}}
	if !hasModes {
		edited.Changed = []string{"main.tf"}
	}
	for range 2 {
		for dest, want := range map[string]*Drift{"copy": edited, "link": edited, "absent": {Absent: true}} {
			if got, _ := errors.AsType[*Drift](f.store.Verify(t.Context(), f.path(dest), digest)); !reflect.DeepEqual(got, want) {
				t.Errorf("%s: got %#v", dest, got)
			}
		}
		f.must(f.store.Delete(digest))
	}
}

// Whatever files and links a getter writes, in whatever order: the destination
// has the snapshot's digest, nothing is written beside it, and no link in it
// leads out.
func TestAnyLayoutStaysInsideAndKeepsItsDigest(t *testing.T) {
	f := newFixture(t)
	steps := func(of ...string) *rapid.Generator[string] {
		return rapid.Map(rapid.SliceOfN(rapid.SampledFrom(of), 1, 3), func(parts []string) string { return strings.Join(parts, "/") })
	}
	rapid.Check(t, func(r *rapid.T) {
		f.work = t.TempDir()
		outside := files{"a": "outside", "in/b": "outside", "in/ner/c": "outside"}
		outside.Write(t, f.work)
		staging, err := f.store.Stage(0, 1000)
		f.must(err)
		defer staging.Close()
		for range rapid.IntRange(1, 14).Draw(r, "entries") {
			name := steps("a", "b", "c").Draw(r, "name")
			if rapid.Bool().Draw(r, "link") {
				_ = staging.Symlink(name, steps("a", "b", "c", "..", "..", ".", f.work).Draw(r, "target")) // A clash is refused.
			} else {
				_ = staging.File(name, fs.FileMode(rapid.IntRange(0, 0o777).Draw(r, "mode")), -1, strings.NewReader(name))
			}
		}
		part := &Part{Subdir: rapid.SampledFrom([]string{"", "", "a", "b/c"}).Draw(r, "subdir")}
		if staging.Publish(t.Context(), part); part.Err != nil {
			r.Skip("no such subdirectory")
		}
		snapshot, err := f.store.Open(part.Digest)
		f.must(err)
		defer snapshot.Close()
		dest := f.path("in/ner/dest")
		f.must(f.try(&Placement{Snapshot: snapshot, Dest: dest}))

		placed, err := listFiles(t.Context(), dest)
		f.must(err)
		f.must(f.store.Verify(t.Context(), dest, part.Digest))
		if f.hasSymlinks && hasModes && placed.Digest() != string(part.Digest) {
			r.Fatalf("placed %v", placed)
		}
		root, err := os.OpenRoot(dest)
		f.must(err)
		for _, entry := range placed {
			if _, err := root.Stat(entry.Path); err != nil && strings.Contains(err.Error(), "escapes") {
				r.Fatalf("%s -> %s leads out", entry.Path, entry.Target)
			}
		}
		f.must(root.Close())
		f.must(f.remove("in/ner/dest"))
		f.holds(".", outside)
	})
}
