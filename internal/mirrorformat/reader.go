// Package mirrorformat owns what a mirror stores: its index and its archives, in a
// directory or on a web server. It imports nothing of the pipeline.
//
// It promises that the same files always give the same bytes, and that any damage
// is found and matches getter.ErrIntegrity.
package mirrorformat

import (
	"context"
	"errors"
	"fmt"
	"io"
	"sync"
	"sync/atomic"

	"github.com/modfetch/modfetch/dedup"
	"github.com/modfetch/modfetch/getter"
	"github.com/modfetch/modfetch/hint"
	"github.com/modfetch/modfetch/internal/stage"
	"github.com/modfetch/modfetch/lock"
)

// A Store is a mirror.Store, which documents it.
type Store interface {
	Open(ctx context.Context, name string) (io.ReadCloser, error)
}

// A Reader reads one mirror. It is safe for concurrent use.
type Reader struct {
	Store Store

	// hasIndex is set once an index has been seen, even a damaged one.
	hasIndex atomic.Bool
	// checking lets only one of many missing archives cost a look at the index.
	checking sync.Mutex
}

// Index returns the entries of the index.
func (r *Reader) Index(ctx context.Context) ([]lock.Entry, error) {
	file, err := r.Store.Open(ctx, IndexName)
	if errors.Is(err, getter.ErrNotFound) {
		err = withAddressHint(fmt.Errorf("%s: %w", IndexName, err))
	}
	if err != nil {
		return nil, err
	}
	defer file.Close()
	entries, err := ReadIndex(file)
	if err == nil || errors.Is(err, getter.ErrIntegrity) {
		r.hasIndex.Store(true)
	}
	return entries, err
}

func withAddressHint(err error) error {
	return hint.With(err, "check the mirror's address; `{}` makes a mirror", hint.Seed)
}

// Fetch writes a snapshot to tree. The caller checks its digest.
func (r *Reader) Fetch(ctx context.Context, digest dedup.Digest, tree getter.Tree) error {
	_, err := r.unpack(ctx, digest, tree)
	if !errors.Is(err, getter.ErrNotFound) {
		return err
	}
	// A mistyped address or a newer format must not pass, in silence, for a mirror
	// that lacks one archive.
	r.checking.Lock()
	defer r.checking.Unlock()
	if r.hasIndex.Load() {
		return err
	}
	_, indexErr := r.Index(ctx)
	switch {
	case r.hasIndex.Load():
		return err
	case errors.Is(indexErr, getter.ErrNotFound):
		return withAddressHint(errors.New("this is not a mirror: " + indexErr.Error()))
	}
	return indexErr
}

// Check reads an archive, compares its files with the digest, and returns its size.
func (r *Reader) Check(ctx context.Context, digest dedup.Digest, limits getter.Limits) (int64, error) {
	tree := stage.New(nil, stage.Limits(limits))
	size, err := r.unpack(ctx, digest, tree)
	if err != nil {
		return 0, err
	}
	if got := tree.Digest(); got != string(digest) {
		return 0, fmt.Errorf("%s: %w", ArchiveName(digest), damaged(fmt.Errorf("its files have the digest %s", got)))
	}
	return size, nil
}

func (r *Reader) unpack(ctx context.Context, digest dedup.Digest, tree getter.Tree) (size int64, err error) {
	if _, err := dedup.ParseDigest(string(digest)); err != nil {
		return 0, err
	}
	file, err := r.Store.Open(ctx, ArchiveName(digest))
	if err == nil {
		defer file.Close()
		size, err = Unpack(ctx, file, tree)
	}
	if err != nil {
		return 0, fmt.Errorf("%s: %w", ArchiveName(digest), err)
	}
	return size, nil
}
