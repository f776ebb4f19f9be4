package terraform

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/modfetch/modfetch/dedup"
	"github.com/modfetch/modfetch/internal/atomicfile"
)

// A tree is a root's modules directory, as it was before the run.
type tree struct {
	*root
	force    bool
	manifest manifest
	marks    marks
}

// prepare lets the run take over what the tool installed.
func (t *tree) prepare() {
	t.manifest, t.marks = readManifest(t.modulesDir), readMarks(t.modulesDir)
	if t.marks.Version > marksVersion {
		t.warnf("%s has format version %d, from a newer modfetch, so packages that the tool installed need --force", marksName, t.marks.Version)
	}
	for _, n := range t.packages() {
		n.request.Force = t.force || t.installedByTool(n.key)
	}
}

func (t *tree) installedByTool(key string) bool {
	dest := filepath.Join(t.modulesDir, key)
	_, recorded := t.manifest.find(key)
	if t.marks.Version > marksVersion || (!recorded || !t.manifest.byTool) && !slices.Contains(t.marks.Doomed, key) {
		return false
	}
	if isLink(dest) {
		// The tool links to a source that is an absolute path.
		return !dedup.Placed(dest)
	}
	return !t.marks.claims(t.modulesDir, key)
}

func (t *tree) warnf(format string, args ...any) {
	t.report.Warnings = append(t.report.Warnings, fmt.Sprintf(format, args...))
}

// commit records what was placed. Packages that are called no more go only
// after no record leads to them.
func (t *tree) commit(ctx context.Context) error {
	if t.failed() {
		return t.writeManifest(ctx, t.survivors())
	}
	records := t.records()
	defer func(before marks) {
		t.sweep(ctx, before)
		t.marks.stamp(t.modulesDir)
	}(t.marks)
	if len(records) == 1 && !exists(t.modulesDir) {
		return nil
	}
	stale, doomed := t.stale()
	if len(doomed) > 0 {
		if err := t.writeMarks(ctx, doomed); err != nil {
			return err
		}
	}
	if err := t.writeManifest(ctx, records); err != nil {
		return err
	}
	removals := make([]*dedup.Removal, len(stale))
	for i, key := range stale {
		removals[i] = &dedup.Removal{Dest: filepath.Join(t.modulesDir, key), Force: t.force || slices.Contains(doomed, key)}
	}
	dedup.Remove(ctx, removals...)
	for i, key := range stale {
		switch err := removals[i].Err; {
		case errors.Is(err, dedup.ErrRefused):
			t.warnf("%s/%s is called no more, but was edited, so it stays; --force removes it", t.mount, key)
		case err != nil:
			t.warnf("%s/%s is called no more, but could not be removed: %v", t.mount, key, err)
		default:
			t.report.Removed = append(t.report.Removed, key)
			t.report.Warnings = append(t.report.Warnings, removals[i].Warnings...)
			doomed = slices.DeleteFunc(doomed, func(other string) bool { return other == key })
		}
	}
	return t.writeMarks(ctx, doomed)
}

// sweep clears what a killed run left where this one had nothing to place, and
// the records of packages that are gone.
func (t *tree) sweep(ctx context.Context, before marks) {
	var gone []*dedup.Removal
	for key := range before.Copies {
		if dest := filepath.Join(t.modulesDir, key); filepath.IsLocal(key) && !exists(dest) {
			gone = append(gone, &dedup.Removal{Dest: dest})
		}
	}
	dedup.Remove(ctx, gone...) // The tree is sound whatever comes of it.
	if len(t.packages()) == 0 {
		dedup.Tidy(ctx, t.dataDir, t.modulesDir)
	}
}

// survivors returns the old records that are still true after a failure. That
// is all of them, unless the disk failed between two renames.
func (t *tree) survivors() []record {
	records := slices.Clone(t.manifest.Modules)
	for _, n := range t.packages() {
		if n.result.Placed != "" && n.result.Placed != dedup.Kept {
			records = slices.DeleteFunc(records, func(r record) bool { return r.Key == n.key || strings.HasPrefix(r.Key, n.key+".") })
		}
	}
	return records
}

func (t *tree) writeManifest(ctx context.Context, records []record) error {
	name := filepath.Join(t.modulesDir, manifestName)
	if slices.Equal(records, t.manifest.Modules) {
		atomicfile.Tidy(name)
		return nil
	}
	return writeJSON(ctx, name, manifest{Modules: records})
}

func (t *tree) writeMarks(ctx context.Context, doomed []string) error {
	next := marks{Version: marksVersion, Doomed: slices.Clone(doomed), Copies: map[string]map[string]int64{}}
	for key, times := range t.marks.Copies {
		// An edited copy stays after its call is gone, and is still the user's.
		if !t.marks.claims(t.modulesDir, key) {
			continue
		}
		if dest := filepath.Join(t.modulesDir, key); !stillMarked(dest, times) {
			times = markCopy(dest)
		}
		next.Copies[key] = times
	}
	for _, n := range t.packages() {
		if _, marked := next.Copies[n.key]; (!marked || n.result.Placed != dedup.Kept) && !isLink(n.request.Dest) {
			next.Copies[n.key] = markCopy(n.request.Dest)
		}
	}
	name := filepath.Join(t.modulesDir, marksName)
	same := maps.EqualFunc(next.Copies, t.marks.Copies, maps.Equal) && slices.Equal(doomed, t.marks.Doomed) && !t.marks.retimed
	if t.marks.Version > marksVersion || same {
		atomicfile.Tidy(name)
		return nil
	}
	next.Stamp = newStamp()
	t.marks = next
	defer next.stamp(name)
	return writeJSON(ctx, name, next)
}

// stale returns the packages that no call needs. What neither modfetch nor the
// tool installed is left alone.
// Those that the tool installed are also returned as doomed.
func (t *tree) stale() (keys, doomed []string) {
	wanted := map[string][]string{}
	for _, n := range t.packages() {
		wanted[strings.ToLower(n.key)] = append(wanted[strings.ToLower(n.key)], n.key)
	}
	entries, _ := os.ReadDir(t.modulesDir) // What cannot be listed cannot be removed.
	for _, entry := range entries {
		key := entry.Name()
		// Where letter case is ignored, an entry may keep an older spelling.
		isWanted := func(other string) bool { return other == key || t.sameEntry(other, key) }
		if key == manifestName || strings.HasPrefix(key, ".") || slices.ContainsFunc(wanted[strings.ToLower(key)], isWanted) {
			continue
		}
		if t.installedByTool(key) {
			keys, doomed = append(keys, key), append(doomed, key)
		} else if dedup.Placed(filepath.Join(t.modulesDir, key)) {
			keys = append(keys, key)
		}
	}
	return keys, doomed
}

func (t *tree) sameEntry(a, b string) bool {
	first, err := os.Lstat(filepath.Join(t.modulesDir, a))
	if err != nil {
		return false
	}
	second, err := os.Lstat(filepath.Join(t.modulesDir, b))
	return err == nil && os.SameFile(first, second)
}
