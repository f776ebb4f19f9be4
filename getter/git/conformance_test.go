package git_test

import (
	"testing"

	"github.com/modfetch/modfetch/getter"
	"github.com/modfetch/modfetch/getter/gettertest"
	"github.com/modfetch/modfetch/getter/git"
	"github.com/modfetch/modfetch/internal/testing/testserver"
)

func TestConformance(t *testing.T) {
	testserver.Require(t, "git")
	t.Parallel()
	server := testserver.NewGitServer(t, testserver.GitOptions{})
	repo := server.NewRepo("packages.git")
	gettertest.Run(t, gettertest.Suite{
		New:     func() getter.Getter { return git.New(git.Options{}) },
		Address: func(name string) string { return "git::" + repo.URL + "?ref=" + name },
		Publish: func(_ testing.TB, name string, files gettertest.Files) {
			tree := testserver.Files{}
			for path, file := range files {
				switch tree[path] = file.Content; {
				case file.Link != "":
					tree[path] = testserver.Link(file.Link)
				case file.Executable:
					tree[path] = testserver.Exec(file.Content)
				}
			}
			repo.Replace(name, tree)
		},
		Links: true, Executables: true, OldVersions: true,
	})
}
