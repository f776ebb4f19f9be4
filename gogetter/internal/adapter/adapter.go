package gogetter

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"time"

	upstream "github.com/hashicorp/go-getter"
	"github.com/hashicorp/go-hclog"

	"github.com/modfetch/modfetch/getter"
	"github.com/modfetch/modfetch/internal/disk"
	"github.com/modfetch/modfetch/internal/listing"
	"github.com/modfetch/modfetch/internal/parallel"
	"github.com/modfetch/modfetch/internal/stage"
	"github.com/modfetch/modfetch/source"
)

// An adapter does for one getter what the pipeline would: it lends an
// environment, retries, and writes files.
type adapter struct {
	// go-getter sets this on every getter of its map, at every download.
	client atomic.Pointer[upstream.Client]
}

// A transfer is one call from go-getter.
type transfer struct {
	src   source.Source
	env   getter.Env
	umask fs.FileMode
	// dest is as in [getter.Query].
	dest string
}

// call runs do until it works, fails for good, or has failed three times.
func (a *adapter) call(name string, u *url.URL, timeout time.Duration, limits getter.Limits, do func(context.Context, transfer) error) error {
	src, err := source.Parse(name + "::" + u.String())
	if err != nil {
		return withHints(err)
	}
	client := cmp.Or(a.client.Load(), new(upstream.Client))
	ctx := cmp.Or(client.Ctx, context.Background())
	if src.UsesRemoteHelper() && followsRedirect(ctx) {
		return withHints(getter.WithHint(getter.Errorf(getter.ErrInvalid, "a server named %s, which would start a remote helper", src),
			"if you do want that address, give it as the source"))
	}
	if timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, timeout)
		defer cancel()
	}
	scratch, err := os.MkdirTemp("", "modfetch-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(scratch)
	t := transfer{src: src, umask: client.Umask, env: getter.Env{
		Dir:          filepath.Join(scratch, "remote"),
		TempDir:      filepath.Join(scratch, "temp"),
		Logger:       hclog.NewNullLogger(),
		Progress:     func(int64) {},
		Limits:       getter.Limits(stage.LimitsOf(limits)),
		StallTimeout: getter.DefaultStallTimeout,
		Insecure:     client.Insecure,
	}}
	if err := errors.Join(os.Mkdir(t.env.Dir, 0o700), os.Mkdir(t.env.TempDir, 0o700)); err != nil {
		return err
	}
	const attempts, patience = 3, time.Minute
	for attempt := 1; ; attempt++ {
		err = do(ctx, t)
		transient, ok := errors.AsType[*getter.TransientError](err)
		if !ok || attempt == attempts || transient.RetryAfter > patience ||
			parallel.Sleep(ctx, max(transient.RetryAfter, time.Duration(attempt)*250*time.Millisecond)) != nil {
			return settle(ctx, src, withHints(err))
		}
	}
}

// followsRedirect reports whether ctx is that of a download which a server asked
// for with X-Terraform-Get. go-getter's HTTP getter adds values to that context,
// and the type of their keys is private, so it shows only in the description.
func followsRedirect(ctx context.Context) bool {
	described, ok := ctx.(fmt.Stringer)
	return ok && strings.Contains(described.String(), "(getter.contextKey")
}

// withHints puts err's hints in its text, which is all that go-getter's callers
// print.
func withHints(err error) error {
	if hints := getter.Hints(err); len(hints) > 0 {
		return fmt.Errorf("%w\nhint: %s", err, strings.Join(hints, "\nhint: "))
	}
	return err
}

func (t transfer) resolve(ctx context.Context, g getter.Getter, mode getter.Mode) (getter.Pin, error) {
	q := &getter.Query{Source: t.src, Mode: mode, Dest: t.dest}
	err := g.Resolve(ctx, t.env, []*getter.Query{q})
	return q.Pin, cmp.Or(q.Err, err)
}

// fetch stages the source, and passes write the files and the pack that holds
// their content.
func (t transfer) fetch(ctx context.Context, g getter.Getter, mode getter.Mode, paths []string, write func(listing.Package, io.ReaderAt) error) error {
	pin, err := t.resolve(ctx, g, mode)
	if err != nil {
		return err
	}
	pack, err := os.CreateTemp(t.env.TempDir, "pack")
	if err != nil {
		return err
	}
	defer os.Remove(pack.Name())
	defer pack.Close()
	tree := stage.New(pack, stage.LimitsOf(t.env.Limits))
	job := &getter.Job{Source: t.src, Mode: mode, Dest: t.dest, Pin: pin, Paths: paths, Tree: tree}
	if err := g.Fetch(ctx, t.env, []*getter.Job{job}); job.Err != nil || err != nil {
		return cmp.Or(job.Err, err)
	}
	return write(tree.Package(), pack)
}

// replace has build make the new dst under another name, and then swaps it in.
// build gets a root and a name in it.
func (t transfer) replace(dst string, build func(root *os.Root, name string) error) error {
	dst, err := filepath.Abs(dst)
	if err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(dst), 0o755&^t.umask); err != nil {
		return err
	}
	scratch, err := os.MkdirTemp(filepath.Dir(dst), ".modfetch-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(scratch)
	root, err := os.OpenRoot(scratch)
	if err != nil {
		return err
	}
	if err := errors.Join(build(root, "new"), root.Close()); err != nil {
		return err
	}
	fresh, old := filepath.Join(scratch, "new"), filepath.Join(scratch, "old")
	if info, err := os.Lstat(fresh); err != nil || !info.IsDir() {
		return cmp.Or(err, disk.Rename(fresh, dst)) // This fails if dst is a directory, as it should.
	}
	if err := disk.Rename(dst, old); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if err := disk.Rename(fresh, dst); err != nil {
		_ = disk.Rename(old, dst)
		return err
	}
	return nil
}

func (t transfer) writeFile(root *os.Root, name string, entry listing.Entry, pack io.ReaderAt) error {
	mode := fs.FileMode(0o666)
	if entry.Kind == listing.Executable {
		mode = 0o777
	}
	// O_EXCL catches two names that this file system takes for one.
	file, err := root.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode&^t.umask)
	if err != nil {
		return err
	}
	for _, extent := range entry.Extents {
		if _, err = io.Copy(file, io.NewSectionReader(pack, extent.Offset, extent.Length)); err != nil {
			break
		}
	}
	return errors.Join(err, file.Close())
}

// placeFile makes dst the package's file of that name, following links within
// the package. With no name it takes the only file.
func (t transfer) placeFile(dst, name string, files listing.Package, pack io.ReaderAt) error {
	selection, err := files.SelectFile(name)
	if err != nil {
		return err
	}
	return t.replace(dst, func(root *os.Root, name string) error { return t.writeFile(root, name, selection.Listing[0], pack) })
}
