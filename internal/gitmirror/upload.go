package gitmirror

import (
	"bytes"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/modfetch/modfetch/getter"
)

const (
	uploadPack  = "git-upload-pack"
	receivePack = "git-receive-pack"

	// maxRequestSize leaves room for a client that asks for 300,000 files by their ids.
	maxRequestSize = 16 << 20
	// stallTimeout is how long a client may take to send its request, and to take each
	// part of the answer.
	stallTimeout = time.Minute
	// uploadTimeout bounds the life of one git process.
	uploadTimeout = time.Hour

	requestFile = "request"
	// notOurRef begins git's answer to a request for an object that it lacks. Clients
	// look for these words.
	notOurRef = "ERR upload-pack: not our ref "
)

// saveRequest puts the body of a request in dir, so that one which waits for its turn
// holds no memory, and a slow client no git process.
func saveRequest(w http.ResponseWriter, r *http.Request, dir string) (err error) {
	if r.Method != http.MethodPost {
		return nil
	}
	if r.Header.Get("Content-Type") != "application/x-"+uploadPack+"-request" {
		return refuse(http.StatusUnsupportedMediaType, "this is not a request of git")
	}
	// Not every ResponseWriter has deadlines. One that stayed would end the request's context.
	controller := http.NewResponseController(w)
	_ = controller.SetReadDeadline(time.Now().Add(stallTimeout))
	body := http.MaxBytesReader(w, r.Body, maxRequestSize)
	if strings.HasSuffix(r.Header.Get("Content-Encoding"), "gzip") {
		body, err = gzip.NewReader(body)
	}
	if err == nil {
		_, err = copyToFile(filepath.Join(dir, requestFile), body, maxRequestSize)
	}
	_, isTooLong := errors.AsType[*http.MaxBytesError](err)
	_, isOurFault := errors.AsType[*fs.PathError](err)
	switch {
	case err == nil:
		_ = controller.SetReadDeadline(time.Time{})
		return nil
	case isOurFault:
		return err
	case isTooLong || errors.Is(err, getter.ErrLimit):
		return refuse(http.StatusRequestEntityTooLarge, "the request is past the limit of %d MiB", maxRequestSize>>20)
	}
	return refuse(http.StatusBadRequest, "the request's body cannot be read")
}

// upload lets git answer a request from the repository in dir. It returns an error only
// if nothing has been sent.
//
// It answers in version 0 of the protocol, which clients accept even if they asked for
// version 2. In that version, a partial clone of a shallow repository never ends: told of
// a shallow commit that it lacks, git starts a fetch for it, which is told of it again.
func (h *Handler) upload(w http.ResponseWriter, r *http.Request, dir string) error {
	ctx, cancel := context.WithTimeout(r.Context(), uploadTimeout)
	defer cancel()
	out := &answer{w: w, contentType: "application/x-" + uploadPack + "-result", cancel: cancel}
	git := command{dir: dir, args: []string{"upload-pack", "--stateless-rpc", "--strict"}, stdout: out}
	if r.Method == http.MethodPost {
		request, err := os.Open(filepath.Join(dir, requestFile))
		if err != nil {
			return err
		}
		defer request.Close()
		git.stdin = request
	} else {
		git.args = append(git.args, "--advertise-refs")
		out.contentType = "application/x-" + uploadPack + "-advertisement"
		out.held = []byte(packet("# service="+uploadPack+"\n") + "0000")
	}
	git.args = append(git.args, ".")

	err := git.run(ctx)
	_, isFromGit := errors.AsType[*gitError](err)
	switch {
	case err == nil:
		_ = out.send() // A client that has gone needs no answer.
	case out.hasBegun || isFromGit && out.explainError():
		h.options.Logger.Debug("git did not finish its answer", "path", r.URL.EscapedPath(), "error", err)
		_ = out.send()
	case isFromGit && r.Method == http.MethodPost:
		h.options.Logger.Debug("git refused a request", "path", r.URL.EscapedPath(), "error", err)
		return refuse(http.StatusBadRequest, "git cannot answer this request")
	default:
		return err
	}
	return nil
}

// packet frames text as git's protocol does.
func packet(text string) string { return fmt.Sprintf("%04x%s", len(text)+4, text) }

// An answer sends git's output to the client. It holds back the start, so that a failure
// can still be explained.
type answer struct {
	w           http.ResponseWriter
	contentType string
	// cancel stops git once the client has gone.
	cancel   context.CancelFunc
	held     []byte
	hasBegun bool
}

func (a *answer) Write(p []byte) (int, error) {
	const longestError = 256
	a.held = append(a.held, p...)
	if !a.hasBegun && len(a.held) <= longestError {
		return len(p), nil
	}
	return len(p), a.send()
}

func (a *answer) send() error {
	if !a.hasBegun {
		a.w.Header().Set("Content-Type", a.contentType)
		a.hasBegun = true
	}
	controller := http.NewResponseController(a.w)
	_ = controller.SetWriteDeadline(time.Now().Add(stallTimeout)) // Not every ResponseWriter has deadlines.
	_, err := a.w.Write(a.held)
	a.held = a.held[:0]
	if err != nil {
		a.cancel()
	}
	return err
}

// explainError reports whether what is held is an error for the client. To one about a
// missing object it adds what to do. git shows no status or body of this request.
func (a *answer) explainError() bool {
	text := a.held[min(len(a.held), 4):]
	if bytes.HasPrefix(text, []byte(notOurRef)) {
		a.held = []byte(packet(strings.TrimSpace(string(text)) + ": the mirror lacks this commit; " + seedAdvice))
	}
	return bytes.HasPrefix(text, []byte("ERR "))
}
