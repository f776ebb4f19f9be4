package terragrunt

import (
	"path/filepath"
	"slices"

	"github.com/modfetch/modfetch/getter"
	"github.com/modfetch/modfetch/terragrunt/internal/config"
)

// Find returns the units and stacks at and below dir, sorted, as paths that start with
// dir. It follows no links. It leaves out what Terragrunt generates or downloads, and a
// terragrunt.hcl that only serves the units that include it.
//
// If a directory cannot be read, the error comes with all that was found in the others.
func Find(dir string) ([]string, error) {
	top, err := filepath.Abs(dir)
	if err != nil {
		return nil, err
	}
	found, unread := config.NewReader().Find(top, true)
	if unread != nil {
		unread = getter.Errorf(getter.ErrInvalid, "looking for units in %s: %w", dir, unread)
	}
	var dirs []string
	for _, file := range slices.Concat(found.Units, found.Stacks) {
		inside, err := filepath.Rel(top, filepath.Dir(file))
		if err != nil {
			return nil, err
		}
		dirs = append(dirs, filepath.Join(dir, inside))
	}
	slices.Sort(dirs)
	return slices.Compact(dirs), unread
}
