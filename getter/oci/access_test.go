package oci_test

import (
	"errors"
	"fmt"
	"net/http"
	"os"
	"runtime"
	"strings"
	"testing"

	"github.com/opencontainers/go-digest"

	"github.com/modfetch/modfetch/getter"
	"github.com/modfetch/modfetch/getter/gettertest"
	"github.com/modfetch/modfetch/getter/oci"
	"github.com/modfetch/modfetch/internal/fault"
	"github.com/modfetch/modfetch/internal/testing/testserver"
	"github.com/modfetch/modfetch/source"
)

func TestOpenTofusCredentialBlocks(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("these are the file names of other systems")
	}
	srv := private(t)
	block := func(key, password string) string {
		return fmt.Sprintf("oci_credentials %q {\n username = \"me\"\n password = %q\n}\n", key, password)
	}
	right, wrong := auths(entry(srv.Host, "me:right")), auths(entry(srv.Host, "me:wrong"))
	helper := testserver.Exec("#!/bin/sh\necho '{\"Username\": \"me\", \"Secret\": \"right\"}'\n")
	for name, content := range map[string]testserver.Files{
		"block before Docker's": {".tofurc": block(srv.Host, "right"), dockerFile: wrong},
		"a longer key wins":     {".tofurc": block(srv.Host, "wrong") + block(srv.Host+"/org", "right")},
		"JSON":                  {".terraform.d/a.tfrc.json": fmt.Sprintf(`{"oci_credentials": {%q: {"username": "me", "password": "right"}}}`, srv.Host)},
		"a block's helper":      {".tofurc": fmt.Sprintf(`oci_credentials %q { docker_credentials_helper = "h" }`, srv.Host), "docker-credential-h": helper},
		"the default helper":    {".tofurc": `oci_default_credentials { docker_credentials_helper = "h" }`, "docker-credential-h": helper},
		"chosen files":          {".tofurc": `oci_default_credentials { docker_style_config_files = ["mine.json"] }`, "mine.json": right, dockerFile: wrong},
		"no discovery": {
			".tofurc":             "oci_default_credentials {\n discover_ambient_credentials = false\n docker_credentials_helper = \"h\"\n}\n",
			"docker-credential-h": helper, dockerFile: wrong,
		},
		"broken configuration": {".tofurc": "unclosed {", dockerFile: right},
		"the old Docker file":  {".dockercfg": right},
	} {
		t.Run(name, func(t *testing.T) {
			certificate := os.Getenv("SSL_CERT_FILE")
			t.Setenv("PATH", home(t, content)+string(os.PathListSeparator)+os.Getenv("PATH"))
			t.Setenv("SSL_CERT_FILE", certificate)
			expectModule(t, srv.address("org/vpc"))
		})
	}
}

func TestWhatMayBeHidden(t *testing.T) {
	srv := serve(t, func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		if strings.HasPrefix(r.URL.Path, "/v2/unlisted/tags") {
			w.WriteHeader(http.StatusForbidden)
			return
		}
		next.ServeHTTP(w, r)
	})
	srv.push(t, "listed", "latest", module())
	absent := digest.FromString("absent").String()
	for rest, hidden := range map[string]bool{
		"listed?tag=v9": false, "listed?digest=" + absent: false,
		"absent": true, "absent?digest=" + absent: true, "unlisted": true,
	} {
		_, err := get(t, srv.address(rest))
		mentionsAccess := strings.Contains(fmt.Sprint(getter.Hints(err)), "access")
		if !errors.Is(err, getter.ErrNotFound) || errors.Is(err, fault.ErrMaybeHidden) != hidden || mentionsAccess != hidden {
			t.Errorf("%s: got %v %q", rest, err, getter.Hints(err))
		}
	}
}

func TestConcealedSources(t *testing.T) {
	srv := serve(t, nil)
	g := oci.New(oci.Options{})
	for rest, want := range map[string]digest.Digest{
		"one":         srv.push(t, "one", "latest", files{"main.tf": {Content: "1"}}),
		"two":         srv.push(t, "two", "latest", files{"main.tf": {Content: "2"}}),
		"one?grant":   "",
		"grant:grant": "",
	} {
		src, err := source.Parse(srv.address(rest))
		if err != nil {
			t.Fatal(err)
		}
		query := &getter.Query{Source: src.Concealed()}
		err = errors.Join(g.Resolve(t.Context(), gettertest.NewEnv(t), []*getter.Query{query}), query.Err)
		if query.Pin != getter.Pin(want) || strings.Contains(fmt.Sprint(err, getter.Hints(err)), "grant") {
			t.Errorf("%s: got %q, %v %q", rest, query.Pin, err, getter.Hints(err))
		}
	}
}
