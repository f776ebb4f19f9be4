package http

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"net/http"

	"github.com/modfetch/modfetch/getter"
	"github.com/modfetch/modfetch/hint"
	"github.com/modfetch/modfetch/internal/download"
	"github.com/modfetch/modfetch/internal/httpx"
)

// fetch downloads the file, or the rest of it, and unpacks it.
func (t *transfer) fetch(ctx context.Context, job *getter.Job) (getter.Pin, error) {
	attempt := t.spec.Transfer(ctx, t.env, t.name(), job.Pin)
	defer attempt.Close()
	pin, v, err := t.receive(ctx, attempt, job)
	t.remember(pin, v, err)
	return pin, attempt.End(ctx, err)
}

// receive returns the file's version too, if the server has vouched for one.
func (t *transfer) receive(ctx context.Context, attempt *download.Transfer, job *getter.Job) (getter.Pin, version, error) {
	if whole, found := t.takePrefetched(); found && whole.state == attempt.Kept() {
		pin, err := attempt.Unpack(ctx, attempt.Content(), whole.state.Size, job)
		return pin, whole.version, err
	}
	resp, err := t.request(ctx, attempt)
	if err != nil {
		return "", version{}, err
	}
	defer resp.Body.Close()
	if resp.Header.Get(locationHeader) != "" && !t.spec.WantsFile() {
		t.warnings = append(t.warnings, "the answer was saved as a file although it names another source in "+locationHeader+
			"; to fetch that, end the address's path with a slash")
	}
	var body io.Reader
	var size int64
	v := versionOf(resp)
	if resp.StatusCode == http.StatusPartialContent {
		if v = parseVersion(attempt.Kept().Version); !v.confirmedBy(resp) {
			v = version{}
		}
		_, size = contentRange(resp)
		body, err = attempt.Resume(ctx, resp.Body, size)
	} else if body, size, err = t.content(resp); takesRanges(resp) {
		body = attempt.Start(body, size, t.versionToKeep(attempt, v))
	} else {
		body = attempt.StartWithoutKeeping(body)
	}
	if err != nil {
		return "", version{}, err
	}
	pin, err := attempt.Unpack(ctx, body, size, job)
	return pin, v, err
}

// versionToKeep returns what is stored with the start of a download. A version has a hash of
// the URL, and the start of a concealed download outlasts the run if its hash is known.
func (t *transfer) versionToKeep(attempt *download.Transfer, v version) string {
	if t.src.IsConcealed() && attempt.KnowsHash() {
		return ""
	}
	return v.forRanges()
}

// content returns the file that a whole answer holds, and its size or -1.
func (t *transfer) content(resp *http.Response) (io.Reader, int64, error) {
	body := download.Progress(t.env.Transfer(t.src, 0, resp.ContentLength), resp.Body)
	return decode(resp, body, resp.ContentLength, t.isGzipFile())
}

// request asks for what is missing of the file. An answer of 206 continues what is kept, and
// any other is the whole file.
func (t *transfer) request(ctx context.Context, attempt *download.Transfer) (*http.Response, error) {
	if attempt.Offset() == 0 {
		return wholeFile(t.get(ctx, t.url, nil))
	}
	header := http.Header{"Range": {fmt.Sprintf("bytes=%d-", attempt.Offset())}}
	// Servers behind one name often differ in their ETags, which a hash makes harmless.
	if v := parseVersion(attempt.Kept().Version); !attempt.HasHash() {
		header.Set("If-Range", cmp.Or(v.ETag, v.Modified))
	}
	resp, err := t.get(ctx, t.url, header)
	if err != nil || resp.StatusCode != http.StatusPartialContent && resp.StatusCode != http.StatusRequestedRangeNotSatisfiable {
		return wholeFile(resp, err)
	}
	if continues(resp, attempt) {
		return resp, nil
	}
	_ = resp.Body.Close()
	return wholeFile(t.get(ctx, t.url, nil))
}

// continues reports whether resp is the rest of what is kept.
func continues(resp *http.Response, attempt *download.Transfer) bool {
	kept := attempt.Kept()
	start, total := contentRange(resp)
	fits := start == attempt.Offset() && total >= kept.Size && (kept.Total < 0 || total == kept.Total)
	isSameFile := attempt.HasHash() || parseVersion(kept.Version).confirmedBy(resp)
	return resp.StatusCode == http.StatusPartialContent && fits && isSameFile && !gzipEncoded(resp)
}

func wholeFile(resp *http.Response, err error) (*http.Response, error) {
	if err != nil {
		return nil, err
	}
	if err := checkWhole(resp); err != nil {
		_ = resp.Body.Close()
		return nil, err
	}
	return resp, nil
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

// takesRanges reports whether the rest of the answer could be asked for.
func takesRanges(resp *http.Response) bool {
	return !gzipEncoded(resp) && resp.Header.Get("Accept-Ranges") != "none"
}
