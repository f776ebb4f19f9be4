package download

import (
	"cmp"
	"context"
	"errors"
	"io"
	"io/fs"

	"github.com/modfetch/modfetch/getter"
	"github.com/modfetch/modfetch/internal/archive"
	"github.com/modfetch/modfetch/internal/checksum"
)

// verify lets consume read the file that r holds, and reads what it leaves. It
// returns the file's pin if the checksum holds.
func (s Spec) verify(ctx context.Context, env getter.Env, r io.Reader, size int64, consume func(io.Reader) error) (getter.Pin, error) {
	if err := s.check(env, size); err != nil {
		return "", err
	}
	// The pin's hash serves the checksum too, unless that has another algorithm.
	algorithm := cmp.Or(s.Checksum.Algorithm, checksum.SHA256)
	pinHash := checksum.SHA256.New()
	sumHash := pinHash
	content := io.TeeReader(archive.Bound(ctx, env, r), pinHash)
	if algorithm != checksum.SHA256 {
		sumHash = algorithm.New()
		content = io.TeeReader(content, sumHash)
	}
	err := consume(content)
	// A changed archive is mostly a damaged one too. The checksum tells more about it.
	mayBeChanged := s.HasChecksum() && errors.Is(err, getter.ErrIntegrity)
	if err != nil && !mayBeChanged {
		return "", err
	}
	if _, readErr := io.Copy(io.Discard, content); readErr != nil {
		return "", cmp.Or(err, readErr)
	}
	if got := algorithm.Sum(sumHash); s.HasChecksum() && got != s.Checksum {
		return "", errors.Join(err, s.mismatch(got, s.Checksum))
	}
	if err != nil {
		return "", err
	}
	return getter.Pin(checksum.SHA256.Sum(pinHash).String()), nil
}

func (s Spec) mismatch(got, want checksum.Sum) error {
	return getter.WithHint(&getter.ChecksumError{Name: s.label(), Algorithm: string(want.Algorithm), Wanted: want.Hex, Actual: got.Hex},
		"the file was changed or the checksum is another file's; ask its publisher before you trust the new one")
}

// Progress returns a reader that reports what is read from r to env.Progress.
func Progress(env getter.Env, r io.Reader) io.Reader { return io.TeeReader(r, progress(env.Progress)) }

// A progress is a writer that only reports how much it is given.
type progress func(n int64)

func (report progress) Write(data []byte) (int, error) {
	report(int64(len(data)))
	return len(data), nil
}

// renamed is a tree that takes one file, under a name of its own.
type renamed struct {
	getter.Tree
	name string
}

func (r renamed) File(_ string, mode fs.FileMode, size int64, content io.Reader) error {
	return r.Tree.File(r.name, mode, size, content)
}
