// Package output is everything that the command prints: progress while it
// works, and a [Report] when it has finished, as text or as JSON.
//
// Much of that text comes from remotes: file names, refs, servers' messages.
// None of it reaches the terminal with a control character in it.
package output

import (
	"fmt"
	"io"
	"os"
	"strings"
	"sync"

	"github.com/dustin/go-humanize"
	"golang.org/x/term"

	"github.com/modfetch/modfetch"
)

// Style says how much a [Console] prints, and in what form.
type Style struct {
	// JSON prints the report as JSON.
	JSON bool
	// Quiet leaves out all but errors, warnings and the data that was asked for.
	Quiet bool
	// Progress shows what each remote is doing.
	Progress bool
}

// A Console writes results to one stream, and progress and errors to another.
// It is safe for concurrent use.
type Console struct {
	style          Style
	stdout, stderr io.Writer
	color          bool

	mu        sync.Mutex
	terminal  bool // whether progress is drawn as bars
	bars      bars
	transfers map[string]*transfer // by remote
}

// NewConsole returns a console on the given streams.
func NewConsole(stdout, stderr io.Writer, style Style, getenv func(string) string) *Console {
	file, isFile := stderr.(*os.File)
	terminal := isFile && term.IsTerminal(int(file.Fd())) && getenv("TERM") != "dumb"
	return &Console{
		style:    style,
		stdout:   stdout,
		stderr:   stderr,
		terminal: terminal,
		// Windows' own console sets no TERM, and would print the codes as text.
		color:     terminal && getenv("TERM") != "" && getenv("NO_COLOR") == "",
		bars:      bars{out: stderr},
		transfers: map[string]*transfer{},
	}
}

// Write prints a log's lines above the progress bars.
func (c *Console) Write(p []byte) (int, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.printLine(printableLines(string(p), "    "))
	return len(p), nil
}

// YieldTerminal ends the bars for the rest of the run, since drawing them would
// wipe out another program's prompt. Progress goes on in plain lines.
func (c *Console) YieldTerminal() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.bars.stopAll()
	c.terminal = false
}

// printLine prints a line of progress. A failed write is ignored, since it is no
// reason to stop fetching.
func (c *Console) printLine(line string) {
	_, _ = fmt.Fprintln(c.bars.writer(), line)
}

// A transfer is what is known of the work on one remote.
type transfer struct {
	phase modfetch.EventKind
	bytes int64
}

// Wait says what the run is waiting for. It does so even without progress, since a
// silent run would look hung.
func (c *Console) Wait(subject, holder string) {
	if c.style.Quiet {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.printLine(fmt.Sprintf("%-9s for %s, which %s is using", "waiting", printable(subject), printable(holder)))
}

// Event shows the pipeline's progress.
func (c *Console) Event(event modfetch.Event) {
	if event.Kind == modfetch.EventWait {
		c.Wait(event.Remote, event.Holder)
		return
	}
	if c.style.Quiet || !c.style.Progress {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()

	t := c.transfers[event.Remote]
	if t == nil {
		t = &transfer{}
		c.transfers[event.Remote] = t
	}
	t.bytes = max(t.bytes, event.Bytes)
	remote := printable(event.Remote)

	switch event.Kind {
	case modfetch.EventResolve, modfetch.EventFetch:
		verb := "fetching"
		if event.Kind == modfetch.EventResolve {
			verb = "resolving"
		}
		if c.terminal {
			c.bars.start(remote, verb)
		} else if t.phase != event.Kind {
			c.printLine(fmt.Sprintf("%-9s %s", verb, remote))
		}
		t.phase = event.Kind
	case modfetch.EventProgress:
		c.bars.advance(remote, amount{event.Bytes, event.Total})
	case modfetch.EventRetry:
		cause, _, _ := strings.Cut(fmt.Sprint(event.Err), "\n")
		c.printLine(fmt.Sprintf("%-9s %s: %s", "retrying", remote, printable(cause)))
	case modfetch.EventDone:
		c.bars.stop(remote)
		if t.bytes > 0 && t.phase == modfetch.EventFetch {
			c.printLine(fmt.Sprintf("%-9s %s (%s)", "received", remote, size(t.bytes)))
		}
		delete(c.transfers, event.Remote)
	}
}

// Finish ends the progress display, and prints the report. It fails if the
// results could not be written.
func (c *Console) Finish(report *Report) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.bars.stopAll()

	sortSkippedLast(report.Errors)
	var results, notes strings.Builder
	if c.style.JSON {
		if err := writeJSON(&results, report); err != nil {
			return err
		}
	} else {
		writeData(&results, report)
		if !c.style.Quiet {
			writeResults(&results, report)
		}
	}
	c.writeWarnings(&notes, report)
	c.writeProblems(&notes, report.Errors)
	if !c.style.Quiet {
		c.writePassedOver(&notes, report)
	}
	if !c.style.Quiet && report.summaryLine != "" {
		fmt.Fprintln(&notes, report.summaryLine)
	}

	var err error
	if results.Len() > 0 {
		_, err = io.WriteString(c.stdout, results.String())
	}
	_, _ = io.WriteString(c.stderr, notes.String())
	return err
}

// The colours of labels, as SGR parameters.
const (
	red    = "1;31"
	yellow = "1;33"
	cyan   = "36"
)

func (c *Console) colorize(color, label string) string {
	if !c.color {
		return label
	}
	return "\x1b[" + color + "m" + label + "\x1b[0m"
}

func size(n int64) string { return humanize.Bytes(uint64(max(n, 0))) }
