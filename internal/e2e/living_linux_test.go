package e2e

import (
	"maps"
	"os"
	"strings"
	"testing"

	"github.com/modfetch/modfetch/internal/testing/testserver"
)

var (
	toolOne  = testserver.Files{"bin/tool": "1", "lib/old/a": "1", "share": "1"}
	toolTwo  = testserver.Files{"bin/tool": "2", "lib/new": "2", "share/doc": "2"}
	userData = testserver.Files{"data/db": "rows", "lib/old/cache": "bytes"}
)

func newToolSandbox(t *testing.T) *sandbox {
	s := newSandbox(t)
	toolOne.Write(t, s.path("tool-1.0"))
	toolTwo.Write(t, s.path("tool-2.0"))
	return s
}

// filesIn reads a destination, without the records in it. Its bin may be a link.
func (s *sandbox) filesIn(dest string) testserver.Files {
	found := testserver.ReadFiles(s.t, s.path(dest))
	if _, isLink := found["bin"]; isLink {
		delete(found, "bin")
		for name, content := range testserver.ReadFiles(s.t, s.path(dest+"/bin")+"/") {
			found["bin/"+name] = content
		}
	}
	maps.DeleteFunc(found, func(name, _ string) bool { return strings.Contains(name, ".modfetch/") })
	return found
}

func TestKillWhileUpdatingInPlace(t *testing.T) {
	for name, flags := range map[string][]string{"keep": {"--keep=data", "--keep=**/cache"}, "merge": {"--merge", "--preserve"}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newToolSandbox(t)
			get := func(version string) []string { return append([]string{"get", "./tool-" + version, "dest"}, flags...) }
			completes := func(version string, tool testserver.Files) {
				s.run(0, get(version)...)
				want := maps.Clone(tool)
				maps.Copy(want, userData)
				if diff := want.Diff(s.filesIn("dest")); diff != "" {
					t.Fatalf("version %s:\n%s", version, diff)
				}
				if _, err := os.Lstat(s.path("dest/bin/.modfetch")); err == nil {
					t.Fatalf("version %s has left bin/.modfetch", version)
				}
			}
			userData.Write(t, s.path("dest"))
			if name == "merge" {
				must(t, os.Mkdir(s.path("elsewhere"), 0o777))
				must(t, os.Symlink("../elsewhere", s.path("dest/bin")))
			}
			completes("2.0", toolTwo)
			completes("1.0", toolOne)
			step := 1
			for ; s.command(get("2.0")...).killAt(step); step++ {
				found := s.filesIn("dest")
				for name, content := range found {
					if content == "" || content != toolOne[name] && content != toolTwo[name] && content != userData[name] {
						t.Fatalf("after kill %d, %s holds %q", step, name, content)
					}
				}
				if found["bin/tool"] == "" || found["data/db"] == "" || found["lib/old/cache"] == "" {
					t.Fatalf("after kill %d there are only %v", step, found)
				}
				// The next run may go on, or go back.
				if step%2 == 0 {
					completes("2.0", toolTwo)
				}
				completes("1.0", toolOne)
			}
			if step < 5 {
				t.Errorf("only %d writes were seen", step-1)
			}
		})
	}
}

func TestDestinationWhoseParentIsNotWritable(t *testing.T) {
	t.Parallel()
	s := newToolSandbox(t)
	must(t, os.MkdirAll(s.path("opt/tool"), 0o777))
	must(t, os.MkdirAll(s.path("home/closed"), 0o777))
	must(t, os.Chmod(s.path("opt"), 0o555))
	must(t, os.Chmod(s.path("home/closed"), 0o500))
	t.Cleanup(func() { _ = os.Chmod(s.path("opt"), 0o755) })
	run := func(code int, args ...string) string {
		t.Helper()
		run := s.command(append(args, "--cache-dir=cache")...)
		must(t, dropRoot(run.Cmd, s.dir, s.home.Dir))
		return run.start().want(code).stderr.String()
	}
	run(0, "get", "./tool-1.0", "opt/tool")
	run(0, "get", "./tool-2.0", "opt/tool")
	if diff := toolTwo.Diff(s.filesIn("opt/tool")); diff != "" {
		t.Fatal(diff)
	}
	run(0, "remove", "opt/tool")
	if left, err := os.ReadDir(s.path("opt/tool")); err != nil || len(left) > 0 {
		t.Errorf("left %v, %v", left, err)
	}

	// A merge finds out beforehand that it could not finish.
	s.write(testserver.Files{"other/a": "a", "other/closed/b": "b"})
	if got := run(1, "get", "--merge", "./other", "home"); !strings.Contains(got, "closed is not writable") {
		t.Errorf("printed:\n%s", got)
	}
	s.wantFiles("home", testserver.Files{})

	// It reads no directory in which the source has nothing.
	must(t, os.Chmod(s.path("home/closed"), 0))
	t.Cleanup(func() { _ = os.Chmod(s.path("home/closed"), 0o755) })
	run(0, "get", "--merge", "./tool-1.0", "home")
}
