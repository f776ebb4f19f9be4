package terraform

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/modfetch/modfetch/dedup"
	"github.com/modfetch/modfetch/getter"
	"github.com/modfetch/modfetch/hint"
	"github.com/modfetch/modfetch/internal/atomicfile"
)

// prepare runs just before the root's packages are placed. It lets them replace what
// the tool installed.
func (r *root) prepare(ctx context.Context, force bool) {
	r.installed = readInstalledTree(r.modulesDir) // Downloads take long, so it may have changed.
	if version := r.installed.times.Version; version > timesVersion {
		r.warnf("%s has format version %d, from a newer modfetch, so packages that the tool installed are replaced only by force", timesName, version)
	}
	for _, c := range r.packages() {
		c.request.Force = force || r.installed.isReplaceable(c.key)
		if c.request.Force && !force {
			r.failCall(c, r.refuseToLoseWork(c.key))
		}
	}
	// A link is refused if the copy in its place was edited. That must stop the root now,
	// before any package is placed.
	for _, c := range r.linkedCalls() {
		if exists(c.link.dest) && !r.installed.isReplaceable(c.key) {
			r.failCall(c, r.makeLink(ctx, c, force))
		}
	}
}

// refuseToLoseWork returns an error if the tool's clone at key holds the user's work.
func (r *root) refuseToLoseWork(key string) error {
	work := r.installed.workIn(key)
	if work == "" {
		return nil
	}
	return hint.With(getter.Errorf(dedup.ErrRefused, "the clone %s has %s", filepath.Join(r.modulesDir, key), work),
		"move your changes elsewhere, or discard them with {}", hint.Force)
}

// commit makes the remaining links, records what was placed, and removes the packages
// that are no longer used. They go last, when no record leads to them.
func (r *root) commit(ctx context.Context, force bool) error {
	if !r.failed() {
		for _, c := range r.linkedCalls() {
			r.failCall(c, r.makeLink(ctx, c, force))
		}
	}
	if r.failed() {
		return r.writeManifest(ctx, r.recordsAfterFailure())
	}
	defer r.cleanUp(ctx, r.installed.times)
	records := r.records()
	if len(records) == 1 && !exists(r.modulesDir) {
		return nil
	}
	unused := r.unusedPackages()
	removing := slices.DeleteFunc(slices.Clone(unused), func(key string) bool {
		return !r.installed.isReplaceable(key) || r.installed.workIn(key) != ""
	})
	if len(removing) > 0 {
		if err := r.writeCopyTimes(ctx, removing); err != nil {
			return err
		}
	}
	if err := r.writeManifest(ctx, records); err != nil {
		return err
	}
	removals := make([]*dedup.Removal, len(unused))
	for i, key := range unused {
		removals[i] = &dedup.Removal{Dest: filepath.Join(r.modulesDir, key), Force: force || slices.Contains(removing, key)}
	}
	dedup.Remove(ctx, removals...)
	for i, key := range unused {
		switch err := removals[i].Err; {
		case errors.Is(err, dedup.ErrRefused):
			r.warnf("%s/%s is no longer used, but was edited, so it stays; a forced run removes it", r.mount, key)
		case err != nil:
			r.warnf("%s/%s is no longer used, but could not be removed: %v", r.mount, key, err)
		default:
			r.report.Removed = append(r.report.Removed, key)
			if warning := removals[i].Warning; warning != "" {
				r.warnf("%s", warning)
			}
			removing = slices.DeleteFunc(removing, func(other string) bool { return other == key })
		}
	}
	return r.writeCopyTimes(ctx, removing)
}

// cleanUp removes the records of packages that are gone, and what a killed run left
// where this one had nothing to place. Then it stamps the modules directory.
func (r *root) cleanUp(ctx context.Context, before copyTimes) {
	var gone []*dedup.Removal
	for key := range before.Copies {
		dest := filepath.Join(r.modulesDir, key)
		if filepath.IsLocal(key) && !exists(dest) {
			gone = append(gone, &dedup.Removal{Dest: dest})
		}
	}
	dedup.Remove(ctx, gone...) // The tree is correct even if this fails.
	// Placing a unit's source has tidied all around the root.
	isTidy := r.source() != nil && !exists(r.dataDir)
	if len(r.packages()) == 0 && !isTidy {
		dedup.Tidy(ctx, r.dataDir, r.modulesDir)
	}
	r.installed.times.stamp(r.modulesDir)
}

// recordsAfterFailure returns the old records, without those of any package or link
// that was replaced before the root failed.
func (r *root) recordsAfterFailure() []record {
	records := slices.Clone(r.installed.manifest.Modules)
	for _, c := range r.calls() {
		wasPlaced := c.result.Placed != "" && c.result.Placed != dedup.Kept
		if wasPlaced || c.link != nil && c.link.changed {
			records = slices.DeleteFunc(records, func(old record) bool { return old.Key == c.key || strings.HasPrefix(old.Key, c.key+".") })
		}
	}
	return records
}

func (r *root) writeManifest(ctx context.Context, records []record) error {
	name := filepath.Join(r.modulesDir, manifestName)
	if slices.Equal(records, r.installed.manifest.Modules) {
		atomicfile.Tidy(name)
		return nil
	}
	return writeJSON(ctx, name, manifest{Modules: records})
}

// unusedPackages returns the keys of the installed packages and links that no call
// needs. What neither modfetch nor the tool installed is left out.
func (r *root) unusedPackages() (keys []string) {
	// Where letter case is ignored, an entry may keep an older spelling of its key.
	spellings := map[string][]string{}
	for _, c := range slices.Concat(r.packages(), r.linkedCalls()) {
		spellings[strings.ToLower(c.key)] = append(spellings[strings.ToLower(c.key)], c.key)
	}
	entries, _ := os.ReadDir(r.modulesDir) // What cannot be listed cannot be removed.
	for _, entry := range entries {
		key := entry.Name()
		dest := filepath.Join(r.modulesDir, key)
		isUsed := slices.ContainsFunc(spellings[strings.ToLower(key)], func(used string) bool {
			return used == key || isSameEntry(filepath.Join(r.modulesDir, used), dest)
		})
		isPackage := key != manifestName && !strings.HasPrefix(key, ".")
		if isPackage && !isUsed && (r.installed.isReplaceable(key) || dedup.Placed(dest)) {
			keys = append(keys, key)
		}
	}
	return keys
}

func isSameEntry(a, b string) bool {
	// On an error the information is nil, and os.SameFile then reports false.
	first, _ := os.Lstat(a)
	second, _ := os.Lstat(b)
	return os.SameFile(first, second)
}
