package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/modfetch/modfetch/internal/disk"
	"github.com/modfetch/modfetch/internal/testing/testserver"
	"github.com/modfetch/modfetch/internal/waiting"
)

// holdIdly takes a lock as a stopped process would, until the test ends.
func holdIdly(t *testing.T, lockPath, notePath string) {
	t.Helper()
	lock, err := disk.TryLock(lockPath)
	must(t, err)
	t.Cleanup(func() { must(t, lock.Unlock()) })
	waiting.NewNote(notePath)
}

func TestStoppedHoldersOfTheTreesAndOfALockFile(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	address := testserver.NewFileServer(t, nil, testserver.Options{}).Put("m.tar", tarOf(t, numbered(1)))
	s.run(0, "get", "--link=store", address, "linked")
	trees := filepath.Join(s.cache, "v1", "trees")
	holdIdly(t, filepath.Join(trees, "lock"), filepath.Join(trees, "tmp-holder.tmp"))
	s.run(0, "cache", "prune", "--max-size=1")
	s.wantFiles("linked", numbered(1))

	s.write(testserver.Files{"modfetch.hcl": moduleBlock("m", address)})
	holdIdly(t, s.path(".modfetch.lock.hcl.guard"), s.path(".modfetch.lock.hcl.holder"))
	got := s.run(1, "sync", "--link=store", "--stall-timeout=1s").stderr.String()
	stalled := fmt.Sprintf(" is held by process %d on ", os.Getpid())
	for _, want := range []string{"placing a copy instead of a link", "trees" + stalled, "modfetch.lock.hcl" + stalled, "no progress for 1s\n  hint: resume"} {
		if !strings.Contains(got, want) {
			t.Errorf("no %q in:\n%s", want, got)
		}
	}
	s.wantFiles("modules/m", numbered(1))
}
