package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/modfetch/modfetch/internal/testing/testserver"
)

// manyFiles is more than a run under [process.withFewFiles] can keep open.
const manyFiles = 150

// after makes the process run after a command of the shell.
func (p *process) after(setup string) *process {
	p.t.Helper()
	sh, err := exec.LookPath("sh")
	must(p.t, err)
	p.Path, p.Args = sh, append([]string{"sh", "-c", setup + ` && exec "$@"`, "sh"}, p.Args...)
	return p
}

// withFewFiles gives the process a hard limit of 128 open files, and many processors.
func (p *process) withFewFiles() *process {
	p.Env = append(p.Env, "GOMAXPROCS=32")
	return p.after("ulimit -n 128")
}

func TestManyRootsWithFewOpenFiles(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	s.env = []string{"MODFETCH_TOOL=tofu"}
	server := testserver.NewFileServer(t, nil, testserver.Options{})
	shared := server.Put("shared.tar", tarOf(t, moduleFiles("shared", 1)))
	for i := range manyFiles {
		own := server.Put(fmt.Sprintf("%d.tar", i), tarOf(t, numbered(i)))
		s.write(testserver.Files{fmt.Sprintf("r%d/main.tf", i): moduleBlock("own", own) + moduleBlock("shared", shared)})
	}
	s.command("tf", "-r").withFewFiles().start().want(0)
	server.Close()
	for _, args := range []string{"verify -r", "cache verify", "mirror seed mirror -r"} {
		s.command(strings.Fields(args)...).withFewFiles().start().want(0)
	}

	// Another user can only read the cache, so what it cannot keep open goes elsewhere.
	for i := range manyFiles {
		must(t, os.RemoveAll(s.path(fmt.Sprintf("r%d/.terraform", i))))
	}
	must(t, os.Chmod(filepath.Dir(s.cache), 0o755))
	offline := s.command("tf", "-r", "--offline").withFewFiles()
	offline.Env = append(offline.Env, "TMPDIR="+s.dir)
	must(t, dropRoot(offline.Cmd, s.dir, s.home.Dir))
	offline.start().want(0)
	for i := range manyFiles {
		s.wantFiles(fmt.Sprintf("r%d/.terraform/modules/own", i), numbered(i))
	}
}

func TestManyTagsAndParentsWithFewOpenFiles(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	repo := testserver.NewGitServer(t, testserver.GitOptions{}).NewRepo("infra.git")
	var history, manifest strings.Builder
	for i := range manyFiles {
		text := numbered(i)["main.tf"]
		fmt.Fprintf(&history, "commit refs/tags/v%d\ncommitter A <a@example.com> 0 +0000\ndata 0\nM 644 inline main.tf\ndata %d\n%s\n", i, len(text), text)
		manifest.WriteString(moduleBlock(fmt.Sprint("m", i), fmt.Sprintf("git::%s?ref=v%d", repo.URL, i), fmt.Sprintf("dest = \"p%d/m\"\n", i)))
	}
	importer := exec.Command("git", "-C", repo.Dir, "fast-import", "--quiet")
	importer.Stdin = strings.NewReader(history.String())
	must(t, importer.Run())
	s.write(testserver.Files{"modfetch.hcl": manifest.String()})
	s.command("sync").withFewFiles().start().want(0)
	for i := range manyFiles {
		s.wantFiles(fmt.Sprintf("p%d/m", i), numbered(i))
	}
}

func TestRunningOutOfFilesIsSaidOnce(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	server := testserver.NewFileServer(t, nil, testserver.Options{})
	var manifest strings.Builder
	for i := range 20 {
		manifest.WriteString(moduleBlock(fmt.Sprint("m", i), server.Put(fmt.Sprintf("%d.tar", i), tarOf(t, numbered(i)))))
	}
	s.write(testserver.Files{"modfetch.hcl": manifest.String()})
	s.run(0, "sync")
	failures := 0
	for limit := 9; limit < 16; limit++ {
		p := s.command("sync", "--offline").after(fmt.Sprint("ulimit -n ", limit)).start()
		if p.wait() == 0 {
			continue
		}
		failures++
		if got := p.stderr.String(); strings.Count(got, "too many open files") != 1 || strings.Contains(got, "neither the cache") {
			t.Errorf("with %d files, printed:\n%s", limit, got)
		}
	}
	if failures == 0 {
		t.Error("files never ran out")
	}
}
