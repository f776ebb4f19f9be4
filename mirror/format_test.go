package mirror

import (
	"bytes"
	"cmp"
	"errors"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"pgregory.net/rapid"

	"github.com/modfetch/modfetch/dedup"
	"github.com/modfetch/modfetch/getter"
	"github.com/modfetch/modfetch/internal/mirrorformat"
	"github.com/modfetch/modfetch/internal/stage"
	"github.com/modfetch/modfetch/internal/testing/testmirror"
	"github.com/modfetch/modfetch/internal/testing/testserver"
	"github.com/modfetch/modfetch/lock"
)

// The mirror in testdata/v1 is as the first release wrote it. Never change it:
// every later release must read it.
const fixture = "testdata/v1"

var fixtureFiles = fstest.MapFS{
	"main.tf":         {Data: []byte("# A module.\r\n")},
	"same.tf":         {Data: []byte("main.tf"), Mode: fs.ModeSymlink},
	"scripts/café.sh": {Data: []byte("#!/bin/sh\n"), Mode: 0o755},
}

func fixtureEntries() []lock.Entry {
	digest := digestOf(fixtureFiles)
	return []lock.Entry{
		{Source: "example.com/acme/vpc/aws?version=1.2.0", Package: true, Version: "1.2.0", Location: "https://example.com/vpc.zip", Subdir: "scripts", Digest: digest},
		{Source: "git::https://example.com/infra.git//vpc?ref=v1.2.0", Pin: "3f2a9c1d5e7b8a6c4d2e0f1a3b5c7d9e8f6a4b2c", Digest: digest},
	}
}

func digestOf(files fstest.MapFS) dedup.Digest {
	tree := stage.New(nil, stage.Limits{})
	for name, file := range files {
		if file.Mode == fs.ModeSymlink {
			must(0, tree.Symlink(name, string(file.Data)))
		} else {
			must(0, tree.File(name, file.Mode, -1, bytes.NewReader(file.Data)))
		}
	}
	return dedup.Digest(tree.Digest())
}

func fixtureArchive() string {
	return filepath.Join(fixture, mirrorformat.ArchiveName(digestOf(fixtureFiles)))
}

func TestVersion1(t *testing.T) {
	m := must(Open(fixture, Options{}))
	if got := must(m.Index(t.Context())); !slices.Equal(got, fixtureEntries()) {
		t.Errorf("got the entries %v", got)
	}
	if report := must(Verify(t.Context(), m)); states(report) != "present" {
		t.Error(report.Err())
	}

	// These also hold the bytes equal across systems and runs. If an upgrade of
	// the compressor changes them, old mirrors still work: add a second fixture.
	var archive bytes.Buffer
	if err := mirrorformat.Pack(t.Context(), &archive, fixtureFiles, digestOf(fixtureFiles)); err != nil || !bytes.Equal(archive.Bytes(), must(os.ReadFile(fixtureArchive()))) {
		t.Errorf("the archive's bytes changed: %v", err)
	}
	// Package mirrorformat compares what it writes with testmirror's.
	if got := testmirror.Index(fixtureEntries()...); got != testserver.ReadFiles(t, fixture)[mirrorformat.IndexName] {
		t.Errorf("the index's bytes changed:\n%s", got)
	}
}

func TestTarReadsAnArchive(t *testing.T) {
	testserver.Require(t, "tar")
	if got := must(exec.CommandContext(t.Context(), "tar", "-xzOf", fixtureArchive(), "main.tf").Output()); string(got) != "# A module.\r\n" {
		t.Errorf("got %q", got)
	}
}

func TestAnyTreeKeepsItsDigest(t *testing.T) {
	part := rapid.StringOfN(rapid.RuneFrom([]rune("ab-. \\\n=é\u0301😀")), 1, 130, -1).Filter(func(s string) bool { return s != "." && s != ".." })
	rapid.Check(t, func(rt *rapid.T) {
		files := fstest.MapFS{}
		for _, parts := range rapid.SliceOfN(rapid.SliceOfN(part, 1, 4), 0, 12).Draw(rt, "paths") {
			file := &fstest.MapFile{Mode: rapid.SampledFrom([]fs.FileMode{0o644, 0o755, fs.ModeSymlink}).Draw(rt, "mode")}
			if file.Mode == fs.ModeSymlink {
				file.Data = []byte(rapid.SampledFrom([]string{"", "/", "../"}).Draw(rt, "start") + part.Draw(rt, "target"))
			} else {
				file.Data = bytes.Repeat(rapid.SliceOfN(rapid.Byte(), 0, 8).Draw(rt, "content"), rapid.SampledFrom([]int{1, 2, 64, 128, 20000}).Draw(rt, "times"))
			}
			files[strings.Join(parts, "/")+"f"] = file // No directory ends in "f".
		}
		digest := digestOf(files)
		var archive bytes.Buffer
		if err := mirrorformat.Pack(t.Context(), &archive, files, digest); err != nil {
			rt.Fatal(err)
		}
		tree := stage.New(nil, stage.Limits{})
		if _, err := mirrorformat.Unpack(t.Context(), &archive, tree); err != nil || tree.Digest() != string(digest) {
			rt.Fatalf("%s became %s, %v", digest, tree.Digest(), err)
		}
	})
}

func TestEveryDamagedByteIsFound(t *testing.T) {
	sound := must(os.ReadFile(fixtureArchive()))
	spoilt := [][]byte{append(slices.Clone(sound), 0), slices.Concat(sound, sound)}
	for i := range sound {
		flipped := slices.Clone(sound)
		flipped[i] ^= 0xff
		spoilt = append(spoilt, flipped, sound[:i])
	}
	for i, data := range spoilt {
		if _, err := mirrorformat.Unpack(t.Context(), bytes.NewReader(data), stage.New(nil, stage.Limits{})); !errors.Is(err, getter.ErrIntegrity) {
			t.Errorf("case %d of %d: got %v", i, len(spoilt), err)
		}
	}
}

func TestLimits(t *testing.T) {
	report := must(Verify(t.Context(), must(Open(fixture, Options{Limits: getter.Limits{MaxSize: 4}}))))
	if !errors.Is(report.Err(), getter.ErrLimit) {
		t.Errorf("a large package: %v", report.Err())
	}
}

func FuzzArchive(f *testing.F) {
	f.Add(must(os.ReadFile(fixtureArchive())))
	f.Fuzz(func(t *testing.T, data []byte) {
		_, err := mirrorformat.Unpack(t.Context(), bytes.NewReader(data), stage.New(nil, stage.Limits{MaxSize: 1 << 20, MaxEntries: 100}))
		if err != nil && !cmp.Or(errors.Is(err, getter.ErrIntegrity), errors.Is(err, getter.ErrLimit)) {
			t.Fatalf("an error of no kind: %v", err)
		}
	})
}
