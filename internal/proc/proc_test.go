//go:build unix

package proc_test

import (
	"bufio"
	"context"
	"io"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/modfetch/modfetch/internal/proc"
	"github.com/modfetch/modfetch/internal/testing/testserver"
)

func TestCancellingEndsChildrenToo(t *testing.T) {
	t.Run("detached", func(t *testing.T) { testCancelling(t, proc.Command) })
	t.Run("foreground", func(t *testing.T) {
		testserver.Require(t, "ps")
		testCancelling(t, proc.Foreground)
	})
}

func testCancelling(t *testing.T, command func(context.Context, string, ...string) *exec.Cmd) {
	output, input, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	defer output.Close()
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	cmd := command(ctx, "sh", "-c", "(sleep 60 & echo started; wait) & wait")
	cmd.Stdout = input
	result := make(chan error)
	go func() {
		err := proc.Run(cmd)
		input.Close()
		result <- err
	}()
	if _, err := bufio.NewReader(output).ReadString('\n'); err != nil {
		t.Fatal(err)
	}
	cancel()
	if <-result == nil {
		t.Error("a cancelled program succeeded")
	}
	// The pipe ends only when sleep, which holds it too, has gone.
	if err := output.SetReadDeadline(time.Now().Add(30 * time.Second)); err != nil {
		t.Fatal(err)
	}
	if _, err := io.ReadAll(output); err != nil {
		t.Errorf("the child is still running: %v", err)
	}
}

func TestADaemonThatKeepsThePipesIsNoFailure(t *testing.T) {
	wait, release, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	defer wait.Close()
	defer release.Close()
	var out strings.Builder
	cmd := proc.Command(t.Context(), "sh", "-c", "cat <&3 & echo done")
	cmd.Stdout, cmd.ExtraFiles = &out, []*os.File{wait}
	if err := proc.Run(cmd); err != nil || out.String() != "done\n" {
		t.Errorf("got %q, %v", out.String(), err)
	}
}

// A slowWriter is a reader of the pipe that a busy machine has left behind.
type slowWriter struct {
	got     []byte
	release io.Closer
}

func (w *slowWriter) Write(p []byte) (int, error) {
	if w.got == nil {
		w.release.Close()
		time.Sleep(time.Second)
	}
	w.got = append(w.got, p...)
	return len(p), nil
}

func TestASlowReaderLosesNoOutput(t *testing.T) {
	wait, release, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	defer wait.Close()
	out := &slowWriter{release: release}
	cmd := proc.Command(t.Context(), "sh", "-c", "echo first; cat; echo last")
	cmd.Stdin, cmd.Stdout = wait, out
	if err := proc.Run(cmd); err != nil || string(out.got) != "first\nlast\n" {
		t.Errorf("got %q, %v", out.got, err)
	}
}
