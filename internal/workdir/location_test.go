package workdir

import (
	"path/filepath"
	"strings"
	"testing"
)

func FuzzLocate(f *testing.F) {
	for _, source := range []string{
		"", "../modules//app", "github.com/acme/infra/app?ref=v1", "gitlab.com/acme", "git::git@example.com:infra.git//a b",
		"tfr:///acme/label/null//.?version=1.0.0", "https://example.com/a.zip//../up", "git::https://user:s3cr3t@example.com/%zz",
	} {
		f.Add(source)
	}
	top := f.TempDir()
	f.Fuzz(func(t *testing.T, source string) {
		u := &Unit{Dir: filepath.Join(top, "unit"), DownloadDir: filepath.Join(top, "downloads"), Source: source}
		l, err := u.Locate()
		if err != nil {
			if strings.Contains(err.Error(), "user:s3cr3t@") && !strings.Contains(err.Error(), "subdirectory") {
				t.Errorf("the error has the password: %v", err)
			}
			return
		}
		if inside, err := filepath.Rel(u.DownloadDir, l.WorkingDir()); err != nil || !filepath.IsLocal(inside) {
			t.Errorf("%q leads to %s", source, l.WorkingDir())
		}
		if (l.Address == "") == (l.LocalDir == "") {
			t.Errorf("%q is the package %q and the directory %q", source, l.Address, l.LocalDir)
		}
	})
}
