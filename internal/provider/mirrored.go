package provider

import (
	"slices"
	"strings"

	"github.com/modfetch/modfetch/internal/mirrorformat"
)

// Check returns nil if the lock has one of a package's hashes, and otherwise an error
// that says how to mend the lock.
func (r Request) Check(hashes []string) error {
	switch {
	case len(r.Hashes) == 0:
		return r.noHash()
	case !r.Has(hashes...):
		return r.mismatch(hashes[0])
	}
	return nil
}

// ListHashes returns a package's hashes as a mirror lists them.
func ListHashes(hashes Hashes) []string {
	list := []string{hashes.Files, hashes.Entries, hashes.Zip}
	slices.Sort(list)
	return slices.Compact(list)
}

// Listed returns the package as a mirror lists it.
func (p Package) Listed(hashes []string) mirrorformat.ProviderZip {
	return mirrorformat.ProviderZip{Address: p.Address(), Version: p.Version, Platform: p.Platform.String(), Hashes: hashes}
}

// PackageOf returns the package of an entry of a mirror's catalog.
func PackageOf(zip mirrorformat.ProviderZip) Package {
	address := strings.Split(zip.Address, "/")
	system, arch, _ := strings.Cut(zip.Platform, "_")
	return Package{Release{address[0], address[1], address[2], zip.Version}, Platform{system, arch}}
}
