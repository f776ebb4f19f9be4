package gitcmd

import (
	"io"
	"testing"

	"github.com/modfetch/modfetch/getter"
)

func TestOnlyAMeterThatMovesIsProgressWithoutBytes(t *testing.T) {
	reports := 0
	watched := &transfer{Runner: &Runner{Env: getter.Env{Progress: func(int64) { reports++ }}}, dir: t.TempDir()}
	for _, step := range []struct {
		stderr string
		want   int
	}{
		{"Cloning into bare repository 'x'...\nWelcome\r\n", 0},
		{"remote: Counting objects:   1% (1/99)\rremote: Counting objects:   2% (2/99)\r", 1},
		{"", 1},
		{"Resolving deltas:   5% (5/99)\r", 2},
	} {
		_, _ = io.WriteString(&watched.stderr, step.stderr) // It never fails.
		watched.reportProgress()
		if reports != step.want {
			t.Errorf("after %q: %d reports, want %d", step.stderr, reports, step.want)
		}
	}
}
