package mirrorformat

import (
	"context"
	"encoding/json"
	"fmt"
	"path"
	"slices"

	"github.com/modfetch/modfetch/getter"
	"github.com/modfetch/modfetch/internal/atomicfile"
	"github.com/modfetch/modfetch/internal/batch"
)

// A provider's directory has the two lists of the network mirror protocol. Their format is
// the tools', so they have neither a version nor a checksum.
type (
	// versionList is index.json.
	versionList struct {
		Versions map[string]struct{} `json:"versions"`
	}
	// platformList is VERSION.json.
	platformList struct {
		Archives map[string]listedZip `json:"archives"`
	}
	listedZip struct {
		Hashes []string `json:"hashes,omitempty"`
		URL    string   `json:"url"`
	}
)

func (z ProviderZip) dir() string              { return path.Join(ProviderDir, z.Address) }
func (z ProviderZip) versionListName() string  { return path.Join(z.dir(), "index.json") }
func (z ProviderZip) platformListName() string { return path.Join(z.dir(), z.Version+".json") }

func (z ProviderZip) listed() listedZip {
	name := fmt.Sprintf("terraform-provider-%s_%s_%s%s", path.Base(z.Address), z.Version, z.Platform, zipExt)
	return listedZip{z.Hashes, name}
}

// parseOrEmpty takes a list that is missing or damaged for an empty one.
func parseOrEmpty[List versionList | platformList](data []byte) (list List) {
	if json.Unmarshal(data, &list) != nil {
		var empty List
		return empty
	}
	return list
}

// CheckLists fails with getter.ErrIntegrity unless the tools' lists lead to the zip file,
// and give its hashes.
func CheckLists(ctx context.Context, store Store, zip ProviderZip) error {
	data, err := readIfPresent(ctx, store, zip.platformListName())
	if err != nil {
		return fmt.Errorf("%s: %w", zip.platformListName(), err)
	}
	got, want := parseOrEmpty[platformList](data).Archives[zip.Platform], zip.listed()
	if got.URL != want.URL || !slices.Equal(got.Hashes, want.Hashes) {
		return getter.Errorf(getter.ErrIntegrity, "%s does not list the zip file with its hashes", zip.platformListName())
	}
	data, err = readIfPresent(ctx, store, zip.versionListName())
	if err != nil {
		return fmt.Errorf("%s: %w", zip.versionListName(), err)
	}
	if _, found := parseOrEmpty[versionList](data).Versions[zip.Version]; !found {
		return getter.Errorf(getter.ErrIntegrity, "%s does not list the version", zip.versionListName())
	}
	return nil
}

// AddToLists makes the tools' lists name stored zip files of one provider. The lists keep
// what others have put there, and regain from the catalog what damage has cost them.
func AddToLists(ctx context.Context, store WritableStore, catalog Catalog, zips []ProviderZip) error {
	earlier := batch.Filter(catalog, func(zip ProviderZip) bool { return zip.Address == zips[0].Address })
	for _, ofVersion := range batch.GroupBy(zips, func(zip ProviderZip) string { return zip.Version }) {
		if err := addToPlatformList(ctx, store, earlier, ofVersion); err != nil {
			return err
		}
	}
	return updateJSON(ctx, store, zips[0].versionListName(), func(old []byte) (versionList, error) {
		list := parseOrEmpty[versionList](old)
		if list.Versions == nil {
			list.Versions = map[string]struct{}{}
		}
		for _, zip := range slices.Concat(earlier, zips) {
			list.Versions[zip.Version] = struct{}{}
		}
		return list, nil
	})
}

func addToPlatformList(ctx context.Context, store WritableStore, earlier, zips []ProviderZip) error {
	return updateJSON(ctx, store, zips[0].platformListName(), func(old []byte) (platformList, error) {
		list := parseOrEmpty[platformList](old)
		if list.Archives == nil {
			list.Archives = map[string]listedZip{}
		}
		for _, zip := range earlier {
			// An entry that is there may be newer than the catalog.
			if _, found := list.Archives[zip.Platform]; !found && zip.Version == zips[0].Version {
				list.Archives[zip.Platform] = zip.listed()
			}
		}
		for _, zip := range zips {
			list.Archives[zip.Platform] = zip.listed()
		}
		return list, nil
	})
}

// TidyProvider removes what killed seeders left of the provider with the given address.
func (d Directory) TidyProvider(address string) {
	dir := d.path(path.Join(ProviderDir, address))
	atomicfile.Tidy(d.path(CatalogName))
	atomicfile.TidyAll(dir, zipExt)
	atomicfile.TidyAll(dir, ".json")
}
