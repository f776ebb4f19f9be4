package provider

import (
	"archive/zip"
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"hash/crc32"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/mod/sumdb/dirhash"

	"github.com/modfetch/modfetch/getter"
	"github.com/modfetch/modfetch/internal/stage"
	"github.com/modfetch/modfetch/internal/testing/testprovider"
)

// zipOf packs entries whose content is their name, many times over. A name that starts with
// "stored" is not compressed, one with "raw" has its sizes in front too, and "link" is a link.
func zipOf(t testing.TB, names ...string) []byte {
	t.Helper()
	var packed bytes.Buffer
	w := zip.NewWriter(&packed)
	for _, name := range names {
		content := []byte(strings.Repeat(name, 100))
		header, create := &zip.FileHeader{Name: name, Method: zip.Deflate}, w.CreateHeader
		switch {
		case strings.HasSuffix(name, "/"):
			content = nil
		case name == "link":
			header.SetMode(fs.ModeSymlink | 0o777)
		case name == "stored":
			header.Method = zip.Store
		case name == "raw":
			size := uint64(len(content))
			header, create = &zip.FileHeader{Name: name, CRC32: crc32.ChecksumIEEE(content), CompressedSize64: size, UncompressedSize64: size}, w.CreateRaw
		}
		entry, err := create(header)
		if err == nil {
			_, err = entry.Write(content)
		}
		if err != nil {
			t.Fatal(err)
		}
	}
	if err := w.Close(); err != nil {
		t.Fatal(err)
	}
	return packed.Bytes()
}

// unzip streams a zip file if asked to, and then reads its directory.
func unzip(t *testing.T, path string, stream bool) (hashes Hashes, streamed int, err error) {
	t.Helper()
	u := &unzipper{limits: stage.Limits{MaxSize: 1 << 20}, advance: func() {}}
	if stream {
		data, _ := os.ReadFile(path)
		u.stream(t.Context(), bytes.NewReader(data))
	}
	streamed = len(u.inflated)
	hashes, err = u.readDirectory(t.Context(), path)
	if err == nil && stream {
		streamed -= len(u.inflated)
	}
	return hashes, streamed, err
}

func writeZip(t *testing.T, data []byte) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "p.zip")
	if err := os.WriteFile(path, data, 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestStreamingInflatesWhatItCanAndChangesNoHash(t *testing.T) {
	for names, wantStreamed := range map[string]int{"a b c": 3, "raw a link": 3, "dir/ dir/a b": 2, "a stored b": 2} {
		path := writeZip(t, zipOf(t, strings.Fields(names)...))
		want, err := dirhash.HashZip(path, dirhash.Hash1)
		if err != nil {
			t.Fatal(err)
		}
		got, streamed, err := unzip(t, path, true)
		if err != nil || got.Entries != want || streamed != wantStreamed || (got.Files == want) == strings.Contains(names, "/") {
			t.Errorf("%s: got %+v with %d streamed (%v), want %s with %d", names, got, streamed, err, want, wantStreamed)
		}
	}
}

// The head start must never change the outcome, whatever the local headers say.
func FuzzStream(f *testing.F) {
	f.Add(zipOf(f, "a", "raw", "dir/", "link"))
	f.Add(zipOf(f, "stored", "b"))
	f.Add(append(zipOf(f, "hidden"), zipOf(f, "a")...))
	f.Fuzz(func(t *testing.T, data []byte) {
		path := writeZip(t, data)
		want, _, wantErr := unzip(t, path, false)
		got, _, err := unzip(t, path, true)
		if wantErr == nil && !errors.Is(err, getter.ErrLimit) && (err != nil || got != want) {
			t.Fatalf("got %v, %v, want %v", got, err, want)
		}
	})
}

func TestBadZipLeavesNothing(t *testing.T) {
	good := zipOf(t, "terraform-provider-demo")
	flipped := bytes.Clone(good)
	flipped[60] ^= 0xff
	for name, test := range map[string]struct {
		zip  []byte
		want string
	}{
		"cut":          {good[:len(good)/2], "the zip file is damaged"},
		"flipped":      {flipped, "the zip file is damaged"},
		"a web page":   {[]byte("<html>"), "the zip file is damaged"},
		"escaping":     {zipOf(t, "a", "../../../../../escaped"), "outside the package"},
		"backslashes":  {zipOf(t, `..\escaped`), "outside the package"},
		"absolute":     {zipOf(t, "/escaped"), "outside the package"},
		"repeated":     {zipOf(t, "a", "./a"), "more than one entry"},
		"through link": {zipOf(t, "link", "link/escaped"), "collides"},
		"line break":   {zipOf(t, "a\nb"), "line break"},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, testprovider.Options{})
			// The lock vouches for the file, so only the unpacking can refuse it.
			w.pkg.Zip, w.pkg.ZH = test.zip, fmt.Sprintf("zh:%x", sha256.Sum256(test.zip))
			w.pkg.H1, _ = dirhash.HashZip(writeZip(t, test.zip), dirhash.Hash1)
			w.registry.Add(w.pkg)
			_, err := w.begin().Unpacked(t.Context(), w.request(w.pkg, w.pkg.ZH, "h1:"+strings.TrimPrefix(w.pkg.H1, "h1:")))
			if !errors.Is(err, getter.ErrIntegrity) || !strings.Contains(err.Error(), test.want) {
				t.Errorf("got %v", err)
			}
			for _, path := range filesIn(filepath.Dir(w.options.CacheDir), "") {
				if strings.HasSuffix(path, "escaped") || strings.HasPrefix(path, w.options.CacheDir) && !strings.HasSuffix(path, "lock") {
					t.Errorf("it left %s", path)
				}
			}
		})
	}
}

func TestUnpackedSizeIsLimited(t *testing.T) {
	w := newWorld(t, testprovider.Options{})
	w.pkg = testprovider.NewPackage(t, demo, "1.0.0", testprovider.Platform, map[string]string{"zeros": strings.Repeat("\x00", 2<<20)})
	w.registry.Add(w.pkg)
	w.options.Limits.MaxSize = 1 << 20
	if _, err := w.begin().Unpacked(t.Context(), w.request(w.pkg)); !errors.Is(err, getter.ErrLimit) {
		t.Errorf("got %v", err)
	}
}
