// Package download makes a getter of a function that opens one file.
//
// The getter treats its addresses as the built-in ones do: it unpacks archives, obeys the
// parameters archive, filename and checksum, keeps to the limits, reports progress and shows
// the file to a request's hook. A pin is "sha256:HEX" of the file.
package download

import (
	"context"
	"io"
	"net/url"

	"github.com/modfetch/modfetch/getter"
	"github.com/modfetch/modfetch/internal/download"
	"github.com/modfetch/modfetch/source"
)

// An Opener returns the content of the file at u, and its size or -1. u has its secrets, but
// not the parameters that the getter has taken. It also opens a checksum list of the same
// scheme, and may be called concurrently.
//
// Its errors, and those of the content, should have one of package getter's kinds, or be a
// [getter.TransientError] if another attempt may work. If the content is an [io.Seeker] of a
// known size, a download with a checksum or a locked pin resumes after a failure or a kill.
type Opener func(ctx context.Context, env getter.Env, u *url.URL) (content io.ReadCloser, size int64, err error)

// New returns the getter of the files that open supplies.
func New(open Opener) getter.Checker { return fileGetter{open} }

type fileGetter struct{ open Opener }

func (fileGetter) Check(src source.Source, mode getter.Mode) error {
	_, err := download.Parse(src, mode)
	return err
}

// Resolve gives a pin only to an address that carries a SHA-256 checksum.
func (fileGetter) Resolve(ctx context.Context, _ getter.Env, queries []*getter.Query) error {
	for _, query := range queries {
		var spec download.Spec
		spec, query.Err = download.Parse(query.Source, query.Mode)
		query.Pin = spec.Pin()
	}
	return ctx.Err()
}

// Fetch delivers what the remote has now, and leaves the pin of that in the job.
func (g fileGetter) Fetch(ctx context.Context, env getter.Env, jobs []*getter.Job) error {
	for _, job := range jobs {
		job.Err = download.Scrub(ctx, job.Source, g.fetch(ctx, env, job))
	}
	return nil
}

func (g fileGetter) fetch(ctx context.Context, env getter.Env, job *getter.Job) error {
	spec, err := download.Parse(job.Source, job.Mode)
	if err != nil {
		return err
	}
	openList := func(ctx context.Context, list source.Source) (io.ReadCloser, error) {
		content, _, err := g.open(ctx, env, download.ListURL(list))
		return content, err
	}
	if err := spec.LoadList(ctx, env, openList); err != nil {
		return err
	}
	content, size, err := g.open(ctx, env, spec.URL())
	if err != nil {
		return err
	}
	defer content.Close()

	attempt := spec.Transfer(ctx, env, job.Source.String(), job.Pin)
	defer attempt.Close()
	whole, err := receive(ctx, env.Transfer(job.Source, 0, size), attempt, content, size)
	if err != nil {
		return attempt.End(ctx, err)
	}
	pin, err := attempt.Unpack(ctx, whole, size, job)
	if err == nil {
		job.Pin = pin
	}
	return attempt.End(ctx, err)
}

// receive returns the whole file. It reads from content only what an earlier attempt has not kept.
func receive(ctx context.Context, env getter.Env, attempt *download.Transfer, content io.Reader, size int64) (io.Reader, error) {
	seeker, canSeek := content.(io.Seeker)
	if !canSeek || size < 0 {
		return attempt.StartWithoutKeeping(download.Progress(env, content)), nil
	}
	if offset := attempt.Offset(); offset > 0 && attempt.Kept().Total == size {
		// A pipe has the method too. One that fails has not moved.
		if _, err := seeker.Seek(offset, io.SeekStart); err == nil {
			return attempt.Resume(ctx, content, size)
		}
	}
	return attempt.Start(download.Progress(env, content), size, ""), nil
}
