package http

import (
	"context"
	"io"
	"net/http"
	"strings"

	"github.com/modfetch/modfetch/getter"
	"github.com/modfetch/modfetch/internal/download"
)

// ReplacesFiles implements [getter.FileReplacer]. A resumed download does add to its file,
// but two that share one write the same bytes to the same places.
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
	t.removeFiles()
	partial, v := t.newPart(), versionOf(resp)
	if partial == nil {
		return nil
	}
	var pin getter.Pin
	body := download.Progress(t.env.Transfer(t.src, 0, resp.ContentLength), resp.Body)
	body, size, err := decode(resp, body, resp.ContentLength, t.isGzipFile())
	if err == nil {
		pin, err = t.spec.Hash(ctx, t.env, io.TeeReader(body, partial), size)
	}
	if partial.err != nil || err != nil && !resumable(resp, v) {
		partial.close()
		t.removeFiles()
		return err
	} else if err != nil {
		return t.saveOutcome(ctx, partial, v, "", err)
	}
	partial.close()
	g := t.getter
	g.mu.Lock()
	defer g.mu.Unlock()
	g.prefetched[t.fileName(".part")] = record{Version: v, PartSize: partial.size, PartSum: strings.TrimPrefix(string(pin), "sha256:")}
	return nil
}

// takePrefetched returns what prefetch stored, or the zero record. It comes from
// memory, since a file from an earlier run would not be the current version.
func (t *transfer) takePrefetched() record {
	g := t.getter
	g.mu.Lock()
	defer g.mu.Unlock()
	defer delete(g.prefetched, t.fileName(".part"))
	return g.prefetched[t.fileName(".part")]
}
