package gcs

import (
	"cmp"
	"context"
	"errors"
	"os"
	"path/filepath"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sync/semaphore"

	"github.com/modfetch/modfetch/getter"
	"github.com/modfetch/modfetch/internal/archive"
	"github.com/modfetch/modfetch/internal/download"
	"github.com/modfetch/modfetch/internal/gcsclient"
	"github.com/modfetch/modfetch/internal/listing"
	"github.com/modfetch/modfetch/internal/retry"
	"github.com/modfetch/modfetch/internal/stage"
	"github.com/modfetch/modfetch/internal/unpack"
)

// fetchPrefix downloads the objects that job needs, side by side.
func (t *target) fetchPrefix(ctx context.Context, objects inventory, job *getter.Job, requests *semaphore.Weighted) error {
	wanted, err := t.selectObjects(objects, job)
	if err != nil {
		return err
	}
	var size int64
	for _, o := range wanted {
		size += o.size
	}
	t.env = t.env.Transfer(t.src, 0, size)
	group, groupCtx := errgroup.WithContext(ctx)
	for _, o := range wanted {
		if requests.Acquire(groupCtx, 1) != nil {
			break
		}
		group.Go(func() error {
			defer requests.Release(1)
			return t.fetchFile(groupCtx, o, job.Tree)
		})
	}
	return cmp.Or(group.Wait(), ctx.Err())
}

// selectObjects returns the objects to download, and refuses a bad name or too large a
// total before any download begins. Of the other objects it adds the directories, so
// that a missing subdirectory's neighbours can be named.
func (t *target) selectObjects(objects inventory, job *getter.Job) (inventory, error) {
	var wanted inventory
	var size int64
	taken := map[string]string{}
	for _, o := range objects {
		name, err := listing.Clean(o.name)
		needed := download.Needs(job.Paths, o.name) || err == nil && download.Needs(job.Paths, name)
		other, repeated := taken[name]
		switch {
		case err != nil && needed:
			return nil, err
		case err != nil || listing.InGitDir(name):
		case !needed || !unpack.Wants(job.Tree, name, false):
			if err := job.Tree.Dir(listing.Parent(name)); err != nil {
				return nil, err
			}
		case repeated:
			return nil, getter.WithHint(getter.Errorf(getter.ErrIntegrity, "the objects %q and %q would both be the file %q", t.prefix()+other, t.prefix()+o.name, name),
				"remove or rename one of them")
		default:
			wanted, taken[name], size = append(wanted, o), o.name, size+o.size
			if err := stage.LimitsOf(t.env.Limits).CheckSize(size); err != nil {
				return nil, err
			}
		}
	}
	return wanted, nil
}

func (t *target) fetchFile(ctx context.Context, o object, tree getter.Tree) error {
	format, _ := archive.Detect(o.name, "") // Only a parameter can be wrong.
	stored, err := retry.WhileThrottled(ctx, func() (*gcsclient.Reader, error) { return t.bucket.Open(ctx, t.prefix()+o.name, o.generation) })
	if err == nil {
		content := t.decode(stored, t.prefix()+o.name, format)
		defer content.Close()
		err = tree.File(o.name, 0o644, content.size, content)
	}
	if errors.Is(err, getter.ErrNotFound) {
		// The next attempt lists again, and so gets one state of the bucket.
		_ = os.Remove(filepath.Join(t.env.Dir, t.noteName())) // There may be none.
		return &getter.TransientError{Err: getter.WithHint(
			getter.Errorf(getter.ErrNotFound, "the object %q was replaced or removed since %s was listed", t.prefix()+o.name, t),
			"try again when the upload has ended; a bucket with object versioning keeps serving what was listed")}
	}
	return err
}
