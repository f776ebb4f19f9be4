package http

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"

	"github.com/modfetch/modfetch/getter"
	"github.com/modfetch/modfetch/hint"
	"github.com/modfetch/modfetch/internal/download"
	"github.com/modfetch/modfetch/internal/httpx"
	"github.com/modfetch/modfetch/internal/retry"
)

// minResumable is the length below which starting again is as quick as resuming.
const minResumable = 64 << 10

// fetch downloads the file, or the rest of it, and unpacks it as it arrives.
func (t *transfer) fetch(ctx context.Context, job *getter.Job) (getter.Pin, error) {
	if whole := t.takePrefetched(); whole.PartSum != "" {
		if partial := t.openPart(whole); partial != nil {
			pin, err := t.spec.Unpack(ctx, t.env, partial.reader(), partial.size, job)
			return pin, t.saveOutcome(ctx, partial, whole.Version, pin, err)
		}
	}
	resp, partial, v, err := t.request(ctx)
	if err != nil {
		return "", err
	}
	defer resp.Body.Close()
	if resp.Header.Get(locationHeader) != "" && !t.spec.WantsFile() {
		t.warnings = append(t.warnings, "the answer was saved as a file although it names another source in "+locationHeader+
			"; to fetch that, end the address's path with a slash")
	}
	start, size, resumed := int64(0), resp.ContentLength, partial != nil
	if resumed {
		start, size = contentRange(resp)
	}
	body := download.Progress(t.env.Transfer(t.src, start, size), resp.Body)
	if resumed {
		body = io.MultiReader(partial.reader(), io.TeeReader(body, partial))
	} else {
		t.removeFiles()
		if resumable(resp, v) {
			partial = t.newPart()
		}
		if partial != nil {
			body = io.TeeReader(body, partial)
		}
	}
	var pin getter.Pin
	body, size, err = decode(resp, body, size, t.isGzipFile())
	if err == nil {
		pin, err = t.spec.Unpack(ctx, t.env, body, size, job)
	}
	err = t.saveOutcome(ctx, partial, v, pin, err)
	if resumed && errors.Is(err, getter.ErrIntegrity) {
		// The server may have joined two versions. The next try starts at zero.
		return "", &getter.TransientError{Err: fmt.Errorf("after resuming the download: %w", err)}
	}
	return pin, err
}

// request asks for what is missing of the file. It returns the part that the
// answer continues, or nil if the answer is the whole file.
func (t *transfer) request(ctx context.Context) (*http.Response, *part, version, error) {
	earlier := t.readRecord()
	if partial := t.openPart(earlier); partial != nil {
		resp, err := t.get(ctx, t.url, http.Header{
			"Range":    {fmt.Sprintf("bytes=%d-", partial.size)},
			"If-Range": {cmp.Or(earlier.Version.ETag, earlier.Version.Modified)},
		})
		if err == nil && resp.StatusCode == http.StatusPartialContent && earlier.Version.confirmedBy(resp) && !gzipEncoded(resp) {
			if start, _ := contentRange(resp); start == partial.size {
				return resp, partial, earlier.Version, nil
			}
		}
		partial.close()
		if err != nil || resp.StatusCode != http.StatusPartialContent && resp.StatusCode != http.StatusRequestedRangeNotSatisfiable {
			return t.wholeFile(resp, err)
		}
		_ = resp.Body.Close()
	}
	return t.wholeFile(t.get(ctx, t.url, nil))
}

func (t *transfer) wholeFile(resp *http.Response, err error) (*http.Response, *part, version, error) {
	if err != nil {
		return nil, nil, version{}, err
	}
	if err := checkWhole(resp); err != nil {
		_ = resp.Body.Close()
		if errors.Is(err, getter.ErrNotFound) {
			t.removeFiles()
		}
		return nil, nil, version{}, err
	}
	return resp, nil, versionOf(resp), nil
}

// checkWhole refuses an answer that is not the whole file.
func checkWhole(resp *http.Response) error {
	code := resp.StatusCode
	err := httpx.CheckLogin(resp)
	if err != nil || code == http.StatusOK || code == http.StatusNonAuthoritativeInfo {
		return err
	}
	err = fmt.Errorf("the server answered %d %s instead of sending the file", code, http.StatusText(code))
	switch {
	case resp.Header.Get(locationHeader) != "":
		return hint.With(err, "it names another source in "+locationHeader+"; to fetch that, use {}", hint.ModeDir)
	case code == http.StatusAccepted: // It is still making the file.
		return &getter.TransientError{Err: err}
	}
	return err
}

// contentRange returns where a partial answer starts, and the file's length. The
// start is -1 unless the answer runs to the end of the file.
func contentRange(resp *http.Response) (start, length int64) {
	var last int64
	if _, err := fmt.Sscanf(resp.Header.Get("Content-Range"), "bytes %d-%d/%d", &start, &last, &length); err != nil || last+1 != length {
		return -1, -1
	}
	return start, length
}

// resumable reports whether the answer is worth keeping as it arrives.
func resumable(resp *http.Response, v version) bool {
	return v.strong() && !gzipEncoded(resp) && resp.Header.Get("Accept-Ranges") != "none" &&
		(resp.ContentLength < 0 || resp.ContentLength >= minResumable)
}

// saveOutcome stores what the next call can use after a download that ended in err,
// and returns err.
func (t *transfer) saveOutcome(ctx context.Context, partial *part, v version, pin getter.Pin, err error) error {
	defer partial.close()
	interrupted := httpx.IsTransient(err) || err != nil && ctx.Err() != nil
	if interrupted && partial != nil && partial.size > 0 && v.strong() {
		t.writeRecord(record{Version: v, PartSize: partial.size, PartSum: partial.sum()})
		return retry.Resumable(err, partial.size)
	}
	partial.close() // Windows removes no open file.
	t.removeFiles()
	if err == nil && v != (version{}) {
		t.writeRecord(record{Version: v, Pin: pin})
	}
	return err
}
