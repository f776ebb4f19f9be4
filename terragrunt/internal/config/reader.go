// Package config reads Terragrunt's units and stacks.
//
// It evaluates only what is asked for, and runs nothing. Whatever depends on
// state, a secret, a cloud or a command fails with the place and the reason; no
// value is ever assumed.
package config

import (
	"io/fs"
	"os"
	"path/filepath"
	"sync"

	"github.com/hashicorp/hcl/v2"

	"github.com/modfetch/modfetch/internal/eval"
	"github.com/modfetch/modfetch/internal/memo"
	"github.com/modfetch/modfetch/internal/tfconfig"
)

// The names that Terragrunt gives its files and directories.
const (
	UnitFile     = "terragrunt.hcl"
	JSONUnitFile = "terragrunt.hcl.json"
	StackFile    = "terragrunt.stack.hcl"
	ValuesFile   = "terragrunt.values.hcl"
	CacheDir     = ".terragrunt-cache"
	StackDir     = ".terragrunt-stack"

	unitAutoIncludeFile  = "terragrunt.autoinclude.hcl"
	stackAutoIncludeFile = "terragrunt.autoinclude.stack.hcl"
)

// A Reader reads the units and stacks of one run, and parses each file once. It
// is safe for concurrent use.
type Reader struct {
	// RunAll takes TG_SOURCE as "terragrunt run --all" does: for the directory
	// that holds each unit's module, and not for the source itself.
	RunAll bool

	workDir string
	pure    func() *hcl.EvalContext
	// mounts has an fs.FS for each directory that is not read from the disk.
	mounts    sync.Map
	files     memo.Map[string, *file]
	present   memo.Map[string, fs.FileInfo]
	repoRoots memo.Map[string, string]
}

// NewReader returns a reader that has seen no file.
func NewReader() *Reader {
	workDir, _ := os.Getwd() // Without it, messages name files by their absolute paths.
	return &Reader{workDir: workDir, pure: sync.OnceValue(eval.PureFunctions)}
}

// Mount makes files stand for the absolute directory dir, of which nothing may
// have been read yet. That is how the units of a stack are read before they are written.
func (r *Reader) Mount(dir string, files fs.FS) { r.mounts.Store(dir, files) }

// Locate returns the file or directory at an absolute path: on the disk, or in
// what [Reader.Mount] has put there.
func (r *Reader) Locate(name string) tfconfig.Dir {
	name = filepath.Clean(name)
	for dir := range ancestors(name) {
		if files, ok := r.mounts.Load(dir); ok {
			return tfconfig.Dir{Root: dir, Package: files.(fs.FS), Path: filepath.ToSlash(relative(dir, name))}
		}
	}
	return tfconfig.Dir{Path: filepath.ToSlash(name)}
}

// stat returns nil if nothing is at the absolute path name.
func (r *Reader) stat(name string) fs.FileInfo {
	location := r.Locate(name)
	stat := func() fs.FileInfo {
		info, _ := location.Stat(".") // Terragrunt takes any failure for absence.
		return info
	}
	if location.Package != nil {
		return stat()
	}
	return r.present.Get(name, stat)
}

func (r *Reader) exists(name string) bool { return r.stat(name) != nil }

// UnitIn returns the file that Terragrunt would read as the unit in the absolute
// directory dir, and whether that exists.
func (r *Reader) UnitIn(dir string) (file string, found bool) {
	if file := filepath.Join(dir, JSONUnitFile); r.exists(file) {
		return file, true
	}
	file = filepath.Join(dir, UnitFile)
	return file, r.exists(file)
}

// Name is what messages call an absolute path.
func (r *Reader) Name(path string) string {
	if inside, err := filepath.Rel(r.workDir, path); err == nil && filepath.IsLocal(inside) {
		path = inside
	}
	return filepath.ToSlash(path)
}

// ancestors yields a clean path, and then each directory above it.
func ancestors(name string) func(func(string) bool) {
	return func(yield func(string) bool) {
		for at := name; yield(at) && filepath.Dir(at) != at; {
			at = filepath.Dir(at)
		}
	}
}

// absolute takes name from the absolute directory dir.
func absolute(dir, name string) string {
	if filepath.IsAbs(name) {
		return filepath.Clean(name)
	}
	return filepath.Join(dir, name)
}

// relative returns the way between two absolute paths, or to if they are on two volumes.
func relative(from, to string) string {
	way, err := filepath.Rel(from, to)
	if err != nil {
		return to
	}
	return way
}
