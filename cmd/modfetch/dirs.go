package main

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/modfetch/modfetch/dedup"
	"github.com/modfetch/modfetch/getter"
	"github.com/modfetch/modfetch/internal/provider"
	"github.com/modfetch/modfetch/internal/workdir"
	"github.com/modfetch/modfetch/lock"
	"github.com/modfetch/modfetch/manifest"
	"github.com/modfetch/modfetch/terraform"
)

// A search finds the directories that --recursive stands for.
type search struct {
	what  string
	under func(dir string) ([]string, error)
}

// dirs returns the directories that the operands name, or with --recursive those
// that the search finds under them.
func (a *app) dirs(operands []string, find search) ([]string, error) {
	if len(operands) == 0 {
		operands = []string{"."}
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
		found, err := find.under(dir)
		if err != nil {
			return nil, err
		}
		dirs = append(dirs, found...)
	}
	if len(dirs) == 0 {
		return nil, getter.Errorf(getter.ErrInvalid, "there is no %s under %s", find.what, strings.Join(operands, ", "))
	}
	return dirs, nil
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

// dirsWith finds the directories that hold one of the files. It skips hidden directories,
// such as .terraform, and fetched modules, whose files are not the user's.
func dirsWith(names ...string) search {
	find := func(top string) (dirs []string, err error) {
		seen := map[string]bool{}
		err = fs.WalkDir(os.DirFS(top), ".", func(relative string, entry fs.DirEntry, err error) error {
			if err != nil || relative == "." {
				return err
			}
			path := filepath.Join(top, filepath.FromSlash(relative))
			if entry.IsDir() && (strings.HasPrefix(entry.Name(), ".") || dedup.Placed(path) || workdir.IsDownload(path)) {
				return fs.SkipDir
			}
			if !entry.IsDir() && slices.Contains(names, entry.Name()) && !seen[filepath.Dir(path)] {
				seen[filepath.Dir(path)] = true
				dirs = append(dirs, filepath.Dir(path))
			}
			return nil
		})
		return dirs, err
	}
	return search{names[0], find}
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
