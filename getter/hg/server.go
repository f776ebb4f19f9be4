package hg

import (
	"bufio"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strings"

	"github.com/modfetch/modfetch/getter"
	"github.com/modfetch/modfetch/internal/environ"
	"github.com/modfetch/modfetch/internal/proc"
)

// A commandServer is one hg process that runs the commands sent to its standard
// input. So Python starts once for a whole batch, and no address or password is on
// a command line.
type commandServer struct {
	vars environ.Vars
	dir  string

	cmd    *exec.Cmd
	in     io.WriteCloser
	out    *bufio.Reader
	stderr tail

	extensionDir string
	// violation is why the running command was refused a request.
	violation error
}

// newCommandServer starts no process yet. The same goroutine must use the server and
// close it, because on Linux the process is killed when the thread that started it ends.
func newCommandServer(vars environ.Vars, dir string) *commandServer {
	runtime.LockOSThread()
	return &commandServer{vars: vars, dir: dir}
}

func (s *commandServer) close() {
	s.stop()
	_ = os.RemoveAll(s.extensionDir) // It is scratch, if there is one.
	runtime.UnlockOSThread()
}

// tail keeps the end of what is written to it, where hg says what went wrong.
type tail struct{ kept []byte }

func (t *tail) Write(p []byte) (int, error) {
	const maxKept = 8 << 10
	t.kept = append(t.kept, p...)
	t.kept = t.kept[max(0, len(t.kept)-maxKept):]
	return len(p), nil
}

func (s *commandServer) start(ctx context.Context) error {
	// A cancellation ends ssh too, and ssh has no terminal to wait for an answer on.
	cmd := proc.Command(ctx, "hg", "serve", "--cmdserver", "pipe")
	cmd.Dir, cmd.Stderr = s.dir, &s.stderr
	// HGPLAIN turns off aliases, defaults and translations.
	cmd.Env = slices.DeleteFunc(s.vars.All(), func(v string) bool { return strings.HasPrefix(v, "HGPLAINEXCEPT=") })
	cmd.Env = append(cmd.Env, "HGPLAIN=1", "HGENCODING=UTF-8")
	in, err := cmd.StdinPipe()
	if err != nil {
		return err
	}
	out, err := cmd.StdoutPipe()
	if err != nil {
		return err
	}
	err = cmd.Start()
	if errors.Is(err, exec.ErrNotFound) {
		return getter.WithHint(errors.New("the hg program is not on the PATH"), "install Mercurial to fetch hg:: sources")
	} else if err != nil {
		return err
	}
	s.cmd, s.in, s.out = cmd, in, bufio.NewReader(out)
	if _, _, err := s.read(ctx, io.Discard, io.Discard); err != nil { // The greeting.
		return s.kill(err)
	}
	return nil
}

// stop closes the process's input, which makes it exit.
func (s *commandServer) stop() {
	if s.cmd != nil {
		_ = s.in.Close()
		_ = s.cmd.Wait() // Each command has reported for itself.
		s.cmd = nil
	}
}

// kill ends a process that broke the protocol with err, and returns the error to report.
func (s *commandServer) kill(err error) error {
	_ = s.cmd.Cancel()
	s.stop()
	return fmt.Errorf("hg stopped answering: %w: %s", err, strings.TrimSpace(string(s.stderr.kept)))
}

// run runs one command, and returns the end of its output.
func (s *commandServer) run(ctx context.Context, args []string) (string, error) {
	request := strings.Join(args, "\x00")
	if strings.Count(request, "\x00") >= len(args) {
		return "", getter.Errorf(getter.ErrInvalid, "the address holds an escaped NUL byte")
	}
	if s.cmd == nil {
		if err := s.start(ctx); err != nil {
			return "", err
		}
	}
	message := binary.BigEndian.AppendUint32([]byte("runcommand\n"), uint32(len(request)))
	if _, err := s.in.Write(append(message, request...)); err != nil {
		return "", s.kill(err)
	}
	var out, stderr tail
	s.violation = nil
	for {
		done, status, err := s.read(ctx, &out, &stderr)
		switch {
		case err != nil:
			return "", s.kill(err)
		case done && s.violation != nil:
			return "", s.violation
		case done && status == 0:
			return string(out.kept), nil
		case done:
			// What ssh says is relayed as output.
			var relayed strings.Builder
			for line := range strings.Lines(string(out.kept)) {
				if strings.HasPrefix(line, "remote: ") {
					relayed.WriteString(line)
				}
			}
			return "", classify(relayed.String() + string(stderr.kept))
		}
	}
}

// read takes one message: a channel's letter, a length, and that many bytes.
func (s *commandServer) read(ctx context.Context, out, stderr io.Writer) (done bool, status int32, err error) {
	var header struct {
		Channel byte
		Length  uint32
	}
	if err := binary.Read(s.out, binary.BigEndian, &header); err != nil {
		return false, 0, err
	}
	switch header.Channel {
	case 'r':
		err = binary.Read(s.out, binary.BigEndian, &status)
		return true, status, err
	case 'I', 'L': // It wants input, and gets an end of file.
		_, err = s.in.Write(make([]byte, 4))
	case 'U': // Only askExtension uses this channel.
		err = s.answer(ctx, header.Length)
	case 'o':
		_, err = io.CopyN(out, s.out, int64(header.Length))
	case 'e', 'd':
		_, err = io.CopyN(stderr, s.out, int64(header.Length))
	default:
		err = errors.New("it printed something that is not its protocol")
	}
	return false, 0, err
}
