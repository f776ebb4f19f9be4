package archive_test

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"compress/gzip"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/modfetch/modfetch/getter"
	"github.com/modfetch/modfetch/internal/archive"
	"github.com/modfetch/modfetch/internal/testing/testserver"
)

func plainModule() []entry {
	return []entry{{"main.tf", "# main\n", 0o644}, {"bin/run.sh", "#!/bin/sh\n", 0o755}}
}

// withoutEndMarker cuts the two blocks of zeros from a tar archive.
func withoutEndMarker(data []byte) []byte { return data[:len(data)-1024] }

// oddStreams returns archives, by file name, whose compressed stream is unusual.
func oddStreams(t *testing.T) map[string][]byte {
	t.Helper()
	plain := tarOf(t, plainModule())
	bare := withoutEndMarker(plain)
	archives := map[string][]byte{}
	for _, format := range []archive.Format{archive.TarGzip, archive.TarBzip2, archive.TarXz} {
		whole := compress(t, format, plain)
		for name, data := range map[string][]byte{
			"no-end-marker":       compress(t, format, bare),
			"half-end-marker":     compress(t, format, plain[:len(plain)-512]),
			"no-last-padding":     compress(t, format, bytes.TrimRight(bare, "\x00")),
			"garbage-inside":      compress(t, format, slices.Concat(plain, []byte("signature"))),
			"garbage-after":       slices.Concat(whole, []byte("-----BEGIN SIGNATURE-----")),
			"line-break-after":    slices.Concat(whole, []byte("\n")),
			"zeros-after":         slices.Concat(whole, make([]byte, 1000)),
			"zeros-and-garbage":   slices.Concat(whole, make([]byte, 8), []byte("garbage")),
			"members":             slices.Concat(compress(t, format, plain[:700]), compress(t, format, nil), compress(t, format, plain[700:])),
			"members-no-marker":   slices.Concat(compress(t, format, bare[:1024]), compress(t, format, bare[1024:])),
			"second-archive":      slices.Concat(whole, pack(t, format, []entry{{"second", "", 0o644}})),
			"members-and-garbage": slices.Concat(compress(t, format, plain[:700]), compress(t, format, plain[700:]), []byte("garbage")),
		} {
			archives[name+"."+string(format)] = data
		}
	}
	for _, check := range []string{"none", "crc32", "sha256"} {
		archives["check-"+check+".tar.xz"] = through(t, plain, "xz", "-0", "--check="+check)
	}
	archives["large-window.tar.xz"] = through(t, plain, "xz", "--lzma2=mf=hc3,dict=128MiB")
	var labelled bytes.Buffer
	w := gzip.NewWriter(&labelled)
	w.Name, w.Comment, w.Extra = "../other.tar", "comment", []byte("AB\x01\x00c")
	_, err := w.Write(plain)
	must(t, err)
	must(t, w.Close())
	archives["gzip-header-fields.tar.gz"] = labelled.Bytes()
	return archives
}

// oddEntries returns archives, by file name, whose entries are unusual.
func oddEntries(t *testing.T) map[string][]byte {
	t.Helper()
	archives := map[string][]byte{}
	for name, header := range map[string]*tar.Header{
		"pipe":              {Typeflag: tar.TypeFifo},
		"device":            {Typeflag: tar.TypeChar, Devmajor: 1, Devminor: 3},
		"disk":              {Typeflag: tar.TypeBlock, Size: 9},
		"unknown-type":      {Typeflag: 'Q'},
		"contiguous":        {Typeflag: tar.TypeCont},
		"hard-link-to-none": {Typeflag: tar.TypeLink, Linkname: "absent"},
		"link-to-nothing":   {Typeflag: tar.TypeSymlink},
		"directory-by-mode": {Typeflag: tar.TypeReg, Name: "bin", Mode: 0o40111},
		"root-directory":    {Typeflag: tar.TypeDir, Name: "/", Mode: 0o111},
		"setuid":            {Mode: 0o4111},
		"attributes":        {PAXRecords: map[string]string{"SCHILY.xattr.user.a": "b"}},
		"long-gnu-name":     {Name: strings.Repeat("long/", 40) + "name", Format: tar.FormatGNU},
	} {
		header.Mode |= 0o644
		if header.Name == "" {
			header.Name = "odd"
		}
		archives[name+".tar.gz"] = gzipOf(t, tarOf(t, plainModule(), header))
	}
	for name, entries := range map[string][]entry{
		"rooted":      {{"/main.tf", "# main\n", 0o644}, {"//bin/run.sh", "#!/bin/sh\n", 0o755}},
		"untidy":      {{"./a//b/./c", "c", 0o644}, {"./main.tf", "", 0o644}},
		"repeated":    {{"a", "first", 0o644}, {"./a", "last", 0o644}},
		"odd-letters": {{"caf\xe9", "", 0o644}, {"a\nb", "", 0o644}, {`a\b`, "", 0o644}, {"a..b", "", 0o644}, {"c:d", "", 0o644}, {" ", "", 0o644}, {"._a", "", 0o644}},
		"letter-case": {{"a", "lower", 0o644}, {"A", "upper", 0o644}},
	} {
		archives[name+".tar.gz"] = pack(t, archive.TarGzip, entries)
		archives[name+".zip"] = zipOf(t, entries)
	}
	zipped := zipOf(t, plainModule())
	withEntry := func(e entry) []byte { return zipOf(t, append(plainModule(), e)) }
	maps.Copy(archives, map[string][]byte{
		"prefix.zip":          slices.Concat([]byte("#!/bin/sh\nexit\n"), zipped),
		"garbage-after.zip":   slices.Concat(zipped, []byte("garbage")),
		"zeros-after.zip":     slices.Concat(zipped, make([]byte, 10240)),
		"two-archives.zip":    slices.Concat(zipOf(t, []entry{{"first", "", 0o644}}), zipped),
		"root-directory.zip":  withEntry(entry{"/", "", fs.ModeDir | 0o755}),
		"slash-directory.zip": withEntry(entry{"bin/", "", 0o755}),
		"mode-directory.zip":  withEntry(entry{"bin", "", fs.ModeDir | 0o755}),
		"device.zip":          withEntry(entry{"odd", "content", fs.ModeDevice | 0o644}),
		"socket.zip":          withEntry(entry{"odd", "", fs.ModeSocket | 0o644}),
		"link-to-nothing.zip": withEntry(entry{"odd", "", fs.ModeSymlink | 0o644}),
		"false-encrypted.zip": zipOf(t, plainModule(), func(h *zip.FileHeader) { h.Flags |= 1 }),
		"no-unix-modes.zip":   zipOf(t, plainModule(), func(h *zip.FileHeader) { h.CreatorVersion, h.ExternalAttrs = 0, 0 }),
	})
	return archives
}

// filesIn returns the files under dir, as the entries that would make them.
func filesIn(t *testing.T, dir string) []entry {
	t.Helper()
	var entries []entry
	must(t, filepath.Walk(dir, func(path string, info fs.FileInfo, err error) error {
		if err != nil || info.IsDir() {
			return err
		}
		content, err := os.ReadFile(path)
		entries = append(entries, entry{filepath.ToSlash(path[len(dir)+1:]), string(content), info.Mode()})
		return err
	}))
	return entries
}

func TestOddArchivesGiveTheFilesOfTheRealTools(t *testing.T) {
	testserver.Require(t, "tofu", "terraform")
	archives := oddStreams(t)
	maps.Copy(archives, oddEntries(t))
	names := slices.Sorted(maps.Keys(archives))
	server := testserver.NewFileServer(t, nil, testserver.Options{})
	var config strings.Builder
	for i, name := range names {
		server.Put(name, archives[name])
		fmt.Fprintf(&config, "module \"m%d\" { source = \"%s/%s\" }\n", i, server.URL, name)
	}
	for _, tool := range []string{"tofu", "terraform"} {
		root := testserver.Files{"main.tf": config.String()}.Write(t, t.TempDir())
		cmd := exec.CommandContext(t.Context(), tool, "get", "-no-color")
		cmd.Dir, cmd.Env = root, testserver.NewHome(t).Environ("CHECKPOINT_DISABLE=1")
		if out, err := cmd.CombinedOutput(); err != nil {
			t.Fatalf("%s get: %v\n%s", tool, err, out)
		}
		for i, name := range names {
			t.Run(tool+"/"+name, func(t *testing.T) {
				format, err := archive.Detect(name, "")
				must(t, err)
				want := filesIn(t, filepath.Join(root, ".terraform", "modules", fmt.Sprint("m", i)))
				newExtractor(t).gives(format, archives[name], want)
				newExtractor(t).gives(archive.Any, archives[name], want)
			})
		}
	}
}

// Without an end marker, only the compressed stream can show that nothing was lost.
func TestArchiveWithoutEndMarkerMustBeWhole(t *testing.T) {
	bare := withoutEndMarker(tarOf(t, plainModule()))
	x := newExtractor(t)
	x.refuses(archive.Tar, bare, getter.ErrIntegrity, "end-of-archive marker")
	for _, format := range []archive.Format{archive.TarGzip, archive.TarBzip2, archive.TarXz, archive.TarZstd} {
		first, second := compress(t, format, bare[:1024]), compress(t, format, bare[1024:])
		both := slices.Concat(first, second)
		x.gives(format, both, plainModule())
		for length := range both {
			if length != len(first) { // That much is a whole archive, which nothing can tell from this one.
				x.refuses(format, both[:length], getter.ErrIntegrity, "")
			}
		}
		x.refuses(format, slices.Concat(first, []byte("damaged"), second), getter.ErrIntegrity, "")
		x.refuses(format, compress(t, format, bare[:515]), getter.ErrIntegrity, "")
		x.refuses(format, compress(t, format, nil), getter.ErrIntegrity, "")
	}
}

func TestWhatFollowsAnArchiveIsBounded(t *testing.T) {
	x := newExtractor(t)
	x.env.Limits = getter.Limits{MaxSize: 1000, MaxEntries: 10}
	endless := io.MultiReader(bytes.NewReader(pack(t, archive.TarGzip, plainModule())), strings.NewReader(strings.Repeat("x", 4<<20)))
	if _, err := x.from(archive.TarGzip, endless); err == nil || !strings.Contains(err.Error(), "limit") {
		t.Errorf("got %v", err)
	}
}
