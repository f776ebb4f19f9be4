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
// that find finds under them.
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
	case errors.Is(err, fs.ErrNotExist):
		err = getter.Errorf(getter.ErrInvalid, "there is no directory %s", dir)
		if a.flags.updatesAll() {
			return getter.WithHint(err, "to update one module, write --update=NAME, with the equals sign")
		}
	case err == nil && !info.IsDir():
		return getter.WithHint(getter.Errorf(getter.ErrInvalid, "%s is a file, not a directory", dir),
			"name the directory that holds it; a pattern that ends in a slash, such as envs/*/, matches only directories")
	}
	return err
}

// holding finds the directories that hold a file. It passes over hidden
// directories, such as .terraform, and over fetched modules, whose own files
// are not the user's.
func holding(name string) search {
	return search{name, func(top string) (dirs []string, err error) {
		err = fs.WalkDir(os.DirFS(top), ".", func(path string, entry fs.DirEntry, err error) error {
			place := filepath.Join(top, filepath.FromSlash(path))
			switch {
			case err != nil:
				return err
			case entry.IsDir() && path != "." && (strings.HasPrefix(entry.Name(), ".") || dedup.Placed(place)):
				return fs.SkipDir
			case !entry.IsDir() && entry.Name() == name:
				dirs = append(dirs, filepath.Dir(place))
			}
			return nil
		})
		return dirs, err
	}}
}

// needingLocks leaves out the Terraform roots that call no package, for which tf
// writes no lock file.
func (a *app) needingLocks(ctx context.Context, dirs []string) []string {
	return slices.DeleteFunc(slices.Clone(dirs), func(dir string) bool {
		for _, name := range []string{lock.FileName, manifest.FileName} {
			if _, err := os.Lstat(filepath.Join(dir, name)); !errors.Is(err, fs.ErrNotExist) {
				return false
			}
		}
		if !terraform.IsModule(dir) {
			return false
		}
		client, err := a.client()
		if err != nil {
			return false
		}
		reports, err := terraform.Verify(ctx, client, a.terraformOptions(), dir)
		return err == nil && reports[0].Err == nil && len(reports[0].Results) == 0
	})
}

// locks reads the lock file of each directory, which must have one if it needs one.
func (a *app) locks(ctx context.Context, operands []string) ([]*lock.File, error) {
	dirs, err := a.dirs(operands, holding(lock.FileName))
	if err != nil {
		return nil, err
	}
	if dirs = a.needingLocks(ctx, dirs); len(dirs) == 0 {
		return []*lock.File{lock.New()}, nil
	}
	files, problems := make([]*lock.File, len(dirs)), make([]error, len(dirs))
	for i, dir := range dirs {
		path := filepath.Join(dir, lock.FileName)
		if files[i], problems[i] = lock.Read(path); errors.Is(problems[i], fs.ErrNotExist) {
			problems[i] = getter.WithHint(getter.Errorf(getter.ErrInvalid, "there is no %s", path),
				"`modfetch sync` or `modfetch tf` writes it; --recursive finds those in subdirectories")
		}
	}
	return files, errors.Join(problems...)
}
