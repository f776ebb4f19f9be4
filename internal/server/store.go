package server

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/modfetch/modfetch/getter"
	"github.com/modfetch/modfetch/internal/disk"
	"github.com/modfetch/modfetch/internal/mirrorformat"
	"github.com/modfetch/modfetch/internal/retry"
)

// A store is the only way from the server to the mirror. It is a mirrorformat.Store.
type store struct {
	// Either dir or bucket is set.
	dir    string
	bucket mirrorformat.Bucket
	retry  retry.Policy
}

func newStore(from mirrorformat.Store, policy retry.Policy) (*store, error) {
	switch from := from.(type) {
	case mirrorformat.Directory:
		dir, err := disk.Abs(string(from))
		return &store{dir: dir}, err
	case mirrorformat.Bucket:
		return &store{bucket: from, retry: policy}, nil
	}
	return nil, getter.WithHint(getter.Errorf(getter.ErrInvalid, "only a mirror in a directory or a bucket can be served"),
		"name the directory or the bucket that the web server reads")
}

// Open implements mirrorformat.Store.
func (s *store) Open(ctx context.Context, name string) (io.ReadCloser, error) {
	file, _, err := s.openVersion(ctx, name)
	return file, err
}

// openVersion also returns a text that changes when the file is replaced.
func (s *store) openVersion(ctx context.Context, name string) (file io.ReadCloser, version string, err error) {
	// A seeder's unfinished files begin with a dot, as ".." does.
	if !fs.ValidPath(name) || strings.Contains("/"+name, "/.") {
		return nil, "", getter.Errorf(getter.ErrNotFound, "no such file")
	}
	if s.bucket == nil {
		return s.openInDir(name)
	}
	ctx = s.retry.Context(ctx)
	err = s.retry.Do(ctx, func() (err error) {
		file, version, err = s.bucket.OpenVersion(ctx, name)
		return err
	})
	return file, version, err
}

// openInDir follows no link out of the directory. It looks the directory up each time,
// so that a whole mirror can be swapped in.
func (s *store) openInDir(name string) (io.ReadCloser, string, error) {
	root, err := os.OpenRoot(s.dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, "", getter.Errorf(getter.ErrNotFound, "the mirror's directory does not exist")
	}
	if err != nil {
		return nil, "", err
	}
	defer root.Close()
	file, info, err := disk.OpenRegularIn(root, filepath.FromSlash(name))
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) || errors.Is(err, syscall.ENAMETOOLONG) {
		return nil, "", getter.Errorf(getter.ErrNotFound, "no such file")
	}
	if err != nil {
		return nil, "", err
	}
	return file, fmt.Sprintf("%x-%x", info.ModTime().UnixNano(), info.Size()), nil
}

// serveMirrorFile sends the file of the mirror that the request's path names.
func (s *Server) serveMirrorFile(w http.ResponseWriter, r *http.Request) error {
	name := r.URL.Path[1:]
	return s.sendStored(w, r, name, lacks(name, ""))
}

func (s *Server) sendStored(w http.ResponseWriter, r *http.Request, name string, ifMissing error) error {
	file, version, err := s.store.openVersion(r.Context(), name)
	if mirrorformat.MayBeMissing(err) {
		return ifMissing
	}
	if err != nil {
		return err
	}
	defer file.Close()
	return sendFile(w, r, file, version)
}

// sendFile answers ranges and conditions for a file on disk, and streams any other.
func sendFile(w http.ResponseWriter, r *http.Request, file io.Reader, version string) error {
	w.Header().Set("Content-Type", mirrorformat.ContentType(r.URL.Path))
	if onDisk, ok := file.(*os.File); ok {
		// Not Last-Modified, whose whole seconds would hide a quick second seed.
		w.Header().Set("ETag", `"`+version+`"`)
		http.ServeContent(w, r, "", time.Time{}, onDisk)
		return nil
	}
	if r.Method == http.MethodHead {
		return nil
	}
	_, err := io.Copy(w, file)
	return err
}
