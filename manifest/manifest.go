// Package manifest owns modfetch.hcl, which lists the modules of a directory,
// and keeps that directory and its lock file in step with it.
//
// A manifest names only destinations below its own directory. Errors in one
// give the file, the line and the cause, and never a secret. Bad input changes
// nothing on disk.
package manifest

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/modfetch/modfetch"
	"github.com/modfetch/modfetch/getter"
	"github.com/modfetch/modfetch/hint"
	"github.com/modfetch/modfetch/internal/flathcl"
	"github.com/modfetch/modfetch/internal/listing"
	"github.com/modfetch/modfetch/internal/plan"
	"github.com/modfetch/modfetch/lock"
	"github.com/modfetch/modfetch/source"
)

// FileName is the name of a manifest.
const FileName = "modfetch.hcl"

// maxProblems is the most errors that are reported for one file.
const maxProblems = 20

// A Manifest is the content of one modfetch.hcl.
type Manifest struct {
	// Dir is the directory that holds it.
	Dir string
	// Modules are in the order of the file.
	Modules []Module
}

// A Module is one module block.
type Module struct {
	Name string
	// Source is the address, with what attributes such as version add to it.
	Source source.Source
	// Dest is a clean slash path below the manifest's directory.
	Dest string
	// Line is where the block starts.
	Line int

	// request is the block as the file has it. It is behind a pointer so that printing a
	// Module shows no secret.
	request *modfetch.Request
}

// Load reads the manifest in dir. If there is none, the error matches
// fs.ErrNotExist. Errors in it match getter.ErrInvalid or getter.ErrLimit.
func Load(dir string) (*Manifest, error) {
	data, err := flathcl.ReadFile(filepath.Join(dir, FileName))
	if err == nil {
		return parse(dir, data)
	}
	info, statErr := os.Stat(dir)
	if statErr == nil && !info.IsDir() {
		return nil, hint.With(getter.Errorf(getter.ErrInvalid, "%s is not a directory", dir), "name the directory that holds "+FileName)
	}
	if errors.Is(err, fs.ErrNotExist) {
		return nil, hint.With(getter.Errorf(getter.ErrInvalid, "%s: %w", filepath.Join(dir, FileName), fs.ErrNotExist),
			`create it with a block like module "vpc" { source = "…" }; for a Terraform root, use {}`, hint.Install)
	}
	return nil, err
}

func parse(dir string, data []byte) (*Manifest, error) {
	manifest := &Manifest{Dir: dir}
	names := map[string]Module{}
	// One mistake in a block does not hide those in the next.
	var problems []error
	collect := func(err error) error {
		problems = append(problems, err)
		if len(problems) == maxProblems {
			return fmt.Errorf("%s: stopped after %d errors", manifest.path(), maxProblems)
		}
		return nil
	}
	err := flathcl.Parse(manifest.path(), data, flathcl.Handler{
		Setting: func(s flathcl.Setting) error { return collect(settingOutsideBlock(s)) },
		Block: func(b flathcl.Block) error {
			module, err := decode(dir, b)
			if err != nil {
				return collect(err)
			}
			// Names that differ only in case would share a directory on some systems.
			if first, taken := names[listing.Fold(module.Name)]; taken {
				return collect(hint.With(b.Errorf("there is already a module %q, on line %d", first.Name, first.Line), "give each module a name of its own"))
			}
			names[listing.Fold(module.Name)] = module
			manifest.Modules = append(manifest.Modules, module)
			return nil
		},
	})
	if errors.Is(err, flathcl.ErrConflict) {
		err = hint.With(err, "finish the merge, then try again")
	}
	if err := errors.Join(append(problems, err)...); err != nil {
		return nil, err
	}
	return manifest, nil
}

func (m *Manifest) path() string { return filepath.Join(m.Dir, FileName) }

func settingOutsideBlock(s flathcl.Setting) error {
	return hint.With(s.Errorf("a setting stands outside any module block"),
		`a manifest holds only blocks like module "vpc" { source = "…" }; if it was written for a newer modfetch, upgrade`)
}

func decode(dir string, b flathcl.Block) (Module, error) {
	if b.Type != "module" {
		return Module{}, flathcl.Unknown(b.Pos, "block", b.Type, "module")
	}
	if err := checkName(b.Label); err != nil {
		return Module{}, b.Errorf("%w", err)
	}
	a := &attributes{block: b}
	request := readRequest(a)
	if err := a.err(); err != nil {
		return Module{}, err
	}
	if request.Source == "" {
		return Module{}, b.Errorf("module %q has no source", b.Label)
	}
	module := Module{Name: b.Label, Dest: "modules/" + b.Label, Line: b.Line, request: &request}
	src, err := source.Parse(request.Source)
	a.check("source", err)
	module.Source = splice(a, src.In(dir), request)
	if request.Dest != "" {
		module.Dest, err = destOf(request)
		a.check("dest", err)
	}
	return module, a.err()
}

// splice adds to src what the other attributes say of the address, one by one, so that a
// mistake gets the line of its own attribute.
func splice(a *attributes, src source.Source, request modfetch.Request) source.Source {
	add := func(name string, part plan.Request) {
		var err error
		src, err = plan.Splice(src, part)
		a.check(name, err)
	}
	add("version", plan.Request{Version: request.Version})
	add("tag_prefix", plan.Request{TagPrefix: request.TagPrefix})
	add("checksum", plan.Request{Checksum: request.Checksum})
	add("archive", plan.Request{Archive: request.Archive})
	add("subdir", plan.Request{Subdir: request.Subdir})
	return src
}

// Requests returns a request for each module that [Load] read, in order. The
// lock file may be nil.
func (m *Manifest) Requests(locked *lock.File) []modfetch.Request {
	requests := make([]modfetch.Request, 0, len(m.Modules))
	for _, module := range m.Modules {
		var request modfetch.Request
		if module.request != nil {
			request = *module.request
		}
		request.Name, request.Dest = module.Name, filepath.FromSlash(module.Dest)
		request.Dir, request.Workspace, request.Lock = m.Dir, ".", locked
		requests = append(requests, request)
	}
	return requests
}
