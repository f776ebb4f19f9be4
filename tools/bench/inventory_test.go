package main

import (
	"path/filepath"
	"strings"
	"testing"

	ts "github.com/modfetch/modfetch/internal/testing/testserver"
)

func TestReportMustNameEveryUse(t *testing.T) {
	tr := trial{tool: tool{readReport: readOutdated}, wants: []want{
		{call: call{ref: "v1"}, root: "a", address: "git::http://example.test/vpc.git?ref=v1"},
		{call: call{ref: "v1"}, root: "b", address: "git::http://example.test/vpc.git//x?ref=v1"},
	}}
	for fault, fields := range map[string]string{
		"":                   `"locked": "v1", "newest": "v2", "dirs": ["/w/a", "/w/b"]`,
		"b calls vpc at v1":  `"locked": "v1", "newest": "v2", "dirs": ["/w/a"]`,
		"a calls vpc at v1":  `"locked": "v0", "newest": "v2", "dirs": ["/w/a", "/w/b"]`,
		"that no root makes": `"locked": "v1", "newest": "v2", "dirs": ["/w/a", "/w/b", "/w/c"]`,
		"no newest version":  `"locked": "v1", "dirs": ["/w/a", "/w/b"]`,
	} {
		dir := ts.Files{"output": `{"outdated": [{"module": "git::http://example.test/vpc.git", ` + fields + `}]}`}.Write(t, t.TempDir())
		err := tr.verify(filepath.Join(dir, "output"))
		if (err == nil) != (fault == "") || err != nil && !strings.Contains(err.Error(), fault) {
			t.Errorf("got %v, want %q", err, fault)
		}
	}
}
