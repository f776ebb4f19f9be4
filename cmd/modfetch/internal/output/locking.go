package output

import (
	"fmt"
	"strings"

	"github.com/modfetch/modfetch/lock"
)

// AddPlannedLock adds what would happen to the lock file in dir.
func (r *Report) AddPlannedLock(dir string, old, next *lock.File) {
	changes := lock.Diff(old, next)
	r.AddLock(dir, changes, false)
	r.Locks[len(r.Locks)-1].WouldWrite = len(changes) > 0 || old.Repairs().Needed()
}

// SummarizeLocking adds the summary of lock, which also names each entry that it adds.
func (r *Report) SummarizeLocking(updating bool) {
	changed := 0
	for i, file := range r.Locks {
		r.Locks[i].showAdded = true
		if file.Written || file.WouldWrite {
			changed++
		}
	}
	verb := "written"
	if r.DryRun {
		verb = "would be written"
	}
	r.setSummaryLine("%s in %s: %s %s", countDirs(len(r.Locks)), r.elapsed(), count(changed, "lock file"), verb)
	if updating && !r.movedAPin() {
		r.summaryLine += "; no pin moved"
	}
}

func writeAdded(out *strings.Builder, entry Entry) {
	fmt.Fprintf(out, "added   %s\n", printable(withPin(entry.Source, entry)))
}
