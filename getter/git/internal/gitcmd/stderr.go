package gitcmd

import (
	"bytes"
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"time"
	"unicode"
)

const (
	// sshLoggedIn begins the line in which a verbose ssh says that the server took its key.
	sshLoggedIn = "Authenticated to "
	// These stand before each header in the trace of GIT_TRACE_CURL.
	sentHeader     = "=> Send header"
	receivedHeader = "<= Recv header"
)

// A stderrTail keeps the end of a command's standard error as a terminal would
// show it, without the progress lines that were overwritten.
type stderrTail struct {
	text []byte
	// written counts all bytes, and may be read while the command runs.
	written atomic.Int64
	// meterMoved is set whenever a progress line is overwritten.
	meterMoved atomic.Bool
}

func (t *stderrTail) Write(p []byte) (int, error) {
	const keep = 16 << 10
	t.written.Add(int64(len(p)))
	for _, b := range p {
		last := len(t.text) - 1
		overwritesLine := last >= 0 && t.text[last] == '\r' && b != '\n'
		if overwritesLine {
			t.text[last] = '\n'
			lineStart := bytes.LastIndexByte(t.text[:last], '\n') + 1
			if isProgress(t.text[lineStart:]) {
				t.text = t.text[:lineStart]
				t.meterMoved.Store(true)
			}
		}
		t.text = append(t.text, b)
	}
	if len(t.text) > 2*keep {
		// Only whole lines are dropped, since half of a secret would escape scrubbing.
		_, rest, _ := bytes.Cut(t.text[len(t.text)-keep:], []byte("\n"))
		t.text = append(t.text[:0], rest...)
	}
	return len(p), nil
}

func isProgress(line []byte) bool {
	return bytes.Contains(line, []byte("% (")) || bytes.Contains(line, []byte(" objects: "))
}

// errorLines returns the lines of stderr that tell what went wrong. A server
// writes some of them, so control characters are dropped.
func errorLines(stderr string) []string {
	var lines []string
	for line := range strings.Lines(stderr) {
		line = strings.Map(func(r rune) rune {
			if unicode.IsControl(r) {
				return -1
			}
			return r
		}, line)
		line = strings.TrimSpace(strings.TrimPrefix(strings.TrimPrefix(line, "fatal:"), "error:"))
		if line != "" && line != "remote:" && !isNoise(line) {
			lines = append(lines, fmt.Sprintf("%.300s", line))
		}
	}
	return lines
}

func isNoise(line string) bool {
	for _, prefix := range []string{"Cloning into", "From ", "hint:", "warning:", "Warning:", "@@@", "* [new", "- [deleted]", "remote: Total",
		"Please make sure you have", "and the repository exists", "Could not read from remote repository",
		"debug1: ", "debug2: ", "debug3: ", "OpenSSH_", sshLoggedIn, "Transferred: ", "Bytes per second: "} {
		if strings.HasPrefix(line, prefix) {
			return true
		}
	}
	return strings.HasSuffix(line, ", done.") || strings.Contains(line, "% (") || isTrace(line)
}

// isTrace recognises the lines of the GIT_TRACE variables. They would hide the
// cause, and may hold a request's headers.
func isTrace(line string) bool {
	first, _, _ := strings.Cut(line, " ")
	_, err := time.Parse(time.TimeOnly, first)
	return err == nil || strings.HasPrefix(line, `{"event":`) || strings.Contains(line, sentHeader) || strings.Contains(line, receivedHeader)
}

// lastHeader returns the header of the last HTTP answer that git has traced in stderr.
func lastHeader(stderr string) http.Header {
	header := http.Header{}
	for line := range strings.Lines(stderr) {
		_, field, _ := strings.Cut(line, receivedHeader+": ")
		if strings.HasPrefix(field, "HTTP/") {
			clear(header)
		} else if name, value, ok := strings.Cut(field, ":"); ok {
			header.Set(name, strings.TrimSpace(value))
		}
	}
	return header
}
