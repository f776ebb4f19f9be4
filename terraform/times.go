package terraform

import (
	"context"
	"encoding/json"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/modfetch/modfetch/dedup"
	"github.com/modfetch/modfetch/internal/atomicfile"
)

const (
	// timesName is beside modules.json. The tools leave it alone.
	timesName    = ".modfetch-times.json"
	timesVersion = 1
	// timesPerCopy is how many modification times are kept for each copy.
	timesPerCopy = 6
)

// copyTimes tell a copy that the user edited, which must not be lost, from one that
// the tool deleted and downloaded again, which may be replaced. Both differ from
// what was placed. But a download changes the modification time of the modules
// directory and of everything in the copy, and an edit changes few of them.
type copyTimes struct {
	Version int `json:"version"`
	// Stamp is the Unix time, in seconds, that this file and the modules directory
	// were given as their modification time.
	Stamp int64 `json:"stamp,omitempty"`
	// Copies maps a call's key to names in its copy, and those to Unix times in
	// nanoseconds.
	Copies map[string]map[string]int64 `json:"copies"`
	// Removing has the keys of the tool's packages that are being removed. If the run
	// is killed, nothing else says any more that they were the tool's.
	Removing []string `json:"doomed,omitempty"`

	// noneReplaced says that no package was added or replaced since the stamp.
	noneReplaced bool
	// timesLost says that the tree was copied without its times, so they prove nothing.
	timesLost bool
}

// readCopyTimes returns no times for a file that is missing or damaged.
func readCopyTimes(modulesDir string) copyTimes {
	var t copyTimes
	name := filepath.Join(modulesDir, timesName)
	data, _ := os.ReadFile(name) // Without data, Unmarshal fails.
	if json.Unmarshal(data, &t) != nil && t.Version <= timesVersion {
		return copyTimes{}
	}
	if t.Stamp != 0 {
		t.noneReplaced, t.timesLost = t.isStamped(modulesDir), !t.isStamped(name)
	}
	return t
}

// writeCopyTimes stores the times of the copies that are now installed, if they changed.
func (r *root) writeCopyTimes(ctx context.Context, removing []string) error {
	old := r.installed.times
	next := copyTimes{Version: timesVersion, Removing: slices.Clone(removing), Copies: map[string]map[string]int64{}}
	for key, times := range old.Copies {
		// An edited copy stays after its call is gone, and is still the user's.
		if !old.isOwnCopy(r.modulesDir, key) {
			continue
		}
		if dest := filepath.Join(r.modulesDir, key); !anyTimeMatches(dest, times) {
			times = sampleTimes(dest)
		}
		next.Copies[key] = times
	}
	for _, c := range r.packages() {
		isCurrent := next.Copies[c.key] != nil && c.result.Placed == dedup.Kept
		if !isCurrent && !isLink(c.request.Dest) {
			next.Copies[c.key] = sampleTimes(c.request.Dest)
		}
	}
	name := filepath.Join(r.modulesDir, timesName)
	unchanged := maps.EqualFunc(next.Copies, old.Copies, maps.Equal) && slices.Equal(removing, old.Removing) && !old.timesLost
	if unchanged || old.Version > timesVersion {
		atomicfile.Tidy(name)
		return nil
	}
	// The stamp is in the past, so that any later change differs from it. It is even,
	// because some file systems count in steps of two seconds.
	next.Stamp = (time.Now().Unix() - 2) &^ 1
	r.installed.times = next
	defer next.stamp(name)
	return writeJSON(ctx, name, next)
}

func (t copyTimes) isStamped(name string) bool {
	info, err := os.Stat(name)
	return err == nil && info.ModTime().Equal(time.Unix(t.Stamp, 0))
}

// stamp may fail: the copies' own times decide then, or a copy is taken for edited.
func (t copyTimes) stamp(name string) {
	if t.Stamp != 0 && !t.isStamped(name) {
		_ = os.Chtimes(name, time.Time{}, time.Unix(t.Stamp, 0))
	}
}

// isOwnCopy reports whether the directory of key may be the copy that modfetch placed.
func (t copyTimes) isOwnCopy(modulesDir, key string) bool {
	times, known := t.Copies[key]
	dest := filepath.Join(modulesDir, key)
	if !known || !filepath.IsLocal(key) || !exists(dest) || isLink(dest) {
		return false
	}
	return t.noneReplaced || t.timesLost || anyTimeMatches(dest, times)
}

func sampleTimes(dest string) map[string]int64 {
	names := []string{"."}
	entries, _ := os.ReadDir(dest) // The directory's own time is enough.
	for _, entry := range entries[:min(len(entries), timesPerCopy-1)] {
		names = append(names, entry.Name())
	}
	times := map[string]int64{}
	for _, name := range names {
		if info, err := os.Lstat(filepath.Join(dest, name)); err == nil {
			times[name] = info.ModTime().UnixNano()
		}
	}
	return times
}

func anyTimeMatches(dest string, times map[string]int64) bool {
	for name, nanoseconds := range times {
		stored := time.Unix(0, nanoseconds)
		info, err := os.Lstat(filepath.Join(dest, name))
		// An archive of the workspace keeps only whole seconds.
		if err == nil && (info.ModTime().Equal(stored) || info.ModTime().Equal(stored.Truncate(time.Second))) {
			return true
		}
	}
	return false
}
