package source_test

import (
	"net/url"
	"testing"

	"github.com/modfetch/modfetch/source"
)

func TestOnlyTheTfrSchemeIsTerragrunt(t *testing.T) {
	for address, want := range map[string]bool{
		"tfr:///a/b/c": true, "tfr://example.com/a/b/c//sub?version=1.0.0": true,
		"a/b/c": false, "example.com/a/b/c": false, "registry::a/b/c": false, "registry::https://example.com/a/b/c": false,
	} {
		src, err := source.Parse(address)
		if err != nil || src.IsTerragrunt() != want {
			t.Errorf("%s: Terragrunt's: %t, %v", address, src.IsTerragrunt(), err)
		}
	}
}

func TestArchiveURLKeepsEveryByte(t *testing.T) {
	const text = "https://user:password@example.com/a//b%2Fc?checksum=1&archive=%zz&ref"
	u, err := url.Parse(text)
	if err != nil {
		t.Fatal(err)
	}
	src, err := source.ArchiveURL(u)
	if err != nil || src.URL().String() != text || src.Subdir() != "" || src.Getter() != "http" || src.String() != "https://example.com/redacted" {
		t.Errorf("got %v with the URL %v, %v", src, src.URL(), err)
	}
	for _, refused := range []string{"file:///etc", "git::https://example.com/a", "https://example.com/a#b", "https:a", "https:///a"} {
		u, err := url.Parse(refused)
		if err != nil {
			t.Fatal(err)
		}
		if _, err := source.ArchiveURL(u); err == nil {
			t.Errorf("%s was accepted", refused)
		}
	}
}

func TestConcealedSourcesHaveDifferentCredentials(t *testing.T) {
	seen := map[string]string{}
	for _, address := range []string{
		"s3://b/m.zip?version=1", "s3://b/m.zip?version=2", "gs://b/m.zip#1", "gs://b/m.zip#2",
		"https://example.com/m?archive=zip", "https://example.com/m?archive=tgz",
	} {
		src, err := source.Parse(address)
		if err != nil {
			t.Fatal(err)
		}
		credentials := src.Concealed().Credentials()
		if other, ok := seen[credentials]; ok {
			t.Errorf("once concealed, %s cannot be told from %s", address, other)
		}
		seen[credentials] = address
	}
}
