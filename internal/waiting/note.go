package waiting

import (
	"fmt"
	"io"
	"os"
	"sync"
	"time"

	"github.com/modfetch/modfetch/internal/disk"
)

const (
	// noteFormat is the whole of a note: the format's version, the holder's process id,
	// user id and host, and how often it has advanced. The count has a fixed width, so
	// that a note can be rewritten in place.
	noteFormat = "holder1 %d %d %q %12d\n"
	// maxNoteSize bounds what is read of a note.
	maxNoteSize = 512
	// noteInterval is the least time between two writes of a note.
	noteInterval = 50 * time.Millisecond
	// unknownHolder stands for a holder that keeps no note, such as an earlier release.
	unknownHolder = "another process"
)

// A Note tells waiters who holds a lock, and whether it advances. It is only advice, so
// a failure to write it is ignored. It is safe for concurrent use.
type Note struct {
	path, host string

	mu        sync.Mutex
	advances  int64
	writtenAt time.Time
}

// NewNote writes the note at path. The caller must hold the lock that it is for.
func NewNote(path string) *Note {
	n := &Note{path: path}
	n.host, _ = os.Hostname()
	_ = disk.WriteAnew(path, n.text())
	return n
}

func (n *Note) text() []byte {
	return fmt.Appendf(nil, noteFormat, os.Getpid(), os.Getuid(), n.host, n.advances)
}

// Advance says that the holder has made progress.
func (n *Note) Advance() {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.path == "" || time.Since(n.writtenAt) < noteInterval {
		return
	}
	n.advances++
	n.writtenAt = time.Now()
	if file, err := os.OpenFile(n.path, os.O_WRONLY, 0); err == nil {
		_, _ = file.Write(n.text())
		_ = file.Close()
	}
}

// Remove removes the note. The caller must still hold the lock.
func (n *Note) Remove() {
	n.mu.Lock()
	defer n.mu.Unlock()
	_ = os.Remove(n.path)
	n.path = ""
}

// A reading is what a note said at one time.
type reading struct {
	holder    string
	advances  int64
	writtenAt time.Time
}

func readNote(path string) (reading, bool) {
	file, info, err := disk.OpenRegular(path)
	if err != nil {
		return reading{}, false
	}
	defer file.Close()
	var process, user int
	var host string
	r := reading{writtenAt: info.ModTime()}
	if _, err := fmt.Fscanf(io.LimitReader(file, maxNoteSize), noteFormat, &process, &user, &host, &r.advances); err != nil {
		return reading{}, false
	}
	r.holder = fmt.Sprintf("process %d on %s", process, host)
	if user != os.Getuid() {
		r.holder = fmt.Sprintf("process %d of user %d on %s", process, user, host)
	}
	return r, true
}

// A watcher follows the notes of whoever holds a lock during one wait.
type watcher struct {
	last       reading
	looks      int
	advancedAt time.Time
}

// look returns the holder, and for how long no holder has made progress.
func (w *watcher) look(path string) (holder string, idle time.Duration) {
	now, found := readNote(path)
	w.looks++
	hasAdvanced := now.advances > 0 && (now.advances != w.last.advances || now.holder != w.last.holder)
	if w.looks == 1 || hasAdvanced {
		w.advancedAt = time.Now()
	}
	w.last = now
	if !found {
		return unknownHolder, time.Since(w.advancedAt)
	}
	// A holder that stalled before this wait began need not be waited for again. The note
	// of a killed holder is old too, so the next holder gets a few looks to replace it.
	const looksForNewNote = 20
	if w.looks > looksForNewNote && now.writtenAt.Before(w.advancedAt) {
		return now.holder, time.Since(now.writtenAt)
	}
	return now.holder, time.Since(w.advancedAt)
}
