package dirhash

import (
	"bytes"
	"crypto/sha256"
	"io"
	"os"
	"path/filepath"
	"slices"
	"testing"
)

func TestCheckpointsCannotVouchForAnotherFile(t *testing.T) {
	data := make([]byte, 2*checkpointInterval+1000)
	want, points, err := Copy(t.Context(), io.Discard, bytes.NewReader(data))
	if err != nil || want != sha256.Sum256(data) || len(points.Points) != 2 {
		t.Fatalf("got %d checkpoints, %v", len(points.Points), err)
	}
	file, err := os.Create(filepath.Join(t.TempDir(), "file"))
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	if err := file.Truncate(points.Size); err != nil {
		t.Fatal(err)
	}
	if got, err := points.sum(t.Context(), file); err != nil || got != want {
		t.Fatalf("got %x, %v", got, err)
	}

	data[checkpointInterval+5] = 1
	if _, err := file.WriteAt([]byte{1}, checkpointInterval+5); err != nil {
		t.Fatal(err)
	}
	want = sha256.Sum256(data)
	first, second := points.Points[0], points.Points[1]
	for name, forged := range map[string][]Checkpoint{
		"of the original": slices.Clone(points.Points),
		"out of order":    {second, first},
		"skipping a part": {first, {first.Offset, second.State}},
		"before the file": {{-1, first.State}},
		"without a state": {{0, nil}},
	} {
		var hasher Hasher
		hasher.Expect([]Checkpoints{{points.Size, forged}})
		if got, err := hasher.File(t.Context(), file.Name()); err != nil || got != want {
			t.Errorf("%s: got %x, %v", name, got, err)
		}
	}
}
