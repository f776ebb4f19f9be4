package terraform

import (
	"errors"
	"fmt"
	"strings"

	"github.com/modfetch/modfetch/getter"
	"github.com/modfetch/modfetch/getter/registry"
	"github.com/modfetch/modfetch/lock"
	"github.com/modfetch/modfetch/source"
)

// pins holds what keeps a root's versions from moving where its lock file has no
// entry: the entries made for the other tool, and the tree that a tool installed.
type pins struct {
	// withTwins is the lock file, with each entry of one public registry also under
	// the other. twins maps those to the entries that they were made from.
	withTwins *lock.File
	twins     map[lock.Key]lock.Key
	// installed is the tool's tree, and adopted what each call takes from it.
	installed *installedTree
	adopted   map[string]lock.Entry
	// agreed overrides all else, once a walk has shown that it must.
	agreed map[lock.Key]lock.Entry
}

// pin tells n's request which version to keep, or that it is to be updated.
func (b *branch) pin(n *node) {
	if b.pins == nil {
		b.pins = &pins{adopted: map[string]lock.Entry{}, agreed: map[lock.Key]lock.Entry{}, installed: readInstalledTree(b.modulesDir)}
		b.pins.withTwins, b.pins.twins = addTwins(b.locked)
	}
	n.request.Update = b.Update && len(b.Only) == 0 || b.moving[n.key] || anyCovers(b.Only, n.key)
	n.request.Lock = b.locked

	key, err := n.request.LockKey()
	if err != nil {
		return // The pipeline reports it.
	}
	if _, locked := b.locked.Find(key); locked || n.request.Update {
		return
	}
	if entry, ok := b.pins.agreed[key]; ok {
		n.request.Lock = lock.New(entry)
		return
	}
	src, _ := source.Parse(key.Source) // A normal form parses.
	if src.Getter() == "registry" {
		n.request.Lock = b.pins.withTwins
	}
	if _, isTwin := b.pins.twins[key]; isTwin || !b.installing {
		return
	}
	if entry, ok := b.pins.installed.entryFor(n, src); ok {
		entry = withLockedFiles(entry, b.pins.withTwins, src)
		b.pins.adopted[n.key], n.request.Lock = entry, lock.New(entry)
	}
}

// addTwins lets a root keep its versions when it changes its tool, and so its
// default registry.
func addTwins(locked *lock.File) (*lock.File, map[lock.Key]lock.Key) {
	otherHost := map[string]string{registry.TerraformHost: registry.OpenTofuHost, registry.OpenTofuHost: registry.TerraformHost}
	entries := locked.Entries()
	twins := map[lock.Key]lock.Key{}
	for _, entry := range locked.Entries() {
		host, module, _ := strings.Cut(entry.Source, "/")
		if !entry.Package || otherHost[host] == "" {
			continue
		}
		twin := entry
		twin.Source = otherHost[host] + "/" + module
		if _, exists := locked.Find(twin.Key()); !exists {
			entries = append(entries, twin)
			twins[twin.Key()] = entry.Key()
		}
	}
	if len(twins) == 0 {
		return locked, nil
	}
	return lock.New(entries...), twins
}

// withLockedFiles completes an entry that names only a registry module's version,
// if the lock file has that version under another constraint.
func withLockedFiles(wanted lock.Entry, locked *lock.File, src source.Source) lock.Entry {
	if wanted.Version == "" {
		return wanted
	}
	module := src.WithParam("version", "").String()
	for _, entry := range locked.Entries() {
		if name, _, _ := strings.Cut(entry.Source, "?"); entry.Package && name == module && entry.Version == wanted.Version {
			entry.Source = wanted.Source
			return entry
		}
	}
	return wanted
}

// mustWalkAgain reports whether a walk has shown that some call needs another pin.
func (r *root) mustWalkAgain(frozen bool) bool {
	if r.pins == nil {
		return false // It calls no package.
	}
	if r.failed() {
		return !frozen && r.loosenTwins()
	}
	widened := r.widenUpdate()
	agreed := r.agreeOnInstalled()
	return widened || agreed
}

// widenUpdate makes calls move together if they share a lock entry, or one would
// be left with files that the lock does not describe. It reports whether any must.
func (r *root) widenUpdate() (again bool) {
	updated := map[lock.Key]bool{}
	packages := r.packages()
	for _, n := range packages {
		updated[n.result.Entry.Key()] = updated[n.result.Entry.Key()] || n.request.Update
	}
	for _, n := range packages {
		if !n.request.Update && updated[n.result.Entry.Key()] {
			r.moving[n.key], again = true, true
		}
	}
	return again
}

// loosenTwins keeps only the version of a twin whose own registry has other files
// for it. It reports whether there is such a twin.
func (r *root) loosenTwins() (again bool) {
	for _, n := range r.packages() {
		key, err := n.request.LockKey()
		if err != nil || !errors.Is(n.result.Err, getter.ErrIntegrity) {
			continue
		}
		original, isTwin := r.pins.twins[key]
		if _, loosened := r.pins.agreed[key]; !isTwin || loosened {
			continue
		}
		entry, _ := r.locked.Find(original)
		r.pins.agreed[key] = lock.Entry{Source: key.Source, Package: true, Version: entry.Version}
		r.report.Warnings = append(r.report.Warnings,
			fmt.Sprintf("%s stays at %s, but its registry does not supply the files that were locked for %s", key.Source, entry.Version, original.Source))
		again = true
	}
	return again
}
