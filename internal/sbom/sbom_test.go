package sbom_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	cdx "github.com/CycloneDX/cyclonedx-go"
	"github.com/package-url/packageurl-go"
	"github.com/xeipuuv/gojsonschema"

	"github.com/modfetch/modfetch"
	"github.com/modfetch/modfetch/dedup"
	"github.com/modfetch/modfetch/getter"
	"github.com/modfetch/modfetch/internal/inventory"
	"github.com/modfetch/modfetch/internal/provider"
	"github.com/modfetch/modfetch/internal/sbom"
	"github.com/modfetch/modfetch/internal/survey"
	"github.com/modfetch/modfetch/lock"
	"github.com/modfetch/modfetch/source"
)

const (
	commit = "0123456789abcdef0123456789abcdef01234567"
	sum    = "00112233445566778899aabbccddeeff00112233445566778899aabbccddeeff"
)

// modules has each kind of source. Every secret and every directory of this machine is "hush".
var modules = []struct {
	address string
	entry   lock.Entry
	purl    string
}{
	{"github.com/Acme/Infra//vpc?ref=v1.0.0", lock.Entry{Pin: commit},
		"pkg:github/acme/infra@v1.0.0?vcs_url=git%2Bhttps:%2F%2Fgithub.com%2FAcme%2FInfra.git%40" + commit + "#vpc"},
	{"git::https://me:hush@example.com/infra.git?ref=main", lock.Entry{Pin: commit, Branch: "main"},
		"pkg:generic/infra@" + commit + "?vcs_url=git%2Bhttps:%2F%2Fexample.com%2Finfra.git%40" + commit},
	{"git::ssh://git@example.com/infra.git?ref=vpc/v1&sshkey=hush", lock.Entry{Pin: commit},
		"pkg:generic/infra@vpc%2Fv1?vcs_url=git%2Bssh:%2F%2Fexample.com%2Finfra.git%40" + commit},
	{"example.com/acme/vpc/aws?version=~>1.0", lock.Entry{Version: "1.2.0", Pin: commit, Location: "git::https://example.com/vpc.git?ref=v1.2.0"},
		"pkg:generic/acme/vpc/aws@1.2.0?repository_url=https:%2F%2Fexample.com&vcs_url=git%2Bhttps:%2F%2Fexample.com%2Fvpc.git%40" + commit},
	{"oci://example.com/acme/vpc?tag=1.0", lock.Entry{Pin: "sha256:" + sum},
		"pkg:oci/vpc@sha256:" + sum + "?repository_url=example.com%2Facme%2Fvpc&tag=1.0"},
	{"https://example.com/vpc.zip?token=hush&checksum=file:/hush/sums", lock.Entry{Pin: "sha256:" + sum},
		"pkg:generic/vpc.zip@sha256:" + sum + "?checksum=sha256:" + sum + "&download_url=https:%2F%2Fexample.com%2Fvpc.zip"},
	{"s3::https://example.com/bucket/vpc.zip?aws_access_key_secret=hush", lock.Entry{Pin: "etag:7"},
		"pkg:generic/vpc.zip@etag:7?download_url=https:%2F%2Fexample.com%2Fbucket%2Fvpc.zip"},
	{"git::file:///hush/infra.git//vpc?ref=v1", lock.Entry{Pin: commit}, "pkg:generic/infra@v1#vpc"},
	{"/hush/vpc", lock.Entry{Pin: "mf1:" + sum}, "pkg:generic/vpc@mf1:" + sum},
	{"../", lock.Entry{Pin: "mf1:" + sum}, "pkg:generic/local@mf1:" + sum},
}

// estate returns two roots under top. In each, the first module calls the others through a relative path.
func estate(t *testing.T, top string) (dirs []*inventory.Dir) {
	for _, name := range []string{"prod", "test"} {
		dir := &inventory.Dir{Path: filepath.Join(top, name), Kind: survey.Root, Providers: []provider.Locked{{
			Release: provider.Release{Host: "example.com", Namespace: "acme", Type: "cloud", Version: "2.0.0"},
			Hashes:  []string{"h1:" + name, "zh:" + sum, "zh:short"},
		}}}
		var parent *inventory.Call
		for _, module := range modules {
			src, err := source.Parse(module.address)
			if err != nil {
				t.Fatal(err)
			}
			entry := module.entry
			entry.Source, entry.Digest = src.String(), dedup.Digest("mf1:"+sum)
			call := &inventory.Call{Parent: parent, Request: &modfetch.Request{Source: module.address}, Source: src, Entry: entry, Locked: true}
			dir.Calls = append(dir.Calls, call)
			if parent == nil {
				parent = &inventory.Call{Parent: call}
				dir.Calls = append(dir.Calls, parent)
			}
		}
		dirs = append(dirs, dir)
	}
	return dirs
}

func write(t *testing.T, dirs []*inventory.Dir) []byte {
	t.Helper()
	document, err := sbom.Write("estate", []string{dirs[0].Path, dirs[1].Path}, dirs)
	if err != nil {
		t.Fatal(err)
	}
	return document
}

func TestComponentsAndGraph(t *testing.T) {
	document := write(t, estate(t, filepath.Join(t.TempDir(), "hush")))
	if bytes.Contains(document, []byte("hush")) {
		t.Errorf("a secret or a path is in:\n%s", document)
	}
	var bom cdx.BOM
	if err := json.Unmarshal(document, &bom); err != nil {
		t.Fatal(err)
	}
	const cloud = "pkg:generic/acme/cloud@2.0.0?repository_url=https:%2F%2Fexample.com"
	want := map[string][]string{"subject": {"dir:prod", "dir:test"}, "dir:prod": {cloud, modules[0].purl}, "dir:test": {cloud, modules[0].purl}}
	for _, module := range modules[1:] {
		want[modules[0].purl] = append(want[modules[0].purl], module.purl)
	}
	for _, dependency := range *bom.Dependencies {
		var got []string
		if dependency.Dependencies != nil {
			got = *dependency.Dependencies
		}
		if slices.Sort(want[dependency.Ref]); !slices.Equal(got, want[dependency.Ref]) {
			t.Errorf("%s depends on\n%s\nwant\n%s", dependency.Ref, strings.Join(got, "\n"), strings.Join(want[dependency.Ref], "\n"))
		}
	}

	var hashed []string
	for _, component := range *bom.Components {
		if component.Hashes != nil && slices.Equal(*component.Hashes, []cdx.Hash{{Algorithm: cdx.HashAlgoSHA256, Value: sum}}) {
			hashed = append(hashed, component.Name)
		}
		if component.Type != cdx.ComponentTypeLibrary {
			continue
		}
		purl, err := packageurl.FromString(component.PackageURL)
		if _, isKnown := packageurl.KnownTypes[purl.Type]; err != nil || !isKnown || purl.ToString() != component.PackageURL {
			t.Errorf("%s is not a canonical package URL of a known type: %v", component.PackageURL, err)
		}
	}
	if want := []string{"example.com/acme/cloud", "example.com/vpc.zip"}; !slices.Equal(hashed, want) {
		t.Errorf("these claim a SHA-256: %q, want %q", hashed, want)
	}
}

func TestBytesDependOnNeitherPlaceNorOrder(t *testing.T) {
	first := write(t, estate(t, t.TempDir()))
	t.Chdir(t.TempDir())
	dirs := estate(t, "live")
	slices.Reverse(dirs)
	if second := write(t, dirs); !bytes.Equal(first, second) {
		t.Errorf("first:\n%s\nsecond:\n%s", first, second)
	}
}

func TestAnIncompleteInventoryIsAnError(t *testing.T) {
	for name, spoil := range map[string]func(*inventory.Dir){
		"a directory failed":   func(dir *inventory.Dir) { dir.Err = getter.ErrInvalid },
		"a call failed":        func(dir *inventory.Dir) { dir.Calls[0].Err = getter.ErrAuth },
		"a call is unread":     func(dir *inventory.Dir) { dir.Calls[0].Unread = true },
		"a call is not locked": func(dir *inventory.Dir) { dir.Calls[0].Locked = false },
	} {
		dirs := estate(t, ".")
		spoil(dirs[1])
		if document, err := sbom.Write("estate", []string{"."}, dirs); err == nil || document != nil {
			t.Errorf("%s, but there is a document", name)
		}
	}
}

// localSchema keeps the validator from downloading a schema that it was not given.
type localSchema struct{ gojsonschema.JSONLoader }

func (localSchema) LoaderFactory() gojsonschema.JSONLoaderFactory { return localSchema{} }
func (localSchema) New(string) gojsonschema.JSONLoader            { return missingSchema{} }

type missingSchema struct{ gojsonschema.JSONLoader }

func (missingSchema) LoadJSON() (any, error) { return nil, errors.New("a schema is missing") }

func TestValidAgainstTheSchema(t *testing.T) {
	module, err := exec.Command("go", "list", "-m", "-f", "{{.Dir}}", "github.com/CycloneDX/cyclonedx-go").Output()
	if err != nil {
		t.Fatal(err)
	}
	load := func(pattern string) gojsonschema.JSONLoader {
		paths, _ := filepath.Glob(filepath.Join(strings.TrimSpace(string(module)), "schema", pattern))
		if len(paths) != 1 {
			t.Fatalf("%s matches %q", pattern, paths)
		}
		text, err := os.ReadFile(paths[0])
		if err != nil {
			t.Fatal(err)
		}
		return localSchema{gojsonschema.NewBytesLoader(text)}
	}
	loader := gojsonschema.NewSchemaLoader()
	if err := loader.AddSchemas(load("spdx.schema.json"), load("jsf-*.json")); err != nil {
		t.Fatal(err)
	}
	schema, err := loader.Compile(load("bom-1.6.schema.json"))
	if err != nil {
		t.Fatal(err)
	}
	problems := func(document []byte) []gojsonschema.ResultError {
		result, err := schema.Validate(gojsonschema.NewBytesLoader(document))
		if err != nil {
			t.Fatal(err)
		}
		return result.Errors()
	}

	document := write(t, estate(t, "."))
	for _, problem := range problems(document) {
		t.Error(problem)
	}
	if len(problems(bytes.ReplaceAll(document, []byte("SHA-256"), []byte("mf1")))) == 0 {
		t.Error("the validator accepts an unknown algorithm")
	}
}
