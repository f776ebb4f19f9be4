package file_test

import (
	"errors"
	"testing"

	"github.com/modfetch/modfetch"
	"github.com/modfetch/modfetch/getter"
	"github.com/modfetch/modfetch/getter/file"
	"github.com/modfetch/modfetch/hint"
)

func TestRepositoryWithoutASchemeGetsAnAddressToTry(t *testing.T) {
	client, err := modfetch.New(modfetch.Options{CacheDir: t.TempDir(), Getters: map[string]getter.Getter{"file": file.New()}})
	if err != nil {
		t.Fatal(err)
	}
	for address, want := range map[string]string{
		"example.test/acme/net.git":             "git::https://example.test/acme/net.git",
		"example.test/acme/net?ref=v1":          "git::https://example.test/acme/net?ref=v1",
		"example.test/acme/net.git//vpc?ref=v1": "git::https://example.test/acme/net.git//vpc?ref=v1",
		"./repos/net.git":                       "",
		"./.cache/net.git":                      "",
		"./v1.2/vpc":                            "",
		"./net.git":                             "",
	} {
		_, err := client.Fetch(t.Context(), modfetch.Request{Source: address, Dir: t.TempDir(), Dest: "out"})
		if hints := hint.Of(err); !errors.Is(err, getter.ErrNotFound) || len(hints) != 1 || hints[0].Address != want {
			t.Errorf("%s: got %v with %q, want the address %q", address, err, hints, want)
		}
	}
}
