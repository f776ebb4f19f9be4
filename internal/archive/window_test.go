package archive_test

import (
	"bytes"
	"io"
	"runtime"
	"strings"
	"testing"

	"github.com/modfetch/modfetch/getter"
	"github.com/modfetch/modfetch/internal/archive"
)

func withLargeWindow(t *testing.T, format archive.Format, text string) []byte {
	t.Helper()
	if format == archive.Xz {
		return through(t, []byte(text), "xz", "--lzma2=preset=0,dict=128MiB")
	}
	return through(t, []byte(text), "zstd", "-1", "--long=27")
}

func TestWindowIsNoLargerThanTheContent(t *testing.T) {
	// The end refers back to the very start, over stored and compressed parts.
	text := noise(300<<10) + strings.Repeat("\x00", 3<<20) + noise(300<<10)
	for _, format := range []archive.Format{archive.Xz, archive.Zstd} {
		data := withLargeWindow(t, format, text)
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		newExtractor(t).gives(format, data, []entry{{"m", text, 0}})
		runtime.ReadMemStats(&after)
		if allocated := after.TotalAlloc - before.TotalAlloc; allocated > 16<<20 {
			t.Errorf("%s: %d MiB were allocated for %d MiB of content", format, allocated>>20, len(text)>>20)
		}
	}
}

func TestLargeWindowOfALongFileIsKept(t *testing.T) {
	text := strings.Repeat(noise(5<<20), 2)
	newExtractor(t).gives(archive.Zstd, withLargeWindow(t, archive.Zstd, text), []entry{{"m", text, 0}})
}

func TestLoweringTheWindowHidesNoDamage(t *testing.T) {
	data := withLargeWindow(t, archive.Xz, "text")
	for at := range data {
		damaged := bytes.Clone(data)
		damaged[at] ^= 1
		if _, err := newExtractor(t).from(archive.Xz, bytes.NewReader(damaged)); err == nil {
			t.Errorf("a flipped bit in byte %d went unnoticed", at)
		}
	}
}

func FuzzLargeWindow(f *testing.F) {
	// These headers declare 16 MiB. The fuzzer supplies what follows.
	const xzHeader = "\xfd7zXZ\x00\x00\x04\xe6\xd6\xb4\x46\x02\x00\x21\x01\x18\x00\x00\x00\x47\x58\x3a\x43"
	const zstdHeader = "\x28\xb5\x2f\xfd\x00\x70"
	f.Add([]byte("\x01\x00\x00a\x00\x00\x00\x00\x00\x00"))
	f.Add([]byte("\x09\x00\x00a"))
	env := getter.Env{Limits: getter.Limits{MaxSize: 1 << 20}}
	f.Fuzz(func(t *testing.T, rest []byte) {
		for format, header := range map[archive.Format]string{archive.Xz: xzHeader, archive.Zstd: zstdHeader} {
			entries, err := extractor{t, env}.from(format, io.MultiReader(strings.NewReader(header), bytes.NewReader(rest)))
			if err == nil && len(entries) != 1 {
				t.Fatalf("%s gave %v", format, entries)
			}
		}
	})
}
