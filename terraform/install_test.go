package terraform_test

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/modfetch/modfetch"
	"github.com/modfetch/modfetch/dedup"
	"github.com/modfetch/modfetch/getter"
	"github.com/modfetch/modfetch/internal/testing/testserver"
	"github.com/modfetch/modfetch/lock"
	"github.com/modfetch/modfetch/terraform"
)

var none terraform.Options

func TestLockHoldsARegistryVersion(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	net := w.publish("net", "5.0.0", files{"main.tf": "# 5.0"})
	root := t.TempDir()
	step := func(constraint string, options terraform.Options, want string) {
		t.Helper()
		files{"main.tf": call("net", net, `version = "`+constraint+`"`)}.Write(t, root)
		report := w.install(options, root)[0]
		if got := records(t, root)["net"].Version; got != want || report.Calls[0].Version != want ||
			read(t, root, ".terraform/modules/net/main.tf") != "# "+want[:3] || !strings.Contains(read(t, root, lock.FileName), want) {
			t.Errorf("%s gave %s, want %s", constraint, got, want)
		}
	}
	step("~> 5.0", none, "5.0.0")
	w.publish("net", "5.1.0", files{"main.tf": "# 5.1"})
	w.publish("net", "6.0.0", files{"main.tf": "# 6.0"})
	step("~> 5.0", none, "5.0.0")
	step(">= 5.0", none, "5.0.0")
	step("~> 5.0", terraform.Options{Update: true}, "5.1.0")
	step("~> 6.0", none, "6.0.0")
	for _, request := range w.registry.Requests() {
		if strings.HasPrefix(request.Path, "/archives/") && request.Authorization != "" {
			t.Errorf("the token went with %s", request.Path)
		}
	}

	w.stopServers()
	w.options.Offline, w.options.Frozen = true, true
	if err := os.RemoveAll(filepath.Join(root, ".terraform")); err != nil {
		t.Fatal(err)
	}
	step("~> 6.0", none, "6.0.0")
}

func TestManyRootsShareFetchesAndCopies(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	repo := w.repo("infra.git")
	inner := w.publish("inner", "1.0.0", files{"main.tf": ""})
	repo.Tag("v1", repo.Commit("main", files{"a/main.tf": call("inner", inner), "b/main.tf": ""}))
	repo.Commit("main", files{"b/main.tf": "# next"})
	requests := func(count int) (int, []terraform.Report, []string) {
		dir := t.TempDir()
		var roots []string
		for i := range count {
			main := call("a", "git::"+repo.URL+"//a?ref=v1") + call("b", "git::"+repo.URL+"//b?ref=main")
			roots = append(roots, files{"main.tf": main}.Write(t, filepath.Join(dir, fmt.Sprint("env", i))))
		}
		w.options.CacheDir = t.TempDir()
		before := len(w.git.Requests()) + len(w.registry.Requests())
		reports := w.install(none, roots...)
		return len(w.git.Requests()) + len(w.registry.Requests()) - before, reports, roots
	}
	one, _, _ := requests(1)
	twelve, reports, roots := requests(12)
	if twelve != one {
		t.Errorf("one root took %d requests, and twelve %d", one, twelve)
	}
	calls := byKey(reports[11].Calls)
	if a := calls["a"]; !a.Shared || string(a.Pin) != repo.RevParse("v1") || calls["a.inner"].Version != "1.0.0" {
		t.Errorf("the tree is %+v", reports[11].Calls)
	}
	first, _ := os.Stat(filepath.Join(roots[0], ".terraform/modules/a/b"))
	last, _ := os.Stat(filepath.Join(roots[11], ".terraform/modules/a/b"))
	if !os.SameFile(first, last) || !exists(filepath.Dir(roots[0]), ".modfetch") || !exists(roots[11], lock.FileName) {
		t.Error("the roots should have one copy, under their parent, and a lock each")
	}

	w.stopServers()
	manifest := filepath.Join(roots[0], ".terraform/modules/modules.json")
	before, _ := os.Stat(manifest)
	again := w.install(none, roots...)[0]
	if after, _ := os.Stat(manifest); !os.SameFile(before, after) || again.LockWritten || again.Results[0].Placed != dedup.Kept {
		t.Errorf("a second run changed something: %+v", again)
	}
}

func TestTreeMarksWhatFloats(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	repo := w.repo("infra.git")
	repo.Tag("v1", repo.Commit("main", files{"main.tf": ""}))
	root := files{"main.tf": call("branch", "git::"+repo.URL+"?ref=main") + call("tag", "git::"+repo.URL+"?ref=v1")}.Write(t, t.TempDir())
	w.install(none, root)
	// The lock file remembers it.
	if calls := byKey(w.install(none, root)[0].Calls); calls["branch"].Branch != "main" || calls["tag"].Branch != "" {
		t.Errorf("the tree is %+v", calls)
	}
}

func TestUpdateOfNamedCalls(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	leaf, other := w.publish("leaf", "1.0.0", files{"main.tf": ""}), w.publish("other", "1.0.0", files{"main.tf": ""})
	wrap := w.publish("wrap", "1.0.0", files{"main.tf": call("leaf", leaf)})
	root := files{"main.tf": call("wrap", wrap) + call("twin", leaf) + call("other", other)}.Write(t, t.TempDir())
	w.install(none, root)
	w.publish("leaf", "2.0.0", files{"main.tf": "# 2"})
	w.publish("other", "2.0.0", files{"main.tf": "# 2"})

	_, err := terraform.Install(t.Context(), w.client(), terraform.Options{Only: []string{"lead"}}, root)
	wantError(t, err, getter.ErrInvalid, `"lead"`, "wrap.leaf")
	report := w.install(terraform.Options{Only: []string{"module.wrap.module.leaf"}}, root)[0]
	got := records(t, root)
	if got["wrap.leaf"].Version != "2.0.0" || got["twin"].Version != "2.0.0" || got["other"].Version != "1.0.0" || len(report.Changes) != 1 {
		t.Errorf("got %+v after %+v", got, report.Changes)
	}
	if err := w.verify(none, root); err != nil {
		t.Error(err)
	}
}

func TestWritersGetTheirOwnCopy(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	writer := w.publish("writer", "1.0.0", files{"main.tf": "variable \"to\" {}\nresource \"local_file\" \"f\" {\n filename = var.to\n}"})
	pkg := w.publish("pkg", "1.0.0", files{
		"archive/main.tf": "data \"archive_file\" \"f\" {\n output_path = local.zip\n}",
		"archive/more.tf": "locals {\n zip = \"${local.here}/f.zip\"\n here = path.module\n}",
		"json/m.tf.json":  `{"resource": {"local_file": {"f": {"filename": "${path.module}/f"}}}}`,
		"exec/main.tf":    "resource \"terraform_data\" \"f\" {\n provisioner \"local-exec\" {\n command = \"make -C ${path.module}\"\n }\n}",
		"each/main.tf":    "resource \"local_file\" \"f\" {\n for_each = toset([\"${path.module}/f\"])\n filename = each.key\n}",
		"nested/main.tf":  call("inner", "../json"),
		"handing/main.tf": call("writer", writer, `to = "${path.module}/f"`),
		"reader/main.tf": "data \"local_file\" \"f\" {\n filename = \"${path.module}/f\"\n}\n" +
			"data \"archive_file\" \"f\" {\n source_dir = path.module\n output_path = \"${path.root}/f.zip\"\n}",
	})
	want := map[string]bool{"archive": true, "json": true, "exec": true, "each": true, "nested": true, "handing": true, "reader": false}
	main := call("reader2", pkg+"//reader") + call("named", pkg+"//reader")
	for name := range want {
		main += call(name, pkg+"//"+name)
	}
	want["named"] = true
	root, options := files{"main.tf": main}.Write(t, t.TempDir()), terraform.Options{Private: []string{"nam*", "absent"}}
	report := w.install(options, root)[0]
	calls := byKey(report.Calls)
	for name, private := range want {
		if calls[name].Private != private || calls[name].Shared == private {
			t.Errorf("%s: %+v", name, calls[name])
		}
	}
	if calls["handing.writer"].Private || len(report.Warnings) != 1 {
		t.Errorf("%+v, warnings %q", calls["handing.writer"], report.Warnings)
	}

	files{".terraform/modules/archive/archive/f.zip": "built"}.Write(t, root)
	w.install(options, root)
	if err := w.verify(none, root); err != nil || !exists(root, ".terraform/modules/archive/archive/f.zip") {
		t.Errorf("what the module wrote should stay, and be no drift: %v", err)
	}
}

func TestFailureLeavesThePreviousTree(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	net := w.publish("net", "1.0.0", files{"main.tf": "# 1"})
	w.publish("net", "2.0.0", files{"main.tf": "# 2"})
	broken := w.publish("broken", "1.0.0", files{"main.tf": call("deep", net, `version = "9.0.0"`)})
	edited := w.publish("edited", "1.0.0", files{"main.tf": "# edited"})
	root := files{"main.tf": call("net", net, `version = "1.0.0"`) + call("edited", edited)}.Write(t, t.TempDir())
	w.install(none, root)
	files{".terraform/modules/edited/main.tf": "# by hand"}.Write(t, root)

	next := call("net", net, `version = "2.0.0"`)
	for main, kind := range map[string]error{
		next + call("broken", broken): getter.ErrNotFound,
		next + call("typo", "./typo"): getter.ErrNotFound,
		next + call("edited", edited): dedup.ErrRefused,
	} {
		before := testserver.ReadFiles(t, files{"main.tf": main}.Write(t, root))
		sound := files{"main.tf": next}.Write(t, t.TempDir())
		reports, err := terraform.Install(t.Context(), w.client(), none, root, sound)
		if err != nil || failure(reports[1]) != nil || records(t, sound)["net"].Version != "2.0.0" {
			t.Fatalf("the other root: %v, %+v", err, reports)
		}
		wantError(t, failure(reports[0]), kind)
		wantError(t, failure(reports[0]), dedup.ErrSkipped)
		if diff := before.Diff(testserver.ReadFiles(t, root)); diff != "" {
			t.Errorf("after %v:\n%s", failure(reports[0]), diff)
		}
	}
	w.install(terraform.Options{Force: true}, files{"main.tf": next + call("edited", edited)}.Write(t, root))
	if err := w.verify(none, root); err != nil {
		t.Errorf("after --force: %v", err)
	}
}

func TestCleansUp(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	pkg := w.publish("pkg", "1.0.0", files{"main.tf": "# shared"})
	root := files{
		"main.tf":       call("a", pkg) + call("b", pkg) + call("edited", w.publish("edited", "1.0.0", files{"main.tf": "", "b.tf": ""})),
		"local/main.tf": "",
	}.Write(t, t.TempDir())
	w.install(none, root)
	modules := filepath.Join(root, ".terraform/modules")
	leftovers := files{".modules.json.tmp": "{", ".modules.json.guard": "", "..modfetch-times.json.tmp": ""}
	leftovers.Write(t, modules)
	files{"edited/main.tf": "# by hand", "foreign/notes": "mine"}.Write(t, modules)

	files{"main.tf": call("a", "./local")}.Write(t, root)
	report := w.install(none, root)[0]
	if !slices.Equal(report.Removed, []string{"a", "b"}) || len(report.Warnings) != 1 || len(records(t, root)) != 2 {
		t.Errorf("removed %q, warned %q, recorded %v", report.Removed, report.Warnings, records(t, root))
	}
	for name, content := range testserver.ReadFiles(t, root) {
		if _, left := leftovers[filepath.Base(name)]; left || content == "# shared" || strings.Contains(content, "acme/pkg") {
			t.Errorf("%s is left", name)
		}
	}
	if removed := w.install(terraform.Options{Force: true}, root)[0].Removed; !slices.Equal(removed, []string{"edited"}) || !exists(modules, "foreign/notes") {
		t.Errorf("by force, removed %q", removed)
	}

	files{"main.tf": call("foreign", pkg)}.Write(t, root)
	wantError(t, failure(w.try(none, root)), dedup.ErrRefused)
}

// A run that is killed while it records leaves the packages placed, and any of
// the files that follow them missing or old.
func TestRecoversFromEachUnfinishedStep(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	old, next := w.publish("old", "1.0.0", files{"main.tf": "# old"}), w.publish("next", "1.0.0", files{"sub/main.tf": "# next"})
	steps := []string{".terraform/modules/.modfetch-times.json", ".terraform/modules/modules.json", lock.FileName}
	for i := range steps {
		root := files{"main.tf": call("m", old)}.Write(t, t.TempDir())
		w.install(none, root)
		unwritten := files{}
		for _, name := range steps[i:] {
			unwritten[name] = read(t, root, name)
		}
		w.install(none, files{"main.tf": call("m", next+"//sub")}.Write(t, root))
		want := records(t, root)
		w.install(none, unwritten.Write(t, root))
		if err := w.verify(none, root); err != nil || !maps.Equal(records(t, root), want) {
			t.Errorf("killed before %s: %v, %v", steps[i], err, records(t, root))
		}
	}
}

func TestClearsWhatAKilledRemovalLeft(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	shared, single := w.publish("shared", "1.0.0", files{"main.tf": "# shared"}), w.publish("single", "1.0.0", files{"main.tf": ""})
	root := files{"main.tf": call("a", shared) + call("b", shared) + call("c", single)}.Write(t, t.TempDir())
	w.install(none, root)
	// The destinations went, but not yet their records or the shared copy.
	for _, key := range []string{"a", "b", "c"} {
		if err := os.RemoveAll(filepath.Join(root, ".terraform/modules", key)); err != nil {
			t.Fatal(err)
		}
	}
	w.install(none, files{"main.tf": ""}.Write(t, root))
	for name := range testserver.ReadFiles(t, root) {
		if strings.Contains(name, ".modfetch/") && filepath.Base(name) != "lock" {
			t.Errorf("%s is left", name)
		}
	}
}

func TestClearsWhatAKilledRunLeftAboveTheRoot(t *testing.T) {
	t.Parallel()
	dir := files{"envs/a/main.tf": "", ".modfetch/lock": "", ".modfetch/tmp-X.tmp/main.tf": "", "envs/.modfetch/notes": "mine"}.Write(t, t.TempDir())
	newWorld(t).install(none, filepath.Join(dir, "envs/a"))
	if exists(dir, ".modfetch/tmp-X.tmp") || !exists(dir, "envs/.modfetch/notes") || exists(dir, "envs/.modfetch/lock") {
		t.Errorf("got %v", testserver.ReadFiles(t, dir))
	}
}

func TestFinishesRemovingTheToolsPackages(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	root := files{
		"main.tf": "", ".terraform/modules/old/main.tf": "", ".terraform/modules/modules.json": `{"Modules":[{"Dir":"."}]}` + "\n",
		".terraform/modules/.modfetch-times.json": `{"version":2,"doomed":["old"]}`,
	}.Write(t, t.TempDir())
	if report := w.install(none, root)[0]; len(report.Removed) > 0 || !strings.Contains(fmt.Sprint(report.Warnings), "newer modfetch") {
		t.Errorf("a newer format gave %+v", report)
	}
	files{".terraform/modules/.modfetch-times.json": `{"version":1,"doomed":["old"]}`}.Write(t, root)
	if w.install(none, root); exists(root, ".terraform/modules/old") || strings.Contains(read(t, root, ".terraform/modules/.modfetch-times.json"), "old") {
		t.Error("the package or its note is left")
	}
}

func TestFrozen(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	a, b := w.publish("a", "1.0.0", files{"main.tf": "# a"}), w.publish("b", "1.0.0", files{"main.tf": "# b"})
	root := files{"main.tf": call("a", a) + call("b", b)}.Write(t, t.TempDir())
	w.install(none, root)
	locked := read(t, root, lock.FileName)
	w.options.Frozen = true
	for _, main := range []string{call("a", a), call("a", a) + call("b", b, `version = "1.0.0"`)} {
		fresh := files{"main.tf": main, lock.FileName: locked}.Write(t, t.TempDir())
		if wantError(t, failure(w.try(none, fresh)), modfetch.ErrFrozen, "acme/b/aws"); exists(fresh, ".terraform") || read(t, fresh, lock.FileName) != locked {
			t.Error("something was written")
		}
	}
	_, err := terraform.Install(t.Context(), w.client(), terraform.Options{Update: true}, root)
	wantError(t, err, getter.ErrInvalid, "drop Frozen")
}

func TestVerify(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	leaf := w.publish("leaf", "1.0.0", files{"main.tf": "# leaf"})
	wrap := w.publish("wrap", "1.0.0", files{"top/main.tf": call("leaf", leaf)})
	root := files{"main.tf": call("wrap", wrap+"//t*")}.Write(t, t.TempDir())
	wantError(t, w.verify(none, root), modfetch.ErrFrozen)
	w.install(none, root)
	w.stopServers()
	w.options.CacheDir = t.TempDir()
	if err := w.verify(none, root); err != nil {
		t.Fatal(err)
	}
	files{".terraform/modules/modules.json": "{"}.Write(t, root)
	wantError(t, w.verify(none, root), getter.ErrIntegrity, "modules.json", "wrap.leaf")
	files{".terraform/modules/wrap.leaf/main.tf": "# changed"}.Write(t, root)
	wantError(t, w.verify(none, root), getter.ErrIntegrity, "changed main.tf")
}

func TestSecretsStayOutOfReportsAndLocks(t *testing.T) {
	t.Parallel()
	testserver.Require(t, "git")
	w := newWorld(t)
	repo := testserver.NewGitServer(t, testserver.GitOptions{User: "ci", Password: "hunter2"}).NewRepo("a.git")
	repo.Commit("main", files{"main.tf": ""})
	address := "git::" + testserver.WithAuth(repo.URL, "ci", "hunter2")
	wrap := w.publish("wrap", "1.0.0", files{"main.tf": call("inner", address)})
	root := files{"main.tf": call("wrap", wrap)}.Write(t, t.TempDir())
	if said := fmt.Sprintf("%+v", w.install(none, root)[0]) + read(t, root, lock.FileName); strings.Contains(said, "hunter2") {
		t.Errorf("the password is in %s", said)
	}
	requests, err := terraform.Requests(t.Context(), w.client(), none, root)
	if err != nil || len(requests) != 2 || requests[1].Source != address {
		t.Errorf("a mirror could not be seeded with %+v, %v", requests, err)
	}
	for _, bad := range []string{address + "?ref=absent", "ci:hunter2@example.test/a", "git::ci:hunter2@//.."} {
		report := w.try(none, files{"main.tf": call("bad", bad)}.Write(t, root))
		if err := failure(report); err == nil || strings.Contains(fmt.Sprintf("%+v %v", report, getter.Hints(err)), "hunter2") {
			t.Errorf("got %+v %v", report, getter.Hints(err))
		}
	}
}
