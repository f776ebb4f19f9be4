package atomicfile

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/modfetch/modfetch/internal/waiting"
)

func TestWaitLastsWhileTheWriterAdvances(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		dir := t.TempDir()
		path := filepath.Join(dir, "file")
		var holders []string
		report := func(_, holder string) { holders = append(holders, holder) }
		ctx := waiting.WithRules(t.Context(), waiting.Rules{StallTimeout: 5 * time.Second, Report: report})
		slow, err := Wait(ctx, path)
		if err != nil {
			t.Fatal(err)
		}
		time.AfterFunc(20*time.Second, slow.End)
		stopped, err := Wait(ctx, path)
		if err != nil || len(holders) != 1 || !strings.HasPrefix(holders[0], fmt.Sprintf("process %d ", os.Getpid())) {
			t.Fatalf("got %v, after reports of %q", err, holders)
		}

		stopped.stopNote()
		_, err = Wait(ctx, path)
		if _, stalled := errors.AsType[*waiting.StalledError](err); !stalled {
			t.Errorf("behind a stopped writer, got %v", err)
		}
		stopped.End()
		if left, _ := os.ReadDir(dir); len(left) > 0 {
			t.Errorf("left %v", left)
		}
	})
}
