package dedup

import (
	"context"
	"fmt"
	"os"
	"runtime"
	"slices"

	"github.com/modfetch/modfetch/internal/listing"
	"github.com/modfetch/modfetch/internal/parallel"
)

// build makes the new destination under a temporary name, unless the old one
// will do.
func (b *batch) build(ctx context.Context, j *job) (err error) {
	if j.shared != nil && j.shared.err != nil {
		return j.shared.err
	}
	if j.shared != nil && j.Module == nil {
		return b.buildLink(j)
	}
	placed, known := j.wanted(), j.found.known
	right := j.found.right
	if j.shared != nil {
		placed.files = j.layout
		right = j.found.exact && known.digest == placed.digest && sameEntries(known.files, j.layout)
	}
	switch {
	case right && known != nil && known.private == placed.private:
		return nil
	case right && known != nil:
		placed.files, placed.refs = known.files, known.refs
	case right:
	default:
		j.temp = j.state.tempPath()
		if placed, err = b.write(ctx, j, placed); err != nil {
			return err
		}
	}
	versions := []version{placed}
	if known != nil && j.temp != "" {
		versions = append(versions, *known)
	}
	// Written now, so that a full disk stops a group before any of it is replaced.
	return j.state.write(recordName(j.Dest), record{versions: versions})
}

func (b *batch) buildLink(j *job) error {
	name := j.Snapshot.Digest().Hex()
	if j.found.link != nil && j.found.link.text == below(j.route.prefix, name) {
		return nil
	}
	j.temp = j.state.tempPath()
	return b.store.link(j.route, name, j.temp)
}

// write makes a version at the job's temporary name, and returns what it made.
func (b *batch) write(ctx context.Context, j *job, v version) (_ version, err error) {
	w := b.store.writer(j.Snapshot, writable)
	w.replaces = j.found.old
	if j.shared != nil {
		w.made = &b.made
	}
	switch {
	case j.Clone != nil:
		v, err = buildClone(ctx, j.Clone, j.temp, v)
	case j.File:
		err = w.unpackFile(ctx, j.temp)
	default:
		v.files, err = w.unpack(ctx, j.temp, v.files)
	}
	if err != nil {
		return v, err
	}
	if err := copyAccess(j.found.old, j.temp); err != nil {
		j.Warnings = append(j.Warnings, fmt.Sprintf("%s could not keep its owner or mode: %v", j.Dest, err))
	}
	return v, nil
}

func sameEntries(a, b listing.Listing) bool {
	return slices.EqualFunc(a, b, func(a, b listing.Entry) bool { return a.Path == b.Path && a.Kind == b.Kind && a.Sum == b.Sum })
}

// replace puts what was built in its place.
func (b *batch) replace(_ context.Context, j *job) error {
	if j.temp != "" {
		if err := b.store.swap(j.state, j.temp, j.Dest); err != nil {
			return err
		}
		j.Warnings = append(j.Warnings, j.found.lossWarnings(j.Dest)...)
	}
	j.Shared = j.shared != nil
	switch {
	case j.temp == "" && (j.shared == nil || j.shared.temp == ""):
		j.Outcome = Kept
	case j.shared != nil:
		if !sameFile(j.linkPath(), j.shared.path()) {
			return fmt.Errorf("the link %s does not reach %s: a directory above them was moved meanwhile", j.linkPath(), j.shared.path())
		}
		if j.Module == nil {
			_ = os.Remove(j.state.path(recordName(j.Dest))) // It describes what the link replaced.
		}
		j.Outcome = Linked
	case j.Clone != nil:
		j.Outcome = Cloned
	default:
		j.Outcome = Copied
	}
	return nil
}

// clean removes old versions, and what was built in vain.
func (b *batch) clean() {
	var temps []string
	for _, j := range b.jobs {
		temps = append(temps, j.temp)
	}
	for _, shared := range b.shared {
		temps = append(temps, shared.temp)
	}
	parallel.Each(runtime.GOMAXPROCS(0), temps, func(temp string) {
		_ = os.RemoveAll(temp) // The next run tries again.
	})
}

func sameFile(a, b string) bool {
	infoA, _ := os.Stat(a) // No information equals nothing.
	infoB, _ := os.Stat(b)
	return os.SameFile(infoA, infoB)
}
