package provider

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/modfetch/modfetch/dedup"
)

// linkIn returns where init keeps a package in its data directory.
func (p Package) linkIn(dataDir string) string {
	return filepath.Join(dataDir, "providers", p.Address(), p.dirName())
}

// LinkForInit makes the link to an installed provider that init would make in its data
// directory. init then hashes it less often, puts no link to the root in a plugin cache, and
// downloads nothing even if it does not look in [PluginsDir]. It works without the link too,
// so a failure is ignored.
func (f *Fetcher) LinkForInit(p *Placement, dataDir string) {
	link := p.entry.linkIn(dataDir)
	if p.Placed == "" || p.entry.isZip || f.session.Link == dedup.LinkCopy || !removeIfDangling(link) {
		return
	}
	if os.MkdirAll(filepath.Dir(link), 0o777) != nil {
		return
	}
	// A relative link survives a move of the workspace, but goes astray if the data directory is behind a link.
	relative, _ := filepath.Rel(filepath.Dir(link), p.Dest())
	if os.Symlink(relative, link) != nil || removeIfDangling(link) {
		_ = os.Symlink(p.Dest(), link)
	}
}

// removeIfDangling removes a link that leads nowhere, and reports whether nothing is at path now.
func removeIfDangling(path string) bool {
	if _, err := os.Stat(path); !errors.Is(err, fs.ErrNotExist) {
		return false
	}
	err := os.Remove(path)
	return err == nil || errors.Is(err, fs.ErrNotExist)
}
