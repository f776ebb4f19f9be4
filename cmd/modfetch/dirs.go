package main

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/modfetch/modfetch/getter"
	"github.com/modfetch/modfetch/internal/discover"
	"github.com/modfetch/modfetch/internal/provider"
	"github.com/modfetch/modfetch/internal/workdir"
	"github.com/modfetch/modfetch/lock"
	"github.com/modfetch/modfetch/manifest"
	"github.com/modfetch/modfetch/terraform"
	"github.com/modfetch/modfetch/terragrunt"
)

// A search finds the directories that --recursive stands for.
type search struct {
	what  string
	under func(s *discover.Search, dir string) ([]string, error)
}

// dirs returns the directories that the operands name, or with --recursive those
// that the search finds under them.
func (a *app) dirs(operands []string, find search) ([]string, error) {
	operands = orWorkingDir(operands)
	steered := &a.flags.search
	steered.ReadFiles = true
	if !a.flags.recursive && len(steered.Exclude)+len(steered.Include) > 0 {
		return nil, a.usageError("--exclude-dir and --include-dir need --recursive")
	}
	var dirs []string
	for i, dir := range operands {
		if err := checkPath(dir); err != nil {
			return nil, a.usageError("directory %d: %w", i+1, err)
		}
		if err := a.checkDir(dir); err != nil {
			return nil, err
		}
		if !a.flags.recursive {
			dirs = append(dirs, dir)
			continue
		}
		found, err := find.under(steered, dir)
		if err != nil {
			return nil, err
		}
		dirs = append(dirs, found...)
	}
	if a.flags.recursive {
		a.report.SetPassedOver(steered.Passed(dirs))
	}
	for _, glob := range steered.Unmatched() {
		a.report.Warn("no directory that was searched matches " + glob)
	}
	if len(dirs) == 0 {
		return nil, getter.Errorf(getter.ErrInvalid, "there is no %s under %s", find.what, strings.Join(operands, ", "))
	}
	return dirs, nil
}

func orWorkingDir(operands []string) []string {
	if len(operands) == 0 {
		return []string{"."}
	}
	return operands
}

func (a *app) checkDir(dir string) error {
	info, err := os.Stat(dir)
	switch {
	case errors.Is(err, fs.ErrNotExist) && a.flags.updatesAll():
		return invalid("there is no directory "+dir, "to update one module, write --update=NAME, with the equals sign")
	case errors.Is(err, fs.ErrNotExist):
		return getter.Errorf(getter.ErrInvalid, "there is no directory %s", dir)
	case err == nil && !info.IsDir():
		return invalid(dir+" is a file, not a directory",
			"name the directory that holds it; a pattern that ends in a slash, such as envs/*/, matches only directories")
	}
	return err
}

// dirsWith finds the directories that hold one of the files, and for which isWanted is true.
func dirsWith(isWanted func(dir string) bool, names ...string) search {
	return search{names[0], func(s *discover.Search, top string) ([]string, error) { return s.With(top, isWanted, names...) }}
}

func manifestSearch() search { return dirsWith(func(string) bool { return true }, manifest.FileName) }

func rootSearch() search { return search{"Terraform root", (*discover.Search).Roots} }

func unitSearch() search {
	return search{"Terragrunt unit or stack", func(s *discover.Search, top string) ([]string, error) {
		return s.Units(top, terragrunt.Find)
	}}
}

// needingLocks leaves out the roots and units that need no package, for which no
// lock file is written.
func (a *app) needingLocks(ctx context.Context, dirs []string) []string {
	return slices.DeleteFunc(slices.Clone(dirs), func(dir string) bool {
		if !lacks(dir, lock.FileName) || !lacks(dir, manifest.FileName) || !isConfiguration(dir) {
			return false
		}
		client, err := a.client()
		if err != nil {
			return false
		}
		options := a.terraformOptions()
		options.Providers = false
		reports, err := verifyTrees(ctx, client, options, dir)
		return err == nil && !slices.ContainsFunc(reports, func(r terraform.Report) bool { return r.Err != nil || len(r.Results) > 0 })
	})
}

func lacks(dir, name string) bool {
	_, err := os.Lstat(filepath.Join(dir, name))
	return errors.Is(err, fs.ErrNotExist)
}

// locksIn reads the lock file of each directory, which must have one if it needs one.
func (a *app) locksIn(ctx context.Context, dirs []string) ([]*lock.File, error) {
	dirs = a.needingLocks(ctx, dirs)
	if len(dirs) == 0 {
		return []*lock.File{lock.New()}, nil
	}
	var files []*lock.File
	var problems []error
	for _, dir := range dirs {
		path := filepath.Join(dir, lock.FileName)
		file, err := lock.Read(path)
		if errors.Is(err, fs.ErrNotExist) {
			err = invalid("there is no "+path, "`modfetch sync`, `modfetch tf` or `modfetch tg` writes it; --recursive finds those in subdirectories")
		}
		files = append(files, file)
		problems = append(problems, err)
	}
	return files, errors.Join(problems...)
}

// splitByKind tells directories with a manifest from roots, units and stacks. One with both
// counts as those too only if tf or tg has been run there.
func splitByKind(dirs []string) (manifests, roots []string, err error) {
	for _, dir := range dirs {
		_, statErr := os.Stat(filepath.Join(dir, manifest.FileName))
		hasManifest := statErr == nil
		if hasManifest {
			manifests = append(manifests, dir)
		}
		switch {
		case hasLockedPackages(dir), provider.IsInstalled(dir), workdir.IsPrepared(dir), !hasManifest && isConfiguration(dir):
			roots = append(roots, dir)
		case !hasManifest:
			err = errors.Join(err, errNoConfiguration(dir))
		}
	}
	return manifests, roots, err
}

func errNoConfiguration(dir string) error {
	return invalid(dir+" has neither "+manifest.FileName+" nor Terraform or Terragrunt files", "--recursive looks in its subdirectories")
}

// hasLockedPackages reports whether dir's lock file has entries that tf wrote. A file
// that cannot be read is reported by whatever reads it next.
func hasLockedPackages(dir string) bool {
	file, _ := lock.Read(filepath.Join(dir, lock.FileName))
	return slices.ContainsFunc(file.Entries(), func(e lock.Entry) bool { return e.Package })
}
