package file_test

import (
	"archive/zip"
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"net"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/modfetch/modfetch/getter"
	"github.com/modfetch/modfetch/getter/file"
	"github.com/modfetch/modfetch/getter/gettertest"
	"github.com/modfetch/modfetch/internal/stage"
	"github.com/modfetch/modfetch/internal/testing/testserver"
	"github.com/modfetch/modfetch/source"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func write(t testing.TB, dir string, files gettertest.Files) string {
	onDisk := testserver.Files{}
	for name, f := range files {
		switch onDisk[name] = f.Content; {
		case f.Link != "":
			onDisk[name] = testserver.Link(f.Link)
		case f.Executable:
			onDisk[name] = testserver.Exec(f.Content)
		}
	}
	must(t, os.RemoveAll(dir))
	return onDisk.Write(t, dir)
}

func zipOf(t testing.TB, files gettertest.Files) []byte {
	var out bytes.Buffer
	w := zip.NewWriter(&out)
	must(t, errors.Join(w.AddFS(os.DirFS(write(t, t.TempDir(), files))), w.Close()))
	return out.Bytes()
}

func gives(t *testing.T, address string, want gettertest.Files) getter.Pin {
	t.Helper()
	got, err := gettertest.Get(t, file.New(), gettertest.Request{Address: address})
	if err != nil || !maps.Equal(got.Files, want) {
		t.Fatalf("%s: got %v, %v; want %v", address, got.Files, err, want)
	}
	return got.Pin
}

func refuses(t *testing.T, request gettertest.Request, kind error) {
	t.Helper()
	if _, err := gettertest.Get(t, file.New(), request); !errors.Is(err, kind) {
		t.Fatalf("%s: got %v, want %q", request.Address, err, kind)
	}
}

func TestConformance(t *testing.T) {
	root, unix := t.TempDir(), runtime.GOOS != "windows"
	t.Run("directory", func(t *testing.T) {
		gettertest.Run(t, gettertest.Suite{
			New:     func() getter.Getter { return file.New() },
			Address: func(name string) string { return filepath.Join(root, name) },
			Publish: func(t testing.TB, name string, files gettertest.Files) { write(t, filepath.Join(root, name), files) },
			Links:   unix, Executables: unix,
		})
	})
	t.Run("archive", func(t *testing.T) {
		gettertest.Run(t, gettertest.Suite{
			New:     func() getter.Getter { return file.New() },
			Address: func(name string) string { return filepath.Join(root, name+".zip") },
			Publish: func(t testing.TB, name string, files gettertest.Files) {
				must(t, os.WriteFile(filepath.Join(root, name+".zip"), zipOf(t, files), 0o600))
			},
			Executables: unix,
		})
	})
}

func TestPinComesFromContent(t *testing.T) {
	module := gettertest.Files{"main.tf": {Content: "main"}}
	first := write(t, filepath.Join(t.TempDir(), "named.zip"), module)
	second := testserver.Files{"main.tf": "main", ".git/HEAD": "x", "sub/.modfetch/record": "x"}.Write(t, t.TempDir())
	if a, b := gives(t, first, module), gives(t, second, module); a != b {
		t.Errorf("equal directories have the pins %s and %s", a, b)
	}
}

func TestFiles(t *testing.T) {
	module := gettertest.Files{"main.tf": {Content: "main"}}
	packed, script := zipOf(t, module), gettertest.File{Content: "#!/bin/sh\n", Executable: runtime.GOOS != "windows"}
	sum := fmt.Sprintf("%x", sha256.Sum256(packed))
	dir := write(t, t.TempDir(), gettertest.Files{"m.zip": {Content: string(packed)}, "run.sh": script})
	gives(t, dir+"/run.sh?filename=go.sh", gettertest.Files{"go.sh": script})
	if pin := gives(t, dir+"/m.zip?checksum="+sum, module); string(pin) != "sha256:"+sum {
		t.Errorf("the pin is %s", pin)
	}
	refuses(t, gettertest.Request{Address: dir + "/run.sh?checksum=" + sum}, getter.ErrIntegrity)
	refuses(t, gettertest.Request{Address: dir + "/m.zip?checksum=" + sum[:32]}, getter.ErrIntegrity)
	refuses(t, gettertest.Request{Address: dir + "?checksum=" + sum}, getter.ErrInvalid)
	refuses(t, gettertest.Request{Address: dir + "/run.sh", Mode: getter.ModeDir}, getter.ErrInvalid)
	refuses(t, gettertest.Request{Address: dir + "/run.sh/below"}, getter.ErrNotFound)
}

func fetch(t *testing.T, dir, address string, paths ...string) (*stage.Tree, error) {
	src, err := source.Parse(address)
	must(t, err)
	tree := stage.New(nil, stage.Limits{})
	job := &getter.Job{Source: src.In(dir), Paths: paths, Tree: tree}
	must(t, file.New().Fetch(t.Context(), gettertest.NewEnv(t), []*getter.Job{job}))
	return tree, job.Err
}

func TestRelativeChecksumList(t *testing.T) {
	dir := testserver.Files{"v/a": "text", "SUMS": fmt.Sprintf("%x  v/a", sha256.Sum256([]byte("text")))}.Write(t, t.TempDir())
	_, err := fetch(t, dir, "./v/a?checksum=file:./SUMS")
	must(t, err)
}

func TestOnlyNeededFilesAreStaged(t *testing.T) {
	dir := testserver.Files{"a/main.tf": "1", "b/main.tf": "22", "ab/main.tf": "4444"}.Write(t, t.TempDir())
	if tree, err := fetch(t, dir, ".", "a", "b/main.tf"); err != nil || tree.End() != 3 {
		t.Errorf("staged %d bytes, %v; want 3", tree.End(), err)
	}
}

func TestSocket(t *testing.T) {
	dir := testserver.Files{"a/main.tf": "main"}.Write(t, t.TempDir())
	t.Chdir(dir) // A socket's path must be short.
	listener, err := net.Listen("unix", "socket")
	must(t, err)
	defer listener.Close()
	gives(t, dir+"//a", gettertest.Files{"main.tf": {Content: "main"}})
	got, err := gettertest.Get(t, file.New(), gettertest.Request{Address: dir})
	if err != nil || len(got.Files) != 1 || !strings.Contains(fmt.Sprint(got.Warnings), "left out: socket") {
		t.Errorf("got %v with the warnings %q, %v", got.Files, got.Warnings, err)
	}
	refuses(t, gettertest.Request{Address: "./socket"}, getter.ErrInvalid)
}
