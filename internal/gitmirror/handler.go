package gitmirror

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/hashicorp/go-hclog"
	"golang.org/x/sync/semaphore"

	"github.com/modfetch/modfetch/internal/fault"
	"github.com/modfetch/modfetch/internal/mirrorformat"
)

const (
	defaultMaxDisk = 8 << 30
	// uploadsAtOnce is how many requests have a git process. The others wait.
	uploadsAtOnce = 16
	// maxWait bounds a request's wait for its packs and for its turn.
	maxWait = 10 * time.Minute

	seedAdvice = "run `modfetch mirror seed --git` with a lock file that pins it"
)

// Options configure a [Handler]. Only Store and Catalog are needed.
type Options struct {
	Store mirrorformat.Store
	// Catalog returns what the mirror holds now, as [Load] does. Every request calls it.
	Catalog func(context.Context) (*Catalog, error)
	// TempDir is where the handler makes a directory, which Close removes. The default is
	// the system's.
	TempDir string
	// MaxDisk bounds the bytes of the packs that it keeps there. The default is 8 GiB.
	MaxDisk int64
	Logger  hclog.Logger
}

// A Handler lets git clone and fetch from a mirror, and does nothing else. A request's
// path begins with a [Repository]'s, so mount it with [http.StripPrefix]. It checks no
// credentials, and bounds the size of requests and the time for which a client may stall.
type Handler struct {
	options Options
	packs   *packCache
	uploads *semaphore.Weighted
	stop    context.CancelFunc
}

// NewHandler returns a handler, which the caller must close. It does not look for git
// until it is used.
func NewHandler(options Options) (*Handler, error) {
	options.MaxDisk = cmp.Or(options.MaxDisk, defaultMaxDisk)
	if options.Logger == nil {
		options.Logger = hclog.NewNullLogger()
	}
	parent, err := filepath.Abs(cmp.Or(options.TempDir, os.TempDir()))
	if err != nil {
		return nil, err
	}
	dir, err := os.MkdirTemp(parent, "modfetch-git-")
	if err != nil {
		return nil, fault.Disk(err)
	}
	lifetime, stop := context.WithCancel(context.Background())
	packs := &packCache{
		lifetime: lifetime, options: options, dir: dir,
		slots: semaphore.NewWeighted(packsAtOnce), entries: map[string]*cachedPack{},
	}
	return &Handler{options, packs, semaphore.NewWeighted(uploadsAtOnce), stop}, nil
}

// Close removes the handler's files. Call it once the server has stopped.
func (h *Handler) Close() error {
	h.stop()
	h.packs.loading.Wait()
	return os.RemoveAll(h.packs.dir)
}

// A refusal is an answer other than git's. git shows its text if it answers the first
// request of a clone or fetch.
type refusal struct {
	status int
	text   string
}

func (r *refusal) Error() string { return r.text }

func refuse(status int, format string, args ...any) error {
	return &refusal{status, fmt.Sprintf(format, args...)}
}

// ServeHTTP implements [http.Handler].
func (h *Handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Cache-Control", "no-cache")
	err := h.serve(w, r)
	if err == nil {
		return
	}
	answer, isRefusal := errors.AsType[*refusal](err)
	if !isRefusal {
		if r.Context().Err() == nil {
			h.options.Logger.Error("cannot answer git", "path", r.URL.EscapedPath(), "error", err)
		}
		// The error may name the server's files and buckets.
		answer = &refusal{http.StatusServiceUnavailable, "the mirror's server cannot serve this repository now; its log says why"}
	}
	http.Error(w, answer.text, answer.status)
}

func (h *Handler) serve(w http.ResponseWriter, r *http.Request) error {
	path, err := repositoryPath(r)
	if err != nil {
		return err
	}
	catalog, err := h.options.Catalog(r.Context())
	if err != nil {
		return err
	}
	repository := catalog.index[path]
	if repository == nil {
		return refuse(http.StatusNotFound, "the mirror has no commit of the repository %.300q; %s", path, seedAdvice)
	}
	entries := h.packs.acquire(commitsToServe(repository))
	defer h.packs.release(entries...)
	waiting, cancel := context.WithTimeout(r.Context(), maxWait)
	defer cancel()

	dir, err := h.packs.makeDir("request-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	if err := saveRequest(w, r, dir); err != nil {
		return err
	}
	packs, err := soundPacks(waiting, entries)
	if err != nil {
		return err
	}
	if len(packs) == 0 {
		return refuse(http.StatusNotFound, "the commits of the repository %.300q are missing or damaged in the mirror; %s", path, seedAdvice)
	}
	if err := h.uploads.Acquire(waiting, 1); err != nil {
		return err
	}
	defer h.uploads.Release(1)
	if err := writeView(dir, repository.Names, packs); err != nil {
		return err
	}
	return h.upload(w, r, dir)
}

// repositoryPath returns the path of the repository that a clone or fetch asks for, and
// refuses any other request.
func repositoryPath(r *http.Request) (string, error) {
	service := r.URL.Query().Get("service")
	listed, isList := strings.CutSuffix(r.URL.Path, "/info/refs")
	fetched, isFetch := strings.CutSuffix(r.URL.Path, "/"+uploadPack)
	switch {
	case isList && service == uploadPack && r.Method == http.MethodGet:
		return cleanPath(listed), nil
	case isFetch && r.Method == http.MethodPost:
		return cleanPath(fetched), nil
	case service == receivePack || strings.HasSuffix(r.URL.Path, "/"+receivePack):
		return "", refuse(http.StatusForbidden, "this is a read-only mirror; push without the git configuration that leads here")
	case strings.Contains(r.URL.Path, "/info/lfs/"):
		return "", refuse(http.StatusNotFound, "a mirror serves no Git LFS content to git; fetch this source with modfetch, which reads the mirror's archive")
	}
	return "", refuse(http.StatusNotFound, "only git clone and git fetch are served here, over git's smart HTTP")
}
