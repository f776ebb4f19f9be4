package pipelinetest

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"compress/gzip"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/modfetch/modfetch"
	"github.com/modfetch/modfetch/getter"
	"github.com/modfetch/modfetch/getter/git"
	"github.com/modfetch/modfetch/internal/testing/testserver"
	"github.com/modfetch/modfetch/lock"
)

// A member is one entry of an archive. Its text is a file's content or a link's target.
type member struct {
	kind byte
	name string
	mode int64
	text string
}

func plainFile(name, content string) member { return member{tar.TypeReg, name, 0o644, content} }
func symlink(name, target string) member    { return member{tar.TypeSymlink, name, 0o777, target} }
func hardLink(name, first string) member    { return member{tar.TypeLink, name, 0o644, first} }
func directory(name string, mode int64) member {
	return member{tar.TypeDir, name + "/", mode, ""}
}

var released = time.Date(2020, 2, 3, 4, 5, 6, 123456789, time.UTC)

// tarball writes an archive in which each member is an hour younger than the one before,
// and returns its path.
func (f *fixture) tarball(start time.Time, members ...member) string {
	f.Helper()
	var data bytes.Buffer
	compressed := gzip.NewWriter(&data)
	out := tar.NewWriter(compressed)
	for i, m := range members {
		header := &tar.Header{Typeflag: m.kind, Name: m.name, Mode: m.mode, ModTime: start.Add(time.Duration(i) * time.Hour), Format: tar.FormatPAX}
		content := m.text
		if m.kind != tar.TypeReg {
			header.Linkname, content = m.text, ""
		}
		header.Size = int64(len(content))
		f.must(out.WriteHeader(header))
		_, err := out.Write([]byte(content))
		f.must(err)
	}
	f.must(errors.Join(out.Close(), compressed.Close()))
	return f.save("tool.tar.gz", data.Bytes())
}

// zipFile is tarball for a zip file.
func (f *fixture) zipFile(members ...member) string {
	f.Helper()
	var data bytes.Buffer
	out := zip.NewWriter(&data)
	for i, m := range members {
		header := &zip.FileHeader{Name: m.name, Modified: released.Add(time.Duration(i) * time.Hour)}
		header.SetMode((&tar.Header{Typeflag: m.kind, Mode: m.mode}).FileInfo().Mode())
		content, err := out.CreateHeader(header)
		f.must(err)
		_, err = content.Write([]byte(m.text))
		f.must(err)
	}
	f.must(out.Close())
	return f.save("tool.zip", data.Bytes())
}

func (f *fixture) save(name string, data []byte) string {
	path := filepath.Join(f.TempDir(), name)
	f.must(os.WriteFile(path, data, 0o666))
	return path
}

func unpacked(address string, options getter.Unpack) modfetch.Request {
	return modfetch.Request{Source: address, Unpack: &options}
}

func TestEveryProtocolSelectsTheSameFiles(t *testing.T) {
	f := newFixture(t)
	f.opts.Getters["git"] = git.New(git.Options{})
	all := files{"NOTES": "n", "top/README.md": "r", "top/bin/tool": "t", "top/lib/a.so": "a", "top/lib/a.md": "m", "top/doc/deep/b.md": "b"}
	var members []member
	for name, content := range all {
		members = append(members, plainFile(name, content))
	}
	repo := testserver.NewRepo(t)
	repo.Commit("main", all)
	f.publish("a/m", "p1", all)
	addresses := []string{
		f.tarball(released, members...), f.zipFile(members...), all.Write(t, t.TempDir()), "git::file://" + filepath.ToSlash(repo.Dir), "mem://a/m",
	}
	for _, test := range []struct {
		subdir  string
		options getter.Unpack
		want    files
	}{
		{"", getter.Unpack{StripComponents: 2}, files{"tool": "t", "a.so": "a", "a.md": "m", "deep/b.md": "b"}},
		{"", getter.Unpack{StripComponents: 1, Include: []string{"bin", "lib/*"}, Exclude: []string{"**/*.md"}}, files{"bin/tool": "t", "lib/a.so": "a"}},
		{"", getter.Unpack{Exclude: []string{"top", "matches-nothing"}}, files{"NOTES": "n"}},
		{"//t*", getter.Unpack{Include: []string{"*.md", "{doc/deep,bin}/b*"}}, files{"README.md": "r", "doc/deep/b.md": "b"}},
	} {
		for _, address := range addresses {
			f.get(unpacked(address+test.subdir, test.options), test.want)
		}
	}
	for _, address := range addresses {
		f.fails(unpacked(address, getter.Unpack{StripComponents: 1, Include: []string{"bin", "top/lib"}}), getter.ErrNotFound, `"top/lib" matches nothing`, "StripComponents")
		f.fails(unpacked(address, getter.Unpack{StripComponents: 4}), getter.ErrNotFound, "no file is left")
	}
}

func TestPatternsSeeWhatTakesThePlaceOfALink(t *testing.T) {
	f := newFixture(t)
	f.opts.Getters["git"] = git.New(git.Options{})
	members := []member{symlink("m/lib", "../shared"), plainFile("shared/a", "a"), plainFile("shared/b", "b"), symlink("m/unsafe", "/etc")}
	repo := testserver.NewRepo(t)
	repo.Commit("main", files{"m/lib": testserver.Link("../shared"), "shared/a": "a", "shared/b": "b", "m/unsafe": testserver.Link("/etc")})
	for _, address := range []string{f.tarball(released, members...), f.zipFile(members...), "git::file://" + filepath.ToSlash(repo.Dir)} {
		f.get(unpacked(address+"//m", getter.Unpack{Include: []string{"**/a"}}), files{"lib/a": "a"})
	}
}

func TestStrippingRefusesCollisions(t *testing.T) {
	f := newFixture(t)
	strip := getter.Unpack{StripComponents: 1}
	twoFiles := f.tarball(released, plainFile("a/x", "1"), plainFile("b/x", "2"), plainFile("b/y", "3"))
	f.fails(unpacked(twoFiles, strip), getter.ErrInvalid, `"a/x" and "b/x" would both be "x"`)
	f.get(unpacked(twoFiles, getter.Unpack{StripComponents: 1, Exclude: []string{"x"}}), files{"y": "3"})

	// Otherwise the file would be written through the link.
	linkAndDir := f.tarball(released, symlink("a/x", t.TempDir()), plainFile("b/x/y", "2"))
	f.fails(unpacked(linkAndDir, getter.Unpack{StripComponents: 1, AllowEscapingLinks: true}), getter.ErrInvalid, `"a/x"`, "also a directory")
	f.fails(unpacked(f.tarball(released, symlink("a/up", "../a"), plainFile("a/x", "")), strip), getter.ErrIntegrity, `"up" leads out`)
}

func TestWhatIsLeftOutIsNoReasonToFail(t *testing.T) {
	f := newFixture(t)
	f.opts.Limits = getter.Limits{MaxSize: 100, MaxEntries: 5}
	members := []member{plainFile("junk/large", strings.Repeat("x", 2<<20)), symlink("junk/unsafe", "/etc"), plainFile("tool", "t")}
	for i := range 20 {
		members = append(members, plainFile(fmt.Sprint("junk/", i), "j"))
	}
	tarball := f.tarball(released, members...)
	f.fails(from(tarball), getter.ErrLimit)
	noJunk := getter.Unpack{Exclude: []string{"junk"}}
	if result := f.get(unpacked(tarball, noJunk), files{"tool": "t"}); len(result.Warnings) > 0 {
		t.Error(result.Warnings)
	}
	members[0].text = members[0].text[:1000] // The zip file itself must fit.
	f.get(unpacked(f.zipFile(members...), noJunk), files{"tool": "t"})

	f.get(unpacked(f.tarball(released, plainFile("junk/small", "s"), hardLink("tool", "junk/small")), noJunk), files{"tool": "s"})
	f.fails(unpacked(f.tarball(released, members[0], hardLink("tool", "junk/large")), noJunk), getter.ErrLimit, "hard link", "not selected")
}

func TestGitMovesOnlyWhatIsSelected(t *testing.T) {
	f := newFixture(t)
	f.opts.Getters["git"] = git.New(git.Options{})
	server := testserver.NewGitServer(t, testserver.GitOptions{})
	noise := make([]byte, 200<<10)
	_, _ = rand.Read(noise) // It never fails.
	server.NewRepo("tool.git").Commit("main", files{
		".gitattributes": "*.txt text eol=crlf\n", "bin/a.txt": "a\n", "bin/large.iso": "x" + string(noise),
		".gitmodules": testserver.Gitmodule("vendor", "../absent.git"), "vendor": testserver.Gitlink(strings.Repeat("1", 40)),
	})
	address := "git::" + server.RepoURL("tool.git") + "?ref=main&depth=1"

	f.get(unpacked(address, getter.Unpack{Include: []string{"bin"}, Exclude: []string{"**/*.iso"}}), files{"bin/a.txt": "a\r\n"})
	if moved := server.Bytes(); moved > 20<<10 {
		t.Errorf("%d bytes were moved", moved)
	}
	_, err := f.run(unpacked(address, getter.Unpack{Exclude: []string{"vendor"}}))
	if moved := server.Bytes(); err != nil || moved < int64(len(noise)) {
		t.Errorf("with the large file, %d bytes were moved: %v", moved, err)
	}
}

func TestAGlobPassesOverWhatMacOSAdds(t *testing.T) {
	f := newFixture(t)
	f.opts.Getters["git"] = git.New(git.Options{})
	repo := testserver.NewRepo(t)
	repo.Commit("main", files{"._tool": "m", "tool/a": "a"})
	for _, address := range []string{
		f.tarball(released, plainFile("._tool", "m"), plainFile("tool/a", "a")),
		f.zipFile(plainFile("__MACOSX/._tool", "m"), plainFile("tool/a", "a")),
		"git::file://" + filepath.ToSlash(repo.Dir),
	} {
		f.newMachine()
		f.get(from(address+"//*"), files{"a": "a"})
	}
}

func TestOneFileMayBeSelected(t *testing.T) {
	f := newFixture(t)
	tarball := f.tarball(released, plainFile("v1/tool", "t"), plainFile("v1/README", "r"))
	request := unpacked(tarball, getter.Unpack{StripComponents: 1})
	request.Mode = getter.ModeFile
	f.fails(request, getter.ErrNotFound, "2 files")
	request.Unpack.Include = []string{"tool"}
	results, err := f.run(request)
	f.must(err)
	if content, err := fs.ReadFile(os.DirFS(f.work), filepath.Base(results[0].Dest)); string(content) != "t" {
		t.Errorf("got %q, %v", content, err)
	}
}

func TestSelectionsAreLockedApartAndKeepThePin(t *testing.T) {
	f := newFixture(t)
	f.publish("a/m", "p1", files{"a": "1", "b": "1", "c": "1"})
	only := func(name string, locked *lock.File) modfetch.Request {
		return modfetch.Request{Source: "mem://a/m", Lock: locked, Unpack: &getter.Unpack{Include: []string{name}}}
	}
	results, err := f.run(only("a", nil), only("b", nil))
	f.must(err)
	f.called("resolve a 1", "fetch a 1")
	locked, err := lock.Parse("lock", modfetch.Reconcile(nil, lock.KindSource, results).Bytes())
	if err != nil || len(locked.Entries()) != 2 {
		t.Fatalf("got %v, %v", locked.Entries(), err)
	}

	f.publish("a/m", "p2", files{"a": "2", "b": "2", "c": "2"})
	f.newMachine()
	f.opts.Frozen = true
	f.get(only("b", locked), files{"b": "1"})
	f.fails(only("c", locked), modfetch.ErrFrozen)
	f.opts.Frozen = false
	f.get(only("c", locked), files{"c": "1"})
	f.get(modfetch.Request{Source: "mem://a/m", Lock: locked}, files{"a": "1", "b": "1", "c": "1"})

	edited, err := lock.Parse("lock", bytes.ReplaceAll(locked.Bytes(), []byte("include=a"), []byte("include=c")))
	if err != nil || len(edited.Repairs().Stale) != 1 {
		t.Errorf("an edited selection: got %+v, %v", edited.Repairs(), err)
	}

	delete(f.dirs, "p1")
	f.newMachine()
	f.fails(only("c", locked), getter.ErrIntegrity, "p1", "p2", "Update")
	update := only("c", locked)
	update.Update = true
	f.get(update, files{"c": "2"})
}
