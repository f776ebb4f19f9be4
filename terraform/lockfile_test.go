package terraform_test

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/modfetch/modfetch"
	"github.com/modfetch/modfetch/dedup"
	"github.com/modfetch/modfetch/getter"
	"github.com/modfetch/modfetch/internal/flathcl"
	"github.com/modfetch/modfetch/internal/testing/testserver"
	"github.com/modfetch/modfetch/lock"
	"github.com/modfetch/modfetch/terraform"
)

var forTofu = terraform.Options{Tool: terraform.OpenTofu}

// releaseTag points a tag at a new commit, whose main.tf is a comment with text.
func releaseTag(repo *testserver.Repo, tag, text string) string {
	commit := repo.Commit("main", files{"main.tf": "# " + text})
	repo.Tag(tag, commit)
	return commit
}

func wantInstalled(t *testing.T, root, key, text string) {
	t.Helper()
	if got := read(t, root, records(t, root)[key].Dir, "main.tf"); got != "# "+text {
		t.Errorf("%s has %q, want the comment %q", key, got, text)
	}
}

// searchAndReplace edits a root's configuration and its lock file alike.
func searchAndReplace(t *testing.T, root, from, to string) {
	t.Helper()
	for _, name := range []string{"main.tf", lock.FileName} {
		files{name: strings.ReplaceAll(read(t, root, name), from, to)}.Write(t, root)
	}
}

// downgradeLock turns a root's lock file into one of version 1.
func downgradeLock(t *testing.T, root string) {
	t.Helper()
	text := regexp.MustCompile(`(?m)^ *(binding|environments) .*\n`).ReplaceAllString(read(t, root, lock.FileName), "")
	files{lock.FileName: strings.Replace(text, "version = 2", "version = 1", 1)}.Write(t, root)
}

func lockedEntries(t *testing.T, root string) []lock.Entry {
	t.Helper()
	file, err := lock.Read(filepath.Join(root, lock.FileName))
	if err != nil {
		t.Fatal(err)
	}
	return file.Entries()
}

// frozen returns the same world, with a client that may not change lock files.
func (w *world) frozen() *world {
	frozen := *w
	frozen.options.Frozen = true
	return &frozen
}

// onNewMachine forgets the cache and the root's installed tree.
func (w *world) onNewMachine(root string) {
	w.t.Helper()
	w.options.CacheDir = w.t.TempDir()
	if err := os.RemoveAll(filepath.Join(root, ".terraform")); err != nil {
		w.t.Fatal(err)
	}
}

func warningsOf(report terraform.Report) string {
	warnings := slices.Clone(report.Warnings)
	for _, result := range report.Results {
		warnings = append(warnings, result.Warnings...)
	}
	return strings.Join(warnings, "\n")
}

func wantWarning(t *testing.T, report terraform.Report, text string) {
	t.Helper()
	if got := warningsOf(report); !strings.Contains(got, text) || text == "" && got != "" {
		t.Errorf("got the warnings %q, want %q", got, text)
	}
}

func TestASearchAndReplaceDoesNotRelabelOldCode(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	repo := w.repo("net.git")
	oldCommit, newCommit := releaseTag(repo, "v1.0.0", "old"), releaseTag(repo, "v2.0.0", "new")
	w.publish("net", "1.0.0", files{"main.tf": "# old"})
	module := w.publish("net", "2.0.0", files{"main.tf": "# new"})

	for _, c := range []struct{ call, from, to string }{
		{call("net", "git::"+repo.URL+"?ref=v1.0.0"), "v1.0.0", "v2.0.0"},
		{call("net", "git::"+repo.URL+"?ref="+oldCommit), oldCommit, newCommit},
		{call("net", module, `version = "1.0.0"`), "1.0.0", "2.0.0"},
	} {
		root := files{"main.tf": c.call}.Write(t, t.TempDir())
		w.install(forTofu, root)
		searchAndReplace(t, root, c.from, c.to)

		wantError(t, failure(w.frozen().try(forTofu, root)), modfetch.ErrFrozen, "made for another address")
		wantError(t, w.verify(forTofu, root), modfetch.ErrFrozen)
		wantWarning(t, w.install(forTofu, root)[0], "made for another address")
		wantInstalled(t, root, "net", "new")
		wantWarning(t, w.frozen().install(forTofu, root)[0], "")
	}
}

func TestALockOfVersion1(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	repo := w.repo("net.git")
	oldCommit, newCommit := releaseTag(repo, "v1", "old"), releaseTag(repo, "v2", "new")
	lockedAt := func(ref string) string {
		root := files{"main.tf": call("net", "git::"+repo.URL+"?ref="+ref)}.Write(t, t.TempDir())
		w.install(forTofu, root)
		downgradeLock(t, root)
		return root
	}

	// It works as it is, with no request, and the first run that may write binds it.
	root := lockedAt("v1")
	before, requests := read(t, root, lock.FileName), len(w.git.Requests())
	wantWarning(t, w.frozen().install(forTofu, root)[0], "")
	if read(t, root, lock.FileName) != before {
		t.Error("a frozen run changed the lock file")
	}
	report := w.install(forTofu, root)[0]
	if !report.LockWritten || len(report.Changes) > 0 || !strings.Contains(read(t, root, lock.FileName), "binding") || len(w.git.Requests()) > requests {
		t.Errorf("got %+v after %d requests", report, len(w.git.Requests())-requests)
	}

	// The origin shows that an address was edited, wherever the old files come from.
	for name, forget := range map[string]func(root string){
		"the cache":       func(string) {},
		"the destination": func(string) { w.options.CacheDir = t.TempDir() },
		"the origin":      w.onNewMachine,
	} {
		root = lockedAt("v1")
		searchAndReplace(t, root, "ref=v1", "ref=v2")
		forget(root)
		for range 2 {
			wantError(t, failure(w.frozen().try(forTofu, root)), modfetch.ErrFrozen, "made for another address")
		}
		wantWarning(t, w.install(forTofu, root)[0], "made for another address")
		if wantInstalled(t, root, "net", "new"); string(lockedEntries(t, root)[0].Pin) != newCommit {
			t.Errorf("from %s: the entries are %v", name, lockedEntries(t, root))
		}
	}
	root = lockedAt(oldCommit)
	searchAndReplace(t, root, oldCommit, newCommit)
	wantError(t, failure(w.frozen().try(forTofu, root)), modfetch.ErrFrozen, "made for another address")

	w.publish("net", "1.0.0", files{"main.tf": "# first"})
	root = files{"main.tf": call("net", w.publish("net", "2.0.0", files{"main.tf": "# second"}), `version = "1.0.0"`)}.Write(t, t.TempDir())
	w.install(forTofu, root)
	downgradeLock(t, root)
	searchAndReplace(t, root, "1.0.0", "2.0.0")
	wantError(t, failure(w.try(forTofu, root)), getter.ErrIntegrity, "Update")

	// A tag that has moved stays pinned, also if its old commit has a tag of another form.
	repo.Tag("v3", releaseTag(repo, "v3.0.0", "reviewed"))
	root = lockedAt("v3")
	repo.Tag("v3", releaseTag(repo, "v3.1.0", "moved"))
	w.onNewMachine(root)
	wantWarning(t, w.frozen().install(forTofu, root)[0], "now names")
	wantInstalled(t, root, "net", "reviewed")
}

func TestALockThatWouldBeTooLargeIsRefusedFirst(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	// Entries of a manifest, which tf keeps, fill the file to its limit.
	var entries []lock.Entry
	addFiller := func(length int) {
		entries = append(entries, lock.Entry{Source: fmt.Sprintf("%0*d", length, len(entries)), Digest: dedup.Digest("mf1:" + strings.Repeat("1", 64))})
	}
	for range 414 {
		addFiller(20_000)
	}
	for range 3 {
		addFiller(min(25_000, flathcl.MaxSize-len(lock.New(entries...).Bytes())-200))
	}
	root := files{
		"main.tf":     call("net", w.publish("net", "1.0.0", files{"main.tf": ""})),
		lock.FileName: string(lock.New(entries...).Bytes()),
	}.Write(t, t.TempDir())

	wantError(t, failure(w.try(forTofu, root)), getter.ErrLimit, "would take the lock file past")
	if exists(root, ".terraform") {
		t.Error("something was placed")
	}
}

func TestEachEnvironmentKeepsItsPins(t *testing.T) {
	t.Parallel()
	const variable = "variable \"ref\" {\n  default = \"dev\"\n}\n"
	type choose func(t *testing.T, root, ref string) terraform.Options
	with := func(variables ...terraform.Variable) terraform.Options {
		return terraform.Options{Tool: terraform.OpenTofu, Variables: variables}
	}
	for name, environment := range map[string]choose{
		"a file each": func(t *testing.T, root, ref string) terraform.Options {
			files{ref + " file.tfvars": fmt.Sprintf("ref = %q", ref)}.Write(t, root)
			return with(terraform.VarFile(filepath.Join(root, ref+" file.tfvars")))
		},
		"a value each": func(_ *testing.T, _, ref string) terraform.Options { return with(terraform.Var("ref=" + ref)) },
		"terraform.tfvars written for each": func(t *testing.T, root, ref string) terraform.Options {
			files{"terraform.tfvars": fmt.Sprintf("ref = %q", ref)}.Write(t, root)
			return with()
		},
		"the default for one": func(_ *testing.T, _, ref string) terraform.Options {
			if ref == "dev" {
				return with()
			}
			return with(terraform.Var("ref=" + ref))
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := newWorld(t)
			repo, leaf := w.repo("net.git"), w.repo("leaf.git")
			releaseTag(leaf, "v1", "reviewed")
			releaseTag(repo, "dev", "dev")
			repo.Tag("prod", repo.Commit("main", files{"main.tf": call("leaf", "git::"+leaf.URL+"?ref=v1")}))
			root := files{
				"main.tf":      variable + "locals {\n  ref = var.ref\n}\n" + call("wrap", "./wrap", "ref = local.ref"),
				"wrap/main.tf": variable + call("net", "git::"+repo.URL+"?ref=${var.ref}"),
			}.Write(t, t.TempDir())

			for _, ref := range []string{"prod", "dev"} {
				w.install(environment(t, root, ref), root)
			}
			releaseTag(leaf, "v1", "moved")
			update := environment(t, root, "dev")
			update.Update = true
			w.install(update, root)
			for _, ref := range []string{"dev", "prod"} {
				w.frozen().install(environment(t, root, ref), root)
				if w.install(environment(t, root, ref), root)[0].LockWritten {
					t.Errorf("%s changed the lock file again", ref)
				}
			}
			wantInstalled(t, root, "wrap.net.leaf", "reviewed")

			files{"main.tf": call("net", "git::"+repo.URL+"?ref=dev")}.Write(t, root)
			w.install(forTofu, root)
			if entries := lockedEntries(t, root); len(entries) != 1 || entries[0].Environments != "" {
				t.Errorf("without the variable, the entries are %v", entries)
			}
		})
	}
}

func TestANamedEnvironmentDropsOnlyItsOwnOldPins(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	var module string
	for _, version := range []string{"1.0.0", "2.0.0", "3.0.0"} {
		module = w.publish("net", version, files{"main.tf": "# " + version})
	}
	root := files{"main.tf": "variable \"v\" {}\n" + call("net", module, "version = var.v")}.Write(t, t.TempDir())
	install := func(file, version, want string) {
		t.Helper()
		files{file: fmt.Sprintf("v = %q", version)}.Write(t, root)
		w.install(terraform.Options{Tool: terraform.OpenTofu, Variables: []terraform.Variable{terraform.VarFile(filepath.Join(root, file))}}, root)
		var got []string
		for _, entry := range lockedEntries(t, root) {
			got = append(got, entry.Version+" for "+entry.Environments)
		}
		if strings.Join(got, ", ") != want {
			t.Errorf("after %s in %s: got %q, want %q", version, file, got, want)
		}
	}
	install("prod.tfvars", "1.0.0", "1.0.0 for prod.tfvars")
	install("dev.tfvars", "1.0.0", "1.0.0 for dev.tfvars prod.tfvars")
	install("dev.tfvars", "2.0.0", "1.0.0 for prod.tfvars, 2.0.0 for dev.tfvars")
	install("dev.tfvars", "3.0.0", "1.0.0 for prod.tfvars, 3.0.0 for dev.tfvars")

	// Version 1 does not say whose an entry is, so it must stay.
	downgradeLock(t, root)
	install("dev.tfvars", "3.0.0", "1.0.0 for *, 3.0.0 for dev.tfvars")
}
