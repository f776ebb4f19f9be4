package server

import (
	"context"
	"errors"
	"fmt"
	"io"
	"sync/atomic"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/modfetch/modfetch/internal/mirrorformat"
)

const (
	// peekSize is enough of an index to hold its checksum.
	peekSize = 256
	// rereadPause keeps a damaged index from being read for every request.
	rereadPause = 2 * time.Second
)

// A watched is what was made of some of the mirror's indexes. Each use looks whether
// a file has been replaced, and only then are they read.
type watched[T any] struct {
	store  *store
	names  []string
	read   func(context.Context) (*T, error)
	logger hclog.Logger

	// looks counts the looks at the file that have begun.
	looks atomic.Uint64
	// turn holds a value while a caller uses the fields below.
	turn chan struct{}
	// version names the files that were last read, and value comes from the last sound ones.
	version string
	value   *T
	// readErr is why those files are of no use, and are not read again before retryAt. The
	// cause may lie in another file, such as a page that has not been copied yet.
	readErr error
	retryAt time.Time
	// err is the outcome of the last look.
	err error
}

func watch[T any](from *store, logger hclog.Logger, read func(context.Context) (*T, error), names ...string) *watched[T] {
	return &watched[T]{store: from, names: names, read: read, logger: logger, turn: make(chan struct{}, 1)}
}

// current returns the value, or the last good one while a file cannot be read, as when
// it is half copied.
func (w *watched[T]) current(ctx context.Context) (*T, error) {
	value, err := w.refresh(ctx)
	if value == nil {
		return nil, err
	}
	return value, nil
}

// refresh is current, with the reason if the value is out of date.
func (w *watched[T]) refresh(ctx context.Context) (*T, error) {
	looksBefore := w.looks.Load()
	select {
	case w.turn <- struct{}{}:
		defer func() { <-w.turn }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	// A look that began after this call did has seen every seed that ended before it.
	if w.looks.Load() > looksBefore && !errors.Is(w.err, context.Canceled) {
		return w.value, w.err
	}
	wasSound := w.looks.Add(1) > 1 && w.err == nil
	w.err = w.look(ctx)
	if wasSound && w.err != nil && ctx.Err() == nil {
		w.logger.Error("an index of the mirror cannot be read; using what it last held", "error", w.err)
	}
	return w.value, w.err
}

// look brings the value up to date.
func (w *watched[T]) look(ctx context.Context) error {
	var version string
	for _, name := range w.names {
		part, err := w.store.peek(ctx, name)
		if err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
		version += part
	}
	if version == w.version && (w.readErr == nil || time.Now().Before(w.retryAt)) {
		return w.readErr
	}
	value, err := w.read(ctx)
	if ctx.Err() != nil {
		return ctx.Err()
	}
	w.version, w.readErr, w.retryAt = version, err, time.Now().Add(rereadPause)
	if err == nil {
		w.value = value
		w.logger.Debug("read an index of the mirror", "files", w.names)
	}
	return err
}

// peek returns a text that changes with the file. It includes the file's start, since
// some file systems keep times only to two seconds.
func (s *store) peek(ctx context.Context, name string) (string, error) {
	file, version, err := s.openVersion(ctx, name)
	if mirrorformat.MayBeMissing(err) {
		return "missing", nil
	}
	if err != nil {
		return "", err
	}
	defer file.Close()
	start, err := io.ReadAll(io.LimitReader(file, peekSize))
	return version + " " + string(start), err
}
