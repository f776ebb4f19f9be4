package archive_test

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"runtime"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/modfetch/modfetch/getter"
	"github.com/modfetch/modfetch/internal/archive"
)

func (x extractor) refuses(format archive.Format, data []byte, kind error, saying string) {
	x.t.Helper()
	_, err := x.from(format, bytes.NewReader(data))
	if !errors.Is(err, kind) || !strings.Contains(fmt.Sprint(err, getter.Hints(err)), saying) {
		x.t.Fatalf("%d bytes of %s: got %v %q, want %q saying %q", len(data), format, err, getter.Hints(err), kind, saying)
	}
}

func TestDetect(t *testing.T) {
	for _, c := range []struct {
		name, param string
		want        archive.Format
	}{
		{"m.tar.gz", "", archive.TarGzip}, {"M.TGZ", "", archive.TarGzip}, {"m.tbz2", "", archive.TarBzip2},
		{"m.txz", "", archive.TarXz}, {"m.tzst", "", archive.TarZstd}, {"main.tf.gz", "", archive.Gzip},
		{"guitar.gz", "", archive.Gzip}, {"zip", "", ""}, {"main.tf", "", ""},
		{"m.zip", "false", ""}, {"m.zip", "0", ""}, {"m.zip", "true", archive.Zip},
		{"m.zip", "tgz", archive.TarGzip}, {"1", "ZIP", archive.Zip}, {"1", ".tar.xz", archive.TarXz},
	} {
		if got, err := archive.Detect(c.name, c.param); got != c.want || err != nil {
			t.Errorf("Detect(%q, %q) = %q, %v; want %q", c.name, c.param, got, err, c.want)
		}
	}
	for _, param := range []string{"rar", "true"} {
		if _, err := archive.Detect("download", param); !errors.Is(err, getter.ErrInvalid) {
			t.Errorf("archive=%s: got %v", param, err)
		}
	}
}

func TestFormats(t *testing.T) {
	entries := append(module(), entry{"noise", noise(300 << 10), 0o600})
	for _, format := range archiveFormats() {
		t.Run(string(format), func(t *testing.T) {
			x := newExtractor(t)
			x.gives(format, pack(t, format, entries), entries)
			x.gives(format, pack(t, format, nil), nil)
			if left, _ := os.ReadDir(x.env.TempDir); len(left) > 0 {
				t.Errorf("%s was left behind", left[0].Name())
			}
			if single := format.Compression(); single != "" {
				x.gives(single, compress(t, single, []byte("text")), []entry{{"m", "text", 0}})
				plain := tarOf(t, module())
				x.gives(format, slices.Concat(compress(t, format, plain[:700]), compress(t, format, plain[700:])), module())
			}
		})
	}
}

func TestCutsAreRefused(t *testing.T) {
	for _, format := range archiveFormats() {
		t.Run(string(format), func(t *testing.T) {
			x, data := newExtractor(t), pack(t, format, module())
			end, step := len(data), 4  // The parts of an xz file end on multiples of four.
			if format == archive.Tar { // One block of zeros is marker enough.
				end, step = end-512, 64
			}
			for length := 0; length < end; length += step {
				x.refuses(format, data[:length], getter.ErrIntegrity, "m."+string(format))
				if single := format.Compression(); single != "" {
					x.refuses(single, data[:length], getter.ErrIntegrity, "")
				}
			}
		})
	}
}

func TestFlippedBitIsRefused(t *testing.T) {
	for _, format := range archiveFormats() {
		if format == archive.Tar { // It has no checksum of content.
			continue
		}
		t.Run(string(format), func(t *testing.T) {
			data := pack(t, format, []entry{{"noise", noise(20 << 10), 0o644}})
			data[len(data)/2] ^= 1
			newExtractor(t).refuses(format, data, getter.ErrIntegrity, "damaged")
		})
	}
}

func TestReaderErrorIsNotDamage(t *testing.T) {
	broken := &getter.TransientError{Err: io.ErrUnexpectedEOF}
	for _, format := range archiveFormats() {
		t.Run(string(format), func(t *testing.T) {
			data := pack(t, format, module())
			for _, length := range []int{0, len(data) / 2, len(data)} {
				_, err := newExtractor(t).from(format, io.MultiReader(bytes.NewReader(data[:length]), iotest.ErrReader(broken)))
				if !errors.Is(err, broken) || errors.Is(err, getter.ErrIntegrity) {
					t.Errorf("after %d bytes: got %v", length, err)
				}
			}
		})
	}
}

func TestWrongContentIsNamed(t *testing.T) {
	x := newExtractor(t)
	for _, format := range append(archiveFormats(), archive.Gzip) {
		x.refuses(format, []byte("\ufeff\n<!DOCTYPE html><form>Who are you?</form>"), getter.ErrIntegrity, "web page")
		x.refuses(format, []byte("version https://git-lfs.github.com/spec/v1\n"), getter.ErrIntegrity, "LFS pointer")
	}
	x.refuses(archive.Zip, gzipOf(t, tarOf(t, module())), getter.ErrIntegrity, "archive=tar.gz")
	x.refuses(archive.TarGzip, zipOf(t, module()), getter.ErrIntegrity, "archive=zip")
	x.refuses(archive.TarGzip, tarOf(t, module()), getter.ErrIntegrity, "archive=tar ")
}

func TestTarEntries(t *testing.T) {
	x := newExtractor(t)
	x.gives(archive.Tar, tarOf(t, module(),
		&tar.Header{Typeflag: tar.TypeXGlobalHeader, PAXRecords: map[string]string{"comment": "5a"}},
		&tar.Header{Typeflag: tar.TypeDir, Name: "./"},
		&tar.Header{Typeflag: tar.TypeLink, Name: "twin.sh", Linkname: "./bin/run.sh"},
	), append(module(), entry{"twin.sh", "#!/bin/sh\n", 0o755}))
	x.refuses(archive.Tar, tarOf(t, nil, &tar.Header{Typeflag: tar.TypeLink, Name: "a", Linkname: "/etc/passwd"}), getter.ErrIntegrity, "outside")
	x.refuses(archive.Tar, tarOf(t, nil, &tar.Header{Typeflag: tar.TypeLink, Name: "a", Linkname: "../b"}), getter.ErrIntegrity, "outside")

	packed := gzipOf(t, tarOf(t, module()))
	x.gives(archive.TarGzip, slices.Concat(packed, make([]byte, 10240)), module())
	x.refuses(archive.TarGzip, slices.Concat(packed, packed[:20]), getter.ErrIntegrity, "damaged")
}

func TestZipEntries(t *testing.T) {
	x := newExtractor(t)
	windows := func(h *zip.FileHeader) { h.CreatorVersion, h.ExternalAttrs, h.Method = 0, 0x20, zip.Deflate }
	x.gives(archive.Zip, zipOf(t, []entry{{`docs\`, "", 0}, {`docs\a.md`, "a", 0}}, windows), []entry{{"docs/a.md", "a", 0}})
	x.gives(archive.Zip, zipOf(t, []entry{{`a\b`, "a", 0}}), []entry{{`a\b`, "a", 0}})
	x.gives(archive.Zip, zipOf(t, []entry{{"a", noise(1 << 20), 0}, {"./a", "last", 0}}), []entry{{"a", "last", 0}})
	x.gives(archive.Zip, through(t, []byte("piped"), "zip", "-q", "-Z", "bzip2"), []entry{{"-", "piped", 0}})
	x.refuses(archive.Zip, zipOf(t, []entry{{`..\a`, "", 0}}, windows), getter.ErrIntegrity, "outside")
	x.refuses(archive.Zip, zipOf(t, []entry{{`C:\a`, "", 0}}, windows), getter.ErrIntegrity, "outside")
	x.refuses(archive.Zip, through(t, []byte("piped"), "zip", "-q", "-P", "password"), getter.ErrInvalid, "encrypted")
}

func TestNothingEscapes(t *testing.T) {
	for _, format := range []archive.Format{archive.Zip, archive.Tar} {
		for _, entries := range [][]entry{
			{{"../a", "", 0}}, {{"a/../../a", "", 0}}, {{"/../a", "", 0}},
			{{"a", "", 0}, {"/tmp/b", "", 0}}, {{"/tmp/b", "", 0}, {"a", "", 0}},
			{{"door", "..", fs.ModeSymlink}, {"door/a", "", 0}},
		} {
			newExtractor(t).refuses(format, pack(t, format, entries), getter.ErrIntegrity, "")
		}
	}
}

func TestLimits(t *testing.T) {
	x := newExtractor(t)
	x.env.Limits = getter.Limits{MaxSize: 1000, MaxEntries: 3}
	full := []entry{{"a", noise(1000), 0}, {"b", "", 0}, {"c", "", 0}}
	for _, format := range []archive.Format{archive.Zip, archive.TarGzip} {
		x.gives(format, pack(t, format, full), full)
		x.refuses(format, pack(t, format, []entry{{"a", noise(1001), 0}}), getter.ErrLimit, "Limits.MaxSize")
		x.refuses(format, pack(t, format, append(full, entry{"d", "", 0})), getter.ErrLimit, "Limits.MaxEntries")
	}
	x.refuses(archive.Gzip, gzipOf(t, make([]byte, 1001)), getter.ErrLimit, "Limits.MaxSize")
	// What adds nothing to the tree is bounded too.
	x.refuses(archive.TarGzip, gzipOf(t, make([]byte, 4<<20)), getter.ErrLimit, "Limits.MaxSize")
	x.refuses(archive.Zip, make([]byte, 4<<20), getter.ErrLimit, "Limits.MaxSize")
	x.refuses(archive.Tar, tarOf(t, nil, slices.Repeat([]*tar.Header{{Typeflag: tar.TypeDir, Name: "d/"}}, 10)...), getter.ErrLimit, "Limits.MaxEntries")
}

// countingReaderAt counts the bytes that are read.
type countingReaderAt struct {
	io.ReaderAt
	count int
}

func (c *countingReaderAt) ReadAt(p []byte, offset int64) (int, error) {
	c.count += len(p)
	return c.ReaderAt.ReadAt(p, offset)
}

func TestLongZipDirectoryIsNotLoaded(t *testing.T) {
	data := zipOf(t, slices.Repeat([]entry{{"a", "", 0}}, 30_000))
	file := &countingReaderAt{ReaderAt: bytes.NewReader(data)}
	env := getter.Env{Limits: getter.Limits{MaxEntries: 10}}
	if err := archive.ExtractZip(t.Context(), env, "m.zip", file, int64(len(data)), nil); !errors.Is(err, getter.ErrLimit) || file.count > 1<<20 {
		t.Fatalf("got %v after %d bytes", err, file.count)
	}
}

func TestXzBlocksShareOneWindow(t *testing.T) {
	const window, blocks = 8 << 20, 16
	text := strings.Repeat("0123456789abcdef", blocks*64)
	data := through(t, []byte(text), "xz", "--block-size=1024", "--lzma2=preset=0,dict=8MiB")
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	newExtractor(t).gives(archive.Xz, data, []entry{{"m", text, 0}})
	runtime.ReadMemStats(&after)
	if allocated := after.TotalAlloc - before.TotalAlloc; allocated > 2*window {
		t.Errorf("%d blocks took %d MiB, with a window of %d", blocks, allocated>>20, window>>20)
	}
}

func TestWindowLimit(t *testing.T) {
	want := []entry{{"m", "text", 0}}
	for format, pack := range map[archive.Format]func(bits int) []byte{
		archive.Zstd: func(bits int) []byte { return through(t, []byte("text"), "zstd", fmt.Sprint("--long=", bits)) },
		archive.Xz: func(bits int) []byte {
			return through(t, []byte("text"), "xz", fmt.Sprint("--lzma2=mf=hc3,dict=", 1<<bits))
		},
	} {
		x := newExtractor(t)
		x.gives(format, pack(27), want)
		large := pack(28)
		x.refuses(format, large, getter.ErrLimit, "limit of 128 MiB")
		x.refuses(format, large, getter.ErrLimit, "Limits.MaxWindow")
		x.env.Limits.MaxWindow = 1 << 40
		x.gives(format, large, want)
		x.env.Limits.MaxWindow = 1
		x.refuses(format, large, getter.ErrLimit, "window")
	}
}

func FuzzExtract(f *testing.F) {
	formats := append(archiveFormats(), archive.Gzip, archive.Bzip2, archive.Xz, archive.Zstd)
	f.Add(uint8(0), zipOf(f, module()))
	f.Add(uint8(1), tarOf(f, module()))
	f.Add(uint8(2), gzipOf(f, tarOf(f, module())))
	f.Add(uint8(7), []byte("BZh9\x17\x72\x45\x38\x50\x90\x00\x00\x00\x00"))
	f.Add(uint8(8), []byte("\xfd7zXZ\x00\x00\x04\xe6\xd6\xb4\x46\x00\x00\x00\x00\x1c\xdf\x44\x21\x1f\xb6\xf3\x7d\x01\x00\x00\x00\x00\x04YZ"))
	f.Add(uint8(9), []byte("\x28\xb5\x2f\xfd\x20\x01\x09\x00\x00a"))
	env := getter.Env{TempDir: f.TempDir(), Limits: getter.Limits{MaxSize: 1 << 20, MaxEntries: 100}}
	f.Fuzz(func(t *testing.T, kind uint8, data []byte) {
		entries, err := extractor{t, env}.from(formats[int(kind)%len(formats)], bytes.NewReader(data))
		if err != nil && !errors.Is(err, getter.ErrIntegrity) && !errors.Is(err, getter.ErrLimit) && !errors.Is(err, getter.ErrInvalid) {
			t.Fatalf("an error of no kind: %v", err)
		}
		var size int64
		for _, e := range entries {
			if size += e.Size; !fs.ValidPath(strings.ToValidUTF8(e.Path, "?")) || size > env.Limits.MaxSize {
				t.Fatalf("%q was added, making %d bytes", e.Path, size)
			}
		}
	})
}

func BenchmarkExtract(b *testing.B) {
	var entries []entry
	for i := range 1000 {
		entries = append(entries, entry{fmt.Sprintf("dir%d/%d.tf", i/20, i), fmt.Sprintf("%x", noise(16<<10+i)), 0o644})
	}
	plain := tarOf(b, entries)
	for format, data := range map[archive.Format][]byte{
		archive.TarGzip: gzipOf(b, plain),
		archive.Zip:     zipOf(b, entries, func(h *zip.FileHeader) { h.Method = zip.Deflate }),
	} {
		b.Run(string(format), func(b *testing.B) {
			x := newExtractor(b)
			b.SetBytes(int64(len(plain)))
			b.ReportAllocs()
			for b.Loop() {
				_, err := x.from(format, bytes.NewReader(data))
				must(b, err)
			}
		})
	}
}
