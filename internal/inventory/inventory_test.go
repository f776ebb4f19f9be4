package inventory_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/modfetch/modfetch"
	"github.com/modfetch/modfetch/getter"
	"github.com/modfetch/modfetch/getter/git"
	"github.com/modfetch/modfetch/internal/inventory"
	"github.com/modfetch/modfetch/internal/testing/testserver"
	"github.com/modfetch/modfetch/terraform"
)

type files = testserver.Files

func TestMain(m *testing.M) { os.Exit(testserver.Main(m)) }

var (
	forTofu = terraform.Options{Tool: terraform.OpenTofu}
	allDirs = inventory.Dirs{Manifests: []string{"root"}, Roots: []string{"root"}, Units: []string{"stack", "unit"}}
)

// newEstate writes allDirs into a new working directory. All their sources are in one repository.
func newEstate(t *testing.T) *testserver.GitServer {
	t.Helper()
	testserver.Require(t, "git")
	server := testserver.NewGitServer(t, testserver.GitOptions{})
	source := func(subdir string) string {
		return fmt.Sprintf("  source = %q\n", "git::"+server.RepoURL("infra.git")+"//"+subdir+"?ref=main")
	}
	server.NewRepo("infra.git").Commit("main", files{
		"app/main.tf":         "\nmodule \"label\" {\n" + source("label") + "}\n",
		"label/main.tf":       "",
		"unit/terragrunt.hcl": "terraform {\n" + source("label") + "}\n",
	})
	t.Chdir(files{
		"root/modfetch.hcl":          "module \"copy\" {\n" + source("label") + "}\n",
		"root/main.tf":               "module \"own\" {\n  source = \"./own\"\n}\n",
		"root/own/main.tf":           "module \"app\" {\n" + source("app") + "}\n",
		"unit/terragrunt.hcl":        "terraform {\n" + source("label") + "}\n",
		"stack/terragrunt.stack.hcl": "unit \"web\" {\n" + source("unit") + "  path = \"web\"\n}\n",
	}.Write(t, t.TempDir()))
	return server
}

func newClient(t *testing.T) *modfetch.Client {
	t.Helper()
	client, err := modfetch.New(modfetch.Options{CacheDir: t.TempDir(), Getters: map[string]getter.Getter{"git": git.New(git.Options{})}})
	if err != nil {
		t.Fatal(err)
	}
	return client
}

func take(t *testing.T, client *modfetch.Client, cachedOnly bool, want string) {
	t.Helper()
	dirs, err := inventory.Take(t.Context(), client, inventory.Options{Terraform: forTofu, CachedOnly: cachedOnly}, allDirs)
	if err != nil {
		t.Fatal(err)
	}
	got := "\n"
	for _, dir := range dirs {
		got += fmt.Sprintf("%s %s", dir.Kind, filepath.ToSlash(dir.Path))
		if dir.From != nil {
			got += " from " + dir.From.Key
		}
		got += "\n"
		for _, call := range dir.Calls {
			got += fmt.Sprintf("%s%s %s:%d pinned=%t unread=%t\n", strings.Repeat("  ", len(call.Chain())), call.Key, call.File, call.Line, call.Entry.Pin != "", call.Unread)
		}
		if err := modfetch.Failures(inventory.Failures(dir)); err != nil || dir.Err != nil {
			t.Errorf("%s: %v, %v", dir.Path, dir.Err, err)
		}
	}
	if got != want {
		t.Errorf("got:%swant:%s", got, want)
	}
}

func TestTakeReadsEveryKindAndWritesNothing(t *testing.T) {
	server, client := newEstate(t), newClient(t)
	before := testserver.ReadFiles(t, ".")
	take(t, client, true, `
manifest root
  copy modfetch.hcl:1 pinned=false unread=true
root root
  own main.tf:1 pinned=false unread=false
    own.app own/main.tf:1 pinned=false unread=true
stack stack
  web terragrunt.stack.hcl:2 pinned=false unread=true
unit unit
  source terragrunt.hcl:2 pinned=false unread=true
`)
	if n := len(server.Requests()); n != 0 {
		t.Errorf("reading only the cache made %d requests", n)
	}

	const whole = `
manifest root
  copy modfetch.hcl:1 pinned=true unread=false
root root
  own main.tf:1 pinned=false unread=false
    own.app own/main.tf:1 pinned=true unread=false
      own.app.label .terraform/modules/own.app/app/main.tf:2 pinned=true unread=false
stack stack
  web terragrunt.stack.hcl:2 pinned=true unread=false
unit stack/.terragrunt-stack/web from web
  source terragrunt.hcl:2 pinned=true unread=false
unit unit
  source terragrunt.hcl:2 pinned=true unread=false
`
	take(t, client, false, whole)
	server.Close()
	take(t, client, true, whole)
	if diff := before.Diff(testserver.ReadFiles(t, ".")); diff != "" {
		t.Error(diff)
	}
}

func TestEachOfManyRootsIsReadOnce(t *testing.T) {
	var dirs inventory.Dirs
	content := files{"lib/main.tf": ""}
	for i := range 300 {
		dirs.Roots = append(dirs.Roots, fmt.Sprintf("r%03d", i))
		content[dirs.Roots[i]+"/main.tf"] = fmt.Sprintf("module %q {\n  source = \"../lib\"\n}\n", dirs.Roots[i])
	}
	t.Chdir(content.Write(t, t.TempDir()))
	found, err := inventory.Take(t.Context(), newClient(t), inventory.Options{Terraform: forTofu}, dirs)
	if err != nil || len(found) != len(dirs.Roots) {
		t.Fatalf("%d directories, %v", len(found), err)
	}
	for i, dir := range found {
		if dir.Path != dirs.Roots[i] || dir.Err != nil || len(dir.Calls) != 1 || dir.Calls[0].Key != dir.Path {
			t.Errorf("%s: %+v", dirs.Roots[i], dir)
		}
	}
}

// Roots are walked in groups, which must not see a branch at different times.
func TestManyRootsAskForABranchOnce(t *testing.T) {
	server := newEstate(t)
	requestsFor := func(roots int) int {
		var dirs inventory.Dirs
		content := files{}
		for i := range roots {
			dirs.Roots = append(dirs.Roots, fmt.Sprint("r", i))
			content[dirs.Roots[i]+"/main.tf"] = fmt.Sprintf("module \"label\" {\n  source = \"git::%s//label?ref=main\"\n}\n", server.RepoURL("infra.git"))
		}
		content.Write(t, ".")
		server.Reset()
		_, steps, err := inventory.PlanLocks(t.Context(), newClient(t), forTofu, dirs)
		if err != nil || len(steps) != roots {
			t.Fatalf("%d lock files for %d roots, %v", len(steps), roots, err)
		}
		return len(server.Requests())
	}
	if one, many := requestsFor(1), requestsFor(130); many != one {
		t.Errorf("one root made %d requests, and 130 made %d", one, many)
	}
}
