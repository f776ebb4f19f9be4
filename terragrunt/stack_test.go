package terragrunt_test

import (
	"errors"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/modfetch/modfetch"
	"github.com/modfetch/modfetch/internal/testing/testserver"
	"github.com/modfetch/modfetch/lock"
	"github.com/modfetch/modfetch/terragrunt"
)

const pairApp = generated + "pair/.terragrunt-stack/apps/app/"

func TestStackIsLockedAndUpdated(t *testing.T) {
	w := newStackWorld(t)
	w.writeStack(appBlock("app", "v1"))
	w.succeeds(w.install(terragrunt.Options{}))
	forOne := len(w.server.Requests())

	w.server.Reset()
	w.options.CacheDir = t.TempDir()
	w.succeeds(os.RemoveAll("live"))
	w.writeStack(appBlock("app", "v1"), appBlock("second", "v1"), pairBlock("pair"))
	reports, err := terragrunt.Install(t.Context(), w.client(), terragrunt.Options{}, "live")
	w.succeeds(problemsOf(reports, err))
	w.equal(len(w.server.Requests()), forOne)
	var keys []string
	for _, call := range reports[0].Calls {
		keys = append(keys, call.Key)
		w.equal(string(call.Pin), w.catalog.RevParse("v1"))
	}
	w.equal(keys, []string{"app", "second", "pair", "pair.app"})
	locks := slices.DeleteFunc(slices.Collect(maps.Keys(w.files())), func(name string) bool { return !strings.HasSuffix(name, lock.FileName) })
	w.equal(locks, []string{lock.FileName})

	w.release("two", testserver.Files{})
	w.options.Frozen = true
	w.succeeds(w.install(terragrunt.Options{}))
	w.equal(w.read(pairApp+"word.txt"), "one")

	// All that shares the entry moves, also what leads to the named unit.
	w.options.Frozen = false
	w.succeeds(w.install(terragrunt.Options{Only: []string{"pair.app"}}))
	w.equal(w.read(pairApp+"word.txt")+w.read(generated+"app/word.txt"), "twotwo")
	w.succeeds(w.verify())

	w.release("three", testserver.Files{})
	w.succeeds(w.install(terragrunt.Options{Update: true}))
	w.equal(w.read(pairApp+"word.txt"), "three")
	w.succeeds(w.verify())

	before := w.files()
	w.options.Frozen = true
	w.write(testserver.Files{"live/terragrunt.stack.hcl": before["terragrunt.stack.hcl"] + appBlock("new", "main")})
	w.equal(errors.Is(w.install(terragrunt.Options{}), modfetch.ErrFrozen), true)
	w.equal(w.read(generated+"new/terragrunt.hcl"), "absent")
	w.equal(w.read("live/"+lock.FileName), before[lock.FileName])
}

func TestStackLosesOnlyGeneratedFiles(t *testing.T) {
	w := newStackWorld(t)
	w.writeStack(appBlock("app", "v1"), pairBlock("pair"), pairBlock("gone"))
	w.succeeds(w.install(terragrunt.Options{}))
	kept := testserver.Files{
		generated + "app/terraform.tfstate": "state", generated + "app/.terragrunt-cache/x": "cache", generated + "app/notes.txt": "notes",
		pairApp + "terraform.tfstate": "state",
	}
	w.write(kept)

	w.release("two", testserver.Files{"units/app/scripts": "now a file", "units/app/terraform.tfstate": "of the catalog"})
	w.writeStack(appBlock("app", "v1"))
	w.fails(w.verify(), "the stack does not generate live/.terragrunt-stack/gone")
	w.succeeds(w.install(terragrunt.Options{Update: true}))
	for name, text := range kept {
		w.equal(w.read(name), text)
	}
	w.equal(w.read(generated+"app/scripts"), "now a file")
	w.equal(w.read(pairApp+"terragrunt.hcl")+w.read(generated+"pair/terragrunt.stack.hcl"), "absentabsent")
	w.succeeds(w.verify())
}

func TestAFailingUnitKeepsItsFilesAndStopsNoOther(t *testing.T) {
	w := newStackWorld(t)
	w.writeStack(appBlock("app", "v1"))
	w.succeeds(w.install(terragrunt.Options{}))
	values := w.read(generated + "app/terragrunt.values.hcl")

	w.writeStack(appBlock("app", "no-such-tag"), appBlock("second", "v1"))
	w.fails(w.install(terragrunt.Options{}), "no-such-tag")
	w.equal(w.read(generated+"app/terragrunt.values.hcl"), values)
	w.equal(w.read(generated+"second/word.txt"), "one")

	before := w.files()
	for text, want := range map[string]string{
		"":       "neither a unit block nor a stack block",
		"unit {": "live/terragrunt.stack.hcl:1: ",
		appBlock("app", "v1") + stackBlock("unit", "second", "CATALOG//none?ref=v1"): `live/terragrunt.stack.hcl:7: unit "second": `,
	} {
		w.writeStack(text)
		w.fails(w.install(terragrunt.Options{}), want)
		before["terragrunt.stack.hcl"] = w.read("live/terragrunt.stack.hcl")
		w.equal(w.files(), before)
	}

	// The write itself fails half way, at a directory that is not the stack's.
	w.release("two", testserver.Files{"units/app/zone": "a file"})
	w.writeStack(appBlock("app", "v1"))
	w.write(testserver.Files{generated + "app/zone/mine": "mine"})
	w.fails(w.install(terragrunt.Options{Update: true}), "writing live/.terragrunt-stack/app")
	w.equal(w.read(generated+"app/word.txt")+w.read(generated+"app/zone/mine"), "onemine")
	w.equal(w.read("live/"+lock.FileName), before[lock.FileName])
}

func TestInspectingAStackWritesNothing(t *testing.T) {
	w := newStackWorld(t)
	w.write(testserver.Files{
		"local/terragrunt.hcl": `terraform { source = "./module" }`,
		"local/module/main.tf": `module "m" { source = "CATALOG//modules/shared?ref=main" }`,
	})
	w.writeStack(pairBlock("pair"), stackBlock("unit", "local", "../local"))
	before := testserver.ReadFiles(t, ".")
	requests, err := terragrunt.Requests(t.Context(), w.client(), terragrunt.Options{}, "live")
	w.succeeds(err)
	var names []string
	for _, request := range requests {
		names = append(names, request.Name)
	}
	slices.Sort(names)
	w.equal(names, []string{"m", "pair", "pair.app", "source"})
	w.fails(w.verify(), "pair")
	w.equal(testserver.ReadFiles(t, "."), before)
	_, err = os.Stat(generated)
	w.equal(os.IsNotExist(err), true)

	w.succeeds(w.install(terragrunt.Options{}))
	w.server.Close()
	w.options.CacheDir = t.TempDir()
	w.succeeds(w.verify())
	for _, name := range []string{"word.txt", "terragrunt.values.hcl"} {
		original := w.read(pairApp + name)
		w.write(testserver.Files{pairApp + name: "# edited"})
		w.fails(w.verify(), name+" differs")
		w.equal(w.read(pairApp+name), "# edited")
		w.write(testserver.Files{pairApp + name: original})
	}
}

func TestBadStacksAreRefused(t *testing.T) {
	w := newStackWorld(t)
	w.write(testserver.Files{
		"local/terragrunt.hcl":       "",
		"live/mine/terragrunt.hcl":   "# mine",
		"loop/terragrunt.stack.hcl":  stackBlock("stack", "again", "${get_env(\"TOP\")}/loop"),
		"grows/terragrunt.stack.hcl": stackBlock("stack", "g", "${get_env(\"TOP\")}/grows", "values = { n = values.n + 1 }"),
	})
	top, err := os.Getwd()
	w.succeeds(err)
	t.Setenv("TOP", top)
	beside := "no_dot_terragrunt_stack = true"
	for text, want := range map[string]string{
		stackBlock("unit", "../out", "../local"):                                                            "terragrunt.stack.hcl:1: the path of unit \"../out\" must be a directory inside",
		stackBlock("unit", top, "../local", beside):                                                         "must be a directory inside live",
		stackBlock("unit", ".", "../local", beside):                                                         "over the stack itself",
		stackBlock("unit", "mine", "../local", beside):                                                      "live/mine has terragrunt.hcl, which the stack is not known to have generated",
		stackBlock("unit", "in", ".", beside):                                                               "inside its own source",
		stackBlock("unit", "a", "../none"):                                                                  `terragrunt.stack.hcl:2: unit "a": there is no directory ./none`,
		stackBlock("stack", "a", "../local"):                                                                "its source has no terragrunt.stack.hcl",
		stackBlock("unit", "a", "x") + stackBlock("stack", "a", "y"):                                        "has the same path as",
		stackBlock("unit", "a", "../local", `values = jsondecode(run_cmd("x"))`):                            "terragrunt.stack.hcl:4: run_cmd",
		stackBlock("unit", "a", "../local", `values = { "a = 1\nb" = 2 }`):                                  "must be an identifier",
		stackBlock("stack", "a", "../loop"):                                                                 "would never end",
		stackBlock("stack", "a", "../grows", "values = { n = 0 }"):                                          "more than 20 deep",
		stackBlock("unit", "a", "CATALOG//units/app?ref=v1", `values = { name = "a", ref = run_cmd("x") }`): "terragrunt.stack.hcl:4: run_cmd",
	} {
		w.writeStack(text)
		w.fails(w.install(terragrunt.Options{}), want)
	}
	w.equal(w.read("live/mine/terragrunt.hcl"), "# mine")

	w.writeStack(stackBlock("unit", "mine", "../local", beside))
	w.succeeds(w.install(terragrunt.Options{Force: true}))
	w.equal(w.read("live/mine/terragrunt.hcl"), "")
	w.fails(problemsOf(terragrunt.Install(t.Context(), w.client(), terragrunt.Options{}, "live/mine")), "a stack has generated this directory")
}

func TestNoLinkLeadsAStackOutOfItsDirectory(t *testing.T) {
	w := newStackWorld(t)
	w.write(testserver.Files{"local/terragrunt.hcl": "", "elsewhere/terragrunt.hcl": "# mine", generated + "keep": ""})
	if err := os.Symlink("../../elsewhere", generated+"a"); err != nil {
		t.Skip("symbolic links are not allowed here")
	}
	w.writeStack(stackBlock("unit", "a", "../local"))
	w.fails(w.install(terragrunt.Options{}), "writing live/.terragrunt-stack/a")
	w.equal(testserver.ReadFiles(t, "elsewhere"), testserver.Files{"terragrunt.hcl": "# mine"})
}

func TestNothingIsGeneratedFromADamagedCache(t *testing.T) {
	w := newStackWorld(t)
	w.release("a word to damage", testserver.Files{})
	w.writeStack(appBlock("app", "v1"))
	w.succeeds(w.install(terragrunt.Options{}))
	snapshots, err := filepath.Glob(filepath.Join(w.options.CacheDir, "*", "snapshots", "*"))
	w.succeeds(err)
	w.equal(len(snapshots), 1)
	damaged := strings.ReplaceAll(w.read(snapshots[0]), "a word to damage", "a damaged phrase")
	w.equal(strings.Contains(damaged, "a damaged phrase"), true)
	w.succeeds(os.Remove(snapshots[0]))
	w.succeeds(os.WriteFile(snapshots[0], []byte(damaged), 0o666))

	w.succeeds(w.install(terragrunt.Options{}))
	w.equal(w.read(generated+"app/word.txt"), "a word to damage")
}

func TestProvidersOfAUnitAreKnownBeforeItIsGenerated(t *testing.T) {
	w := newStackWorld(t)
	w.options.Offline = true
	w.write(testserver.Files{
		"local/terragrunt.hcl":      "",
		"local/.terraform.lock.hcl": "provider \"example.com/a/b\" {\nversion = \"1.0.0\"\nhashes = [\"zh:" + strings.Repeat("0", 64) + "\"]\n}\n",
	})
	w.writeStack(stackBlock("unit", "a", "../local"))
	reports, err := terragrunt.Install(t.Context(), w.client(), terragrunt.Options{Providers: true}, "live")
	w.succeeds(err)
	w.equal(len(reports[1].Providers), 1)
	w.fails(reports[1].Providers[0].Err, "offline")
}
