// Package adapter does for one call from go-getter what modfetch's pipeline would: it
// gives the getter an environment, retries transient failures, and writes the files.
// It imports no getter, so each drop-in links only its own.
package adapter

import (
	"cmp"
	"context"
	"errors"
	"fmt"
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
	"github.com/modfetch/modfetch/hint"
	"github.com/modfetch/modfetch/internal/fault"
	"github.com/modfetch/modfetch/internal/pace"
	"github.com/modfetch/modfetch/internal/retry"
	"github.com/modfetch/modfetch/internal/stage"
	"github.com/modfetch/modfetch/source"
)

// attempts is how often a transient failure is tried.
const attempts = 3

// An Adapter holds go-getter's client for one drop-in.
type Adapter struct {
	// go-getter sets this on every getter of its map, at every download.
	Client atomic.Pointer[upstream.Client]

	// hosts is a pointer, so that the drop-ins stay comparable as they were released.
	hosts atomic.Pointer[pace.Hosts]
}

// A Transfer is one call from go-getter.
type Transfer struct {
	Source source.Source
	Env    getter.Env
	// Dest is as in [getter.Query].
	Dest  string
	umask fs.FileMode
}

// Call runs do for the address u of the named getter, and again after a transient
// failure. Its error has the hints in its text, and no secret.
func (a *Adapter) Call(name string, u *url.URL, timeout time.Duration, limits getter.Limits, do func(context.Context, Transfer) error) error {
	src, err := source.Parse(name + "::" + u.String())
	if err != nil {
		return withHints(err)
	}
	client := cmp.Or(a.Client.Load(), new(upstream.Client))
	ctx := cmp.Or(client.Ctx, context.Background())
	if src.UsesRemoteHelper() && followsRedirect(ctx) {
		return withHints(hint.With(getter.Errorf(getter.ErrInvalid, "a server named %s, which would start a remote helper", src),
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
	t := Transfer{Source: src, umask: client.Umask, Env: getter.Env{
		Dir:          filepath.Join(scratch, "remote"),
		TempDir:      filepath.Join(scratch, "temp"),
		Logger:       hclog.NewNullLogger(),
		Progress:     func(int64) {},
		Limits:       getter.Limits(stage.LimitsOf(limits)),
		StallTimeout: getter.DefaultStallTimeout,
		Insecure:     client.Insecure,
	}}
	if err := errors.Join(os.Mkdir(t.Env.Dir, 0o700), os.Mkdir(t.Env.TempDir, 0o700)); err != nil {
		return err
	}
	a.hosts.CompareAndSwap(nil, new(pace.Hosts))
	policy := retry.Policy{Attempts: attempts, Hosts: a.hosts.Load()}
	ctx = policy.Context(ctx)
	err = policy.Do(ctx, func() error { return do(ctx, t) })
	return CleanError(ctx, src, withHints(err))
}

// CleanError prepares an error for the caller. Programs and libraries report a
// cancellation in words of their own, and quote addresses with their secrets.
func CleanError(ctx context.Context, src source.Source, err error) error {
	if err != nil && ctx.Err() != nil {
		return ctx.Err()
	}
	return fault.Rewrite(err, src.Scrub)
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

// Resolve returns the pin that g gives the source.
func (t Transfer) Resolve(ctx context.Context, g getter.Getter, mode getter.Mode) (getter.Pin, error) {
	q := &getter.Query{Source: t.Source, Mode: mode, Dest: t.Dest}
	err := g.Resolve(ctx, t.Env, []*getter.Query{q})
	return q.Pin, cmp.Or(q.Err, err)
}
