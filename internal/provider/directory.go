package provider

import (
	"context"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/klauspost/compress/zip"

	"github.com/modfetch/modfetch"
	"github.com/modfetch/modfetch/internal/disk"
)

// directorySources returns what a filesystem mirror has of a package, in either layout.
func directorySources(mirror string, pkg Package) (sources []source) {
	add := func(name string, open func(path string) (io.ReadCloser, error)) {
		path := filepath.Join(mirror, pkg.Address(), name)
		if _, err := os.Stat(path); err != nil {
			return
		}
		sources = append(sources, source{name: path, supplier: modfetch.FromMirror, open: func(context.Context, int64) (io.ReadCloser, bool, error) {
			body, err := open(path)
			return body, false, err
		}})
	}
	add(pkg.ZipName(), func(path string) (io.ReadCloser, error) {
		file, _, err := disk.OpenRegular(path)
		return file, err
	})
	add(pkg.dirName(), func(path string) (io.ReadCloser, error) {
		reader, writer := io.Pipe()
		go func() { writer.CloseWithError(packDir(path, writer)) }()
		return reader, nil
	})
	return sources
}

// packDir writes an unpacked provider as a zip file, which has the same "h1:" hash. The same
// files always give the same bytes.
func packDir(dir string, w io.Writer) error {
	packed := zip.NewWriter(w)
	err := fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		file, _, err := disk.OpenRegular(filepath.Join(dir, name))
		if err != nil {
			return err
		}
		defer file.Close()
		header := &zip.FileHeader{Name: name, Method: zip.Deflate}
		header.SetMode(0o755)
		content, err := packed.CreateHeader(header)
		if err == nil {
			_, err = io.Copy(content, file)
		}
		return err
	})
	if err != nil {
		return err
	}
	return packed.Close()
}
