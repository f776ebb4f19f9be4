// Package objects reads git objects: any number of them through one git cat-file
// process, each checked against its id as it is read. It parses trees, commits and
// tags itself, so that nothing it returns rests on an unchecked object.
package objects

import (
	"bufio"
	"bytes"
	"context"
	"crypto/sha1"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"hash"
	"io"
	"os"
	"strconv"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/modfetch/modfetch/getter"
	"github.com/modfetch/modfetch/getter/git/internal/gitcmd"
	"github.com/modfetch/modfetch/getter/git/internal/refs"
)

// The kinds of object, and cat-file's two other answers.
const (
	Commit    = "commit"
	Tag       = "tag"
	Tree      = "tree"
	Blob      = "blob"
	Missing   = "missing"
	Ambiguous = "ambiguous"
)

const (
	// maxInMemory bounds the objects that are read whole: commits, tags, trees and
	// git's own files, such as .gitattributes.
	maxInMemory = 32 << 20
	// maxProcesses bounds the processes that hundreds of submodules would keep.
	maxProcesses = 32
)

var errEndedEarly = gitcmd.MaybeDamaged(errors.New("git cat-file ended early"))

// An Object is cat-file's answer for one name.
type Object struct {
	ID, Kind string
	Size     int64
	// Body fails at its end unless the content matches ID.
	Body io.Reader
}

// Bytes reads all of an object that exists.
func (o Object) Bytes() ([]byte, error) {
	if o.Size > maxInMemory {
		return nil, getter.Errorf(getter.ErrLimit, "the %s %s is larger than the limit of %s", o.Kind, o.ID, humanize.IBytes(maxInMemory))
	}
	data := bytes.NewBuffer(make([]byte, 0, o.Size+bytes.MinRead))
	_, err := data.ReadFrom(o.Body)
	return data.Bytes(), err
}

// A Pool bounds how many of its readers have a process at once.
type Pool struct {
	Git *gitcmd.Runner
	// started has the readers that may be running, oldest first.
	started []*Reader
}

// A Reader reads the objects of one repository. Its process starts when it is needed.
type Reader struct {
	Pool   *Pool
	GitDir string
	// HeadersOnly leaves out each object's Body.
	HeadersOnly bool

	// exited is nil unless a process is running, and receives its failure.
	exited        chan error
	stdin, stdout *os.File
	answers       *bufio.Reader
}

func (r *Reader) start(ctx context.Context) error {
	pool := r.Pool
	pool.started = append(pool.started, r)
	if len(pool.started) > maxProcesses {
		pool.started[0].Close()
		pool.started = pool.started[1:]
	}
	gitStdin, stdin, err := os.Pipe()
	if err != nil {
		return err
	}
	stdout, gitStdout, err := os.Pipe()
	if err != nil {
		return errors.Join(err, gitStdin.Close(), stdin.Close())
	}
	args := []string{"cat-file", "--batch"}
	if r.HeadersOnly {
		args[1] = "--batch-check"
	}
	exited := make(chan error, 1)
	go func() {
		_, err := pool.Git.Run(ctx, gitcmd.Command{GitDir: r.GitDir, Args: args, StdinPipe: gitStdin, StdoutPipe: gitStdout})
		gitStdin.Close()
		gitStdout.Close()
		exited <- err
	}()
	r.exited, r.stdin, r.stdout = exited, stdin, stdout
	r.answers = bufio.NewReaderSize(stdout, 64<<10)
	return nil
}

// Close ends the process. The reader may be used again, and then sees the
// objects that have been fetched meanwhile.
func (r *Reader) Close() { _ = r.stop() }

func (r *Reader) stop() error {
	if r.exited == nil {
		return nil
	}
	// git ends at its next read or write.
	r.stdin.Close()
	r.stdout.Close()
	err := <-r.exited
	r.exited = nil
	return err
}

// Each calls visit with the object of each name, in order. All the names are
// sent ahead, so git never waits for the next one.
func (r *Reader) Each(ctx context.Context, names []string, visit func(i int, obj Object) error) error {
	if len(names) == 0 {
		return nil
	}
	if r.exited == nil {
		if err := r.start(ctx); err != nil {
			return err
		}
	}
	sent := make(chan struct{})
	go func(stdin io.Writer) {
		defer close(sent)
		_, _ = io.WriteString(stdin, gitcmd.Lines(names)) // A failure shows as an answer that is missing.
	}(r.stdin)
	defer func() { <-sent }()

	for i, name := range names {
		err := r.next(name, func(obj Object) error { return visit(i, obj) })
		if err == nil && ctx.Err() == nil {
			continue
		}
		exitErr := r.stop()
		switch {
		case ctx.Err() != nil:
			return ctx.Err()
		case errors.Is(err, errEndedEarly) && exitErr != nil:
			return exitErr
		}
		return err
	}
	return nil
}

// next reads one answer: "NAME missing", or "ID KIND SIZE" and then the content.
func (r *Reader) next(name string, visit func(Object) error) error {
	header, err := r.answers.ReadString('\n')
	if err != nil {
		return errEndedEarly
	}
	for _, kind := range []string{Missing, Ambiguous} {
		if strings.HasSuffix(header, " "+kind+"\n") {
			return visit(Object{Kind: kind})
		}
	}
	var obj Object
	var size string
	obj.ID, size, _ = strings.Cut(strings.TrimSpace(header), " ")
	obj.Kind, size, _ = strings.Cut(size, " ")
	obj.Size, err = strconv.ParseInt(size, 10, 64)
	isOtherObject := refs.IsID(name) && name != obj.ID
	if err != nil || obj.Size < 0 || !refs.IsID(obj.ID) || isOtherObject {
		return gitcmd.Damaged("git cat-file answered %.100q", header)
	}
	if r.HeadersOnly {
		return visit(obj)
	}
	obj.Body = newVerifier(obj, r.answers)
	if err := visit(obj); err != nil {
		return err
	}
	if _, err := io.Copy(io.Discard, obj.Body); err != nil {
		return err
	}
	if _, err := r.answers.Discard(len("\n")); err != nil {
		return errEndedEarly
	}
	return nil
}

// read returns one object, and its content if it exists.
func (r *Reader) read(ctx context.Context, name string) (found Object, data []byte, err error) {
	err = r.Each(ctx, []string{name}, func(_ int, obj Object) (err error) {
		found = obj
		if obj.Body != nil {
			data, err = obj.Bytes()
		}
		return err
	})
	return found, data, err
}

// A verifier hashes an object as it is read. git does not: it believes the
// index of a pack.
type verifier struct {
	id   string
	from io.Reader
	left int64
	hash hash.Hash
}

func newVerifier(obj Object, from io.Reader) *verifier {
	v := &verifier{id: obj.ID, from: from, left: obj.Size, hash: sha1.New()}
	if gitcmd.FormatOf(obj.ID) == gitcmd.SHA256 {
		v.hash = sha256.New()
	}
	fmt.Fprintf(v.hash, "%s %d\x00", obj.Kind, obj.Size)
	return v
}

func (v *verifier) Read(p []byte) (int, error) {
	if v.left == 0 {
		if hex.EncodeToString(v.hash.Sum(nil)) != v.id {
			return 0, gitcmd.Damaged("the object %s does not match its id", v.id)
		}
		return 0, io.EOF
	}
	n, err := v.from.Read(p[:min(int64(len(p)), v.left)])
	v.hash.Write(p[:n])
	v.left -= int64(n)
	if err != nil {
		return n, errEndedEarly
	}
	return n, nil
}
