package e2e

import (
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// Root would write through the read-only modes that these runs meet.
func TestOrdinaryUserWithOddPathsAndUmasks(t *testing.T) {
	for umask, forbidden := range map[string]fs.FileMode{"077": 0o077, "027": 0o027, "000": 0} {
		t.Run(umask, func(t *testing.T) {
			t.Parallel()
			p := newProject(t)
			top := p.dir
			p = p.in(t, filepath.Join(top, `my "módulos" $HOME;e`+"\u0301"))
			run := func(args ...string) {
				t.Helper()
				run := p.command(args...).after("umask " + umask)
				must(t, dropRoot(run.Cmd, top, p.home.Dir))
				run.start().want(0)
			}
			for _, version := range []int{1, 2} {
				p.call(version)
				for command := range projectDests {
					run(command, "ws", "--link=store")
					run(command, "ws")
					p.holds(command, version)
				}
				run("mirror", "seed", "mirror", "ws")
			}
			run("verify", "ws")
			for name := range p.outcome() {
				info, err := os.Lstat(p.path(name))
				must(t, err)
				ours := name != "ws/main.tf" && name != "ws/modfetch.hcl" && info.Mode().IsRegular()
				if ours && (info.Mode()&forbidden != 0 || info.Mode()&0o444 != 0o444&^forbidden) && !strings.HasPrefix(name, "cache/") {
					t.Errorf("%s has the mode %v", name, info.Mode())
				}
			}
			run("cache", "prune", "--max-size=1")
		})
	}
}
