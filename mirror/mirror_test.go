package mirror

import (
	"errors"
	"fmt"
	"net/http"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/modfetch/modfetch"
	"github.com/modfetch/modfetch/getter"
	"github.com/modfetch/modfetch/internal/mirrorformat"
	"github.com/modfetch/modfetch/internal/stage"
	"github.com/modfetch/modfetch/internal/testing/testserver"
	"github.com/modfetch/modfetch/source"
)

var _ modfetch.Mirror = (*Mirror)(nil)

func TestOpen(t *testing.T) {
	bucket := func(source.Source, getter.Env) (Store, error) { return mirrorformat.Directory(""), nil }
	options := Options{Stores: map[string]Opener{"s3": bucket}}
	for address, want := range map[string]string{
		"mirror":            "mirror",
		"a/b/c":             "a/b/c",
		"/mnt/a?b//c:d":     "/mnt/a?b//c:d",
		`D:\mirror`:         `D:\mirror`,
		"file:///mnt/a%20b": filepath.FromSlash("/mnt/a b"),
		"https://me:s3cret@example.com/s3cret/modules?sig=s3cret":            "https://example.com",
		"s3::https://example.com/bucket/prefix?aws_access_key_secret=s3cret": "s3::https://example.com/bucket/prefix",
	} {
		if m, err := Open(address, options); err != nil || fmt.Sprintf("%+v", m) != want {
			t.Errorf("%s: got %v, %v", address, m, err)
		}
	}
	for _, address := range []string{
		" ", "gs://bucket/prefix", "git::https://me:s3cret@example.com/a.git", "https://me:s3cret@example.com/a//b",
		"https://me:s3cret@exa mple.com:port/", "https:/me:s3cret@example.com/a", "me:s3cret@example.com/a",
	} {
		if _, err := Open(address, options); !errors.Is(err, getter.ErrInvalid) || strings.Contains(fmt.Sprint(err, getter.Hints(err)), "s3cret") {
			t.Errorf("%s: got %v", address, err)
		}
	}
}

func TestWebServer(t *testing.T) {
	t.Parallel()
	server := testserver.ServeDir(t, "testdata", testserver.Options{User: "me", Password: "s3cret"})
	open := func(password, path string) *Mirror {
		return must(Open(testserver.WithAuth(server.URL, "me", password)+path+"?z=1&sig=s3cret%2B", Options{}))
	}
	m := open("s3cret", "/v1/")
	defer m.Close()

	server.Inject(testserver.Fault{Match: mirrorformat.IndexName, Status: http.StatusServiceUnavailable, Times: 1})
	server.Inject(testserver.Fault{Match: ".tar.gz", Reset: true, After: 50, Times: 1})
	if report, err := Verify(t.Context(), m); err != nil || states(report) != "present" || len(server.Requests()) != 5 {
		t.Errorf("got %v, %v after %d requests", err, report.Err(), len(server.Requests()))
	}
	if uri := server.Requests()[0].URI; uri != "/v1/"+mirrorformat.IndexName+"?z=1&sig=s3cret%2B" {
		t.Errorf("asked for %s", uri)
	}

	fetch := func(m *Mirror) error {
		err := m.Fetch(t.Context(), digestOf(fixtureFiles), stage.New(nil, stage.Limits{}))
		if text := fmt.Sprint(err, getter.Hints(err)); strings.Contains(text, "s3cret") {
			t.Errorf("a secret in %s", text)
		}
		return err
	}
	if err := fetch(open("wrong-s3cret", "/v1")); !errors.Is(err, getter.ErrAuth) {
		t.Errorf("a wrong password: %v", err)
	}
	if err := fetch(open("s3cret", "/other")); errors.Is(err, getter.ErrNotFound) || !strings.Contains(fmt.Sprint(err), "not a mirror") {
		t.Errorf("a wrong path: %v", err)
	}
	if err := m.Fetch(t.Context(), digestOf(nil), stage.New(nil, stage.Limits{})); !errors.Is(err, getter.ErrNotFound) {
		t.Errorf("a digest that was not seeded: %v", err)
	}
	server.Inject(testserver.Fault{Reset: true, After: 50})
	if err := fetch(m); !errors.As(err, new(*getter.TransientError)) || errors.Is(err, getter.ErrIntegrity) {
		t.Errorf("a broken transfer: %v", err)
	}
}

func TestAMissingDirectoryIsNamed(t *testing.T) {
	_, err := Verify(t.Context(), must(Open(filepath.Join(t.TempDir(), "typo"), Options{})))
	if !errors.Is(err, getter.ErrNotFound) || !strings.Contains(err.Error(), "directory does not exist") {
		t.Errorf("got %v", err)
	}
}

func TestLinksNoCloudSDK(t *testing.T) {
	testserver.Require(t, "go")
	t.Parallel()
	deps := must(exec.CommandContext(t.Context(), "go", "list", "-deps", ".").Output())
	if found := regexp.MustCompile(`.*(cloud\.google|aws|go-getter|grpc).*`).FindAll(deps, 3); len(found) > 0 || !strings.Contains(string(deps), "archive/tar") {
		t.Errorf("the package links %s", found)
	}
}
