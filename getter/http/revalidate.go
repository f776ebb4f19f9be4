package http

import (
	"context"
	"io"
	"net/http"

	"github.com/modfetch/modfetch/getter"
	"github.com/modfetch/modfetch/internal/partial"
)

// ReplacesFiles implements [getter.FileReplacer].
func (*Getter) ReplacesFiles() {}

// revalidate returns the pin of the last download if the server says that the
// file is unchanged, and else "".
func (t *transfer) revalidate(ctx context.Context) (getter.Pin, error) {
	t.takePrefetched() // What no Fetch has come for may be out of date.
	earlier := t.readRecord()
	if earlier.Pin == "" {
		return "", nil
	}
	condition := http.Header{"If-None-Match": {earlier.Version.ETag}}
	if earlier.Version.ETag == "" {
		condition = http.Header{"If-Modified-Since": {earlier.Version.Modified}}
	}
	resp, err := t.get(ctx, t.url, condition)
	if err != nil {
		return "", err
	}
	defer resp.Body.Close()
	if resp.StatusCode == http.StatusNotModified {
		if earlier.Version.confirmedBy(resp) {
			return earlier.Pin, nil
		}
		return "", nil
	}
	err = checkWhole(resp)
	if err != nil || t.env.ResolveOnly { // Without a Fetch, the new file is not read.
		return "", err
	}
	return "", t.prefetch(ctx, resp)
}

// prefetch stores a new version for Fetch, so that it is not asked for twice.
// Resolve gives no pin for it: the pipeline might have that one, and never call
// the Fetch that removes the file.
func (t *transfer) prefetch(ctx context.Context, resp *http.Response) error {
	t.forget()
	attempt := t.spec.Transfer(ctx, t.env, t.name(), "")
	defer attempt.Close()
	v, resumesBy := versionOf(resp), ""
	if takesRanges(resp) {
		resumesBy = t.versionToKeep(attempt, v)
	}
	body, size, err := t.content(resp)
	if err != nil {
		return err
	}
	var received counter
	_, err = t.spec.Hash(ctx, t.env, io.TeeReader(attempt.StartKeeping(body, size, resumesBy), &received), size)
	if kept := attempt.Kept(); err != nil || kept.Size == 0 || kept.Size != int64(received) {
		return attempt.End(ctx, err)
	}
	g := t.getter
	g.mu.Lock()
	defer g.mu.Unlock()
	g.prefetched[t.name()] = prefetched{v, attempt.Kept()}
	return nil
}

// A counter counts what is written to it.
type counter int64

func (c *counter) Write(data []byte) (int, error) {
	*c += counter(len(data))
	return len(data), nil
}

// A prefetched describes a whole download that waits for Fetch.
type prefetched struct {
	version version
	state   partial.State
}

// takePrefetched returns what prefetch stored. It comes from memory, since a file from an
// earlier run would not be the current version.
func (t *transfer) takePrefetched() (prefetched, bool) {
	g := t.getter
	g.mu.Lock()
	defer g.mu.Unlock()
	whole, found := g.prefetched[t.name()]
	delete(g.prefetched, t.name())
	return whole, found
}
