// Package gettercheck holds the assertions and fixtures that tests of getters share.
package gettercheck

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/modfetch/modfetch/getter"
	"github.com/modfetch/modfetch/getter/gettertest"
	"github.com/modfetch/modfetch/internal/stage"
	"github.com/modfetch/modfetch/internal/testing/testserver"
	"github.com/modfetch/modfetch/source"
)

// Plain makes files of pairs of a name and a content.
func Plain(pairs ...string) gettertest.Files {
	files := gettertest.Files{}
	for i := 0; i < len(pairs); i += 2 {
		files[pairs[i]] = gettertest.File{Content: pairs[i+1]}
	}
	return files
}

// OnDisk converts files to the form that can be written to a directory.
func OnDisk(files gettertest.Files) testserver.Files {
	out := testserver.Files{}
	for name, file := range files {
		switch {
		case file.Link != "":
			out[name] = testserver.Link(file.Link)
		case file.Executable:
			out[name] = testserver.Exec(file.Content)
		default:
			out[name] = file.Content
		}
	}
	return out
}

// Tgz returns files as a .tar.gz archive.
func Tgz(t testing.TB, files gettertest.Files) string {
	t.Helper()
	var out bytes.Buffer
	zipper := gzip.NewWriter(&out)
	archive := tar.NewWriter(zipper)
	if err := errors.Join(archive.AddFS(os.DirFS(OnDisk(files).Write(t, t.TempDir()))), archive.Close(), zipper.Close()); err != nil {
		t.Fatal(err)
	}
	return out.String()
}

// Gives checks that a request delivers want, and returns its pin.
func Gives(t *testing.T, g getter.Getter, r gettertest.Request, want gettertest.Files) getter.Pin {
	t.Helper()
	got, err := gettertest.Get(t, g, r)
	if err != nil || !maps.Equal(got.Files, want) {
		t.Fatalf("%s: got %v, %v; want %v", r.Address, got.Files, err, want)
	}
	return got.Pin
}

// ErrTransient stands for any getter.TransientError in Refuses.
var ErrTransient = errors.New("transient")

// Refuses checks that a request fails with an error of that kind which mentions
// saying. It returns the error's text with its hints.
func Refuses(t *testing.T, g getter.Getter, r gettertest.Request, kind error, saying string) string {
	t.Helper()
	_, err := gettertest.Get(t, g, r)
	text := fmt.Sprint(err, getter.Hints(err))
	_, transient := errors.AsType[*getter.TransientError](err)
	if want := errors.Is(kind, ErrTransient); err == nil || transient != want || kind != nil && !want && !errors.Is(err, kind) || !strings.Contains(text, saying) {
		t.Errorf("%s: got %s (transient: %t); want %v, saying %q", r.Address, text, transient, kind, saying)
	}
	return text
}

// DoesNotLink checks that the package in dir does not depend on the one with the
// given import path.
func DoesNotLink(t *testing.T, dir, importPath string) {
	t.Helper()
	deps, err := exec.CommandContext(t.Context(), "go", "list", "-deps", dir).Output()
	if err != nil {
		t.Fatal(err)
	}
	if slices.Contains(strings.Fields(string(deps)), importPath) {
		t.Errorf("%s links %s", dir, importPath)
	}
}

// FailsWithoutNaming checks that the address, once concealed, cannot be fetched, and
// that no error or hint holds any of names.
func FailsWithoutNaming(t *testing.T, g getter.Getter, address string, names ...string) {
	t.Helper()
	src, err := source.Parse(address)
	if err != nil {
		t.Fatal(err)
	}
	query := &getter.Query{Source: src.Concealed()}
	job := &getter.Job{Source: src.Concealed(), Tree: stage.New(nil, stage.Limits{})}
	env := gettertest.NewEnv(t)
	err = errors.Join(g.Resolve(t.Context(), env, []*getter.Query{query}), g.Fetch(t.Context(), env, []*getter.Job{job}))
	err = errors.Join(err, query.Err, job.Err)
	text := fmt.Sprint(err, getter.Hints(err))
	if job.Err == nil || slices.ContainsFunc(names, func(name string) bool { return strings.Contains(text, name) }) {
		t.Errorf("%s: got %s; want an error without %q", address, text, names)
	}
}
