package terraform_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/modfetch/modfetch"
	"github.com/modfetch/modfetch/dedup"
	"github.com/modfetch/modfetch/getter"
	"github.com/modfetch/modfetch/internal/testing/testserver"
	"github.com/modfetch/modfetch/lock"
	"github.com/modfetch/modfetch/terraform"
)

func wantLink(t *testing.T, root, key, target string) {
	t.Helper()
	if got, err := os.Readlink(filepath.Join(root, ".terraform/modules", key)); got != target {
		t.Errorf("%s links to %q (%v), want %s", key, got, err, target)
	}
}

func TestOracleAbsolutePathsAreLinks(t *testing.T) {
	eachTool(t, func(t *testing.T, o *oracle) {
		leaf := o.publish("leaf", "1.0.0", files{"main.tf": ""})
		lib := files{"net/main.tf": call("sibling", "../sibling"), "sibling/main.tf": call("leaf", leaf)}.Write(t, t.TempDir())
		plain := files{"inner/main.tf": output(`"old"`)}.Write(t, t.TempDir())
		config := files{"main.tf": call("a", lib+"//net") + call("b", "file://"+plain+"//in*") +
			call("c", "./.terraform/modules/a/sibling") + output("module.b.v")}
		ours, theirs := config.Write(t, t.TempDir()), config.Write(t, t.TempDir())
		options := terraform.Options{Tool: o.tool}
		// Terraform installs in no fixed order, so "a" must be there before "c" is.
		files{"main.tf": call("a", lib+"//net")}.Write(t, theirs)
		o.run(theirs, "get")
		o.run(config.Write(t, theirs), "get")
		o.install(options, ours)
		o.compare(ours, theirs, ".terraform")
		o.install(options, theirs)
		for _, root := range []string{ours, theirs} {
			wantLink(t, root, "a", lib)
			if entries := lockedEntries(t, root); len(entries) != 1 {
				t.Errorf("locked %v, want only the registry's module", entries)
			}
		}

		files{"inner/main.tf": output(`"new"`)}.Write(t, plain)
		o.stopServers()
		if out := o.run(ours, "init") + o.run(ours, "plan"); strings.Contains(out, "Downloading") || !strings.Contains(out, `"new"`) {
			t.Errorf("want the edit, and no download:\n%s", out)
		}
		if err := o.verify(options, ours); err != nil {
			t.Error(err)
		}
	})
}

func TestALinkFollowsItsCall(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	content := files{"main.tf": "# mine"}
	first, second := content.Write(t, t.TempDir()), content.Write(t, t.TempDir())
	published := w.publish("net", "1.0.0", files{"main.tf": "# published"})
	root := t.TempDir()
	for _, source := range []string{first, second, published, first} {
		w.install(none, files{"main.tf": call("m", source)}.Write(t, root))
		if source == published {
			wantInstalled(t, root, "m", "published")
		} else {
			wantLink(t, root, "m", source)
		}
	}
	if err := os.Remove(filepath.Join(root, ".terraform/modules/m")); err != nil {
		t.Fatal(err)
	}
	wantError(t, w.verify(none, root), getter.ErrIntegrity, "the calls m")
	w.install(none, root)

	w.install(none, files{"main.tf": ""}.Write(t, root))
	if exists(root, ".terraform/modules/m") {
		t.Error("the link of a removed call stays")
	}
	for _, dir := range []string{first, second} {
		if diff := content.Diff(testserver.ReadFiles(t, dir)); diff != "" {
			t.Errorf("a link's target has changed:\n%s", diff)
		}
	}
}

func TestALockedCopyOfADirectoryBecomesALink(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	lib := files{"main.tf": "# lib"}.Write(t, t.TempDir())
	root := files{"main.tf": call("m", lib)}.Write(t, t.TempDir())
	dest := filepath.Join(root, ".terraform/modules/m")
	results, err := w.client().Fetch(t.Context(), modfetch.Request{Source: lib, Dest: dest, Package: true})
	if err != nil {
		t.Fatal(err)
	}
	files{
		lock.FileName:                     string(lock.New(results[0].Entry).Bytes()),
		".terraform/modules/modules.json": `{"Modules":[{"Key":"m","Source":"file://` + lib + `","Dir":".terraform/modules/m"}]}` + "\n",
	}.Write(t, root)
	if err := w.verify(none, root); err != nil {
		t.Error(err)
	}

	files{"main.tf": "# edited"}.Write(t, dest)
	wantError(t, failure(w.try(none, root)), dedup.ErrRefused, `module "m"`)
	wantInstalled(t, root, "m", "edited")

	files{"main.tf": "# lib"}.Write(t, dest)
	w.frozen().install(none, root)
	wantLink(t, root, "m", lib)
	w.install(none, root)
	if entries := lockedEntries(t, root); len(entries) != 0 {
		t.Errorf("still locked: %v", entries)
	}
}

func TestAnAddressCannotDependOnAnInstalledPackage(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	lib := call("lib", w.publish("lib", "1.0.0", files{"main.tf": "", "next": "./a"}))
	root := files{"main.tf": lib, "a/main.tf": "", "alias": testserver.Link(".terraform/modules/lib")}.Write(t, t.TempDir())
	w.install(none, root)
	for source, want := range map[string]string{
		`file(".terraform/modules/lib/next")`:                       "among the packages",
		`file("alias/next")`:                                        "among the packages",
		`"./${one(fileset(".terraform/modules", "*/next"))}"`:       "among the packages",
		`try(file("${path.cwd}/.terraform/modules/x/next"), "./a")`: "may not read",
		`"${path.cwd}/.terraform/modules/lib"`:                      "among the packages",
	} {
		files{"main.tf": lib + "module \"m\" {\n source = " + source + "\n}\n"}.Write(t, root)
		wantError(t, w.try(none, root).Err, getter.ErrInvalid, want)
	}
}

func TestRootsCannotShareAModulesDirectoryThroughALink(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	dir := files{"a/main.tf": "", "a/.terraform/x": "", "b/main.tf": "", "b/.terraform": testserver.Link("../a/.terraform")}.Write(t, t.TempDir())
	_, err := terraform.Install(t.Context(), w.client(), none, filepath.Join(dir, "a"), filepath.Join(dir, "b"))
	wantError(t, err, getter.ErrInvalid, "would both be installed in")
}

func TestAnEnvironmentWithALocalPathKeepsTheOthersPins(t *testing.T) {
	w := newWorld(t)
	root := files{
		"main.tf":     "variable \"from\" {}\nmodule \"m\" {\n source = var.from\n}\n",
		"dev/main.tf": "", "dev.tfvars": `from = "./dev"`,
		"prod.tfvars": `from = "` + w.publish("net", "1.0.0", files{"main.tf": ""}) + `"`,
	}.Write(t, t.TempDir())
	for _, environment := range []string{"prod", "dev"} {
		t.Setenv("TF_CLI_ARGS_init", "-var-file="+environment+".tfvars")
		w.install(none, root)
		if entries := lockedEntries(t, root); len(entries) != 1 || entries[0].Environments != "prod.tfvars" {
			t.Errorf("after %s the lock has %+v", environment, entries)
		}
	}
	w.frozen().install(none, root)
}

func TestFrozenIgnoresWhatTheToolInstalled(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	net := w.publish("net", "1.0.0", files{"main.tf": ""})
	locked := call("a", net, `version = "1.0.0"`)
	root := files{"main.tf": locked}.Write(t, t.TempDir())
	w.install(none, root)
	files{
		"main.tf":                         locked + call("b", net, `version = "~> 1.0"`),
		".terraform/modules/modules.json": `{"Modules":[{"Key":"b","Source":"` + net + `","Version":"1.0.0"}]}`,
	}.Write(t, root)
	wantError(t, failure(w.frozen().try(none, root)), modfetch.ErrFrozen, `module "b"`)
}
