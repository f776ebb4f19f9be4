package mirrorformat

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"
	"strings"

	"github.com/modfetch/modfetch/getter"
)

const (
	// CatalogName is the path of the list of a mirror's providers, which no store can list
	// by itself. It is outside ProviderDir, where the tools expect only their own layout.
	CatalogName = "modfetch-providers.json"
	// ProviderDir is at once a filesystem_mirror and a static network_mirror.
	ProviderDir = "providers"

	catalogVersion = 1
	zipExt         = ".zip"
)

// A ProviderZip is one version of a provider for one platform.
type ProviderZip struct {
	// Address is HOST/NAMESPACE/TYPE, and Platform is OS_ARCH.
	Address  string `json:"address"`
	Version  string `json:"version"`
	Platform string `json:"platform"`
	// Hashes are all that a lock file may have for it, sorted.
	Hashes []string `json:"hashes"`
}

// Compare orders zip files by their names, whatever their hashes.
func (z ProviderZip) Compare(other ProviderZip) int {
	return cmp.Or(cmp.Compare(z.Address, other.Address), cmp.Compare(z.Version, other.Version), cmp.Compare(z.Platform, other.Platform))
}

// isValid reports whether its files are in the provider's own directory.
func (z ProviderZip) isValid() bool {
	hasThreeParts := strings.Count(z.Address, "/") == 2 && fs.ValidPath(z.Address) && !strings.Contains(z.Address, `\`)
	return hasThreeParts && z.Version != "" && strings.Contains(z.Platform, "_") && !strings.ContainsAny(z.Version+z.Platform, `/\`)
}

// A Catalog is the provider zip files of a mirror, in the order of [ProviderZip.Compare].
type Catalog []ProviderZip

// Hashes returns those that the catalog lists under a zip file's name, or nil.
func (c Catalog) Hashes(zip ProviderZip) []string {
	if i, found := slices.BinarySearchFunc(c, zip, ProviderZip.Compare); found {
		return c[i].Hashes
	}
	return nil
}

// with returns the catalog with zips added, in the place of any with the same names.
func (c Catalog) with(zips []ProviderZip) Catalog {
	all := append(append(Catalog{}, zips...), c...)
	slices.SortStableFunc(all, ProviderZip.Compare)
	return slices.CompactFunc(all, func(a, b ProviderZip) bool { return a.Compare(b) == 0 })
}

func (c Catalog) checksum() string {
	sum := newChecksum()
	for _, zip := range c {
		sum.addFields(zip.Address, zip.Version, zip.Platform, strings.Join(zip.Hashes, " "))
	}
	return sum.finish(nil)
}

type catalogFile struct {
	Version   int     `json:"version"`
	Checksum  string  `json:"checksum"`
	Providers Catalog `json:"providers"`
}

// IsDamaged reports whether err is about a stored file that a seed may replace.
func IsDamaged(err error) bool { return errors.Is(err, errDamaged) }

// ReadCatalog returns the providers of a mirror. There are none if it has no catalog.
func ReadCatalog(ctx context.Context, store Store) (catalog Catalog, err error) {
	data, err := readIfPresent(ctx, store, CatalogName)
	if err == nil {
		catalog, err = decodeCatalog(data)
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", CatalogName, err)
	}
	return catalog, nil
}

func decodeCatalog(data []byte) (Catalog, error) {
	if data == nil {
		return nil, nil
	}
	var file catalogFile
	// A field of another type does not keep the version from being read.
	err := json.Unmarshal(data, &file)
	switch {
	case file.Version > catalogVersion:
		err = getter.Errorf(getter.ErrInvalid, "it has format %d, and this modfetch reads only format %d", file.Version, catalogVersion)
		return nil, getter.WithHint(err, "upgrade modfetch")
	case err != nil:
		return nil, damaged(err)
	case file.Version != catalogVersion || file.Checksum != file.Providers.checksum():
		return nil, damaged(errors.New("it does not match its checksum"))
	case slices.ContainsFunc(file.Providers, func(zip ProviderZip) bool { return !zip.isValid() }):
		return nil, damaged(errors.New("it names a provider that cannot exist"))
	}
	return file.Providers.with(nil), nil
}

// AddToCatalog lists zip files that [AddToLists] has listed. It replaces a damaged catalog.
func AddToCatalog(ctx context.Context, store WritableStore, zips []ProviderZip) error {
	return updateJSON(ctx, store, CatalogName, func(old []byte) (catalogFile, error) {
		catalog, err := decodeCatalog(old)
		if err != nil && !IsDamaged(err) {
			return catalogFile{}, err
		}
		catalog = catalog.with(zips)
		return catalogFile{catalogVersion, catalog.checksum(), catalog}, nil
	})
}

// readIfPresent returns a small file, or nil if there is none.
func readIfPresent(ctx context.Context, store Store, name string) ([]byte, error) {
	file, err := store.Open(ctx, name)
	if MayBeMissing(err) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return readBounded(file)
}

// readBounded cuts a file off where no seeder would have, which makes it a damaged one.
func readBounded(file io.Reader) ([]byte, error) {
	if file == nil {
		return nil, nil
	}
	return io.ReadAll(io.LimitReader(file, MaxIndexSize))
}

// updateJSON replaces a file with what edit makes of it. old is nil if there is no file. If
// that changes nothing, it writes nothing and takes no lock.
func updateJSON[T any](ctx context.Context, store WritableStore, name string, edit func(old []byte) (T, error)) error {
	changed := func(old []byte, err error) ([]byte, error) {
		if err != nil {
			return nil, err
		}
		value, err := edit(old)
		if err != nil {
			return nil, err
		}
		data, err := json.MarshalIndent(value, "", "  ")
		data = append(data, '\n')
		switch {
		case err != nil || slices.Equal(data, old):
			return nil, err
		case len(data) > MaxIndexSize:
			return nil, getter.WithHint(getter.Errorf(getter.ErrLimit, "it would be past the limit of %d MiB", MaxIndexSize>>20),
				"seed a new mirror from the lock files that are still in use")
		}
		return data, nil
	}
	data, err := changed(readIfPresent(ctx, store, name))
	if data != nil {
		err = store.Swap(ctx, name, func(old io.Reader) ([]byte, error) { return changed(readBounded(old)) })
	}
	if err != nil {
		return fmt.Errorf("writing %s: %w", name, err)
	}
	return nil
}
