package gogetter

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"hash"
	"io"
	"io/fs"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"

	upstream "github.com/hashicorp/go-getter"

	"github.com/modfetch/modfetch/getter"
	"github.com/modfetch/modfetch/gogetter/internal/adapter"
	"github.com/modfetch/modfetch/internal/archive"
	"github.com/modfetch/modfetch/internal/disk"
	"github.com/modfetch/modfetch/internal/download"
	"github.com/modfetch/modfetch/internal/fault"
	"github.com/modfetch/modfetch/internal/httpx"
	"github.com/modfetch/modfetch/source"
)

// Wrap returns a getter that fetches with a go-getter Getter. A Getter keeps
// its client, so it cannot serve two downloads at once: newGetter must return a
// new one each time.
//
// Archives, checksum= and filename= are handled by modfetch, within its limits.
// go-getter has no way to ask for a version, so a source is downloaded each time
// it is resolved, and its pin is the hash of what arrived.
func Wrap(newGetter func() upstream.Getter) getter.Getter { return wrapped{newGetter} }

type wrapped struct{ newGetter func() upstream.Getter }

func (wrapped) Resolve(context.Context, getter.Env, []*getter.Query) error { return nil }

func (w wrapped) Fetch(ctx context.Context, env getter.Env, jobs []*getter.Job) error {
	for _, job := range jobs {
		if ctx.Err() != nil {
			job.Err = ctx.Err()
			continue
		}
		pin, err := w.fetch(ctx, env, job)
		job.Err = adapter.CleanError(ctx, job.Source, err)
		if job.Err == nil {
			job.Pin = pin
		}
	}
	return nil
}

func (w wrapped) fetch(ctx context.Context, env getter.Env, job *getter.Job) (getter.Pin, error) {
	spec, err := download.Parse(job.Source, job.Mode)
	if err != nil {
		return "", err
	}
	g, err := w.configure(ctx, env.Transfer(job.Source, 0, -1), job.Source)
	if err != nil {
		return "", err
	}
	scratch, err := disk.MkdirTemp(env.TempDir, "wrap")
	if err != nil {
		return "", fault.Disk(err)
	}
	defer os.RemoveAll(scratch)
	// Getters take a destination that exists for an earlier download.
	dst := filepath.Join(scratch, "download")

	isFile := spec.WantsFile()
	if !isFile && job.Mode == getter.ModeAny {
		mode, err := g.ClientMode(upstreamURL(job.Source, spec.URL()))
		if err != nil {
			return "", classifyUpstream(err)
		}
		isFile = mode == upstream.ClientModeFile
	}
	if !isFile {
		if err := spec.CheckDir(); err != nil {
			return "", err
		}
		if err := g.Get(dst, upstreamURL(job.Source, spec.URL())); err != nil {
			return "", classifyUpstream(err)
		}
		tree := hashingTree{job.Tree, sha256.New()}
		if err := getter.AddFS(ctx, tree, os.DirFS(dst)); err != nil {
			return "", err
		}
		return getter.Pin(fmt.Sprintf("files:%x", tree.sum.Sum(nil))), nil
	}

	openList := func(_ context.Context, list source.Source) (io.ReadCloser, error) {
		return getFile(g, filepath.Join(scratch, "checksums"), upstreamURL(list, download.ListURL(list)))
	}
	if err := spec.LoadList(ctx, env, openList); err != nil {
		return "", err
	}
	file, err := getFile(g, dst, upstreamURL(job.Source, spec.URL()))
	if err != nil {
		return "", err
	}
	defer file.Close()
	return spec.UnpackFile(ctx, env, file, job)
}

// configure returns a new Getter whose client knows no other protocol, so that
// a server's X-Terraform-Get cannot lead it to a local path.
func (w wrapped) configure(ctx context.Context, env getter.Env, src source.Source) (upstream.Getter, error) {
	g := w.newGetter()
	getters := map[string]upstream.Getter{src.Getter(): g}
	if src.Getter() == "http" {
		getters["https"] = g
	}
	options := []upstream.ClientOption{
		upstream.WithContext(ctx),
		upstream.WithGetters(getters),
		upstream.WithDetectors([]upstream.Detector{}),
		upstream.WithProgress(tracker(func(r io.Reader) io.Reader {
			return archive.Bound(ctx, env, download.Progress(env, r))
		})),
	}
	if env.Insecure {
		options = append(options, upstream.WithInsecure())
	}
	return g, new(upstream.Client).Configure(options...)
}

// upstreamURL adapts src's URL u. Each call to a Getter needs a new one, because
// they change theirs.
func upstreamURL(src source.Source, u *url.URL) *url.URL {
	if src.IsLocal() {
		// go-getter's getters open the path as it is: "C:/m", not "/C:/m".
		u.Host, u.Path = "", filepath.ToSlash(src.LocalPath())
		if abs, err := filepath.Abs(src.LocalPath()); err == nil {
			u.Path = filepath.ToSlash(abs)
		}
	}
	return u
}

func getFile(g upstream.Getter, dst string, u *url.URL) (*os.File, error) {
	if err := g.GetFile(dst, u); err != nil {
		return nil, classifyUpstream(err)
	}
	return os.Open(dst)
}

// classifyUpstream gives an error of go-getter a kind, where it can be told.
func classifyUpstream(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return getter.Errorf(getter.ErrNotFound, "%w", err)
	}
	// go-getter's HTTP getter has no error type for a status, only this text.
	var status int
	_, scanErr := fmt.Sscanf(err.Error(), "bad response code: %d", &status)
	if scanErr == nil && status >= http.StatusMultipleChoices {
		return httpx.Check(&http.Response{StatusCode: status})
	}
	return httpx.Classify(err)
}

// A tracker is go-getter's hook into each stream that a getter downloads.
type tracker func(io.Reader) io.Reader

func (t tracker) TrackProgress(_ string, _, _ int64, stream io.ReadCloser) io.ReadCloser {
	return struct {
		io.Reader
		io.Closer
	}{t(stream), stream}
}

// A hashingTree sums what one goroutine adds to it. It leaves out ".hg", which
// like ".git" differs between two clones of one revision.
type hashingTree struct {
	getter.Tree
	sum hash.Hash
}

func inHgDir(name string) bool { return slices.Contains(strings.Split(name, "/"), ".hg") }

func (t hashingTree) File(name string, mode fs.FileMode, size int64, r io.Reader) error {
	if inHgDir(name) {
		return nil
	}
	content := sha256.New()
	if err := t.Tree.File(name, mode, size, io.TeeReader(r, content)); err != nil {
		return err
	}
	_, err := fmt.Fprintf(t.sum, "file\x00%s\x00%t\x00%x\x00", name, mode&0o100 != 0, content.Sum(nil))
	return err
}

func (t hashingTree) Symlink(name, target string) error {
	if inHgDir(name) {
		return nil
	}
	_, _ = fmt.Fprintf(t.sum, "link\x00%s\x00%s\x00", name, target) // A hash takes every write.
	return t.Tree.Symlink(name, target)
}

func (t hashingTree) Dir(name string) error {
	if inHgDir(name) {
		return nil
	}
	return t.Tree.Dir(name)
}
