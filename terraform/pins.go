package terraform

import (
	"errors"
	"slices"
	"strings"

	"github.com/modfetch/modfetch"
	"github.com/modfetch/modfetch/getter"
	"github.com/modfetch/modfetch/getter/registry"
	"github.com/modfetch/modfetch/lock"
	"github.com/modfetch/modfetch/source"
)

// pins holds what decides a root's versions, apart from its lock file's own entries.
type pins struct {
	// forBothTools is the lock file, with each entry of one public registry copied
	// under the other. So a root keeps its versions when it changes its tool.
	forBothTools *lock.File
	// copiedFrom maps the key of such a copy to that of its original.
	copiedFrom map[lock.Key]lock.Key
	// fromTool has the calls that keep the version which the tool installed.
	fromTool map[string]bool
	// alsoUpdated has the calls that share a lock entry with one that is updated.
	alsoUpdated map[string]bool
	// overrides are entries that an earlier walk has shown to be needed.
	overrides map[lock.Key]lock.Entry
}

func newPins(locked *lock.File) pins {
	p := pins{copiedFrom: map[lock.Key]lock.Key{}, fromTool: map[string]bool{}, alsoUpdated: map[string]bool{}, overrides: map[lock.Key]lock.Entry{}}
	otherHost := map[string]string{registry.TerraformHost: registry.OpenTofuHost, registry.OpenTofuHost: registry.TerraformHost}
	entries := locked.Entries()
	for _, entry := range locked.Entries() {
		host, module, _ := strings.Cut(entry.Source, "/")
		copied := entry
		copied.Source = otherHost[host] + "/" + module
		_, isLocked := locked.Find(copied.Key())
		if entry.Package && otherHost[host] != "" && !isLocked {
			entries = append(entries, copied)
			p.copiedFrom[copied.Key()] = entry.Key()
		}
	}
	p.forBothTools = lock.New(entries...)
	return p
}

// choosePin tells c's request which version to keep, or that it is to be updated.
func (w *rootWalk) choosePin(c *moduleCall) {
	updateAll := w.Update && len(w.Only) == 0
	c.request.Lock = w.locked
	c.request.Update = updateAll || w.pins.alsoUpdated[c.key] || w.isPicked(c)

	key, err := c.request.LockKey()
	if err != nil {
		return // The pipeline reports it.
	}
	if _, locked := w.locked.Find(key); locked || c.request.Update {
		return
	}
	if entry, ok := w.pins.overrides[key]; ok {
		c.request.Lock = lock.New(entry)
		return
	}
	src, _ := source.Parse(key.Source) // A normal form parses.
	// Only the lock file itself can tell the pipeline that an entry is stale.
	if src.Getter() == "registry" && !slices.Contains(w.locked.Repairs().Stale, key) {
		c.request.Lock = w.pins.forBothTools
	}
	// A frozen run must judge the lock file alone, whatever is installed.
	_, isCopied := w.pins.copiedFrom[key]
	if isCopied || w.frozen || w.purpose == toInspect {
		return
	}
	// The units of a stack may have installed several versions for one entry.
	if w.stack != nil || c == w.source() {
		return
	}
	if entry, ok := w.installed.toolsEntry(c, src); ok {
		w.pins.fromTool[c.key] = true
		c.request.Lock = lock.New(withLockedFiles(entry, w.pins.forBothTools, src))
	}
}

// isPicked reports whether Options.Only names c, or its source.
func (w *rootWalk) isPicked(c *moduleCall) bool {
	if len(w.only) == 0 {
		return false
	}
	request := w.requestAsWritten(c)
	return w.only.PickCall(c.key, &request)
}

// requestAsWritten gives the request for a unit's source its subdirectory back.
func (r *root) requestAsWritten(c *moduleCall) modfetch.Request {
	request := *c.request
	if c == r.source() {
		location, _ := r.unit.Locate() // The unit has been opened.
		request.Subdir = location.Subdir
	}
	return request
}

// withLockedFiles completes an entry that names only a registry module's version,
// if the lock file has that version under another constraint.
func withLockedFiles(wanted lock.Entry, locked *lock.File, src source.Source) lock.Entry {
	if wanted.Version == "" {
		return wanted
	}
	module := src.WithParam("version", "").String()
	for _, entry := range locked.Entries() {
		name, _, _ := strings.Cut(entry.Source, "?")
		if entry.Package && name == module && entry.Version == wanted.Version {
			entry.Source = wanted.Source
			return entry
		}
	}
	return wanted
}

// revisePins changes the pins that a walk has shown to be wrong. It reports whether
// there were any, and so whether the root must be walked again.
func (r *root) revisePins(frozen bool, updated map[updatedKey]bool) bool {
	if r.failed() {
		return !frozen && r.dropCopiedDigests()
	}
	widened := r.widenUpdate(updated)
	unified := r.unifyInstalledVersions()
	return widened || unified
}

// An updatedKey names an entry of one lock file.
type updatedKey struct {
	file *lock.File
	lock.Key
}

func updatedKeys(roots []*root) map[updatedKey]bool {
	updated := map[updatedKey]bool{}
	for _, r := range roots {
		for _, c := range r.pinnedCalls() {
			if c.request.Update {
				updated[updatedKey{r.locked, c.result.Entry.Key()}] = true
			}
		}
		for _, definition := range r.definitions() {
			if definition.Request.Update {
				updated[updatedKey{r.locked, definition.Result.Entry.Key()}] = true
			}
		}
	}
	return updated
}

// widenUpdate makes calls move together if they share a lock entry. Otherwise one would
// be left with files that the lock does not describe. It reports whether any must.
func (r *root) widenUpdate(updated map[updatedKey]bool) (changed bool) {
	for _, c := range r.pinnedCalls() {
		if !c.request.Update && updated[updatedKey{r.locked, c.result.Entry.Key()}] {
			r.pins.alsoUpdated[c.key], changed = true, true
		}
	}
	return changed
}

// dropCopiedDigests keeps only the version of an entry that was copied from the other
// registry, if this one has other files for it. It reports whether there is such an entry.
func (r *root) dropCopiedDigests() (changed bool) {
	for _, c := range r.packages() {
		key, err := c.request.LockKey()
		original, isCopied := r.pins.copiedFrom[key]
		_, overridden := r.pins.overrides[key]
		if err != nil || !isCopied || overridden || !errors.Is(c.result.Err, getter.ErrIntegrity) {
			continue
		}
		entry, _ := r.locked.Find(original)
		r.pins.overrides[key] = lock.Entry{Source: key.Source, Package: true, Version: entry.Version}
		r.warnf("%s stays at %s, but its registry does not supply the files that were locked for %s", key.Source, entry.Version, original.Source)
		changed = true
	}
	return changed
}
