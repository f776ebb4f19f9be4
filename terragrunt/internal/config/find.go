package config

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
)

// Found are the absolute paths of the files of units and stacks, in order.
type Found struct{ Units, Stacks []string }

// Find returns the unit or the stack in dir, or with recursive all those under it.
// It leaves out what stacks generate, and a terragrunt.hcl that other units include
// and that has no code of its own to run. Like Terragrunt, it follows no link.
//
// It goes on past directories that cannot be read, and returns the rest with their errors.
func (r *Reader) Find(dir string, recursive bool) (Found, error) {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return Found{}, err
	}
	var found Found
	err = found.search(dir, recursive)
	// Another reader looks, so that this one has seen nothing of the generated units.
	scout := NewReader()
	generated := scout.generatedBeside(found.Stacks)
	isGenerated := func(file string) bool {
		for dir := range ancestors(filepath.Dir(file)) {
			if stack, ok := generated[dir]; ok && stack != file {
				return true
			}
		}
		return false
	}
	found.Stacks = slices.DeleteFunc(found.Stacks, isGenerated)
	found.Units = r.withoutParents(slices.DeleteFunc(found.Units, isGenerated))
	return found, err
}

func (f *Found) search(dir string, recursive bool) error {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return err
	}
	has := func(name string) bool {
		return slices.ContainsFunc(entries, func(entry fs.DirEntry) bool { return entry.Name() == name && !entry.IsDir() })
	}
	if has(".terragrunt-source-version") {
		return nil // It is a download, in a download_dir of another name.
	}
	if has(JSONUnitFile) {
		f.Units = append(f.Units, filepath.Join(dir, JSONUnitFile))
	} else if has(UnitFile) {
		f.Units = append(f.Units, filepath.Join(dir, UnitFile))
	}
	if has(StackFile) {
		f.Stacks = append(f.Stacks, filepath.Join(dir, StackFile))
	}
	for _, entry := range entries {
		skipped := slices.Contains([]string{".git", ".terraform", ".modfetch", CacheDir, StackDir}, entry.Name())
		if recursive && entry.IsDir() && !skipped {
			err = errors.Join(err, f.search(filepath.Join(dir, entry.Name()), true))
		}
	}
	return err
}

// generatedBeside maps the directories that stacks generate to their files.
func (r *Reader) generatedBeside(stacks []string) map[string]string {
	generated := map[string]string{}
	for _, file := range stacks {
		// A stack that cannot be read is reported when it is installed.
		if stack, err := r.Stack(file); err == nil {
			for _, each := range stack.Components {
				if each.Dir != stack.Dir {
					generated[each.Dir] = file
				}
			}
		}
	}
	return generated
}

// withoutParents drops the files that only serve the units that include them.
func (r *Reader) withoutParents(units []string) []string {
	mayBeParent := map[string]bool{}
	for _, file := range units {
		for dir := range ancestors(filepath.Dir(filepath.Dir(file))) {
			mayBeParent[dir] = true
		}
	}
	if !slices.ContainsFunc(units, func(file string) bool { return mayBeParent[filepath.Dir(file)] }) {
		return units
	}
	included := map[string]bool{}
	for _, file := range units {
		if s, err := r.begin(file); err == nil {
			includes, _ := s.allIncludes() // The unit's own errors are reported when it is installed.
			for _, each := range includes {
				included[each.path] = each.path != file
			}
		}
	}
	return slices.DeleteFunc(units, func(file string) bool { return included[file] && !holdsTerraform(filepath.Dir(file)) })
}

func holdsTerraform(dir string) bool {
	entries, _ := os.ReadDir(dir) // It has been listed before.
	return slices.ContainsFunc(entries, func(entry fs.DirEntry) bool {
		return isTerraformFile(entry.Name()) && !slices.Contains([]string{".tfvars", ".json"}, filepath.Ext(entry.Name()))
	})
}
