package registry_test

import (
	"archive/zip"
	"bytes"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/modfetch/modfetch"
	"github.com/modfetch/modfetch/getter"
	httpgetter "github.com/modfetch/modfetch/getter/http"
	"github.com/modfetch/modfetch/getter/registry"
	"github.com/modfetch/modfetch/internal/fault"
	"github.com/modfetch/modfetch/internal/testing/testserver"
)

// serveOneVersion starts a registry with TLS that lists version 1.0.0 of any
// module. rest answers all other requests.
func serveOneVersion(t *testing.T, rest http.HandlerFunc) *testserver.Server {
	t.Helper()
	isolate(t)
	return testserver.NewServer(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch r.URL.Path {
		case "/.well-known/terraform.json":
			fmt.Fprint(w, `{"modules.v1": "/v1/"}`)
		case "/v1/" + module + "/versions":
			fmt.Fprint(w, `{"modules": [{"versions": [{"version": "1.0.0"}]}]}`)
		default:
			rest(w, r)
		}
	}), testserver.Options{CA: testserver.NewCA(t)})
}

func TestUseRegistryCredentials(t *testing.T) {
	var packed bytes.Buffer
	writer := zip.NewWriter(&packed)
	if err := errors.Join(writer.AddFS(os.DirFS(testserver.Files{"sub/main.tf": "sub"}.Write(t, t.TempDir()))), writer.Close()); err != nil {
		t.Fatal(err)
	}
	serveArchive := func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write(packed.Bytes()) }
	other := testserver.NewServer(t, http.HandlerFunc(serveArchive), testserver.Options{CA: testserver.NewCA(t)})
	const odd = "/a//b.tar.gz?checksum=none&archive=rar&filename=..&b=%7e"
	for _, c := range []struct {
		location          string
		use               bool
		elsewhere         bool
		wantURI, wantAuth string
	}{
		{location: "package", use: true, wantURI: "/v1/" + module + "/1.0.0/package", wantAuth: "Bearer s3cret"},
		{location: "a/b/c/", wantURI: "/v1/" + module + "/1.0.0/a/b/c/"},
		{location: odd, use: true, wantURI: odd, wantAuth: "Bearer s3cret"},
		{location: other.URL + "/p", use: true, elsewhere: true, wantURI: "/p", wantAuth: "Bearer s3cret"},
		{location: "/redirect", use: true, elsewhere: true, wantURI: "/signed"},
	} {
		server := serveOneVersion(t, func(w http.ResponseWriter, r *http.Request) {
			switch {
			case strings.HasSuffix(r.URL.Path, "/download"):
				fmt.Fprintf(w, `{"location": %q, "use_registry_credentials": %t}`, c.location, c.use)
			case r.URL.Path == "/redirect":
				http.Redirect(w, r, other.URL+"/signed", http.StatusFound)
			default:
				serveArchive(w, r)
			}
		})
		client, err := modfetch.New(modfetch.Options{CacheDir: t.TempDir(), Insecure: true, Getters: map[string]getter.Getter{
			"http":     httpgetter.New(httpgetter.Options{}),
			"registry": registry.New(registry.Options{Tokens: map[string]string{server.Host: "s3cret"}}),
		}})
		if err != nil {
			t.Fatal(err)
		}
		dest := filepath.Join(t.TempDir(), "dest")
		if _, err := client.Fetch(t.Context(), modfetch.Request{Source: server.Host + "/" + module + "//sub", Dest: dest}); err != nil {
			t.Errorf("%s: %v", c.location, err)
			continue
		}
		requests := server.Requests()
		if c.elsewhere {
			requests = other.Requests()
		}
		last := requests[len(requests)-1]
		if last.URI != c.wantURI || last.Header.Get("Authorization") != c.wantAuth || testserver.ReadFiles(t, dest)["main.tf"] != "sub" {
			t.Errorf("%s: asked for %s with %q, and got %v", c.location, last.URI, last.Header.Get("Authorization"), testserver.ReadFiles(t, dest))
		}
	}
}

func TestRefusedLocationsAreNotQuoted(t *testing.T) {
	for _, answer := range []string{
		`{"location": "file:///grant"}`, `{"location": "grant/grant/grant"}`, `{"location": "grant::grant::grant"}`,
		`{"location": "git::https://h.test/a?depth=grant"}`, `{"location": "/grant%zz"}`, `{"location": "https://h.test/grant.zip?checksum=file:/grant"}`,
		`{"location": "git::https://h.test/grant", "use_registry_credentials": false}`,
		`{"location": "file:///grant", "use_registry_credentials": false}`,
		`{"location": "/grant#grant", "use_registry_credentials": true}`,
		`{"location": "/grant%zz", "use_registry_credentials": true}`,
		`{"location": "http://h.test/grant", "use_registry_credentials": true}`,
		`{"location": "/grant", "use_registry_credentials": "grant"}`,
	} {
		server := serveOneVersion(t, func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, answer) })
		err := resolve(t, registry.Options{Tokens: map[string]string{server.Host: "s3cret"}}, server.Host+"/"+module, "").Err
		if err == nil || strings.Contains(fmt.Sprint(err, getter.Hints(err)), "grant") {
			t.Errorf("%s: got %v %q", answer, err, getter.Hints(err))
		}
	}
}

func TestTerraformReadsOnlyTheHeader(t *testing.T) {
	server := serveOneVersion(t, func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("X-Terraform-Get", "/header.zip")
		fmt.Fprint(w, `{"location": "/body.zip"}`)
	})
	for tool, want := range map[string]string{"terraform": "/header.zip", "tofu": "/body.zip"} {
		query := &getter.Query{Source: parse(t, server.Host+"/"+module, ""), Tool: tool}
		if resolveAll(t, registry.New(registry.Options{}), query); query.Redirect.URL().Path != want {
			t.Errorf("%s: got %v, %v", tool, query.Redirect, query.Err)
		}
	}
}

func TestWhatMayBeHidden(t *testing.T) {
	for _, c := range []struct {
		module, constraint, locked string
		status                     int
		hidden                     bool
	}{
		{module: "no/access/aws", status: http.StatusNotFound, hidden: true},
		{module: "no/access/aws", locked: "1.0.0", status: http.StatusNotFound, hidden: true},
		{module: module, locked: "1.0.0", status: http.StatusNotFound, hidden: true},
		{module: module, locked: "2.0.0", status: http.StatusNotFound},
		{module: module, constraint: "2.0.0", status: http.StatusNotFound},
		{module: "no/more/aws", locked: "1.0.0", status: http.StatusGone},
	} {
		server := serveOneVersion(t, func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(c.status) })
		query := &getter.Query{Source: parse(t, server.Host+"/"+c.module, c.constraint), Version: c.locked}
		resolveAll(t, registry.New(registry.Options{}), query)
		mentionsAccess := strings.Contains(fmt.Sprint(getter.Hints(query.Err)), "access")
		if !errors.Is(query.Err, getter.ErrNotFound) || errors.Is(query.Err, fault.ErrMaybeHidden) != c.hidden || mentionsAccess != c.hidden {
			t.Errorf("%+v: got %v %q", c, query.Err, getter.Hints(query.Err))
		}
	}
}
