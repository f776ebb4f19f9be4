//go:build unix

package main

import (
	"io"
	"os/exec"
	"strings"
	"testing"
	"time"

	ts "github.com/modfetch/modfetch/internal/testing/testserver"
)

// TestTrial lets shell scripts around git stand as tools.
func TestTrial(t *testing.T) {
	ts.Require(t, "git", "sh")
	b := newBench(t, config{timeout: time.Minute}, io.Discard)
	b.programs["sh"], _ = exec.LookPath("sh")
	repo := eksShape().scaled(0.02)
	wants := b.offer(layout{{{origin: repo, ref: repo.newTag, subdir: "modules/karpenter"}}})
	try := func(script string) (sample, error) {
		script = `git clone -q --no-checkout --filter=blob:none -b $2 $1 clone && cd clone && ` + script +
			` && mkdir -p ../$3 && cp modules/karpenter/* ../$3`
		player := tool{program: "sh", verify: verifyDest, plan: func([]want) (ts.Files, [][]string) {
			return nil, [][]string{{"-c", script, "sh", b.servers.git.URL + "/eks.git", repo.newTag, wants[0].dest()}}
		}}
		return b.try(t.Context(), t, trial{tool: player, wants: wants, shaping: shaping{record: true}, workspace: t.TempDir(), cache: t.TempDir()})
	}

	sparse, err := try("git checkout -q HEAD -- modules/karpenter")
	must(t, err)
	if want := (census{Inside: repo.perModule}); *sparse.Sent != want {
		t.Errorf("a sparse checkout was sent %+v, want %+v", *sparse.Sent, want)
	}
	if sparse.Requests < 3 || sparse.Processes < 3 || sparse.Bytes == 0 || sparse.Disk == 0 {
		t.Errorf("figures are missing from %+v", sparse)
	}
	whole, err := try("git checkout -q HEAD -- .")
	must(t, err)
	if want := (census{Inside: repo.perModule, Outside: repo.files - repo.perModule}); *whole.Sent != want {
		t.Errorf("a whole checkout was sent %+v, want %+v", *whole.Sent, want)
	}

	for s, wantCaches := range map[state]int{oneCache: 1, cacheEach: 3} {
		first := trial{wants: wants, cache: ts.Files{"warm": ""}.Write(t, t.TempDir())}
		first.tool = tool{program: "sh", plan: func([]want) (ts.Files, [][]string) {
			return nil, [][]string{{"-c", `test -f "$HOME/warm" && echo "$HOME" >home`}}
		}}
		caches := map[string]bool{}
		first.tool.verify = func(_ *checker, workspace string, _ want) error {
			caches[ts.ReadFiles(t, workspace)["home"]] = true
			return nil
		}
		_, err := b.try(t.Context(), t, first.crowd(t, s, 3))
		if err != nil || len(caches) != wantCaches {
			t.Errorf("%s: three jobs used the caches %v: %v", s, caches, err)
		}
	}

	for script, want := range map[string]string{
		"git checkout -q HEAD -- . && echo >>modules/karpenter/file0.tf":                   "file0.tf differs",
		"git checkout -q HEAD -- . && ! git ls-remote http://elsewhere.example.test/x.git": "tried to reach http://elsewhere.example.test",
		"echo no luck && false": "no luck",
	} {
		if _, err := try(script); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", script, err, want)
		}
	}
}
