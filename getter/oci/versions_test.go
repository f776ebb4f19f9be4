package oci_test

import (
	"errors"
	"fmt"
	"net/http"
	"slices"
	"testing"

	"github.com/modfetch/modfetch"
	"github.com/modfetch/modfetch/getter"
	"github.com/modfetch/modfetch/getter/oci"
)

func TestVersions(t *testing.T) {
	srv := serve(t, func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		switch {
		case r.URL.Path == "/v2/endless/tags/list":
			w.Header().Set("Link", `</v2/endless/tags/list>; rel="next"`)
			fmt.Fprint(w, `{"tags": []}`)
			return
		case r.URL.Path == "/v2/vpc/tags/list" && r.URL.RawQuery == "":
			w.Header().Set("Link", `</v2/vpc/tags/list?last=latest>; rel="next"`)
			r.URL.RawQuery = "n=1"
		}
		next.ServeHTTP(w, r)
	})
	for _, tag := range []string{"latest", "v1", "v2"} {
		srv.push(t, "vpc", tag, module())
	}
	getters := map[string]getter.Getter{"oci": oci.New(oci.Options{})}
	client, err := modfetch.New(modfetch.Options{CacheDir: t.TempDir(), Getters: getters, Limits: getter.Limits{MaxEntries: 5}})
	if err != nil {
		t.Fatal(err)
	}
	srv.Reset()
	got, err := client.Versions(t.Context(), modfetch.Request{Source: srv.address("vpc?tag=v1")})
	want := []getter.Version{{Name: "latest"}, {Name: "v1"}, {Name: "v2"}}
	if err != nil || !slices.Equal(got, want) || len(srv.Requests()) != 2 {
		t.Errorf("got %v, %v after %d requests; want %v in two pages", got, err, len(srv.Requests()), want)
	}
	for name, kind := range map[string]error{"absent": getter.ErrNotFound, "endless": getter.ErrLimit} {
		if _, err := client.Versions(t.Context(), modfetch.Request{Source: srv.address(name)}); !errors.Is(err, kind) {
			t.Errorf("%s: got %v, want %v", name, err, kind)
		}
	}
}
