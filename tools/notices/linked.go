package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"strings"
)

// A dependency is a module that a binary links, or Go itself.
type dependency struct {
	name        string   // with its version
	dir         string   // the top of its source code
	packageDirs []string // of its linked packages, as slash paths below dir
}

// listedPackage is what we read of the output of "go list -json".
type listedPackage struct {
	Dir      string
	Standard bool
	Module   struct{ Path, Version, Dir string }
}

// linkedDependencies returns Go, and then each module that the binary records.
func linkedDependencies(moduleDir string, info *debug.BuildInfo) ([]dependency, error) {
	packages, err := listPackages(moduleDir, info)
	if err != nil {
		return nil, err
	}
	goRoot, err := exec.Command("go", "env", "GOROOT").Output()
	if err != nil {
		return nil, fmt.Errorf("finding GOROOT: %w", err)
	}
	goName := "Go " + strings.TrimPrefix(info.GoVersion, "go")
	listed := map[string]dependency{}
	for _, pkg := range packages {
		name := pkg.Module.Path + "@" + pkg.Module.Version
		top := pkg.Module.Dir
		if pkg.Standard {
			name = goName
			top = strings.TrimSpace(string(goRoot))
		}
		dir, err := filepath.Rel(top, pkg.Dir)
		if err != nil {
			return nil, err
		}
		packageDirs := append(listed[name].packageDirs, filepath.ToSlash(dir))
		listed[name] = dependency{name: name, dir: top, packageDirs: packageDirs}
	}

	dependencies := []dependency{listed[goName]}
	for _, module := range info.Deps {
		name := module.Path + "@" + module.Version
		dep, ok := listed[name]
		if !ok {
			return nil, fmt.Errorf("the binary links %s, which %s does not; build it again from there", name, moduleDir)
		}
		dependencies = append(dependencies, dep)
	}
	return dependencies, nil
}

// listPackages lists the packages of the binary, which records only its modules.
func listPackages(moduleDir string, info *debug.BuildInfo) ([]listedPackage, error) {
	settings := map[string]string{}
	for _, setting := range info.Settings {
		settings[setting.Key] = setting.Value
	}
	list := exec.Command("go", "list", "-deps", "-json=Dir,Standard,Module", "-tags="+settings["-tags"], info.Path)
	list.Dir = moduleDir
	list.Stderr = os.Stderr
	list.Env = os.Environ()
	for _, name := range []string{"GOOS", "GOARCH", "CGO_ENABLED"} {
		list.Env = append(list.Env, name+"="+settings[name])
	}
	output, err := list.Output()
	if err != nil {
		return nil, fmt.Errorf("listing the packages of %s: %w", info.Path, err)
	}

	var packages []listedPackage
	for decoder := json.NewDecoder(bytes.NewReader(output)); decoder.More(); {
		var pkg listedPackage
		if err := decoder.Decode(&pkg); err != nil {
			return nil, err
		}
		packages = append(packages, pkg)
	}
	return packages, nil
}
