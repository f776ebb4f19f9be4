//go:build unix

package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	ts "github.com/modfetch/modfetch/internal/testing/testserver"
)

func TestReleaseIsWhatTarUnpacks(t *testing.T) {
	ts.Require(t, "tar")
	archive, workspace := filepath.Join(t.TempDir(), "release.tar.gz"), t.TempDir()
	r := release{files: 100, size: 1e6}
	w := want{root: "root", name: "call", files: r.write(t, archive)}
	info, err := os.Stat(archive)
	must(t, err)
	if len(w.files) != r.files || info.Size() < 0.9e6 || info.Size() > 1.1e6 {
		t.Errorf("the archive has %d files in %d bytes, want %+v", len(w.files), info.Size(), r)
	}

	dest := filepath.Join(workspace, w.dest())
	must(t, os.MkdirAll(dest, 0o755))
	must(t, exec.Command("tar", "-xzpf", archive, "-C", dest).Run())
	must(t, verifyPreserved(new(checker), workspace, w))

	must(t, os.Chtimes(filepath.Join(dest, "area0", "dir0", "file0"), time.Time{}, releaseTime().Add(time.Second)))
	if err := verifyPreserved(new(checker), workspace, w); err == nil || !strings.Contains(err.Error(), "dir0/file0 has") {
		t.Errorf("a file with another time gave %v", err)
	}
}
