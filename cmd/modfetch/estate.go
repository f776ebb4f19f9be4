package main

import (
	"cmp"
	"errors"
	"os"
	"slices"

	"github.com/modfetch/modfetch"
	"github.com/modfetch/modfetch/internal/batch"
	"github.com/modfetch/modfetch/internal/discover"
	"github.com/modfetch/modfetch/internal/disk"
	"github.com/modfetch/modfetch/internal/inventory"
	"github.com/modfetch/modfetch/manifest"
	"github.com/modfetch/modfetch/terraform"
)

// estateKinds names what the commands on a whole estate work on.
const estateKinds = "manifest, root, unit and stack"

// prepareEstate returns a client, and the estate to work on.
func (a *app) prepareEstate(operands []string) (*modfetch.Client, inventory.Dirs, error) {
	estate, err := a.estateDirs(operands)
	if err != nil {
		return nil, inventory.Dirs{}, err
	}
	client, err := a.client()
	return client, estate, err
}

// estateSearch finds manifests, roots, units and stacks, and adds all but the manifests to estate.
func estateSearch(estate *inventory.Dirs) search {
	return search{"manifest, root, unit or stack", func(s *discover.Search, top string) ([]string, error) {
		manifests, manifestsErr := manifestSearch().under(s, top)
		roots, rootsErr := rootSearch().under(s, top)
		units, unitsErr := unitSearch().under(s, top)
		roots, units = slices.DeleteFunc(roots, isTerragrunt), batch.Filter(units, isTerragrunt)
		estate.Roots, estate.Units = append(estate.Roots, roots...), append(estate.Units, units...)
		return slices.Concat(manifests, roots, units), cmp.Or(manifestsErr, rootsErr, unitsErr)
	}}
}

// estateDirs returns the manifests, roots, units and stacks that the operands and the flags stand for.
func (a *app) estateDirs(operands []string) (estate inventory.Dirs, err error) {
	dirs, err := a.dirs(operands, estateSearch(&estate))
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
			// The search has said what each directory is. One that is named is all that it can be.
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
