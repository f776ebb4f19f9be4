package gogetter

import (
	"context"
	"io"
	"net/url"
	"os"
	"path"
	"strconv"
	"sync"
	"time"

	upstream "github.com/hashicorp/go-getter"

	"github.com/modfetch/modfetch/getter"
	"github.com/modfetch/modfetch/getter/gcs"
	"github.com/modfetch/modfetch/internal/listing"
)

// A GCSGetter is modfetch's Google Cloud Storage getter as a go-getter Getter.
// The zero value is ready to use.
type GCSGetter struct {
	// Options are those of package gcs. They are read at the first call.
	Options gcs.Options
	// Timeout bounds each call. Zero is no bound.
	Timeout time.Duration
	// Limits bound what one call writes.
	Limits getter.Limits

	adapter adapter
	once    sync.Once
	inner   *gcs.Getter
}

var _ upstream.Getter = (*GCSGetter)(nil)

// SetClient lends g the client's context, umask and Insecure.
func (g *GCSGetter) SetClient(client *upstream.Client) { g.adapter.client.Store(client) }

func (g *GCSGetter) call(u *url.URL, do func(context.Context, transfer) error) error {
	g.once.Do(func() { g.inner = gcs.New(g.Options) })
	return g.adapter.call("gcs", u, g.Timeout, g.Limits, func(ctx context.Context, t transfer) error {
		// go-getter's client unpacks, checks and names files itself.
		t.src = t.src.WithParam("archive", "false").WithParam("checksum", "").WithParam("filename", "")
		return do(ctx, t)
	})
}

// ClientMode reports a directory if there are objects under u, and a file if u
// is an object.
func (g *GCSGetter) ClientMode(u *url.URL) (upstream.ClientMode, error) {
	mode := upstream.ClientModeInvalid
	err := g.call(u, func(ctx context.Context, t transfer) error {
		pin, err := t.resolve(ctx, g.inner, getter.ModeAny)
		if err != nil {
			return err
		}
		mode = upstream.ClientModeDir
		if _, err := strconv.ParseInt(string(pin), 10, 64); err == nil { // An object's pin is its generation.
			mode = upstream.ClientModeFile
		}
		return nil
	})
	return mode, err
}

// Get replaces dst with the objects under the prefix u. If it fails, dst is as
// it was.
func (g *GCSGetter) Get(dst string, u *url.URL) error {
	return g.call(u, func(ctx context.Context, t transfer) error {
		return t.fetch(ctx, g.inner, getter.ModeDir, nil, func(files listing.Package, pack io.ReaderAt) error {
			return t.replace(dst, func(root *os.Root, top string) error {
				if err := root.Mkdir(top, 0o755&^t.umask); err != nil {
					return err
				}
				for _, entry := range files.Listing {
					name := path.Join(top, entry.Path)
					if err := root.MkdirAll(path.Dir(name), 0o755&^t.umask); err != nil {
						return err
					}
					if err := t.writeFile(root, name, entry, pack); err != nil {
						return err
					}
				}
				return nil
			})
		})
	})
}

// GetFile replaces the file dst with the object u.
func (g *GCSGetter) GetFile(dst string, u *url.URL) error {
	return g.call(u, func(ctx context.Context, t transfer) error {
		return t.fetch(ctx, g.inner, getter.ModeFile, nil, func(files listing.Package, pack io.ReaderAt) error {
			return t.placeFile(dst, "", files, pack)
		})
	})
}
