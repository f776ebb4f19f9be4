//go:build unix

package pipelinetest

import (
	"archive/tar"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/modfetch/modfetch"
	"github.com/modfetch/modfetch/dedup"
	"github.com/modfetch/modfetch/getter"
	"github.com/modfetch/modfetch/getter/http"
	"github.com/modfetch/modfetch/internal/disk"
	"github.com/modfetch/modfetch/internal/mirrorformat"
	"github.com/modfetch/modfetch/internal/testing/testserver"
	"github.com/modfetch/modfetch/lock"
	"github.com/modfetch/modfetch/mirror"
	"github.com/modfetch/modfetch/warning"
)

var (
	preserve = getter.Unpack{Preserve: true}
	software = []member{
		directory("bin", 0o750), {tar.TypeReg, "bin/tool", 0o711, "tool"}, hardLink("bin/alias", "bin/tool"), symlink("bin/link", "tool"),
		{tar.TypeReg, "bin.txt", 0o666, "open"}, directory("etc", 0o555), {tar.TypeReg, "etc/key", 0o400, "key"},
		directory("var", 0o755), directory("var/empty", 0o700), directory("var/tmp", 0o1777),
	}
)

// describeTree returns the kind, mode, time, number of names and content of all below dir.
func (f *fixture) describeTree(dir string) files {
	f.Helper()
	found := files{}
	f.must(fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || name == "." {
			return err
		}
		if name == ".modfetch" {
			return fs.SkipDir
		}
		info, err := entry.Info()
		if err != nil {
			return err
		}
		found[name] = fmt.Sprint(info.Mode(), " ", info.ModTime().UTC())
		if entry.Type().IsRegular() {
			content, err := os.ReadFile(filepath.Join(dir, name))
			found[name] += fmt.Sprintf(" %d %q", info.Sys().(*syscall.Stat_t).Nlink, content)
			return err
		}
		target, _ := os.Readlink(filepath.Join(dir, name)) // A directory has none.
		found[name] += " " + target
		return nil
	}))
	return found
}

// scratch returns a new directory that is removed whatever modes are in it.
func (f *fixture) scratch() string {
	dir := f.TempDir()
	f.Cleanup(func() { f.must(disk.RemoveAll(dir)) })
	return dir
}

// extract runs the real program in a new directory, and returns that.
func (f *fixture) extract(program string, args ...string) string {
	f.Helper()
	testserver.Require(f, program)
	command := exec.Command(program, args...)
	command.Dir = f.scratch()
	if output, err := command.CombinedOutput(); err != nil {
		f.Fatalf("%s: %v\n%s", program, err, output)
	}
	return command.Dir
}

// placesAs expects a request to give the tree that is in dir.
func (f *fixture) placesAs(request modfetch.Request, dir string) modfetch.Result {
	f.Helper()
	results, err := f.run(request)
	f.must(err)
	if diff := f.describeTree(dir).Diff(f.describeTree(results[0].Dest)); diff != "" {
		f.Fatal(diff)
	}
	return results[0]
}

func (f *fixture) modeOf(path string) fs.FileMode {
	f.Helper()
	info, err := os.Lstat(filepath.Join(f.work, path))
	f.must(err)
	return info.Mode() &^ fs.ModeDir
}

func (f *fixture) verify(request modfetch.Request, result modfetch.Result) error {
	request.Dest, request.Lock = result.Dest, lock.New(result.Entry)
	return f.client().Verify(f.Context(), request)[0].Err
}

func newPreservingFixture(t *testing.T) *fixture {
	f := newFixture(t)
	f.work = f.scratch()
	return f
}

func TestPreserveGivesWhatTarAndUnzipGive(t *testing.T) {
	f := newPreservingFixture(t)
	tarball := f.tarball(released, software...)
	byTar := f.extract("tar", "-xpf", tarball)
	f.placesAs(unpacked(tarball, preserve), byTar)
	f.placesAs(unpacked(byTar, preserve), byTar)
	f.placesAs(unpacked(tarball+"//bin", preserve), filepath.Join(byTar, "bin"))
	f.placesAs(unpacked(tarball, getter.Unpack{Preserve: true, StripComponents: 1}), f.extract("tar", "-xpf", tarball, "--strip-components=1"))
	f.placesAs(unpacked(tarball, getter.Unpack{Preserve: true, Exclude: []string{"bin", "*/tmp"}}),
		f.extract("tar", "-xpf", tarball, "--exclude=bin", "--exclude=tmp"))

	// zip has no hard links, and unzip sets no time of a symbolic one.
	zipFile := f.zipFile(slices.Concat(software[:2], software[4:])...)
	f.placesAs(unpacked(zipFile, preserve), f.extract("unzip", "-K", zipFile))
}

func TestPreservedRepeatsAreRealCopies(t *testing.T) {
	f := newPreservingFixture(t)
	tarball := f.tarball(released, software...)
	want := f.describeTree(f.extract("tar", "-xpf", tarball))
	for _, f.opts.Link = range []dedup.LinkMode{dedup.LinkAuto, dedup.LinkStore} {
		results, err := f.run(unpacked(tarball, preserve), unpacked(tarball, preserve))
		f.must(err)
		for _, result := range results {
			if diff := want.Diff(f.describeTree(result.Dest)); diff != "" || result.Shared {
				t.Errorf("with %s, shared is %t: %s", f.opts.Link, result.Shared, diff)
			}
		}
	}
}

func TestAChangedModeIsDriftAndAChangedTimeIsNot(t *testing.T) {
	for name, request := range map[string]modfetch.Request{
		"whole": {}, "kept": {Keep: &dedup.Keep{Globs: []string{"data"}}}, "merged": {Merge: true, Name: "tool"},
	} {
		t.Run(name, func(t *testing.T) {
			f := newPreservingFixture(t)
			request.Source, request.Unpack = f.tarball(released, software...), &preserve
			byTar := f.extract("tar", "-xpf", request.Source)
			result := f.placesAs(request, byTar)
			path := func(name string) string { return filepath.Join(result.Dest, name) }

			f.must(os.Chtimes(path("bin.txt"), time.Time{}, time.Now()))
			f.must(f.verify(request, result))
			if results, err := f.run(request); err != nil || results[0].Placed != dedup.Kept {
				t.Errorf("after a changed time: %v, %v", results[0].Placed, err)
			}

			f.must(errors.Join(os.Chmod(path("etc/key"), 0o444), os.Chmod(path("bin"), 0o755), os.Remove(path("var/empty"))))
			f.must(os.RemoveAll(f.opts.CacheDir)) // The record is enough.
			if err := f.verify(request, result); !strings.Contains(fmt.Sprint(err), "changed bin, etc/key; missing var/empty") {
				t.Errorf("got %v", err)
			}
			f.placesAs(request, byTar)

			request.Source = f.tarball(released.Add(time.Second), software...)
			f.placesAs(request, f.extract("tar", "-xpf", request.Source))
			request.Source = f.tarball(released, software[:8]...)
			f.placesAs(request, f.extract("tar", "-xpf", request.Source))

			request.Unpack = nil
			_, err := f.run(request)
			f.must(err)
			if mode := f.modeOf("d0/etc/key"); mode&0o200 == 0 {
				t.Errorf("without preserving, the mode is still %v", mode)
			}
		})
	}
}

func TestMergingLeavesTheModesOfTheUsersDirectories(t *testing.T) {
	f := newPreservingFixture(t)
	f.must(os.MkdirAll(filepath.Join(f.work, "d0/bin"), 0o700))
	f.must(os.Chmod(filepath.Join(f.work, "d0/bin"), 0o711))
	request := unpacked(f.tarball(released, software...), preserve)
	request.Merge = true
	results, err := f.run(request)
	f.must(err)
	if found, made := f.modeOf("d0/bin"), f.modeOf("d0/etc"); found != 0o711 || made != 0o555 {
		t.Errorf("got %v and %v", found, made)
	}
	f.must(f.verify(request, results[0]))
}

func TestHardLinksAddNoSize(t *testing.T) {
	f := newPreservingFixture(t)
	const size = 100 << 10
	f.opts.Limits.MaxSize = 2 * size
	members := []member{plainFile("other", strings.Repeat("o", size)), plainFile("d/first", strings.Repeat("x", size))}
	for i := range 50 {
		members = append(members, hardLink(fmt.Sprint("d/", i), "d/first"))
	}
	tarball := f.tarball(released, members...) + "//d"
	f.fails(from(tarball), getter.ErrLimit)
	_, err := f.run(unpacked(tarball, preserve))
	f.must(err)
	if items, err := f.client().ListCache(t.Context()); err != nil || len(items) != 1 || items[0].Size > size*3/2 {
		t.Errorf("the cache has %+v, %v", items, err)
	}
	if got := f.describeTree(filepath.Join(f.work, "d0"))["7"]; !strings.Contains(got, ` 51 "xxx`) {
		t.Errorf("got %.80s", got)
	}
}

func TestAModeThatIsLostGetsAWarning(t *testing.T) {
	f := newPreservingFixture(t)
	tarball := f.tarball(released, member{tar.TypeReg, "key", 0o600, "k"}, member{tar.TypeReg, "sudo", 0o4755, "s"})
	warns := func(request modfetch.Request, kind warning.Kind, name string) {
		t.Helper()
		results, err := f.run(request)
		f.must(err)
		if got := results[0].TypedWarnings; len(got) != 1 || got[0].Kind != kind || !strings.HasSuffix(got[0].Text, name) {
			t.Errorf("from the %s: got %v", results[0].From, got)
		}
	}
	defer syscall.Umask(syscall.Umask(0o077)) // No other test runs meanwhile.
	if results, err := f.run(from(tarball)); err != nil || len(results[0].Warnings) > 0 {
		t.Errorf("with a umask that widens nothing: got %v, %v", results[0].Warnings, err)
	}
	syscall.Umask(0o022)
	warns(from(tarball), warning.ModeWidened, `"key"`)
	pinned := from(tarball + "?checksum=" + string(f.get(from(tarball), files{"key": "k", "sudo": testserver.Exec("s")}).Entry.Pin))
	warns(pinned, warning.ModeWidened, `"key"`)
	warns(pinned, warning.ModeWidened, `"key"`) // The cache supplies it.
	warns(unpacked(tarball, preserve), warning.LeftOut, `"sudo"`)
	if mode := f.modeOf("d0/sudo"); mode != 0o755 {
		t.Errorf("got %v", mode)
	}
	f.placesAs(unpacked(tarball, getter.Unpack{Preserve: true, AllowSetuid: true}), f.extract("tar", "-xpf", tarball))
}

func TestChmodStays(t *testing.T) {
	f := newPreservingFixture(t)
	request := unpacked(f.save("tool", []byte("v1")), getter.Unpack{Chmod: 0o750})
	request.Mode = getter.ModeFile
	for _, want := range []dedup.Outcome{dedup.Copied, dedup.Kept} {
		results, err := f.run(request)
		f.must(errors.Join(err, f.verify(request, results[0])))
		if mode := f.modeOf("d0"); mode != 0o750 || results[0].Placed != want {
			t.Errorf("got %v, %s", mode, results[0].Placed)
		}
	}
	for _, change := range []func() error{
		func() error { return os.WriteFile(request.Source, []byte("v2"), 0o666) },
		func() error { return os.Chmod(filepath.Join(f.work, "d0"), 0o777) },
	} {
		f.must(change())
		if _, err := f.run(request); err != nil || f.modeOf("d0") != 0o750 {
			t.Errorf("got %v, %v", f.modeOf("d0"), err)
		}
	}
	f.fails(unpacked(f.tarball(released, software...), *request.Unpack), getter.ErrInvalid, "single file")
}

func TestNothingIsWrittenThroughAnEscapingLink(t *testing.T) {
	f := newPreservingFixture(t)
	outside := files{"file": "mine"}.Write(t, t.TempDir())
	before := f.describeTree(outside)
	allow := getter.Unpack{Preserve: true, AllowEscapingLinks: true}
	links := []member{symlink("dir", outside), symlink("file", outside+"/file"), symlink("up", "../elsewhere")}
	tarball := f.tarball(released, links...)
	f.fails(unpacked(tarball, preserve), getter.ErrIntegrity, "AllowEscapingLinks")
	for _, through := range []member{plainFile("dir/new", "x"), directory("dir", 0o700), directory("dir/new", 0o700)} {
		f.fails(unpacked(f.tarball(released, append(links, through)...), allow), getter.ErrIntegrity)
	}

	request := unpacked(tarball, allow)
	request.Merge, request.Name = true, "links"
	f.placesAs(request, f.extract("tar", "-xpPf", tarball))
	f.opts.Force = true
	for _, through := range []member{plainFile("dir/new", "x"), directory("dir", 0o700), directory("dir/new", 0o700)} {
		other := unpacked(f.tarball(released, through), preserve)
		other.Merge, other.Name = true, "other"
		f.fails(other, dedup.ErrRefused, "dir is a link")
	}
	request.Source = f.tarball(released, directory("dir", 0o700), plainFile("dir/new", "x"), member{tar.TypeReg, "file", 0o600, "x"})
	f.placesAs(request, f.extract("tar", "-xpf", request.Source))
	if diff := before.Diff(f.describeTree(outside)); diff != "" {
		t.Error(diff)
	}
}

func TestALockCannotTurnAnOptionOn(t *testing.T) {
	f := newPreservingFixture(t)
	for _, dangerous := range []member{{tar.TypeReg, "sudo", 0o4755, "s"}, symlink("out", "/etc")} {
		tarball := f.tarball(released, dangerous)
		results, err := f.run(unpacked(tarball, getter.Unpack{Preserve: true, AllowSetuid: true, AllowEscapingLinks: true}))
		f.must(err)
		for text, options := range map[string]getter.Unpack{"": {}, "preserve": preserve, "chmod=0700": {Chmod: 0o700}} {
			forged := results[0].Entry
			forged.Unpack = text
			request := unpacked(tarball, options)
			request.Dest, request.Lock = "victim", lock.New(forged)
			f.fails(request, getter.ErrIntegrity, "names the wrong files")
		}
	}
}

func TestAMirrorGivesTheTreeOfTheOrigin(t *testing.T) {
	f := newPreservingFixture(t)
	tarball := f.tarball(released, append(slices.Clone(software), member{tar.TypeReg, "sudo", 0o4755, "s"}, symlink("out", "/etc"))...)
	server := testserver.ServeDir(t, filepath.Dir(tarball), testserver.Options{})
	f.opts.Getters["http"] = http.New(http.Options{})
	address := server.URL + "/" + filepath.Base(tarball)
	requests := []modfetch.Request{
		unpacked(address, getter.Unpack{Preserve: true, AllowSetuid: true, AllowEscapingLinks: true}),
		unpacked(address, getter.Unpack{Include: []string{"bin.txt"}}),
		unpacked(address, getter.Unpack{Include: []string{"bin/tool"}, Chmod: 0o500}),
	}
	results, err := f.run(slices.Clone(requests)...)
	f.must(err)
	locked := modfetch.Reconcile(nil, lock.KindSource, results)
	f.must(os.WriteFile(filepath.Join(f.work, lock.FileName), locked.Bytes(), 0o666))

	lockDir, mirrorDir := f.work, t.TempDir()
	f.newMachine()
	m, err := mirror.Open(mirrorDir, mirror.Options{})
	f.must(err)
	report, err := mirror.Seed(t.Context(), f.client(), m, mirror.SeedOptions{}, lockDir)
	f.must(errors.Join(err, report.Err()))
	if report, err := mirror.Verify(t.Context(), m); err != nil || report.Err() != nil || len(report.Items) != len(requests) {
		t.Fatalf("got %+v, %v", report, err)
	}
	// The first release reads this index, and would take a selection for the whole source.
	if index, err := os.ReadFile(filepath.Join(mirrorDir, mirrorformat.IndexName)); err != nil || strings.Contains(string(index), "digest") {
		t.Errorf("got %s, %v", index, err)
	}

	byTar := f.extract("tar", "-xpPf", tarball)
	for _, file := range []*lock.File{locked, nil} {
		f.newMachine()
		f.work, f.opts.Offline, f.opts.Mirrors = f.scratch(), true, []modfetch.Mirror{m}
		for i, request := range requests {
			request.Lock, request.Dest = file, fmt.Sprint(i)
			got, err := f.run(request)
			if err != nil || got[0].From != modfetch.FromMirror || got[0].Entry != results[i].Entry {
				t.Fatalf("got %+v, %v", got[0], err)
			}
		}
		if diff := f.describeTree(byTar).Diff(f.describeTree(filepath.Join(f.work, "0"))); diff != "" || f.modeOf("2/bin/tool") != 0o500 {
			t.Errorf("the mode is %v: %s", f.modeOf("2/bin/tool"), diff)
		}
		f.fails(modfetch.Request{Source: address, Dest: "whole"}, modfetch.ErrOffline)
	}
}
