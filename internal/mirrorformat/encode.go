package mirrorformat

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/modfetch/modfetch/lock"
)

// errFull says that a file of the index has no room for more.
var errFull = errors.New("the index's file is full")

const (
	// fileStart has the same length in every file, so it can be filled in last.
	fileStart  = "{\n  \"version\": %d,\n  \"checksum\": \"%64s\",\n  \"entries\": ["
	entryStart = "\n    "
	listEnd    = "\n  ]"
	fileEnd    = "\n}\n"
)

// An encoder makes one file of the index, and holds no more than that file in memory.
type encoder struct {
	data    []byte
	entries int
	sum     checksum

	// json writes one entry to scratch.
	json    *json.Encoder
	scratch bytes.Buffer
}

// newEncoder returns an encoder that overwrites buffer.
func newEncoder(buffer []byte) *encoder {
	e := &encoder{data: fmt.Appendf(buffer[:0], fileStart, plainVersion, ""), sum: newChecksum()}
	e.json = json.NewEncoder(&e.scratch)
	e.json.SetEscapeHTML(false)
	e.json.SetIndent("    ", "  ")
	return e
}

// add appends an entry, or fails with errFull and changes nothing.
func (e *encoder) add(entry lock.Entry) error {
	e.scratch.Reset()
	if e.entries > 0 {
		e.scratch.WriteString(",")
	}
	e.scratch.WriteString(entryStart)
	stored := toStored(entry)
	if err := e.json.Encode(stored); err != nil {
		return err
	}
	text := bytes.TrimSuffix(e.scratch.Bytes(), []byte("\n"))
	if len(e.data)+len(text)+len(listEnd+fileEnd) > MaxIndexSize {
		return errFull
	}
	e.data = append(e.data, text...)
	e.entries++
	e.sum.addEntry(stored)
	return nil
}

// finish returns the file and its checksum. It fails with errFull only if there is no
// room for pages.
func (e *encoder) finish(pages []string) (data []byte, sum string, err error) {
	end := "]"
	if e.entries > 0 {
		end = listEnd
	}
	if len(pages) > 0 {
		end += ",\n  \"pages\": [\n    \"" + strings.Join(pages, "\",\n    \"") + "\"" + listEnd
	}
	end += fileEnd
	if len(e.data)+len(end) > MaxIndexSize {
		return nil, "", errFull
	}
	sum = e.sum.finish(pages)
	copy(e.data, fmt.Sprintf(fileStart, versionFor(pages), sum))
	return append(e.data, end...), sum, nil
}
