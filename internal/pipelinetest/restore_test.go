package pipelinetest

import (
	"os"
	"path/filepath"
	"runtime"
	"testing"

	"github.com/modfetch/modfetch"
	"github.com/modfetch/modfetch/dedup"
	"github.com/modfetch/modfetch/internal/testing/testserver"
	"github.com/modfetch/modfetch/lock"
)

// Neither destination holds the whole package: each links to the parts that its
// module does not use, and the shared copy lacks the Dockerfile.
func TestARepeatedPackageIsRestoredFromItsDestinations(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("the package has a link and an executable file")
	}
	f := newFixture(t)
	content := files{
		"a/main.tf": "a", "b/main.tf": "b", "b/run.sh": testserver.Exec("#!/bin/sh"),
		"README.md": "read me", "latest": testserver.Link("b"), "docs/Dockerfile": "FROM x",
	}
	f.publish("a/m", "p1", content)
	call := func(dest, module string, locked *lock.File) modfetch.Request {
		return modfetch.Request{
			Source: address + "//" + module, Dest: dest, Lock: locked,
			Package: true, Module: &dedup.ModuleUse{Called: []string{module}},
		}
	}
	first, err := f.run(call("modules/x", "a", nil), call("modules/y", "b", nil))
	f.must(err)
	if _, err := os.Readlink(filepath.Join(first[0].Dest, "b")); err != nil {
		t.Fatalf("the unused module is not a link: %v", err)
	}

	f.must(os.RemoveAll(f.opts.CacheDir))
	f.opts.Offline = true
	locked := lock.New(first[0].Entry, first[1].Entry)
	whole := call("whole", "a", locked)
	whole.Module, whole.Private = nil, true
	again, err := f.run(call("modules/x", "a", locked), call("modules/y", "b", locked), whole)
	f.must(err)
	f.called()
	for _, result := range again[:2] {
		if result.From != modfetch.FromDest || result.Placed != dedup.Kept || !result.Shared {
			t.Errorf("%s: from %q, placed %q, shared %t", result.Dest, result.From, result.Placed, result.Shared)
		}
	}
	if diff := content.Diff(testserver.ReadFiles(t, again[2].Dest)); diff != "" {
		t.Error(diff)
	}
}
