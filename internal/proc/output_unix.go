//go:build unix

package proc

import (
	"errors"
	"io"
	"os"
	"os/exec"
	"syscall"
	"time"
)

// maxPipeSize is the most that a pipe holds.
const maxPipeSize = 1 << 20

// copyOutput copies cmd's output in place of package exec, which drops what it has
// not read when pipeTimeout is over: on a busy machine, the end of the program's own
// output. finish must be called when cmd has ended, or after an error.
func copyOutput(cmd *exec.Cmd) (finish func() error, err error) {
	type pipe struct{ reader, writer *os.File }
	var pipes []pipe
	copied := make(chan error, 2)
	finish = func() (err error) {
		deadline := time.Now().Add(pipeTimeout)
		for _, p := range pipes {
			err = errors.Join(err, p.writer.Close())
			_ = p.reader.SetReadDeadline(deadline) // It is closed if the copy has failed.
		}
		for range pipes {
			err = errors.Join(err, <-copied)
		}
		return err
	}
	for _, stream := range []*io.Writer{&cmd.Stdout, &cmd.Stderr} {
		to := *stream
		if _, isFile := to.(*os.File); isFile || to == nil {
			continue
		}
		from, into, err := os.Pipe()
		if err != nil {
			return finish, err
		}
		*stream = into
		pipes = append(pipes, pipe{from, into})
		go func() {
			defer from.Close()
			_, err := io.Copy(to, from)
			if errors.Is(err, os.ErrDeadlineExceeded) {
				err = drain(to, from)
			}
			copied <- err
		}()
	}
	return finish, nil
}

// drain copies what a pipe holds now, without waiting for more.
func drain(to io.Writer, pipe *os.File) error {
	raw, err := pipe.SyscallConn()
	if err != nil {
		return err
	}
	rest, n := make([]byte, maxPipeSize), 0
	// The pipe does not block, so an empty one is an error.
	if err := raw.Control(func(fd uintptr) { n, _ = syscall.Read(int(fd), rest) }); err != nil {
		return err
	}
	_, err = to.Write(rest[:max(n, 0)])
	return err
}
