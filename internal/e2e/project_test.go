package e2e

import (
	"archive/tar"
	"bytes"
	"errors"
	"fmt"
	"maps"
	"os"
	"path"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/modfetch/modfetch/internal/testing/testserver"
)

// A project is a sandbox whose directory "ws" is both a manifest's and a
// Terraform root, with its cache in "cache". Each way it calls one git module and,
// twice, one archive, in one of two versions.
type project struct {
	*sandbox
	git      *testserver.GitServer
	repo     string
	archives *testserver.FileServer
}

// The destinations of a project, by command.
var projectDests = map[string][]string{
	"sync": {"ws/modules/repo", "ws/modules/a", "ws/modules/b"},
	"tf":   {"ws/.terraform/modules/repo", "ws/.terraform/modules/a", "ws/.terraform/modules/b"},
}

// moduleFiles returns a version of the module that dest holds.
func moduleFiles(dest string, version int) testserver.Files {
	text := fmt.Sprintln("# version", version, "of", path.Base(dest) == "repo")
	return testserver.Files{"main.tf": text, fmt.Sprintf("v%d/é x.txt", version): text, "example/main.tf": text}
}

func tarOf(t *testing.T, files testserver.Files) []byte {
	t.Helper()
	fsys := fstest.MapFS{}
	for name, content := range files {
		fsys[name] = &fstest.MapFile{Data: []byte(content)}
	}
	var data bytes.Buffer
	archive := tar.NewWriter(&data)
	must(t, errors.Join(archive.AddFS(fsys), archive.Close()))
	return data.Bytes()
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func newProject(t *testing.T) *project {
	t.Helper()
	p := &project{sandbox: newSandbox(t), git: testserver.NewGitServer(t, testserver.GitOptions{})}
	p.archives = testserver.NewFileServer(t, nil, testserver.Options{})
	repo := p.git.NewRepo("infra.git")
	for _, version := range []int{1, 2} {
		repo.Tag(fmt.Sprint("v", version), repo.Replace("main", moduleFiles("repo", version)))
		p.archives.Put(fmt.Sprintf("v%d.tar", version), tarOf(t, moduleFiles("a", version)))
	}
	p.repo, p.env = repo.URL, []string{"MODFETCH_TOOL=tofu"}
	return p.in(t, p.dir)
}

// in returns the same project, for another test and in another directory.
func (p *project) in(t *testing.T, dir string) *project {
	moved, box := *p, *p.sandbox
	moved.sandbox, box.t, box.dir = &box, t, dir
	box.cache = box.path("cache")
	return &moved
}

// copyTo returns a copy of the project, cache included, in a new directory.
func (p *project) copyTo(t *testing.T, dir string) *project {
	t.Helper()
	must(t, os.CopyFS(dir, os.DirFS(p.dir)))
	return p.in(t, dir)
}

// call makes the project call a version of its modules.
func (p *project) call(version int) {
	archive := fmt.Sprintf("%s/v%d.tar", p.archives.URL, version)
	var text string
	for _, module := range [][2]string{{"repo", fmt.Sprintf("git::%s?ref=v%d", p.repo, version)}, {"a", archive}, {"b", archive}} {
		text += fmt.Sprintf("module %q {\n  source = %q\n}\n", module[0], module[1])
	}
	p.write(testserver.Files{"ws/modfetch.hcl": text, "ws/main.tf": text})
}

// holds fails the test unless each of a command's destinations is, whole, one of
// the versions.
func (p *project) holds(command string, versions ...int) {
	p.t.Helper()
	for _, dest := range projectDests[command] {
		got := testserver.ReadFiles(p.t, p.path(dest))
		if _, linked := got["example"]; linked {
			delete(got, "example")
			got["example/main.tf"] = testserver.ReadFiles(p.t, p.path(dest+"/example"))["main.tf"]
		}
		if !slices.ContainsFunc(versions, func(v int) bool { return maps.Equal(got, moduleFiles(dest, v)) }) {
			p.t.Fatalf("%s is none of the versions %v: %q", dest, versions, got)
		}
	}
}

// outcome returns the project's files, to compare with those of an undisturbed
// run. Of the cache it has only what is temporary, and of records only the names.
func (p *project) outcome() testserver.Files {
	files := testserver.ReadFiles(p.t, p.dir)
	for name := range files {
		if strings.HasPrefix(name, "cache/") && !strings.Contains(name, "/tmp") {
			delete(files, name)
		} else if strings.HasSuffix(name, ".placed") || strings.HasSuffix(name, "-times.json") {
			files[name] = ""
		}
	}
	return files
}

// An operation is a command that writes, and what holds however it ends.
type operation struct {
	args    []string
	prepare func(*project)
	// intact checks the promises after a run that did not finish.
	intact func(p *project, before, after testserver.Files)
}

func update(command string, stored ...string) operation {
	return operation{
		args:    []string{command, "ws"},
		prepare: func(p *project) { p.call(1); p.run(0, command, "ws"); p.call(2) },
		intact: func(p *project, before, after testserver.Files) {
			p.t.Helper()
			p.holds(command, 1, 2)
			now := p.outcome()
			for _, name := range stored {
				// A run that fails in part adds to a lock file what did work.
				lost := func(entry string) bool { return !strings.Contains(now[name], entry) }
				if after[name] == "" || now[name] != after[name] && slices.ContainsFunc(strings.Split(before[name], "\n\n"), lost) {
					p.t.Fatalf("%s is not the new one, and has lost part of the old:\n%s", name, now[name])
				}
			}
		},
	}
}

func syncBoth(p *project) {
	p.call(1)
	p.run(0, "sync", "ws", "--link=store")
	p.run(0, "mirror", "seed", "mirror", "ws")
	p.call(2)
	p.run(0, "sync", "ws")
}

var operations = map[string]operation{
	"sync":           update("sync", "ws/modfetch.lock.hcl"),
	"tf":             update("tf", "ws/modfetch.lock.hcl", "ws/.terraform/modules/modules.json"),
	"providers":      updateProviders,
	"seed-providers": seedProviders,
	"seed": {
		args:    []string{"mirror", "seed", "mirror", "ws"},
		prepare: syncBoth,
		intact:  func(p *project, _, _ testserver.Files) { p.t.Helper(); p.run(0, "mirror", "verify", "mirror") },
	},
	"prune": {
		args:    []string{"cache", "prune", "--keep-locked", "ws"},
		prepare: syncBoth,
		intact: func(p *project, _, _ testserver.Files) {
			p.t.Helper()
			p.run(0, "cache", "verify")
			must(p.t, os.RemoveAll(p.path("ws/modules/repo")))
			p.run(0, "sync", "--frozen", "--offline", "ws")
		},
	},
}

// rehearse prepares a project for an operation, and returns its files before and
// after an undisturbed run.
func (op operation) rehearse(t *testing.T) (p *project, before, after testserver.Files) {
	t.Helper()
	p = newProject(t)
	op.prepare(p)
	undisturbed := p.copyTo(t, t.TempDir())
	undisturbed.run(0, op.args...)
	return p, p.outcome(), undisturbed.outcome()
}

// recovers checks a project after a run that did not finish, and after the next.
func (op operation) recovers(p *project, before, after testserver.Files) {
	p.t.Helper()
	op.intact(p, before, after)
	p.run(0, op.args...)
	if diff := after.Diff(p.outcome()); diff != "" {
		p.t.Fatalf("after the next run:\n%s", diff)
	}
}
