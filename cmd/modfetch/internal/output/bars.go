package output

import (
	"fmt"
	"io"
	"strings"
	"sync/atomic"
	"time"

	"github.com/mattn/go-runewidth"
	"github.com/vbauerster/mpb/v8"
	"github.com/vbauerster/mpb/v8/decor"
)

// bars draws one bar for each remote that is being worked on. Where the protocol
// does not say ahead how much it will send, the bar shows activity and not a fraction.
//
// The container exists only while there is a bar. mpb buffers lines that are written
// above the bars until it next draws, and only the end of a bar guarantees a draw.
type bars struct {
	out       io.Writer
	container *mpb.Progress
	active    map[string]*bar
}

type bar struct {
	*mpb.Bar
	verb   atomic.Pointer[string]
	amount atomic.Pointer[amount]
}

// An amount is how far a transfer has come. total is zero if it is unknown.
type amount struct{ bytes, total int64 }

const (
	trackWidth = 12
	// fixedWidth is the width of everything on a bar's line but the remote.
	fixedWidth = 10 + trackWidth + 2 + 28 + 5
)

// writer returns where to write lines so that the bars do not draw over them.
func (b *bars) writer() io.Writer {
	if b.container != nil {
		return b.container
	}
	return b.out
}

func (b *bars) start(remote, verb string) {
	if running := b.active[remote]; running != nil {
		running.verb.Store(&verb)
		return
	}
	if b.container == nil {
		b.container = mpb.New(mpb.WithOutput(b.out), mpb.WithRefreshRate(100*time.Millisecond))
		b.active = map[string]*bar{}
	}
	added, began := &bar{}, time.Now()
	added.verb.Store(&verb)
	added.amount.Store(&amount{})
	line := mpb.BarFillerFunc(func(w io.Writer, stats decor.Statistics) error {
		_, err := io.WriteString(w, barLine(*added.verb.Load(), remote, *added.amount.Load(), time.Since(began), stats.AvailableWidth))
		return err
	})
	drawn, err := b.container.Add(0, line, mpb.BarFillerTrim())
	if err != nil {
		return // The terminal has stopped taking output.
	}
	added.Bar = drawn
	b.active[remote] = added
}

func (b *bars) advance(remote string, now amount) {
	if running := b.active[remote]; running != nil {
		running.amount.Store(&now)
	}
}

func (b *bars) stop(remote string) {
	if running := b.active[remote]; running != nil {
		running.Abort(true)
		delete(b.active, remote)
	}
	if b.container != nil && len(b.active) == 0 {
		b.container.Wait()
		b.container = nil
	}
}

func (b *bars) stopAll() {
	for remote := range b.active {
		b.stop(remote)
	}
}

// barLine fits one bar into width columns. A line that wrapped could not be
// drawn over.
func barLine(verb, remote string, now amount, elapsed time.Duration, width int) string {
	track, percent := movingTrack(elapsed), ""
	if now.total > 0 {
		fraction := min(float64(now.bytes)/float64(now.total), 1)
		track = fmt.Sprintf("[%-*s]", trackWidth, strings.Repeat("=", int(fraction*trackWidth)))
		percent = fmt.Sprintf("%d%%", int(fraction*100))
	}
	received, rate := "", ""
	if now.bytes > 0 {
		received, rate = size(now.bytes), size(int64(float64(now.bytes)/max(elapsed.Seconds(), 0.1)))+"/s"
	}
	figures := fmt.Sprintf("%4s %7s %9s %6s", percent, received, rate, elapsed.Truncate(time.Second))

	if width < fixedWidth+16 {
		return runewidth.Truncate(fmt.Sprintf("%-9s %4s %s", verb, percent, remote), width-1, "")
	}
	// The end of an address tells remotes apart.
	nameWidth := min(width-fixedWidth, 60)
	if excess := runewidth.StringWidth(remote) - nameWidth; excess > 0 {
		remote = runewidth.TruncateLeft(remote, excess+3, "...")
	}
	return fmt.Sprintf("%-9s %s %s %s", verb, runewidth.FillRight(remote, nameWidth), track, figures)
}

// movingTrack returns a track along which a marker moves back and forth.
func movingTrack(elapsed time.Duration) string {
	const marker = "<=>"
	room := trackWidth - len(marker)
	at := int(elapsed/(100*time.Millisecond)) % (2 * room)
	at = min(at, 2*room-at)
	return "[" + strings.Repeat(" ", at) + marker + strings.Repeat(" ", room-at) + "]"
}
