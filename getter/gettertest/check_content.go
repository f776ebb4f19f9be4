package gettertest

import (
	"errors"
	"sync"

	"github.com/modfetch/modfetch/getter"
)

func checkFiles(t *trial) {
	files := Files{
		"main.tf":            {Content: "module {}\n"},
		"empty":              {},
		".hidden":            {Content: "a dot file\n"},
		"crlf.txt":           {Content: "\ufeffone\r\ntwo\r\n"},
		"a/b/c/d/deep.tf":    {Content: "no final newline"},
		"a/b.tf":             {Content: "sorts before a/b/\n"},
		"with space/a+b#c%d": {Content: "must be escaped in a URL\n"},
		"-dash":              {Content: "looks like an option\n"},
		"日本語.md":             {Content: "not ASCII\n"},
		"large.bin":          {Content: randomText(300 << 10)},
	}
	if t.Executables {
		files["bin/run.sh"] = File{Content: "#!/bin/sh\n", Executable: true}
	}
	if t.Links {
		files["link.tf"] = File{Link: "main.tf"}
		files["a/up"] = File{Link: "../with space"}
		files["dangling"] = File{Link: "nowhere"}
	}
	src, m := t.publish(files), t.machine()
	t.expect("the first fetch", m.get(src), files)

	it := &item{src: src, getter: t.New(), mode: getter.ModeDir}
	m.run(it)
	t.expect("a second fetch, with ModeDir", it, files)
}

// A getter may deliver less for Job.Paths, but the pin is the whole package's.
func checkPaths(t *trial) {
	files := Files{
		"main.tf":                 {Content: "top\n"},
		"modules/vpc/main.tf":     {Content: "vpc\n"},
		"modules/vpc/sub/main.tf": {Content: "sub\n"},
		"modules/vpc-old/main.tf": {Content: "old\n"},
		"shared/versions.tf":      {Content: "versions\n"},
	}
	want := Files{"main.tf": {Content: "vpc\n"}, "sub/main.tf": {Content: "sub\n"}}
	if t.Links {
		files["modules/vpc/versions.tf"] = File{Link: "../../versions.tf"}
		files["versions.tf"] = File{Link: "shared/versions.tf"}
		want["versions.tf"] = files["shared/versions.tf"]
	}
	src, m := t.publish(files), t.machine()
	var part *item
	for _, subdir := range []string{"modules/vpc", "mod*/v*c"} {
		narrow, err := src.WithSubdir(subdir)
		if err != nil {
			t.Fatalf("the subdirectory %q: %v", subdir, err)
		}
		part = t.expect("Job.Paths of "+subdir, m.get(narrow), want)
	}
	t.expectPin("the whole package, after a part of it", m.get(src), files, part.Pin)
}

func checkStablePin(t *trial) {
	src, m := t.publish(version(1)), t.machine()
	pin := t.expect("the first fetch", m.get(src), version(1)).Pin
	t.expectPin("a second fetch with the same Env.Dir", m.get(src), version(1), pin)
	t.expectPin("a fetch with another Env.Dir", t.machine().get(src), version(1), pin)
}

// One getter and one Env.Dir see each version, even one that differs from the
// last in a single byte.
func checkNewVersion(t *trial) {
	edited := version(2)
	edited["main.tf"] = version(3)["main.tf"]
	g, m := t.New(), t.machine()
	seen := map[getter.Pin]bool{}
	for _, files := range []Files{version(1), version(2), edited} {
		it := &item{src: t.publish(files), getter: g}
		m.run(it)
		t.expect("the newest version", it, files)
		if seen[it.Pin] {
			t.Fatalf("the files changed, but the pin is still %q", it.Pin)
		}
		seen[it.Pin] = true
	}
}

func checkFetchWithoutResolve(t *trial) {
	done := t.expect("the first fetch", t.machine().get(t.publish(version(1))), version(1))
	t.expectPin("Fetch of a pin, with a new getter and an empty Env.Dir", t.machine().getLocked(done), version(1), done.Pin)
}

func checkOldPin(t *trial) {
	src, warm := t.publish(version(1)), t.machine()
	old := t.expect("the first version", warm.get(src), version(1))
	t.publish(version(2))
	current := t.expect("the second version", warm.get(src), version(2))
	for what, m := range map[string]*machine{"an old pin, with a used Env.Dir": warm, "an old pin, with an empty Env.Dir": t.machine()} {
		it := m.getLocked(old)
		switch {
		case t.OldVersions || it.err == nil && it.Pin == old.Pin:
			t.expectPin(what, it, version(1), old.Pin)
		case it.err == nil:
			t.expectPin(what+", answered with another pin", it, version(2), current.Pin)
		case !errors.Is(it.err, getter.ErrNotFound):
			t.Fatalf("%s: the error does not match ErrNotFound: %v", what, it.err)
		}
	}
}

// Pins come from lock files, which people edit and merge.
func checkUnknownPin(t *trial) {
	m := t.machine()
	done := t.expect("the first fetch", m.get(t.publish(version(1))), version(1))
	for _, pin := range []getter.Pin{"--not a pin", "../1"} {
		it := t.locked(done)
		it.Pin = pin
		m.fetch(t.Context(), it)
		switch {
		case it.err == nil:
			t.expectPin("a pin that was never given, answered without an error", it, version(1), done.Pin)
		case isTransient(it.err):
			t.Fatalf("the pin %q can never work, but its error is a TransientError: %v", pin, it.err)
		}
	}
}

func checkMissing(t *trial) {
	t.publishAs(t.name+"-other", version(1)) // A name that the missing one is a prefix of.
	t.expectMissing(t.machine().get(t.source(t.name)))
}

func (t *trial) expectMissing(it *item) {
	t.Helper()
	if !errors.Is(it.err, getter.ErrNotFound) || isTransient(it.err) {
		t.Fatalf("a package that was never published: the error is %v, want one that matches ErrNotFound and is not a TransientError", it.err)
	}
}

// Each item of a call gets its own files, whatever becomes of the others.
func checkBatch(t *trial) {
	g, one, two := t.New(), t.publishAs(t.name+"-1", version(1)), t.publishAs(t.name+"-2", version(2))
	items := []*item{
		{src: one, getter: g, beforeAdd: func() error { return errTree }},
		{src: one, getter: g},
		{src: t.source(t.name + "-3"), getter: g},
		{src: two, getter: g},
	}
	t.machine().run(items...)
	t.expect("an item after one whose Tree fails", items[1], version(1))
	t.expectMissing(items[2])
	t.expect("an item after a missing one", items[3], version(2))
	t.expectTreeError(items[0])
}

// One getter serves several calls at once. The race detector does the rest.
func checkConcurrent(t *trial) {
	g := t.New()
	want := map[*item]Files{
		{src: t.publishAs(t.name+"-1", version(1)), getter: g}: version(1),
		{src: t.publishAs(t.name+"-2", version(2)), getter: g}: version(2),
	}
	var calls sync.WaitGroup
	for it := range want {
		m := t.machine()
		calls.Go(func() { m.run(it) })
	}
	calls.Wait()
	for it, files := range want {
		t.expect("one of two calls at once", it, files)
	}
}
