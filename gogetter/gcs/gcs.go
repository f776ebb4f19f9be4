// Package gcs is modfetch's Google Cloud Storage getter as a replacement for
// go-getter's. It links nothing of modfetch's other getters.
package gcs

import (
	"context"
	"net/url"
	"strconv"
	"sync"
	"time"

	upstream "github.com/hashicorp/go-getter"

	"github.com/modfetch/modfetch/getter"
	"github.com/modfetch/modfetch/getter/gcs"
	"github.com/modfetch/modfetch/gogetter/internal/adapter"
)

// A GCSGetter is modfetch's Google Cloud Storage getter as a go-getter Getter.
// The zero value is ready to use.
type GCSGetter struct {
	// Options are those of modfetch's own GCS getter. They are read at the first call.
	Options gcs.Options
	// Timeout bounds each call. Zero is no bound.
	Timeout time.Duration
	// Limits bound what one call writes.
	Limits getter.Limits

	adapter adapter.Adapter
	once    sync.Once
	inner   *gcs.Getter
}

var _ upstream.Getter = (*GCSGetter)(nil)

// SetClient gives g the client's context, umask and Insecure.
func (g *GCSGetter) SetClient(client *upstream.Client) { g.adapter.Client.Store(client) }

func (g *GCSGetter) call(u *url.URL, do func(context.Context, adapter.Transfer) error) error {
	g.once.Do(func() { g.inner = gcs.New(g.Options) })
	return g.adapter.Call("gcs", u, g.Timeout, g.Limits, func(ctx context.Context, t adapter.Transfer) error {
		// go-getter's client unpacks, checks and names files itself.
		t.Source = t.Source.WithParam("archive", "false").WithParam("checksum", "").WithParam("filename", "")
		return do(ctx, t)
	})
}

// ClientMode reports a directory if there are objects under u, and a file if u
// is an object.
func (g *GCSGetter) ClientMode(u *url.URL) (upstream.ClientMode, error) {
	mode := upstream.ClientModeInvalid
	err := g.call(u, func(ctx context.Context, t adapter.Transfer) error {
		pin, err := t.Resolve(ctx, g.inner, getter.ModeAny)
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
	return g.call(u, func(ctx context.Context, t adapter.Transfer) error {
		return t.GetDir(ctx, g.inner, dst)
	})
}

// GetFile replaces the file dst with the object u.
func (g *GCSGetter) GetFile(dst string, u *url.URL) error {
	return g.call(u, func(ctx context.Context, t adapter.Transfer) error {
		return t.GetFile(ctx, g.inner, getter.Job{Mode: getter.ModeFile}, "", dst)
	})
}
