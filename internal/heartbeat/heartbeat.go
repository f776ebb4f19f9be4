// Package heartbeat keeps the notes of package waiting for a holder that only works on
// the local disk, or whose downloads have a stall timeout of their own. Such a holder
// advances for as long as its process runs.
package heartbeat

import (
	"os"
	"sync"
	"time"

	"github.com/modfetch/modfetch/internal/waiting"
)

// interval is the time until the notes are written, and between two advances. Most locks
// are released sooner, and so cost no note.
const interval = 100 * time.Millisecond

// Start keeps a note at each path until stop is called, which removes them. The caller
// must hold the locks that they are for meanwhile.
func Start(paths ...string) (stop func()) {
	stopped := make(chan struct{})
	var beating sync.WaitGroup
	beating.Go(func() { beat(paths, stopped) })
	return sync.OnceFunc(func() {
		close(stopped)
		beating.Wait()
	})
}

func beat(paths []string, stopped <-chan struct{}) {
	ticker := time.NewTicker(interval)
	defer ticker.Stop()
	waitForTick := func() bool {
		select {
		case <-stopped:
			return false
		case <-ticker.C:
			return true
		}
	}
	if !waitForTick() {
		return
	}
	notes := write(paths)
	for waitForTick() {
		for _, note := range notes {
			note.Advance()
		}
	}
	for _, path := range paths {
		_ = os.Remove(path) // The next holder tries again.
	}
}

// write writes the notes. Where it can, it makes one a hard link to an earlier one, so
// that thousands advance with one write.
func write(paths []string) (notes []*waiting.Note) {
	var written string
	for _, path := range paths {
		if written == "" || os.Link(written, path) != nil {
			notes = append(notes, waiting.NewNote(path))
			written = path
		}
	}
	return notes
}
