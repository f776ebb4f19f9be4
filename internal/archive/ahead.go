package archive

import "io"

const (
	chunkSize   = 64 << 10
	chunksAhead = 4
)

type chunk struct {
	data []byte
	err  error
}

// A readAheadReader reads its source in a goroutine of its own, a few chunks ahead
// of its caller, so that receiving, decompressing and hashing overlap.
type readAheadReader struct {
	filled  chan chunk
	free    chan []byte
	quit    chan struct{}
	current chunk
	unread  []byte
}

func readAhead(r io.Reader) *readAheadReader {
	a := &readAheadReader{filled: make(chan chunk, chunksAhead), free: make(chan []byte, chunksAhead), quit: make(chan struct{})}
	for range chunksAhead {
		a.free <- nil // allocated when first needed
	}
	go a.fill(r)
	return a
}

func (a *readAheadReader) fill(r io.Reader) {
	defer close(a.filled)
	for {
		var buffer []byte
		select {
		case buffer = <-a.free:
		case <-a.quit:
			return
		}
		if buffer == nil {
			buffer = make([]byte, chunkSize)
		}
		n, err := r.Read(buffer[:chunkSize])
		a.filled <- chunk{buffer[:n], err} // There is room for every buffer.
		if err != nil {
			return
		}
	}
}

func (a *readAheadReader) Read(p []byte) (int, error) {
	for len(a.unread) == 0 {
		if a.current.err != nil {
			return 0, a.current.err
		}
		if a.current.data != nil {
			a.free <- a.current.data
		}
		a.current = <-a.filled
		a.unread = a.current.data
	}
	n := copy(p, a.unread)
	a.unread = a.unread[n:]
	return n, nil
}

// stop returns when the source is no longer being read. Read must not follow.
func (a *readAheadReader) stop() {
	close(a.quit)
	for range a.filled { // Wait for the goroutine to close it.
	}
}
