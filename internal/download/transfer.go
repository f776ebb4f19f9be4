package download

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/modfetch/modfetch/getter"
	"github.com/modfetch/modfetch/internal/archive"
	"github.com/modfetch/modfetch/internal/checksum"
	"github.com/modfetch/modfetch/internal/fault"
	"github.com/modfetch/modfetch/internal/httpx"
	"github.com/modfetch/modfetch/internal/partial"
	"github.com/modfetch/modfetch/internal/retry"
)

// minResumable is the length below which starting again is as quick as resuming.
const minResumable = 64 << 10

// A Transfer is one attempt at a download, which keeps what arrives for the next attempt.
//
// A getter looks at Offset, and asks its origin for the rest or for the whole. It passes the
// answer to Resume or Start, what they return to Unpack, and the outcome to End.
type Transfer struct {
	spec Spec
	env  getter.Env
	slot partial.Slot
	// file is nil if nothing is kept.
	file *partial.File
	// hash is zero unless the address or the pin tells it.
	hash checksum.Sum
	// hasBegun says that the origin has answered, and isResumed that it sent the rest.
	hasBegun, isResumed bool
}

// Transfer begins an attempt at the download that key names. pin may be empty. The list must
// have been loaded, and the caller must close the transfer.
func (s Spec) Transfer(ctx context.Context, env getter.Env, key string, pin getter.Pin) *Transfer {
	t := &Transfer{spec: s, env: env, hash: s.Checksum}
	if sum, err := checksum.Parse(string(pin)); err == nil && sum.String() == string(pin) && sum.Algorithm == checksum.SHA256 && !s.HasChecksum() {
		t.hash = sum
	}
	var hashKey string
	if t.KnowsHash() {
		hashKey = s.src.Getter() + " " + t.hash.String() // Each getter has its own kind of version.
	}
	t.slot = partial.At(ctx, env, key, hashKey)
	t.file = t.slot.Open()
	return t
}

// KnowsHash reports whether the address or the pin tells the hash of the whole.
func (t *Transfer) KnowsHash() bool { return t.hash != checksum.Sum{} }

// Close keeps what End has left.
func (t *Transfer) Close() { t.file.Close() }

// Kept describes what there is of the download.
func (t *Transfer) Kept() partial.State { return t.file.State() }

// Content returns what there is of the download, which must be something.
func (t *Transfer) Content() *io.SectionReader {
	t.hasBegun = true
	return t.file.Reader()
}

// HasHash reports whether a hash will tell if the rest belongs to what is kept, so that the
// origin need not.
func (t *Transfer) HasHash() bool {
	return t.KnowsHash() && t.Kept().Hash == t.hash.String()
}

// Offset returns where to resume, or 0 if nothing makes that safe.
func (t *Transfer) Offset() int64 {
	kept := t.Kept()
	switch {
	case kept.Size == 0 || kept.Version == "" && !t.HasHash():
		return 0
	case kept.Size == kept.Total:
		return kept.Size - 1 // No range is empty, and the origin must still vouch for the file.
	}
	return kept.Size
}

// Start takes the whole download, of total bytes or -1, and returns a reader that keeps it if
// it is worth resuming. version is the origin's name for these very bytes, or "".
func (t *Transfer) Start(body io.Reader, total int64, version string) io.Reader {
	isSafe := version != "" || t.KnowsHash()
	if !isSafe || total >= 0 && total < minResumable {
		return t.StartWithoutKeeping(body)
	}
	return t.StartKeeping(body, total, version)
}

// StartWithoutKeeping is Start for a download that cannot be resumed.
func (t *Transfer) StartWithoutKeeping(body io.Reader) io.Reader {
	t.hasBegun = true
	t.Discard()
	return body
}

// StartKeeping is Start for a download that is to be kept, even if it is small.
func (t *Transfer) StartKeeping(body io.Reader, total int64, version string) io.Reader {
	t.StartWithoutKeeping(body)
	label := partial.Label{Version: version, Total: total}
	if t.KnowsHash() {
		label.Hash = t.hash.String()
	}
	var err error
	if t.file, err = t.slot.Create(label); err != nil {
		t.env.Logger.Debug("cannot keep a download for resuming", "error", err)
		return body
	}
	return io.TeeReader(body, &keeper{file: t.file})
}

// A keeper writes to a file until that fails. A download goes on although it cannot be kept.
type keeper struct {
	file *partial.File
	err  error
}

func (k *keeper) Write(data []byte) (int, error) {
	if k.err == nil {
		_, k.err = k.file.Write(data)
	}
	return len(data), nil
}

// Resume takes the download from Offset on, reports its progress, and returns the whole, of
// total bytes. It receives the rest first. To unpack the start again after each cut would take
// ever longer, while the server waits and may hang up.
func (t *Transfer) Resume(ctx context.Context, rest io.Reader, total int64) (io.Reader, error) {
	t.hasBegun, t.isResumed = true, true
	if err := t.spec.check(t.env, total); err != nil {
		return nil, err
	}
	offset, size := t.Offset(), t.Kept().Size
	rest = archive.Bound(ctx, t.env, Progress(t.env.Transfer(t.spec.src, offset, total), rest))
	_, err := io.CopyN(io.Discard, rest, size-offset)
	if err == nil {
		_, err = io.CopyN(t.file, rest, total-size)
	}
	if err == io.EOF { //nolint:errorlint // A wrapped EOF has a kind already.
		err = &getter.TransientError{Err: errors.New("the server sent less than it had announced")}
	}
	return t.file.Reader(), fault.Disk(err)
}

// Unpack is [Spec.Unpack]. A download that was resumed must also have the pin's hash.
func (t *Transfer) Unpack(ctx context.Context, r io.Reader, size int64, job *getter.Job) (getter.Pin, error) {
	spec := t.spec
	if t.isResumed {
		spec.Checksum = t.hash
	}
	return spec.Unpack(ctx, t.env, r, size, job)
}

// End keeps the download if err only interrupted it, and returns the error for the job.
func (t *Transfer) End(ctx context.Context, err error) error {
	isDamaged := errors.Is(err, getter.ErrIntegrity)
	isInterrupted := !isDamaged && (httpx.IsTransient(err) || err != nil && ctx.Err() != nil)
	switch {
	case isInterrupted && t.hasBegun && t.Offset() > 0:
		return retry.Resumable(err, t.Offset())
	case !t.hasBegun && !errors.Is(err, getter.ErrNotFound):
		return err
	}
	t.Discard()
	if isDamaged && t.isResumed { // The server may have joined two versions.
		return retry.WrongResume(fmt.Errorf("after resuming the download: %w", err))
	}
	return err
}

// Discard removes what is kept.
func (t *Transfer) Discard() {
	t.file.Close() // Windows removes no open file.
	t.file = nil
	t.slot.Clear()
}
