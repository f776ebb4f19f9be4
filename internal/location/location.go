// Package location decides what may be kept of an address that a registry or a
// redirect has named.
//
// A server may make such an address for one download, and any part of it may be
// the credential. So the address of an archive or an object is neither stored nor
// printed, and that of a repository is stored without the server's parameters.
package location

import (
	"github.com/modfetch/modfetch/internal/kind"
	"github.com/modfetch/modfetch/source"
)

// withheld stands for a location that is not stored. It tells a later run that the
// source redirects. A registry module needs no such note, since its version says so.
const withheld = "withheld"

// Note returns what an entry may store of the location src. version is the
// entry's, which is empty unless a registry named src.
func Note(src source.Source, version string) string {
	switch {
	case kind.IsDownload(src) && version != "":
		return ""
	case kind.IsDownload(src):
		return withheld
	case kind.IsRepository(src):
		for name := range src.URL().Query() {
			if name != "ref" && name != "depth" && name != "rev" {
				src = src.WithParam(name, "")
			}
		}
	}
	return src.String()
}

// Clean returns what may stay of a stored location. Version 1 of the lock file,
// the cache and the mirror may hold any address.
func Clean(stored, version string) string {
	src, err := source.Parse(stored)
	if err != nil || src.IsLocal() {
		return stored // Such a location is never followed, so it can stay.
	}
	return Note(src, version)
}

// Stated returns a stored location, or "" if it is withheld.
func Stated(stored string) string {
	if stored == withheld {
		return ""
	}
	return stored
}
