package provider

import (
	"errors"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/modfetch/modfetch/getter"
)

const sampleLock = `# This file is maintained automatically by "tofu init".

provider "example.com:8443/acme/zeta" {
  version     = "1.2.3-rc.1+b2"
  constraints = ">= 1.0.0"
  hashes = [
    "zh:00",
    "h1:AA==",
    "h9:later",
  ]
}

provider "example.com/acme/alpha" {
  version = "0.10.0"
}
`

func TestParseLock(t *testing.T) {
	want := []Locked{
		{Release{"example.com", "acme", "alpha", "0.10.0"}, nil},
		{Release{"example.com:8443", "acme", "zeta", "1.2.3-rc.1+b2"}, []string{"h1:AA==", "zh:00"}},
	}
	for _, text := range []string{sampleLock, "\ufeff" + strings.ReplaceAll(sampleLock, "\n", "\r\n"), sampleLock + "module \"later\" {}\n"} {
		if got, err := ParseLock([]byte(text)); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("got %v, %v", got, err)
		}
	}
}

func TestParseLockRefuses(t *testing.T) {
	for _, test := range []struct{ old, new, want string }{
		{`"0.10.0"`, `"../../x"`, `:14: "../../x" is not a version`},
		{`"0.10.0"`, `"1.0.0-a/b"`, "is not a version"},
		{`"0.10.0"`, `"v1.0.0"`, "is not a version"},
		{`"0.10.0"`, `null`, "a plain string"},
		{`version = "0.10.0"`, ``, `"version" is required`},
		{`example.com/acme/alpha`, `acme/alpha`, "want HOST/NAMESPACE/TYPE"},
		{`example.com/acme/alpha`, `../acme/alpha`, "want HOST/NAMESPACE/TYPE"},
		{`example.com/acme/alpha`, `Example.com/acme/alpha`, `must be written as "example.com/acme/alpha"`},
		{`example.com/acme/alpha`, `example.com:8443/acme/zeta`, "locked twice"},
		{`"zh:00"`, `"00"`, "is not a hash"},
		{`    "zh:00",`, "<<<<<<< HEAD", ".terraform.lock.hcl:7:"},
	} {
		_, err := ParseLock([]byte(strings.Replace(sampleLock, test.old, test.new, 1)))
		if !errors.Is(err, getter.ErrInvalid) || !strings.Contains(err.Error(), test.want) {
			t.Errorf("%s: got %v, want %s", test.new, err, test.want)
		}
	}
	if _, err := ParseLock([]byte("a = " + strings.Repeat("[", 500_000))); !errors.Is(err, getter.ErrLimit) {
		t.Errorf("got %v", err)
	}
}

// Whatever is accepted names a place of its own in a root, and survives the root's record.
func FuzzParseLock(f *testing.F) {
	f.Add(sampleLock)
	f.Fuzz(func(t *testing.T, text string) {
		locks, _ := ParseLock([]byte(text))
		for _, locked := range locks {
			pkg := Package{locked.Release, CurrentPlatform()}
			entries := []entry{{pkg, false}, {pkg, true}}
			if got := filepath.ToSlash(entries[0].pathIn(".")); got != PluginsDir+"/"+pkg.Host+"/"+pkg.Namespace+"/"+pkg.Type+"/"+pkg.dirName() || strings.Count(got, "/") != 6 {
				t.Fatalf("%v is installed at %s", pkg, got)
			}
			if got, ok := parseRecord(pkg.Address(), string(formatRecord(entries))); !ok || !reflect.DeepEqual(got, entries) {
				t.Fatalf("%v is read back as %v", entries, got)
			}
		}
	})
}

// A record says what may be removed, so none may lead out of its directory.
func FuzzParseRecord(f *testing.F) {
	f.Add("/1.0.0/linux_amd64\n/terraform-provider-demo_1.0.0_linux_amd64.zip\n")
	f.Add("/../linux_amd64\n")
	f.Fuzz(func(t *testing.T, text string) {
		entries, ok := parseRecord(demo, recordHeader+text)
		for _, e := range entries {
			if ok && (!filepath.IsLocal(e.name()) || strings.Count(e.name(), "/") > 1 || strings.Contains(e.name(), `\`)) {
				t.Fatalf("%q is accepted", e.name())
			}
		}
	})
}
