//go:build unix

package gcs_test

import (
	"errors"
	"os"
	"path/filepath"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/modfetch/modfetch/getter/gettertest"
	"github.com/modfetch/modfetch/internal/testing/testgcs"
)

func TestAPipeInTheCacheBlocksNothing(t *testing.T) {
	want, env := putMany(serve(t, testgcs.Options{}), 1), gettertest.NewEnv(t)
	req := request{Address: "gs://b/dir", Env: &env}
	req.Pin = expectFiles(t, req, want).Pin
	entries, err := os.ReadDir(env.Dir)
	if err != nil || len(entries) != 1 {
		t.Fatalf("Env.Dir holds %v, %v", entries, err)
	}
	kept := filepath.Join(env.Dir, entries[0].Name())
	if err := errors.Join(os.Remove(kept), unix.Mkfifo(kept, 0o600)); err != nil {
		t.Fatal(err)
	}
	expectFiles(t, req, want)
}
