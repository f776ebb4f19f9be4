package main

import (
	"crypto/sha256"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// A tree is the files of a directory, by slash path. It shares no code with
// the product's listings, which it is there to check.
type tree map[string]entry

type entry struct {
	kind kind
	sum  [sha256.Size]byte // of the content, or of a link's target
}

type kind string

const (
	regular    kind = "a file"
	executable kind = "an executable"
	symlink    kind = "a link"
)

// scan reads dir, which may be a link, without the names that ignore accepts.
func scan(dir string, ignore func(name string) bool) (tree, error) {
	files, root := tree{}, os.DirFS(dir)
	err := fs.WalkDir(root, ".", func(name string, d fs.DirEntry, err error) error {
		switch {
		case err != nil || name == ".":
			return err
		case ignore != nil && ignore(name):
			if d.IsDir() {
				return fs.SkipDir
			}
		case !d.IsDir():
			files[name], err = readEntry(root, name, d)
		}
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("reading %s: %w", dir, err)
	}
	return files, nil
}

func readEntry(root fs.FS, name string, d fs.DirEntry) (entry, error) {
	if d.Type() == fs.ModeSymlink {
		target, err := fs.ReadLink(root, name)
		return entry{symlink, sha256.Sum256([]byte(target))}, err
	}
	file, err := root.Open(name)
	if err != nil {
		return entry{}, err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return entry{}, err
	}
	e, hash := entry{kind: regular}, sha256.New()
	if info.Mode()&0o100 != 0 {
		e.kind = executable
	}
	_, err = io.Copy(hash, file)
	hash.Sum(e.sum[:0])
	return e, err
}

// under is the part of t in subdir; all of it for "".
func (t tree) under(subdir string) tree {
	if subdir == "" {
		return t
	}
	part := tree{}
	for name, e := range t {
		if rest, ok := strings.CutPrefix(name, subdir+"/"); ok {
			part[rest] = e
		}
	}
	return part
}

// A checker compares directories with what they should hold.
type checker struct {
	adds  func(name string) bool // the tool's own files, if it has any
	omits func(name string) bool // files that it may leave out, if any
	seen  []scanned
}

type scanned struct {
	dir   fs.FileInfo
	files tree
}

func (c *checker) check(dir string, want tree) error {
	if len(want) == 0 {
		return fmt.Errorf("%s: the workload expects no files here", dir)
	}
	got, err := c.read(dir)
	if err != nil {
		return err
	}
	var faults []string
	for name, w := range want {
		switch g, ok := got[name]; {
		case !ok && c.omits != nil && c.omits(name):
		case !ok:
			faults = append(faults, name+" is missing")
		case g.kind != w.kind:
			faults = append(faults, fmt.Sprintf("%s is %s, not %s", name, g.kind, w.kind))
		case g.sum != w.sum:
			faults = append(faults, name+" differs")
		}
	}
	for name := range got {
		if _, ok := want[name]; !ok {
			faults = append(faults, name+" is extra")
		}
	}
	if len(faults) > 0 {
		return fmt.Errorf("wrong files (%d) in %s: %s", len(faults), dir, slices.Min(faults))
	}
	return nil
}

// read scans a directory once, however many links lead to it.
func (c *checker) read(dir string) (tree, error) {
	info, err := os.Stat(dir)
	if err != nil {
		return nil, err
	}
	for _, s := range c.seen {
		if os.SameFile(s.dir, info) {
			return s.files, nil
		}
	}
	files, err := scan(dir, c.adds)
	if err != nil {
		return nil, err
	}
	for name, e := range maps.Clone(files) {
		if e.kind != symlink {
			continue
		}
		if err := c.expand(files, dir, name); err != nil {
			return nil, err
		}
	}
	c.seen = append(c.seen, scanned{info, files})
	return files, nil
}

// expand replaces the link at name by what it leads to, if that is in a shared copy.
func (c *checker) expand(files tree, dir, name string) error {
	link := filepath.Join(dir, name)
	if target, err := os.Readlink(link); err != nil || !strings.Contains(target, ".modfetch") {
		return err
	}
	info, err := os.Stat(link)
	if err != nil {
		return err
	}
	if !info.IsDir() {
		files[name], err = readEntry(os.DirFS(dir), name, fs.FileInfoToDirEntry(info))
		return err
	}
	delete(files, name)
	shared, err := c.read(link)
	for below, e := range shared {
		files[name+"/"+below] = e
	}
	return err
}
