package resolve

import (
	"github.com/modfetch/modfetch/getter"
	"github.com/modfetch/modfetch/internal/checksum"
	"github.com/modfetch/modfetch/internal/kind"
	"github.com/modfetch/modfetch/internal/listing"
	"github.com/modfetch/modfetch/internal/location"
	"github.com/modfetch/modfetch/internal/plan"
	"github.com/modfetch/modfetch/lock"
	"github.com/modfetch/modfetch/source"
	"github.com/modfetch/modfetch/warning"
)

// A Target is the package that holds a task's files: the task's own, or the one
// that a registry or other redirects lead to.
type Target struct {
	// Package has no subdirectory, and has its secrets.
	Package source.Source
	Mode    getter.Mode
	// Version is the one that the task's constraint led to.
	Version string
	// Pin is empty if the getter learns it only by fetching.
	Pin    getter.Pin
	Branch string
	// Redirects are the sources that servers have named on the way.
	Redirects []source.Source
	// Outage is set if Package is the lock's location. It says why the server that
	// names the location could not be asked.
	Outage error

	Warnings []warning.Warning
	Err      error

	// prefix is the subdirectory of Package that redirects have named. moduleDir is
	// the one that a registry has named in a package that is wanted whole.
	prefix, moduleDir string
	// found says that nobody need be asked any more.
	found bool
}

// Subdir returns the part of the target that a task wants.
func (t Target) Subdir(task plan.Task) string { return listing.Join(t.prefix, task.Wanted.Subdir()) }

// OwnVersion returns the version of Package itself. It is empty after a redirect, since
// Version is then that of a registry's module.
func (t Target) OwnVersion() string {
	if len(t.Redirects) > 0 {
		return ""
	}
	return t.Version
}

// Entry returns the lock entry of a task at this target, without its digest.
func (t Target) Entry(task plan.Task) lock.Entry {
	key := task.LockKey()
	return lock.Entry{
		Source: key.Source, Package: key.Package, Unpack: key.Unpack,
		Version: t.Version, Location: t.storedLocation(), Subdir: t.moduleDir, Branch: t.Branch, Pin: t.Pin,
	}
}

// Location returns the package with the subdirectory that redirects have named.
func (t Target) Location() source.Source {
	src, _ := t.Package.WithSubdir(t.prefix) // Each part of it came from a source.
	return src
}

// storedLocation returns what may be stored of where redirects have led, or "" if
// there were none.
func (t Target) storedLocation() string {
	if len(t.Redirects) == 0 {
		return ""
	}
	return location.Note(t.Location(), t.Version)
}

// StoredLocation returns the source that an entry's location names, if it may be
// followed.
func StoredLocation(entry lock.Entry) (source.Source, bool) {
	src, err := source.Parse(entry.Location)
	return src, err == nil && !kind.IsDownload(src) && checkRedirect(src) == nil
}

// checkRedirect refuses a source that only the user may name, and neither a server
// nor a stored file.
func checkRedirect(src source.Source) error {
	if src.IsLocal() || checksum.NamesLocalList(src) {
		return getter.Errorf(getter.ErrInvalid, "the server named a path on this machine as the source, which is never followed")
	}
	if src.UsesRemoteHelper() {
		return getter.WithHint(getter.Errorf(getter.ErrInvalid, "the server named an address for one of git's remote helpers, which only you may start"),
			"if you trust the server, ask for that address, and give it as the source")
	}
	return nil
}
