package terraform_test

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/modfetch/modfetch/dedup"
	"github.com/modfetch/modfetch/getter"
	"github.com/modfetch/modfetch/getter/registry"
	"github.com/modfetch/modfetch/internal/testing/testregistry"
	"github.com/modfetch/modfetch/internal/testing/testserver"
	"github.com/modfetch/modfetch/terraform"
)

func TestOracleTakingOverMovesNoVersion(t *testing.T) {
	eachTool(t, func(t *testing.T, o *oracle) {
		options := terraform.Options{Tool: o.tool}
		repo := o.repo("net.git")
		releaseTag(repo, "v1", "installed")
		o.publish("net", "1.1.0", files{"main.tf": "# installed"})
		config := call("registry", "acme/net/aws", `version = "~> 1.0"`) + call("tag", "git::"+repo.URL+"?ref=v1") +
			call("head", "git::"+repo.URL) + call("branch", "git::"+repo.URL+"?ref=main") + call("again", "git::"+repo.URL+"?ref=main") +
			call("shallow", "git::"+repo.URL+"?ref=main&depth=1")
		root := files{"main.tf": config + call("changed", "acme/net/aws", `version = "1.1.0"`)}.Write(t, t.TempDir())
		o.run(root, "get")

		releaseTag(repo, "v1", "newer")
		o.publish("net", "1.2.0", files{"main.tf": "# newer"})
		config += call("added", "acme/net/aws", `version = "~> 1.0"`) + call("changed", "acme/net/aws", `version = "1.2.0"`)
		files{"main.tf": config}.Write(t, root)
		report := o.install(options, root)[0]
		wantWarning(t, report, "")
		kept := []string{"registry", "added", "tag", "head", "branch", "again", "shallow"}
		for _, key := range kept {
			wantInstalled(t, root, key, "installed")
		}
		wantInstalled(t, root, "changed", "newer")
		if calls := byKey(report.Calls); calls["head"].Branch != "HEAD" || calls["again"].Branch != "main" || calls["tag"].Branch != "" {
			t.Errorf("the branches are wrong in %+v", calls)
		}

		o.onNewMachine(root)
		o.frozen().install(options, root)
		for _, key := range kept {
			wantInstalled(t, root, key, "installed")
		}
		options.Update = true
		o.install(options, root)
		for _, key := range kept {
			wantInstalled(t, root, key, "newer")
		}
	})
}

func TestOracleTakingOverNamesWhatMustMove(t *testing.T) {
	eachTool(t, func(t *testing.T, o *oracle) {
		o.publish("net", "1.1.0", files{"main.tf": "# 1.1"})
		o.publish("latest", "0.0.0", files{"main.tf": "# monday"})
		config := call("first", "acme/net/aws", `version = "~> 1.0"`) + call("archive", o.registry.URL+"/archives/acme/latest/aws/0.0.0.tar.gz")
		root := files{"main.tf": config}.Write(t, t.TempDir())
		o.run(root, "get")
		o.publish("net", "1.2.0", files{"main.tf": "# 1.2"})
		files{"main.tf": config + call("second", "acme/net/aws", `version = "~> 1.0"`)}.Write(t, root)
		o.run(root, "get")
		o.publish("net", "1.3.0", files{"main.tf": "# 1.3"})
		o.publish("latest", "0.0.0", files{"main.tf": "# tuesday"})

		report := o.install(terraform.Options{Tool: o.tool}, root)[0]
		wantWarning(t, report, `module "first" moves from the installed 1.1.0 to 1.2.0`)
		wantWarning(t, report, `module "archive" was installed with other files`)
		wantInstalled(t, root, "first", "1.2")
		wantInstalled(t, root, "second", "1.2")
	})
}

func TestChangingTheToolMovesNoVersion(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.publish("net", "1.1.0", files{"main.tf": "# locked"})
	lockedForTerraform := func() string {
		root := files{"main.tf": call("net", "acme/net/aws", `version = "~> 1.0"`)}.Write(t, t.TempDir())
		w.install(terraform.Options{Tool: terraform.Terraform}, root)
		return root
	}
	root, repacked := lockedForTerraform(), lockedForTerraform()
	w.publish("net", "1.2.0", files{"main.tf": "# newer"})

	// The same files are asked for, so a cache or a mirror goes on serving them.
	offline := w.frozen()
	offline.options.Offline = true
	offline.install(forTofu, root)
	if err := w.verify(forTofu, root); err != nil {
		t.Error(err)
	}
	w.onNewMachine(root)
	wantWarning(t, w.install(forTofu, root)[0], "")
	wantInstalled(t, root, "net", "locked")
	if entries := lockedEntries(t, root); len(entries) != 1 || !strings.HasPrefix(entries[0].Source, registry.OpenTofuHost) {
		t.Errorf("the entries are %v", entries)
	}

	w.publish("net", "1.1.0", files{"main.tf": "# repacked"})
	w.onNewMachine(repacked)
	wantError(t, failure(w.frozen().try(forTofu, repacked)), getter.ErrIntegrity)
	wantWarning(t, w.install(forTofu, repacked)[0], "stays at 1.1.0")
	wantInstalled(t, repacked, "net", "repacked")

	// A private registry's module is another module, whatever its name.
	files{"main.tf": call("net", testregistry.Host+"/acme/net/aws", `version = "~> 1.0"`)}.Write(t, root)
	w.install(forTofu, root)
	wantInstalled(t, root, "net", "newer")
}

func TestOracleTakingOverLosesNoWork(t *testing.T) {
	eachTool(t, func(t *testing.T, o *oracle) {
		options := terraform.Options{Tool: o.tool}
		repo := o.repo("net.git")
		releaseTag(repo, "v1", "installed")
		installedByTool := func(edit files) (root, clone string) {
			root = files{"main.tf": call("net", "git::"+repo.URL+"?ref=v1")}.Write(t, t.TempDir())
			o.run(root, "get")
			return root, edit.Write(t, filepath.Join(root, ".terraform", "modules", "net"))
		}

		for work, edit := range map[string]files{
			"changed files": {"main.tf": "# mine"}, "added configuration files": {"mine.tf": ""}, "commits of yours": {"main.tf": "# mine"},
		} {
			root, clone := installedByTool(edit)
			if work == "commits of yours" {
				testserver.Git(t, clone, "-c", "user.name=t", "-c", "user.email=t@example.test", "commit", "--all", "--message=mine")
			}
			wantError(t, failure(o.try(options, root)), dedup.ErrRefused, work)
			files{"main.tf": ""}.Write(t, root)
			if o.install(options, root); !exists(clone, ".git") {
				t.Errorf("%s went with the call", work)
			}
		}

		root, _ := installedByTool(files{"main.tf": "# mine"})
		o.install(terraform.Options{Tool: o.tool, Force: true}, root)
		wantInstalled(t, root, "net", "installed")

		root, _ = installedByTool(files{"build/out.zip": ""})
		wantWarning(t, o.install(options, root)[0], "extra build/out.zip")
	})
}
