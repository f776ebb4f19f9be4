package download

import (
	"cmp"
	"context"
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
	if err := consume(content); err != nil {
		return "", err
	}
	if _, err := io.Copy(io.Discard, content); err != nil {
		return "", err
	}
	if got := algorithm.Sum(sumHash); s.HasChecksum() && got != s.Checksum {
		return "", getter.WithHint(getter.Errorf(getter.ErrIntegrity, "%s has the checksum %s, not the expected %s", s.label(), got, s.Checksum),
			"the file was changed or the checksum is another file's; ask its publisher before you trust the new one")
	}
	return getter.Pin(checksum.SHA256.Sum(pinHash).String()), nil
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
