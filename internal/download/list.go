package download

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"os"
	"path"
	"path/filepath"

	"github.com/modfetch/modfetch/getter"
	"github.com/modfetch/modfetch/internal/archive"
	"github.com/modfetch/modfetch/internal/checksum"
	"github.com/modfetch/modfetch/internal/httpx"
	"github.com/modfetch/modfetch/source"
)

// An Opener reads a checksum list that the calling getter's own protocol serves.
type Opener func(ctx context.Context, list source.Source) (io.ReadCloser, error)

// LoadList sets Checksum from the address's checksum list, if it has one. It
// reads local and HTTP lists by itself; own, which may be nil, reads those of the
// source's own getter.
func (s *Spec) LoadList(ctx context.Context, env getter.Env, own Opener) error {
	if s.list.IsZero() {
		return nil
	}
	data, err := s.readList(ctx, env, own)
	if err == nil {
		s.Checksum, err = s.findIn(data)
		if err != nil && s.src.IsConcealed() { // The error names the file.
			err = getter.Errorf(getter.ErrIntegrity, "it does not give one checksum for the download")
		}
		if err != nil && archive.IsWebPage(data[:min(len(data), 512)]) {
			err = getter.WithHint(getter.Errorf(getter.ErrIntegrity, "it is a web page (HTML), not a checksum list"),
				"it may be a sign-in page or a preview; give credentials, or use the address of the raw file")
		}
	}
	if err != nil {
		return Scrub(ctx, s.list, fmt.Errorf("reading checksums from %s: %w", s.list.Remote(), err))
	}
	return nil
}

func (s *Spec) readList(ctx context.Context, env getter.Env, own Opener) ([]byte, error) {
	var body io.ReadCloser
	var err error
	kind := s.list.Getter()
	switch {
	case kind == "file":
		body, err = os.Open(s.list.LocalPath())
		if errors.Is(err, fs.ErrNotExist) {
			err = getter.Errorf(getter.ErrNotFound, "%w", err)
		}
	case env.Offline:
		err = getter.WithHint(getter.Errorf(getter.ErrNotFound, "the list cannot be fetched offline"), "put the checksum in the address, as checksum=sha256:HEX")
	case kind == s.src.Getter() && own != nil:
		body, err = own(ctx, s.list)
	case kind == "http":
		client := httpx.NewClient(env)
		defer client.CloseIdleConnections()
		body, err = OpenHTTP(ctx, client, s.src, s.list, nil)
	default:
		err = getter.WithHint(getter.Errorf(getter.ErrInvalid, "this source cannot take a checksum list from a %s address", kind),
			"use an HTTP address or a local path, or put the checksum in the address, as checksum=sha256:HEX")
	}
	if err != nil {
		return nil, err
	}
	defer body.Close()
	data, err := io.ReadAll(io.LimitReader(body, checksum.MaxListSize+1))
	if len(data) > checksum.MaxListSize {
		return nil, getter.Errorf(getter.ErrLimit, "the list is larger than the limit of %d MiB", checksum.MaxListSize>>20)
	}
	return data, err
}

// OpenHTTP requests src's checksum list. The list gets src's login only if it
// is at the same origin.
func OpenHTTP(ctx context.Context, client *http.Client, src, list source.Source, header http.Header) (io.ReadCloser, error) {
	u, origin := ListURL(list), src.URL()
	if u.User == nil && httpx.SameOrigin(u, origin) {
		u.User = origin.User
	}
	return httpx.Open(ctx, client, u, header)
}

// findIn looks for the file under its own name, and then under the one in filename=, since
// an address may end in a mere number.
func (s *Spec) findIn(list []byte) (checksum.Sum, error) {
	sum, err := checksum.Find(list, s.pathsInList()...)
	if name := s.src.Param("filename"); name != "" && errors.Is(err, getter.ErrNotFound) {
		return checksum.Find(list, path.Clean(name))
	}
	return sum, err
}

// pathsInList returns the file's whole path, and its path from the list's
// directory.
func (s *Spec) pathsInList() []string {
	file := slashPath(s.src)
	paths := []string{file}
	if relative, err := filepath.Rel(path.Dir(slashPath(s.list)), file); err == nil {
		paths = append(paths, filepath.ToSlash(relative))
	}
	return paths
}

func slashPath(src source.Source) string {
	if src.IsLocal() {
		return filepath.ToSlash(src.LocalPath())
	}
	return src.URL().Path
}
