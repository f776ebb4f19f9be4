package main

import (
	"encoding/json"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/modfetch/modfetch/internal/testing/testserver"
)

const (
	toolGet      = "get"
	toolSync     = "sync"
	toolTF       = "tf"
	toolGoGetter = "go-getter"
	toolTofu     = "tofu"

	ownProgram = "modfetch"
	// earlierProgram is the binary of -earlier. Its tools are named by earlierTool.
	earlierProgram = "earlier"
)

// A want is a call, ready to be written down and checked.
type want struct {
	call
	root, name, address string
	files               tree // of the whole package
}

func (w want) dest() string { return path.Join(w.root, "modules", w.name) }

// A tool is one way to fetch a workload.
type tool struct {
	name, program string
	locks, warms  bool   // it has a locked state; it has a warm one
	inits         bool   // "tofu init" follows it in every root
	then          string // the program that runs after it on the same units, if any
	// lockDir says where a call's lock file is, if not in its root.
	lockDir func(want) string

	// prepare is a command that runs first, and is not measured. The tool then has only a warm state.
	prepare []string
	// plan returns a workspace's files, and the arguments of each process to
	// run in it.
	plan func(wants []want) (testserver.Files, [][]string)
	// verify checks what was placed for one call.
	verify      func(c *checker, workspace string, w want) error
	adds, omits func(name string) bool
	// readReport takes the place of verify for a tool that places nothing.
	readReport func(output []byte) (map[use]bool, error)
}

func (t tool) labels() []string {
	if t.program == ownProgram {
		return []string{ownProgram, t.name}
	}
	if t.program == earlierProgram {
		return []string{earlierProgram, t.name}
	}
	return []string{"peers", t.name}
}

// isRepeated reports whether the tool runs again after a cold run. Every tool is slow at
// init, where only the one that takes minutes is spared.
func (t tool) isRepeated(wasSlow bool) bool {
	if t.inits {
		return t.name != toolInitUncached
	}
	return !wasSlow
}

func earlierTool(name string) string { return earlierProgram + "-" + name }

func isEarlier(tool string) bool { return strings.HasPrefix(tool, earlierTool("")) }

func ownTools() []string {
	return []string{toolGet, toolGetPreserve, toolSync, toolTF, toolTG, toolTGRun, toolTFInit, toolTFInitCached, toolList, toolOutdated, toolServe}
}

func isOwn(tool string) bool {
	return slices.Contains(ownTools(), tool)
}

func tools() []tool {
	isGit := func(name string) bool { return name == ".git" }
	get := tool{name: toolGet, program: ownProgram, plan: planGet, verify: verifyDest}
	sync := tool{name: toolSync, program: ownProgram, locks: true, warms: true, plan: planRoots("sync", "modfetch.hcl"), verify: verifyDest}
	tf := tool{name: toolTF, program: ownProgram, locks: true, warms: true, plan: planRoots("tf", "main.tf"), verify: verifyTree}
	tofu := tool{name: toolTofu, program: "tofu", plan: planTofu, verify: verifyModule, adds: isGit,
		omits: func(name string) bool { return strings.Contains("/"+name, "/.") }}
	earlier := func(t tool, verify func(*checker, string, want) error) tool {
		t.name, t.program, t.verify = earlierTool(t.name), earlierProgram, verify
		return t
	}
	tg, tgRun, terragrunt, terragrunt2 := terragruntTools()
	all := []tool{
		get, earlier(get, verifyDest),
		sync, earlier(sync, verifyDest),
		tf, earlier(tf, verifyPackage),
		{name: toolGetPreserve, program: ownProgram, plan: planGetPreserve, verify: verifyPreserved},
		tg, tgRun,
		{name: toolServe, program: ownProgram}, // It runs only in measureServing.
		{name: toolCurlTar, program: "bash", plan: planCurlTar, verify: verifyDest},
		{name: toolGoGetter, program: "go-getter", plan: planGoGetter, verify: verifyDest, adds: isGit},
		tofu, terragrunt, terragrunt2,
	}
	return slices.Concat(all, initTools(tf, tofu), inventoryTools())
}

func planGet(wants []want) (testserver.Files, [][]string) {
	args := []string{"get"}
	for _, w := range wants {
		args = append(args, w.address, w.dest())
	}
	return nil, [][]string{args}
}

func planGoGetter(wants []want) (testserver.Files, [][]string) {
	var commands [][]string
	for _, w := range wants {
		commands = append(commands, []string{w.address, w.dest()})
	}
	return nil, commands
}

// moduleBlocks writes one file in each root. Manifests and Terraform spell a
// call alike.
func moduleBlocks(wants []want, file string) (files testserver.Files, roots []string) {
	files = testserver.Files{}
	for _, w := range wants {
		name := path.Join(w.root, file)
		if files[name] == "" {
			roots = append(roots, w.root)
		}
		files[name] += fmt.Sprintf("module %q {\n  source = %q\n}\n", w.name, w.address)
	}
	return files, roots
}

func planRoots(command, file string) func([]want) (testserver.Files, [][]string) {
	return func(wants []want) (testserver.Files, [][]string) {
		files, roots := moduleBlocks(wants, file)
		return files, [][]string{append([]string{command}, roots...)}
	}
}

func planTofu(wants []want) (testserver.Files, [][]string) {
	files, roots := moduleBlocks(wants, "main.tf")
	var commands [][]string
	for _, root := range roots {
		commands = append(commands, []string{"-chdir=" + root, "get", "-no-color"})
	}
	return files, commands
}

func verifyDest(c *checker, workspace string, w want) error {
	return c.check(filepath.Join(workspace, w.dest()), w.files.under(w.subdir))
}

// verifyModule checks the directory that modules.json gives for the call.
func verifyModule(c *checker, workspace string, w want) error {
	root := filepath.Join(workspace, w.root)
	data, err := os.ReadFile(filepath.Join(root, ".terraform", "modules", "modules.json"))
	if err != nil {
		return err
	}
	var index struct{ Modules []struct{ Key, Dir string } }
	if err := json.Unmarshal(data, &index); err != nil {
		return err
	}
	for _, record := range index.Modules {
		if record.Key == w.name {
			return c.check(filepath.Join(root, record.Dir), w.files.under(w.subdir))
		}
	}
	return fmt.Errorf("modules.json of %s has no record of %s", w.root, w.name)
}

func verifyPackage(c *checker, workspace string, w want) error {
	if err := verifyModule(c, workspace, w); err != nil {
		return err
	}
	return c.check(filepath.Join(workspace, w.root, ".terraform", "modules", w.name), w.files)
}

// verifyTree also demands what a scanner needs: that the called directory is not
// behind a link, and that its files are real and writable.
func verifyTree(c *checker, workspace string, w want) error {
	if err := verifyPackage(c, workspace, w); err != nil {
		return err
	}
	modules := filepath.Join(workspace, w.root, ".terraform", "modules")
	for name, file := range w.files.under(w.subdir) {
		if strings.Contains(name, "/") || file.kind == symlink {
			continue
		}
		if err := verifyReal(modules, path.Join(w.name, w.subdir, name)); err != nil {
			return err
		}
	}
	return nil
}

// verifyReal demands that all on the way from dir to name is writable, and no link.
func verifyReal(dir, name string) error {
	for ; name != "."; name = path.Dir(name) {
		info, err := os.Lstat(filepath.Join(dir, name))
		if err != nil {
			return err
		}
		if info.Mode().Type() == fs.ModeSymlink || info.Mode()&0o200 == 0 {
			return fmt.Errorf("%s in %s is a link, or is read-only", name, dir)
		}
	}
	return nil
}
