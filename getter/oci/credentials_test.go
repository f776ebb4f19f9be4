package oci_test

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/modfetch/modfetch/getter"
	"github.com/modfetch/modfetch/getter/gettertest"
	"github.com/modfetch/modfetch/getter/oci"
	"github.com/modfetch/modfetch/internal/testing/testserver"
)

const (
	dockerFile = ".docker/config.json"
	podmanFile = ".config/containers/auth.json"
)

func encoded(pair string) string { return base64.StdEncoding.EncodeToString([]byte(pair)) }

func entry(key, pair string) string { return fmt.Sprintf(`%q: {"auth": %q}`, key, encoded(pair)) }

func auths(entries ...string) string {
	return "{\n\"auths\": {\n" + strings.Join(entries, ",\n") + "\n}\n}\n"
}

// home moves the test into a new home directory that holds content.
func home(t *testing.T, content testserver.Files) string {
	return content.Write(t, testserver.Isolate(t).Dir)
}

// private serves org/vpc to me:right.
func private(t *testing.T) *server {
	srv := serve(t, nil)
	srv.push(t, "org/vpc", "latest", module())
	srv.SetAuth("me", "right")
	return srv
}

// tokenRegistry serves org/vpc to bearers of a token. Its token server knows
// me:right and the refresh token "refresh", and if public takes anybody.
func tokenRegistry(t *testing.T, public bool) *server {
	srv := serve(t, func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		_, password, _ := r.BasicAuth()
		switch admitted := public || password == "right" || r.FormValue("refresh_token") == "refresh"; {
		case r.URL.Path == "/token" && admitted && r.FormValue("scope") == "repository:org/vpc:pull":
			fmt.Fprint(w, `{"access_token": "issued"}`)
		case r.Header.Get("Authorization") == "Bearer issued":
			next.ServeHTTP(w, r)
		default:
			w.Header().Set("WWW-Authenticate", `Bearer realm="https://`+r.Host+`/token",service="test"`)
			http.Error(w, `{"errors": [{"code": "UNAUTHORIZED", "message": "log in first"}]}`, http.StatusUnauthorized)
		}
	})
	srv.push(t, "org/vpc", "latest", module())
	return srv
}

func TestConfigFiles(t *testing.T) {
	srv := private(t)
	right, wrong := entry(srv.Host, "me:right"), entry(srv.Host, "me:wrong")
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(auths(right))
	if err != nil {
		t.Fatal(err)
	}
	for name, content := range map[string]testserver.Files{
		"docker":                 {dockerFile: auths(right, entry("other.example.test", "me:wrong"))},
		"podman before docker":   {podmanFile: auths(right), dockerFile: auths(wrong)},
		"a longer key wins":      {podmanFile: auths(wrong), dockerFile: auths(entry(srv.Host+"/org", "me:right"))},
		"keys match whole steps": {dockerFile: auths(right, entry(srv.Host+"/org/vp", "me:wrong"), entry(srv.Host+"/else", "me:wrong"))},
		"a URL as the key":       {dockerFile: auths(entry("https://"+srv.Host+"/v1/", "me:right"))},
		"name and password":      {dockerFile: auths(fmt.Sprintf(`%q: {"username": "me", "password": "right"}`, srv.Host))},
		"encoded by echo":        {dockerFile: auths(entry(srv.Host, "me:right\n"))},
		"BOM and CRLF":           {dockerFile: "\ufeff" + strings.ReplaceAll(auths(right), "\n", "\r\n")},
		"UTF-16":                 {dockerFile: utf16},
		"beside an empty file":   {podmanFile: "\n", dockerFile: auths(right)},
		"beside a broken file":   {podmanFile: "{", dockerFile: auths(right)},
	} {
		t.Run(name, func(t *testing.T) {
			home(t, content)
			expectModule(t, srv.address("org/vpc"))
		})
	}
	for variable, value := range map[string]string{"DOCKER_CONFIG": "ci", "REGISTRY_AUTH_FILE": "ci/config.json"} {
		t.Run(variable, func(t *testing.T) {
			t.Setenv(variable, filepath.Join(home(t, testserver.Files{"ci/config.json": auths(right), podmanFile: auths(wrong)}), value))
			expectModule(t, srv.address("org/vpc"))
		})
	}
}

func TestRefusals(t *testing.T) {
	for _, srv := range []*server{private(t), nil} {
		if srv == nil {
			srv = tokenRegistry(t, false)
		}
		for content, want := range map[string]string{
			"{}":                                  "docker login " + srv.Host,
			auths(entry(srv.Host, "me:secret")):   "config.json were refused",
			auths(entry(srv.Host, "secret")):      "not USER:PASSWORD",
			"{\n\"auths\": secret}":               "config.json is not valid JSON, at line 2",
			`{"auths": ["secret"]}`:               "does not have the format",
			`{"credsStore": "not-installed"}`:     "docker-credential-not-installed",
			`{"credsStore": "../../bin/program"}`: "not the name of a credential helper",
		} {
			home(t, testserver.Files{dockerFile: content})
			if text := expectError(t, srv.address("org/vpc"), getter.ErrAuth, want); strings.Contains(text, "secret") {
				t.Errorf("a secret is in %s", text)
			}
		}
	}
}

func TestTokens(t *testing.T) {
	srv := tokenRegistry(t, false)
	for _, content := range []string{
		auths(entry(srv.Host, "me:right")),
		auths(fmt.Sprintf(`%q: {"identitytoken": "refresh"}`, srv.Host)),
	} {
		home(t, testserver.Files{dockerFile: content})
		srv.Reset()
		if expectModule(t, srv.address("org/vpc")); len(srv.Requests()) != 4 {
			t.Errorf("%d requests, want a challenge, a token, the manifest and the layer", len(srv.Requests()))
		}
	}
	home(t, testserver.Files{dockerFile: `{"credsStore": "not-installed"}`})
	expectModule(t, tokenRegistry(t, true).address("org/vpc"))
}

func TestHelpers(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("the helpers here are shell scripts")
	}
	srv := tokenRegistry(t, false)
	answer := func(json string) string {
		return fmt.Sprintf("#!/bin/sh\n[ \"$1 $(cat)\" = 'get %s' ] && echo '%s'\n", srv.Host, json)
	}
	bin := t.TempDir()
	for name, script := range map[string]string{
		"right":    answer(`{"Username": "me", "Secret": "right"}`),
		"wrong":    answer(`{"Username": "me", "Secret": "wrong"}`),
		"identity": answer(`{"Username": "<token>", "Secret": "refresh"}`),
		"empty":    "#!/bin/sh\necho 'credentials not found in native keychain'; exit 1\n",
		"locked":   "#!/bin/sh\necho 'the keychain is locked' >&2; exit 1\n",
		"garbled":  "#!/bin/sh\necho secret\n",
	} {
		if err := os.WriteFile(filepath.Join(bin, "docker-credential-"+name), []byte(script), 0o700); err != nil {
			t.Fatal(err)
		}
	}
	t.Setenv("PATH", bin+string(os.PathListSeparator)+os.Getenv("PATH"))
	for content, refusal := range map[string]string{
		`{"credsStore": "right", "auths": {"HOST": {}}}`:                                   "",
		`{"credsStore": "wrong", "credHelpers": {"HOST": "right"}}`:                        "",
		`{"credHelpers": {"HOST": "right"}, "auths": {` + entry("HOST", "me:wrong") + `}}`: "",
		`{"credsStore": "wrong", "auths": {` + entry("HOST", "me:right") + `}}`:            "",
		`{"credsStore": "identity"}`:                                                       "",
		`{"credsStore": "wrong"}`:                                                          "from docker-credential-wrong were refused",
		`{"credsStore": "empty"}`:                                                          "or the login of oras",
		`{"credsStore": "locked"}`:                                                         "the keychain is locked",
		`{"credsStore": "garbled"}`:                                                        "not JSON",
	} {
		home(t, testserver.Files{dockerFile: strings.ReplaceAll(content, "HOST", srv.Host)})
		if refusal == "" {
			expectModule(t, srv.address("org/vpc"))
		} else {
			expectError(t, srv.address("org/vpc"), getter.ErrAuth, refusal)
		}
	}
}

func TestOptions(t *testing.T) {
	srv := private(t)
	dir := home(t, testserver.Files{dockerFile: auths(entry(srv.Host, "me:wrong")), "mine.json": auths(entry(srv.Host, "me:right"))})
	try := func(opts oci.Options) error {
		_, err := gettertest.Get(t, oci.New(opts), gettertest.Request{Address: srv.address("org/vpc")})
		return err
	}
	login := func(_ context.Context, registry, repository string) (string, string, error) {
		if registry != srv.Host || repository != "org/vpc" {
			return "", "", fmt.Errorf("asked about %s and %s", registry, repository)
		}
		return "me", "right", nil
	}
	if err := errors.Join(try(oci.Options{ConfigFiles: []string{filepath.Join(dir, "mine.json")}}), try(oci.Options{Login: login})); err != nil {
		t.Error(err)
	}
	if err := try(oci.Options{ConfigFiles: []string{}}); err == nil || !strings.Contains(err.Error(), "wants a login") {
		t.Errorf("with no files: got %v", err)
	}
}

func TestStoredCredentialsNeedTLS(t *testing.T) {
	srv := private(t)
	plain := testserver.NewServer(t, srv.store, testserver.Options{User: "me", Password: "right"})
	home(t, testserver.Files{dockerFile: auths(entry(plain.Host, "me:right"), entry("registry.example.test", "me:right"))})
	expectModule(t, "oci::"+plain.URL+"/org/vpc")

	// As a proxy, the same server stands for another machine.
	t.Setenv("HTTP_PROXY", plain.URL)
	plain.Reset()
	expectError(t, "oci::http://registry.example.test/org/vpc", getter.ErrAuth, "without TLS")
	if requests := plain.Requests(); len(requests) != 1 || requests[0].Header.Get("Authorization") != "" {
		t.Errorf("the server got %v", requests)
	}
}
