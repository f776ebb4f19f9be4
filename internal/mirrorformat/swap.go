package mirrorformat

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"time"

	"github.com/modfetch/modfetch/getter"
	"github.com/modfetch/modfetch/internal/parallel"
)

// ErrConflict marks a conditional write that was refused because of another writer.
var ErrConflict = errors.New("another writer was first")

// A Bucket is a store with conditional writes. A version is whatever the service
// names an object's content by, and "" stands for no object.
type Bucket interface {
	// OpenVersion is [Store.Open], and also returns the version that it reads.
	OpenVersion(ctx context.Context, name string) (file io.ReadCloser, version string, err error)
	// PutIf replaces a file if it still has the version, or fails with [ErrConflict].
	PutIf(ctx context.Context, name, version string, data []byte) error
}

const (
	// maxConflicts is generous, since each conflict means that another seeder has finished.
	maxConflicts = 100
	// maxIdleConflicts bounds the conflicts in a row after which the file is unchanged.
	maxIdleConflicts = 5
	// shortestRound is the least that a round of reading and writing is taken to last.
	shortestRound = 50 * time.Millisecond
	longestPause  = 15 * time.Second
)

// Swap is [WritableStore.Swap] for a bucket. It takes no lock, so a seeder that is
// stopped or killed holds up nobody.
func Swap(ctx context.Context, bucket Bucket, name string, edit func(old io.Reader) ([]byte, error)) error {
	var lastVersion string
	idleConflicts := 0
	for conflicts := 1; ; conflicts++ {
		began := time.Now()
		version, err := trySwap(ctx, bucket, name, edit)
		if !errors.Is(err, ErrConflict) {
			return err
		}
		if version != lastVersion {
			lastVersion, idleConflicts = version, 0
		}
		idleConflicts++
		switch {
		case idleConflicts == maxIdleConflicts:
			err = fmt.Errorf("the server keeps refusing the write, although the file does not seem to change: %w", err)
			return &getter.TransientError{Err: getter.WithHint(err, "check that these credentials may read the file, and that no cache stands before the bucket")}
		case conflicts == maxConflicts:
			return &getter.TransientError{Err: errors.New("other seeders keep changing the index")}
		}
		// Only one seeder wins a round, so the others spread out over more and more rounds.
		round := max(time.Since(began), shortestRound)
		if err := parallel.Sleep(ctx, rand.N(min(round<<min(conflicts, 4), longestPause))); err != nil {
			return err
		}
	}
}

// trySwap returns the version that it read.
func trySwap(ctx context.Context, bucket Bucket, name string, edit func(io.Reader) ([]byte, error)) (string, error) {
	old, version, err := bucket.OpenVersion(ctx, name)
	// If the file is there after all, the condition keeps it from being replaced.
	if err != nil && !MayBeMissing(err) {
		return "", err
	}
	data, err := edit(old)
	if old != nil {
		_ = old.Close() // It was only read.
	}
	if err != nil || data == nil {
		return version, err
	}
	return version, bucket.PutIf(ctx, name, version, data)
}
