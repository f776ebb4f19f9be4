package dedup

import (
	"context"
	"fmt"
	"maps"
	"os"
	"slices"

	"github.com/modfetch/modfetch/internal/disk"
	"github.com/modfetch/modfetch/internal/listing"
	"github.com/modfetch/modfetch/internal/parallel"
	"github.com/modfetch/modfetch/warning"
)

// unknownDetails is the digest of no snapshot. It marks files whose details are not known.
const unknownDetails Digest = listing.DetailedPrefix + "0000000000000000000000000000000000000000000000000000000000000000"

// build writes the new destination under a temporary name, unless the old one is
// up to date, and writes its record.
func (b *batch) build(ctx context.Context, j *job) (err error) {
	if j.isTrial() {
		return nil
	}
	if j.site != nil {
		return b.buildSite(ctx, j)
	}
	if j.shared != nil && j.shared.err != nil {
		return j.shared.err
	}
	if j.shared != nil && j.Module == nil {
		return b.buildLink(j)
	}
	if j.shared != nil && j.omitsDirOfCarried() {
		j.shared = nil
	}
	placed, recorded := j.wanted(), j.found.recorded
	upToDate := j.found.upToDate && wholeTree(j.Dest).hasDetails(placed, recorded)
	if j.shared != nil {
		placed.files = j.layout
		upToDate = j.found.intact && recorded.digest == placed.digest && sameEntries(recorded.files, j.layout)
	}
	if recorded != nil && !slices.Equal(recorded.overwritten, placed.overwritten) {
		upToDate = false // A file that is no longer overwritten must be restored.
	}
	if !upToDate {
		j.temp = j.state.tempPath()
		if placed, err = b.write(ctx, j, placed); err != nil {
			return err
		}
	} else if recorded != nil {
		if recorded.private == placed.private {
			return nil // The record is up to date too.
		}
		placed.files, placed.refs = recorded.files, recorded.refs
	}
	versions := []version{placed}
	if recorded != nil && !upToDate {
		versions = append(versions, *recorded)
	}
	if j.found.upToDate && !upToDate && slices.ContainsFunc(versions, func(v version) bool { return v.details != nil }) {
		// The files cannot tell the two apart, so until the swap the record claims neither.
		j.recordAfterSwap = &record{versions: []version{placed}}
		versions[0].digest = unknownDetails
	}
	// Written now, so that a full disk stops a group before any of it is replaced.
	return j.state.write(recordName(j.Dest), record{versions: versions})
}

func (b *batch) buildLink(j *job) error {
	name := j.Snapshot.Digest().Hex()
	if j.found.link != nil && j.found.link.text == joinUncleaned(j.route.prefix, name) {
		return nil
	}
	j.temp = j.state.tempPath()
	return b.store.link(j.route, name, j.temp)
}

// write creates a version at the job's temporary name, and returns what it wrote.
func (b *batch) write(ctx context.Context, j *job, v version) (_ version, err error) {
	w := writer{store: b.store, snapshot: j.Snapshot, perm: writable, replaces: j.found.old}
	if j.shared != nil {
		w.firstDirs = &b.firstDirs
	}
	switch {
	case j.Clone != nil:
		v, err = buildClone(ctx, j.Clone, j.temp, v)
	case j.File:
		err = w.unpackFile(ctx, j.temp)
	default:
		v.files, err = w.unpack(ctx, j.temp, v.files)
	}
	if err == nil {
		err = j.carry(v.files)
	}
	if err != nil {
		return v, err
	}
	if err := copyAccess(j.found.old, j.temp, v.details.Find(singleFilePath).HasMode); err != nil {
		j.warn(warning.AccessChanged, fmt.Sprintf("%s could not keep its owner or mode: %v", j.Dest, err))
	}
	if j.File {
		return v, setFileAttributes(j.temp, v.details) // After the owner, whose change clears a setuid bit.
	}
	return v, wholeTree(j.temp).sealDirs(v.details)
}

func sameEntries(a, b listing.Listing) bool {
	return slices.EqualFunc(a, b, func(a, b listing.Entry) bool { return a.Path == b.Path && a.Kind == b.Kind && a.Sum == b.Sum })
}

// replace swaps the new destination in, and sets the outcome.
func (b *batch) replace(ctx context.Context, j *job) error {
	if j.site != nil && !j.isTrial() {
		return b.updateSite(ctx, j)
	}
	if j.temp != "" {
		if err := b.store.swap(j.state, j.temp, j.Dest); err != nil {
			return err
		}
		if j.recordAfterSwap != nil {
			_ = j.state.write(recordName(j.Dest), *j.recordAfterSwap) // Without it, the next run places the files again.
		}
		if loss := j.found.lossWarning(j.Dest); loss != "" {
			j.warn(warning.FilesRemoved, loss)
		}
	}
	j.Shared = j.shared != nil
	sharedIsNew := j.Shared && j.shared.temp != "" && !j.shared.grows
	switch {
	case j.temp == "" && !sharedIsNew:
		j.Outcome = Kept
	case j.Shared:
		if !sameFile(j.linkPath(), j.shared.path()) {
			return fmt.Errorf("the link %s does not reach %s: a directory above them was moved meanwhile", j.linkPath(), j.shared.path())
		}
		if j.Module == nil {
			_ = os.Remove(j.state.path(recordName(j.Dest))) // It describes what the link replaced.
		}
		j.Outcome = Linked
	case j.Clone != nil:
		_ = os.Remove(siteBeside(j.Dest).record) // It may be left of a directory that was deleted.
		j.Outcome = Cloned
	default:
		j.Outcome = Copied
	}
	return nil
}

// removeTemps removes the old versions, and the new ones that were not swapped in.
func (b *batch) removeTemps() {
	var temps []string
	for _, j := range b.jobs {
		temps = append(temps, j.temp)
		temps = slices.AppendSeq(temps, maps.Values(j.staged))
		if j.found.link != nil && j.temp != "" {
			j.state.noteUnlinked(*j.found.link)
		}
	}
	for _, shared := range b.shared {
		temps = append(temps, shared.temp)
	}
	parallel.Each(disk.Workers(), temps, func(temp string) {
		_ = disk.RemoveAll(temp) // The next run tries again.
	})
}

func sameFile(a, b string) bool {
	infoA, _ := os.Stat(a) // On an error info is nil, and os.SameFile then reports false.
	infoB, _ := os.Stat(b)
	return os.SameFile(infoA, infoB)
}
