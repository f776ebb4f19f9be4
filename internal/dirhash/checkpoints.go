package dirhash

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding"
	"errors"
	"hash"
	"io"
	"os"
	"runtime"

	"golang.org/x/sync/errgroup"
)

// checkpointInterval is about how many bytes lie between two checkpoints.
const checkpointInterval = 32 << 20

// Checkpoints are the states that SHA-256 went through in one large file. With them, all
// processors can hash that file at once, each from one checkpoint to the next.
//
// They need not be trusted. The first part starts from nothing, and each must end in the
// state that the next starts from, so the sum is that of the file or there is none.
type Checkpoints struct {
	// Size is that of the file.
	Size   int64        `json:"size"`
	Points []Checkpoint `json:"points"`
}

// A Checkpoint is the state after Offset bytes.
type Checkpoint struct {
	Offset int64  `json:"offset"`
	State  []byte `json:"state"`
}

type resumableHash interface {
	hash.Hash
	encoding.BinaryMarshaler
	encoding.BinaryUnmarshaler
}

func newHash() resumableHash {
	h, _ := sha256.New().(resumableHash) // Package sha256 promises that.
	return h
}

func stateOf(h resumableHash) []byte {
	state, _ := h.MarshalBinary() // It cannot fail.
	return state
}

// advance notes that h has been given n more bytes.
func (c *Checkpoints) advance(h resumableHash, n int) {
	c.Size += int64(n)
	if c.Size/checkpointInterval > int64(len(c.Points)) {
		c.Points = append(c.Points, Checkpoint{c.Size, stateOf(h)})
	}
}

var errOtherFile = errors.New("the checkpoints are not those of this file")

// sum hashes a file of c.Size bytes.
func (c Checkpoints) sum(ctx context.Context, file *os.File) (sum Sum, err error) {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(runtime.GOMAXPROCS(0))
	from := Checkpoint{State: stateOf(newHash())}
	for i := range len(c.Points) + 1 {
		start, end, isLast := from, Checkpoint{Offset: c.Size}, i == len(c.Points)
		if !isLast {
			end = c.Points[i]
		}
		group.Go(func() error {
			h := newHash()
			if end.Offset < start.Offset || end.Offset > c.Size || h.UnmarshalBinary(start.State) != nil || ctx.Err() != nil {
				return errOtherFile
			}
			length := end.Offset - start.Offset
			n, err := io.CopyBuffer(h, io.NewSectionReader(file, start.Offset, length), make([]byte, bufferSize))
			switch {
			case err != nil || n != length:
				return errOtherFile
			case isLast:
				sum = sumOf(h)
			case !bytes.Equal(stateOf(h), end.State):
				return errOtherFile
			}
			return nil
		})
		from = end
	}
	err = group.Wait()
	return sum, err
}

func sumOf(h hash.Hash) Sum { return Sum(h.Sum(nil)) }
