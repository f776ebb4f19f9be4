package store

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/modfetch/modfetch/internal/fault"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// smallKeeper returns a keeper that keeps one pack and one staging open.
func smallKeeper(t *testing.T, s Store) *Keeper {
	t.Helper()
	k := NewKeeper(s)
	k.freePacks, k.freeStagings = 1, 1
	t.Cleanup(func() { check(t, k.Close()) })
	return k
}

// publishAll stages a package for each text, all at once, and then publishes its directory
// "sub", which has the text in "own" and a file that all have.
func publishAll(t *testing.T, k *Keeper, texts ...string) (digests []Digest) {
	t.Helper()
	var stagings []*Staging
	for i, text := range texts {
		staging, err := k.Stage(k.TempDir(), 0, 0)
		check(t, err)
		stagings = append(stagings, staging)
		check(t, staging.File("sub/common", 0o644, -1, strings.NewReader("in every package")))
		check(t, staging.File("sub/own", 0o644, -1, strings.NewReader(text)))
		// With more outside it, the part is copied to a pack of its own.
		check(t, staging.File("outside", 0o644, -1, strings.NewReader(strings.Repeat("x", i%2*100))))
	}
	for _, staging := range stagings {
		part := &Part{Subdir: "sub"}
		staging.Publish(t.Context(), part)
		check(t, errors.Join(part.Err, staging.Close()))
		digests = append(digests, part.Digest)
	}
	return digests
}

func TestKeptSnapshotsOutliveTheirPacks(t *testing.T) {
	s := Store(t.TempDir())
	var texts []string
	for i := range 2 * maxInMemory {
		texts = append(texts, fmt.Sprint("text ", i))
	}
	publisher, finder := smallKeeper(t, s), smallKeeper(t, s)
	finder.freePacks = 0 // Windows cannot remove a pack that was opened by its name.
	digests := publishAll(t, publisher, texts...)
	for _, digest := range digests {
		_, err := finder.Keep(t.Context(), digest)
		check(t, errors.Join(err, s.Remove(digest)))
	}
	for _, k := range []*Keeper{publisher, finder} {
		if k.spill == nil {
			t.Error("nothing was spilled")
		}
		for i, digest := range digests {
			snapshot := k.Kept(digests[0]).KeptWith(digest)
			read, err := fs.ReadFile(snapshot, "own")
			var copied bytes.Buffer
			check(t, errors.Join(err, snapshot.CopyTo(t.Context(), &copied, snapshot.Listing().Find("own"))))
			if string(read) != texts[i] || copied.String() != texts[i] {
				t.Errorf("read %q and copied %q, want %q", read, &copied, texts[i])
			}
		}
	}
	if left, _ := filepath.Glob(filepath.Join(string(s), "*", "*")); len(left) > 0 {
		t.Errorf("left %q", left)
	}
}

// Content in memory is shared by its hash, so damage must neither hide behind a sound
// snapshot nor spread to one.
func TestDamageToContentThatSnapshotsShare(t *testing.T) {
	s := Store(t.TempDir())
	publisher := smallKeeper(t, s)
	digests := publishAll(t, publisher, "sound", "damaged", "damaged alike")
	check(t, publisher.Close())
	for _, digest := range digests[1:] {
		pack, err := os.ReadFile(s.PackPath(digest))
		check(t, err)
		check(t, os.WriteFile(s.PackPath(digest), bytes.Replace(pack, []byte("every"), []byte("EVERY"), 1), 0o666))
	}
	for _, order := range [][]int{{0, 1, 2}, {1, 2, 0}} {
		k := smallKeeper(t, s)
		for _, i := range order {
			if _, err := k.Keep(t.Context(), digests[i]); errors.Is(err, fault.ErrIntegrity) != (i > 0) {
				t.Fatalf("in the order %v, snapshot %d gave %v", order, i, err)
			}
		}
		sound := k.Kept(digests[0])
		var copied bytes.Buffer
		check(t, sound.CopyTo(t.Context(), &copied, sound.Listing().Find("common")))
		if copied.String() != "in every package" {
			t.Errorf("in the order %v, copied %q", order, &copied)
		}
	}
}
