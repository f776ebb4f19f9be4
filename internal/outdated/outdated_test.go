package outdated_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/modfetch/modfetch"
	"github.com/modfetch/modfetch/getter"
	"github.com/modfetch/modfetch/getter/git"
	"github.com/modfetch/modfetch/getter/registry"
	"github.com/modfetch/modfetch/internal/inventory"
	"github.com/modfetch/modfetch/internal/outdated"
	"github.com/modfetch/modfetch/internal/testing/testregistry"
	"github.com/modfetch/modfetch/internal/testing/testserver"
	"github.com/modfetch/modfetch/terraform"
)

func TestMain(m *testing.M) { os.Exit(testserver.Main(m)) }

func TestEachRemoteIsListedOnceAndNothingIsDownloaded(t *testing.T) {
	testserver.Require(t, "git")
	server := testserver.NewGitServer(t, testserver.GitOptions{})
	infra, address := server.NewRepo("infra.git"), "git::"+server.RepoURL("infra.git")
	block := func(name, source string) string { return fmt.Sprintf("module %q {\n  source = %q\n}\n", name, source) }
	first := infra.Commit("main", testserver.Files{"main.tf": "", "app/main.tf": block("nested", address+"?ref=v0.1.0")})
	infra.Tag("v0.1.0", first)
	infra.AnnotatedTag("v1.0.0", first)
	modules := testregistry.New(t, testregistry.Options{})
	modules.Add("acme/vpc/aws", "1.0.0", address+"?ref=v1.0.0")
	newClient := func() *modfetch.Client {
		client, err := modfetch.New(modfetch.Options{CacheDir: t.TempDir(), Getters: map[string]getter.Getter{
			"git": git.New(git.Options{}), "registry": registry.New(registry.Options{ConfigFiles: []string{modules.ConfigFile(t)}}),
		}})
		if err != nil {
			t.Fatal(err)
		}
		return client
	}

	var roots []string
	top := t.TempDir()
	for i, suffix := range []string{"//app?ref=v1.0.0", "?ref=main&depth=1", "", "?ref=" + first} {
		text := block("infra", address+suffix) + block("vpc", "acme/vpc/aws")
		roots = append(roots, testserver.Files{"main.tf": text}.Write(t, filepath.Join(top, fmt.Sprint(i))))
	}
	options := terraform.Options{Tool: terraform.OpenTofu}
	if _, err := terraform.Install(t.Context(), newClient(), options, roots...); err != nil {
		t.Fatal(err)
	}
	infra.Tag("v1.1.0", infra.Commit("main", testserver.Files{"new.tf": ""}))
	modules.Add("acme/vpc/aws", "1.1.0", address+"?ref=v1.1.0")
	server.Reset()
	askedBefore := len(modules.Requests())

	cold := newClient()
	dirs, err := inventory.Take(t.Context(), cold, inventory.Options{Terraform: options, CachedOnly: true}, inventory.Dirs{Roots: roots})
	if err != nil {
		t.Fatal(err)
	}
	report := outdated.Check(t.Context(), cold, 2, dirs)

	var got []string
	for _, m := range report.Modules {
		got = append(got, fmt.Sprint(m.Status, " ", m.Locked, " ", m.Newest, " ", len(m.Dirs)))
	}
	slices.Sort(got)
	want := []string{
		"branch_moved HEAD  1", "branch_moved main  1", "outdated 1.0.0 1.1.0 4",
		"outdated v0.1.0 v1.1.0 1", "outdated v1.0.0 v1.1.0 1", "outdated v1.0.0 v1.1.0 1",
	}
	if !slices.Equal(got, want) || len(report.Failures) > 0 || report.Unlocked > 0 {
		t.Errorf("got %q, want %q, in %+v", got, want, report)
	}
	// One listing is a request for the capabilities, and one for the refs.
	requests := server.Requests()
	if len(requests) != 2 || !strings.Contains(requests[1].Body, "command=ls-refs") {
		t.Errorf("git was asked: %+v", requests)
	}
	if asked := modules.Requests()[askedBefore:]; len(asked) != 1 || !strings.HasSuffix(asked[0].Path, "/versions") {
		t.Errorf("the registry was asked: %+v", asked)
	}
}
