package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	ts "github.com/modfetch/modfetch/internal/testing/testserver"
)

func TestCheckerCatchesWrongFiles(t *testing.T) {
	right := ts.Files{"a/main.tf": "x", "run": ts.Exec("y"), "link": ts.Link("run")}
	want, err := scan(right.Write(t, t.TempDir()), nil)
	must(t, err)
	for fault, change := range map[string]ts.Files{
		"":                           {".git/HEAD": "the tool's own"},
		"a/main.tf differs":          {"a/main.tf": "X"},
		"a/main.tf is missing":       {"a": ts.Deleted},
		"a/more.tf is extra":         {"a/more.tf": ""},
		"run is a file, not an exec": {"run": "y"},
		"link is a file, not a link": {"link": "run"},
		"link differs":               {"link": ts.Link("a")},
	} {
		c := checker{adds: func(name string) bool { return name == ".git" }}
		err := c.check(change.Write(t, right.Write(t, t.TempDir())), want)
		if (err == nil) != (fault == "") || err != nil && !strings.Contains(err.Error(), fault) {
			t.Errorf("got %v, want %q", err, fault)
		}
	}
	if err := new(checker).check(t.TempDir(), want.under("no/such/module")); err == nil {
		t.Error("an empty directory passed for a subdirectory that does not exist")
	}
}

func TestDiskUseCountsLinksOnce(t *testing.T) {
	const size = 1 << 20
	dir := ts.Files{"data": string(newProse("x").noise(size)), "soft": ts.Link("data")}.Write(t, t.TempDir())
	must(t, os.Link(filepath.Join(dir, "data"), filepath.Join(dir, "hard")))
	if used, err := diskUse(dir); err != nil || used < size || used >= 2*size {
		t.Errorf("diskUse = %d, %v", used, err)
	}
}
