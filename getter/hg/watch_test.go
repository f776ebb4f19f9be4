package hg

import (
	"context"
	"errors"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/modfetch/modfetch/getter"
	"github.com/modfetch/modfetch/internal/testing/testserver"
	"github.com/modfetch/modfetch/source"
)

func TestASilentSSHServerIsAStall(t *testing.T) {
	testserver.Require(t, "hg")
	testserver.Require(t, "ssh")
	silent, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer silent.Close()
	src, err := source.Parse("hg::ssh://hg@" + silent.Addr().String() + "/infra")
	if err != nil {
		t.Fatal(err)
	}
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	// The second query needs a new process.
	queries := []*getter.Query{{Source: src}, {Source: src}}
	env := getter.Env{TempDir: t.TempDir(), StallTimeout: 500 * time.Millisecond, Progress: func(int64) {}}
	if err := New().Resolve(ctx, env, queries); err != nil {
		t.Fatal(err)
	}
	for _, query := range queries {
		if _, isTransient := errors.AsType[*getter.TransientError](query.Err); !isTransient || !strings.Contains(query.Err.Error(), "stalled") {
			t.Errorf("got %v", query.Err)
		}
	}
}

func TestACloneThatGrowsIsProgress(t *testing.T) {
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	dir := t.TempDir()
	size := 0
	grow := func(int64) {
		size++
		if err := os.WriteFile(filepath.Join(dir, "revlog"), make([]byte, size), 0o666); err != nil || size == 10 {
			cancel()
		}
	}
	grow(0)
	r := &repository{hg: &commandServer{dir: dir}, env: getter.Env{Progress: grow}, stallTimeout: 20 * time.Millisecond}
	r.host.SSH = true
	if err := r.watch(ctx); err != nil || size != 10 {
		t.Errorf("it grew %d times: %v", size, err)
	}
}
