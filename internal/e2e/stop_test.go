package e2e

import (
	"fmt"
	"runtime"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/modfetch/modfetch/internal/testing/testserver"
)

// stalling returns a sandbox with v1 of a module in "dest", and the address of
// a v2 whose server then stops answering, closing the channel as it does.
func stalling(t *testing.T) (s *sandbox, v2 string, stalled <-chan struct{}) {
	t.Helper()
	s = newSandbox(t)
	server := testserver.NewGitServer(t, testserver.GitOptions{})
	repo := server.NewRepo("infra.git")
	repo.Tag("v1", repo.Commit("main", testserver.Files{"main.tf": "one"}))
	s.run(0, "get", "git::"+repo.URL+"?ref=v1", "dest")

	repo.Tag("v2", repo.Commit("main", testserver.Files{"main.tf": "two"}))
	hit := make(chan struct{})
	server.Inject(testserver.Fault{Stall: true, Hit: sync.OnceFunc(func() { close(hit) })})
	return s, "git::" + repo.URL + "?ref=v2", hit
}

func TestSignalStopsTheRun(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("one process cannot signal another")
	}
	for _, signal := range []syscall.Signal{syscall.SIGINT, syscall.SIGTERM} {
		t.Run(signal.String(), func(t *testing.T) {
			t.Parallel()
			s, v2, stalled := stalling(t)
			p := s.command("get", "--quiet", v2, "dest", v2, "other").start()
			<-stalled
			if err := p.Process.Signal(signal); err != nil {
				t.Fatal(err)
			}
			p.want(128 + int(signal))
			if got, want := p.stderr.String(), fmt.Sprintf("error: stopped by a signal (%s)\n", signal); got != want {
				t.Errorf("printed %q, want %q", got, want)
			}
			s.wantFiles("dest", testserver.Files{"main.tf": "one"})
		})
	}
}

func TestTimeoutStopsTheRun(t *testing.T) {
	t.Parallel()
	s, v2, _ := stalling(t)
	got := s.run(1, "get", "--quiet", "--timeout=200ms", v2, "dest").stderr.String()
	if !strings.HasPrefix(got, "error: not finished after 200ms\n  hint: raise --timeout") {
		t.Errorf("printed %q", got)
	}
	s.wantFiles("dest", testserver.Files{"main.tf": "one"})
}
