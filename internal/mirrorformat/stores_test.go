package mirrorformat

import "testing"

func TestContentType(t *testing.T) {
	for name, want := range map[string]string{
		"index.json":            "application/json",
		"snapshots/a.tar.gz":    "application/gzip",
		"providers/a/b/c/d.zip": "application/zip",
		"a.pack":                "application/octet-stream",
	} {
		if got := ContentType(name); got != want {
			t.Errorf("%s: got %s, want %s", name, got, want)
		}
	}
}
