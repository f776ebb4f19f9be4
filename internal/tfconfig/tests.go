package tfconfig

import (
	"errors"
	"maps"
	"path"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"

	"github.com/modfetch/modfetch/internal/fault"
)

// TestCalls returns the calls of the run blocks in a root's test files, which
// are in the root itself and in testDir. Each is named by its whole key.
func TestCalls(root Dir, testDir string, tofu bool) ([]*Call, error) {
	var calls []*Call
	dirs := []string{"."}
	if path.Clean(testDir) != "." {
		dirs = append(dirs, path.Clean(testDir))
	}
	for _, dir := range dirs {
		listing, err := List(Dir{Root: root.Root, View: root.View, Path: dir})
		if errors.Is(err, fault.ErrNotFound) {
			continue
		}
		if err != nil {
			return nil, err
		}
		for _, name := range listing.filesFor(tofu, ".tftest.hcl") {
			found, err := readTest(root, path.Join(dir, name))
			if err != nil {
				return nil, err
			}
			calls = append(calls, found...)
		}
	}
	return calls, nil
}

func readTest(root Dir, name string) ([]*Call, error) {
	text, err := readText(root, name)
	if err != nil || !isJSON(name) && !mayHoldCall(text) {
		return nil, err
	}
	body, err := parse(name, text, isJSON(name))
	if err != nil {
		return nil, err
	}
	runs, err := blocks(body, "run", "name")
	if err != nil {
		return nil, err
	}

	// The tools drop only this extension; the others stay in the key.
	prefix := "test." + strings.ReplaceAll(strings.TrimSuffix(name, ".tftest.hcl"), "/", ".") + "."
	var calls []*Call
	for _, run := range runs {
		modules, err := blocks(run.Body, "module")
		if err != nil {
			return nil, err
		}
		if len(modules) == 0 {
			continue
		}
		if !hclsyntax.ValidIdentifier(run.Labels[0]) {
			return nil, errBadName(run)
		}
		call := &Call{Name: prefix + run.Labels[0], At: modules[0].DefRange, Arguments: hcl.Attributes{}}
		call.merge(modules[0].Body)
		if call.Source == nil {
			return nil, Errorf(call.At, "the module of run %q has no source", run.Labels[0])
		}
		variables, _ := blocks(run.Body, "variables") // Only wrong labels are an error, which the tool reports.
		for _, block := range variables {
			maps.Copy(call.Arguments, attributes(block.Body))
		}
		calls = append(calls, call)
	}
	return calls, nil
}
