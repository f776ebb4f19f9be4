// Notices writes the licence notices of everything that is linked into a Go
// program, Go's own included, to one text file.
//
//	go -C tools run ./notices MODULE_DIR BINARY OUTPUT
//
// MODULE_DIR is the checkout that BINARY was built from. The platform and the
// build tags are read from BINARY, because they decide which packages it links.
package main

import (
	"bytes"
	"debug/buildinfo"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path"
	"regexp"
	"slices"
)

func main() {
	if len(os.Args) != 4 {
		fmt.Fprintln(os.Stderr, "usage: notices MODULE_DIR BINARY OUTPUT")
		os.Exit(2)
	}
	if err := run(os.Args[1], os.Args[2], os.Args[3]); err != nil {
		fmt.Fprintln(os.Stderr, "notices:", err)
		os.Exit(1)
	}
}

func run(moduleDir, binary, output string) error {
	info, err := buildinfo.ReadFile(binary)
	if err != nil {
		return err
	}
	dependencies, err := linkedDependencies(moduleDir, info)
	if err != nil {
		return err
	}

	var text bytes.Buffer
	fmt.Fprintf(&text, "%s includes the software below, each under its own terms.\n", path.Base(info.Path))
	fmt.Fprintln(&text, `"go mod download MODULE@VERSION" fetches the source code of a module.`)
	for _, dependency := range dependencies {
		if err := writeNotices(&text, dependency); err != nil {
			return fmt.Errorf("%s: %w", dependency.name, err)
		}
	}
	return os.WriteFile(output, text.Bytes(), 0o644)
}

var (
	// licenceName matches the files that state terms, such as LICENSE.txt.
	licenceName = regexp.MustCompile(`(?i)^((un)?licen[cs]e|copying)([._-]|$)`)
	// noticeName matches the files that must or should go with a licence.
	noticeName = regexp.MustCompile(`(?i)^(notice|patents|copyright)([._-]|$)`)
)

// writeNotices writes a heading for the dependency, and then each of its files.
func writeNotices(w io.Writer, dep dependency) error {
	files := os.DirFS(dep.dir)
	names, err := findNotices(files, dep.packageDirs)
	if err != nil {
		return err
	}
	isLicence := func(name string) bool { return licenceName.MatchString(path.Base(name)) }
	if !slices.ContainsFunc(names, isLicence) {
		return fmt.Errorf("found no licence file in %s; find out its terms before you distribute it", dep.dir)
	}

	fmt.Fprintf(w, "\n\n======== %s\n", dep.name)
	for _, name := range names {
		content, err := fs.ReadFile(files, name)
		if err != nil {
			return err
		}
		fmt.Fprintf(w, "\n-------- %s\n\n%s\n", name, bytes.TrimRight(content, "\r\n"))
	}
	return nil
}

// findNotices returns the licences and notices in the directories of the linked
// packages and in those above them. The top of the module is not enough: code
// that a module copied from elsewhere has its own licence next to it.
func findNotices(files fs.FS, packageDirs []string) ([]string, error) {
	dirs := map[string]bool{".": true}
	for _, dir := range packageDirs {
		for ; !dirs[dir]; dir = path.Dir(dir) {
			dirs[dir] = true
		}
	}

	var names []string
	for _, dir := range slices.Sorted(maps.Keys(dirs)) {
		entries, err := fs.ReadDir(files, dir)
		if err != nil {
			return nil, err
		}
		for _, entry := range entries {
			name := entry.Name()
			isText := !entry.IsDir() && path.Ext(name) != ".go"
			if isText && (licenceName.MatchString(name) || noticeName.MatchString(name)) {
				names = append(names, path.Join(dir, name))
			}
		}
	}
	return names, nil
}
