package output

import (
	"bytes"
	"io"
	"slices"
	"sync"
	"time"
)

// logDelay is the longest that a line of a server's log is held back.
const logDelay = 50 * time.Millisecond

// A ServerLog writes a log's lines in batches. A write for each line would take a
// sixth of a busy server's time.
type ServerLog struct {
	out io.Writer

	mu   sync.Mutex
	held []byte
}

// ServerLog returns a log on standard error. The caller flushes it at the end.
func (c *Console) ServerLog() *ServerLog { return &ServerLog{out: c.stderr} }

// Write takes one entry.
func (l *ServerLog) Write(entry []byte) (int, error) {
	text := entry
	mayNeedEscaping := func(b byte) bool { return b < ' ' || b > '~' }
	if slices.ContainsFunc(bytes.TrimSuffix(entry, []byte("\n")), mayNeedEscaping) {
		text = []byte(printableLines(string(entry), "    ") + "\n")
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(l.held) == 0 {
		time.AfterFunc(logDelay, l.Flush)
	}
	l.held = append(l.held, text...)
	return len(entry), nil
}

// Flush writes what is held back.
func (l *ServerLog) Flush() {
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(l.held) > 0 {
		_, _ = l.out.Write(l.held) // A full disk is no reason to stop serving.
		l.held = l.held[:0]
	}
}
