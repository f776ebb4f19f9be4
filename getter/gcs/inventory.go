package gcs

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"strconv"
	"strings"

	"github.com/modfetch/modfetch/getter"
	"github.com/modfetch/modfetch/hint"
	"github.com/modfetch/modfetch/internal/download"
)

// An object is one generation of one object under a prefix.
type object struct {
	name       string // without the prefix
	generation int64
	size       int64 // as stored
}

// An inventory is the objects under a prefix, in the order of their names.
type inventory []object

// encode returns the text that a pin's hash is of: for each object
// "GENERATION SIZE NAME" and a line feed, which no object's name may hold.
func (objects inventory) encode() []byte {
	var text []byte
	for _, o := range objects {
		text = fmt.Appendf(text, "%d %d %s\n", o.generation, o.size, o.name)
	}
	return text
}

// decodeInventory undoes encode. It does not check the text, so its result must be
// compared with a pin.
func decodeInventory(text string) inventory {
	var objects inventory
	for line := range strings.Lines(text) {
		generation, rest, _ := strings.Cut(strings.TrimSuffix(line, "\n"), " ")
		size, name, _ := strings.Cut(rest, " ")
		o := object{name: name}
		o.generation, _ = strconv.ParseInt(generation, 10, 64)
		o.size, _ = strconv.ParseInt(size, 10, 64)
		objects = append(objects, o)
	}
	return objects
}

// A prefixPin names an inventory. The hash alone identifies it; with the count
// and the newest generation it can be found again among a bucket's old versions.
type prefixPin struct {
	count  int
	newest int64
	hash   string
}

// prefixPinFormat is stored in lock files. A change needs a new number.
const prefixPinFormat = "prefix1:%d:%d:%s"

func (objects inventory) pin() prefixPin {
	sum := sha256.Sum256(objects.encode())
	pin := prefixPin{count: len(objects), hash: hex.EncodeToString(sum[:])}
	for _, o := range objects {
		pin.newest = max(pin.newest, o.generation)
	}
	return pin
}

func (p prefixPin) format() getter.Pin {
	return getter.Pin(fmt.Sprintf(prefixPinFormat, p.count, p.newest, p.hash))
}

func parsePrefixPin(text getter.Pin) (prefixPin, error) {
	var version int
	if _, err := fmt.Sscanf(string(text), "prefix%d:", &version); err == nil && version > 1 {
		return prefixPin{}, hint.With(getter.Errorf(getter.ErrInvalid, "the pin %q was written by a newer modfetch", text),
			"upgrade modfetch, or pin the source again with {}", hint.Update)
	}
	var p prefixPin
	_, err := fmt.Sscanf(string(text), prefixPinFormat, &p.count, &p.newest, &p.hash)
	if err != nil || p.count <= 0 || len(p.hash) != 2*sha256.Size || p.format() != text {
		return prefixPin{}, download.BadPin("%q is neither a generation nor the pin of a prefix", text)
	}
	return p, nil
}
