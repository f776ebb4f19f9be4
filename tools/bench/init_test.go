//go:build unix

package main

import (
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	ts "github.com/modfetch/modfetch/internal/testing/testserver"
)

func TestInitCountsOnlyWithTheRightProviders(t *testing.T) {
	ts.Require(t, "git", "tofu")
	const scale = 0.002
	b := newBench(t, config{timeout: time.Minute, setup: setup{Scale: scale}}, io.Discard)
	w := pick(workloads(scale), []string{initWorkloadName})[0]
	first := trial{
		tool: pick(tools(), []string{toolInitCached})[0], providers: b.prepareInit(),
		wants: b.offer(w.roots[:2]), workspace: t.TempDir(), cache: t.TempDir(),
	}
	coldRun, err := b.try(t.Context(), t, first)
	must(t, err)
	warmRun, err := b.try(t.Context(), t, first.sequels(t, nil, 0)[0])
	must(t, err)
	if warmRun.Requests == 0 || warmRun.Requests >= coldRun.Requests {
		t.Errorf("%d requests cold, and %d with a full plugin cache", coldRun.Requests, warmRun.Requests)
	}

	programs, _ := filepath.Glob(filepath.Join(first.cache, "*", "hashicorp", "null", "*", platform, "terraform-provider-*"))
	for _, program := range programs {
		must(t, os.WriteFile(program, []byte("other"), 0o755))
	}
	if err := first.verify(""); err == nil || !strings.Contains(err.Error(), "differs") {
		t.Errorf("with a changed provider, got %v", err)
	}
}

func TestOwnPartIsJudgedByTheLink(t *testing.T) {
	all := &results{Setup: setup{Mbits: 200}}
	for ownPart, want := range map[float64]verdict{9.9: met, 10.1: missed} {
		if found, got := nearLinkTime(all, caseKey{}, sample{Bytes: 200e6, Seconds: 20, BeforeInit: ownPart}); got != want {
			t.Errorf("%s: %s, want %s", found, got, want)
		}
	}
}
