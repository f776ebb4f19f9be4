package registry_test

import (
	"slices"
	"testing"

	"github.com/modfetch/modfetch"
	"github.com/modfetch/modfetch/getter"
	"github.com/modfetch/modfetch/getter/registry"
	"github.com/modfetch/modfetch/internal/testing/testregistry"
)

func TestVersions(t *testing.T) {
	reg := start(t, testregistry.Options{})
	for _, version := range []string{"v1.10.0", "2.0.0-rc1", "1.2.0"} {
		reg.Add(module, version, "git::https://git.example.test/net.git")
	}
	getters := map[string]getter.Getter{"registry": registry.New(registry.Options{})}
	client, err := modfetch.New(modfetch.Options{CacheDir: t.TempDir(), Getters: getters})
	if err != nil {
		t.Fatal(err)
	}
	got, err := client.Versions(t.Context(), modfetch.Request{Source: testregistry.Host + "/" + module + "//vpc", Version: "1.0.0"})
	want := []getter.Version{{Name: "2.0.0-rc1"}, {Name: "1.10.0"}, {Name: "1.2.0"}, {Name: "1.0.0"}}
	if err != nil || !slices.Equal(got, want) || len(reg.Requests()) != 1 {
		t.Errorf("got %v, %v after %v; want %v after one request", got, err, reg.Requests(), want)
	}
	_, err = client.Versions(t.Context(), modfetch.Request{Source: testregistry.Host + "/acme/absent/aws"})
	wantError(t, err, getter.ErrNotFound, "no module acme/absent/aws")
}
