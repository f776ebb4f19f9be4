package mirrorformat

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"net/http"
	"net/url"
	"os"
	"path"
	"path/filepath"

	"github.com/modfetch/modfetch/getter"
	"github.com/modfetch/modfetch/internal/atomicfile"
	"github.com/modfetch/modfetch/internal/disk"
	"github.com/modfetch/modfetch/internal/fault"
	"github.com/modfetch/modfetch/internal/httpx"
	"github.com/modfetch/modfetch/source"
)

// ContentType returns the media type of a mirror's file, in a bucket or from a server.
func ContentType(name string) string {
	switch path.Ext(name) {
	case ".json":
		return "application/json"
	case ".gz":
		return "application/gzip"
	case ".zip":
		return "application/zip"
	}
	return "application/octet-stream"
}

// A Directory is a mirror.WritableStore on a file system.
type Directory string

func (d Directory) path(name string) string {
	return filepath.Join(string(d), filepath.FromSlash(name))
}

// Open implements [Store].
func (d Directory) Open(_ context.Context, name string) (io.ReadCloser, error) {
	file, _, err := disk.OpenRegular(d.path(name))
	if err == nil {
		return file, nil
	}
	info, rootErr := os.Stat(string(d))
	switch {
	case rootErr == nil && !info.IsDir():
		return nil, getter.Errorf(getter.ErrInvalid, "the mirror is a file, not a directory")
	case errors.Is(rootErr, fs.ErrNotExist):
		return nil, getter.Errorf(getter.ErrNotFound, "the mirror's directory does not exist")
	case errors.Is(err, fs.ErrNotExist):
		return nil, getter.Errorf(getter.ErrNotFound, "no such file")
	}
	return nil, err
}

func (d Directory) makeParent(name string) error {
	return fault.Disk(os.MkdirAll(filepath.Dir(d.path(name)), 0o777))
}

// Put replaces a file all at once, and waits for no other seeder.
func (d Directory) Put(ctx context.Context, name string, write func(io.Writer) error) error {
	if err := d.makeParent(name); err != nil {
		return err
	}
	return atomicfile.Publish(ctx, d.path(name), write)
}

// Swap edits a file under its lock.
func (d Directory) Swap(ctx context.Context, name string, edit func(io.Reader) ([]byte, error)) error {
	if err := d.makeParent(name); err != nil {
		return err
	}
	held, err := atomicfile.Wait(ctx, d.path(name))
	if err != nil {
		return err
	}
	defer held.End()
	old, err := d.Open(ctx, name)
	if err != nil && !errors.Is(err, getter.ErrNotFound) {
		return err
	}
	data, err := edit(old)
	if old != nil {
		_ = old.Close() // Windows replaces no open file.
	}
	if err != nil || data == nil {
		return err
	}
	return held.Replace(writeBytes(data))
}

// Tidy removes what killed seeders left.
func (d Directory) Tidy() {
	atomicfile.Tidy(d.path(IndexName))
	atomicfile.Tidy(d.path(UnpackedIndexName))
	atomicfile.TidyAll(d.path(archiveDir), archiveExt)
	atomicfile.TidyAll(d.path(pageDir), pageExt)
}

// A Web is a Store on a web server.
type Web struct {
	client *http.Client
	base   *url.URL
}

// NewWeb returns the store at an HTTP address.
func NewWeb(address source.Source, env getter.Env) *Web {
	return &Web{httpx.NewClient(env), address.URL()}
}

// Open sends the address's query with every request, since it may be a token.
func (w *Web) Open(ctx context.Context, name string) (io.ReadCloser, error) {
	// The index changes, and so does an archive that was repaired.
	header := http.Header{"Cache-Control": {"max-age=0"}}
	return httpx.Open(ctx, w.client, w.base.JoinPath(name), header)
}

// Close releases the connections.
func (w *Web) Close() error {
	w.client.CloseIdleConnections()
	return nil
}
