package main

import (
	"cmp"
	"errors"
	"os"
	"slices"

	"github.com/modfetch/modfetch/internal/batch"
	"github.com/modfetch/modfetch/internal/discover"
	"github.com/modfetch/modfetch/internal/disk"
	"github.com/modfetch/modfetch/internal/inventory"
	"github.com/modfetch/modfetch/manifest"
	"github.com/modfetch/modfetch/terraform"
)

// estateKinds names what the commands on a whole estate work on.
const estateKinds = "manifest, root, unit and stack"

// estateDirs returns the manifests, roots, units and stacks that the operands and the flags stand for.
func (a *app) estateDirs(operands []string) (estate inventory.Dirs, err error) {
	// A search says what each directory is. One that is named is all that it can be.
	var found inventory.Dirs
	dirs, err := a.dirs(operands, search{"manifest, root, unit or stack", func(s *discover.Search, top string) ([]string, error) {
		manifests, manifestsErr := manifestSearch().under(s, top)
		roots, rootsErr := rootSearch().under(s, top)
		units, unitsErr := unitSearch().under(s, top)
		roots, units = slices.DeleteFunc(roots, isTerragrunt), batch.Filter(units, isTerragrunt)
		found.Roots, found.Units = append(found.Roots, roots...), append(found.Units, units...)
		return slices.Concat(manifests, roots, units), cmp.Or(manifestsErr, rootsErr, unitsErr)
	}})
	var seen disk.FileMap[string]
	for _, dir := range dirs {
		if info, err := os.Stat(dir); err == nil && !seen.Add(info, dir) {
			continue
		}
		hasManifest := !lacks(dir, manifest.FileName)
		if hasManifest {
			estate.Manifests = append(estate.Manifests, dir)
		}
		switch {
		case a.flags.recursive:
			estate.Roots, estate.Units = found.Roots, found.Units
		case isTerragrunt(dir):
			estate.Units = append(estate.Units, dir)
		case terraform.IsModule(dir):
			estate.Roots = append(estate.Roots, dir)
		case !hasManifest:
			err = errors.Join(err, errNoConfiguration(dir))
		}
	}
	return estate, err
}

// reportUnread adds to the report what kept directories from being read, and their warnings.
func (a *app) reportUnread(dirs []*inventory.Dir) {
	for _, dir := range dirs {
		a.report.AddFailures(dir.Path, inventory.Failures(dir), dir.Err)
		a.report.WarnIn(dir.Path, dir.Warnings)
	}
}
