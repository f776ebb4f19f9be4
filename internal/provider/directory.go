package provider

import (
	"context"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/klauspost/compress/zip"

	"github.com/modfetch/modfetch"
	"github.com/modfetch/modfetch/internal/disk"
)

// directorySources returns what a filesystem mirror has of a package, in either layout.
func directorySources(mirror string, pkg Package) []source {
	dir := filepath.Join(mirror, pkg.Address())
	sources := []source{
		localSource(filepath.Join(dir, pkg.ZipName()), modfetch.FromMirror, openFile),
		localSource(filepath.Join(dir, pkg.dirName()), modfetch.FromMirror, openPacked),
	}
	return slices.DeleteFunc(sources, func(s source) bool {
		_, err := os.Stat(s.name)
		return err != nil
	})
}

func localSource(path string, supplier modfetch.From, open func(path string) (io.ReadCloser, error)) source {
	return source{name: path, supplier: supplier, open: func(context.Context, int64) (io.ReadCloser, bool, error) {
		body, err := open(path)
		return body, false, err
	}}
}

func openFile(path string) (io.ReadCloser, error) {
	file, _, err := disk.OpenRegular(path)
	return file, err
}

func openPacked(dir string) (io.ReadCloser, error) {
	reader, writer := io.Pipe()
	go func() { writer.CloseWithError(packDir(dir, writer)) }()
	return reader, nil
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
