package objects

import (
	"bytes"
	"encoding/hex"
	"strconv"
	"strings"

	"github.com/modfetch/modfetch/getter"
)

// The modes of tree entries, once made canonical.
const (
	ModeDir        = 0o040000
	ModeFile       = 0o100644
	ModeExecutable = 0o100755
	ModeLink       = 0o120000
	ModeSubmodule  = 0o160000
)

// An Entry is one name in a tree object.
type Entry struct {
	Name, ID string
	Mode     uint32
}

// IsFile reports whether the entry is a regular file.
func (e Entry) IsFile() bool { return e.Mode == ModeFile || e.Mode == ModeExecutable }

// IsDir reports whether a checkout has a directory for the entry.
func (e Entry) IsDir() bool { return e.Mode == ModeDir || e.Mode == ModeSubmodule }

// ParseTree reads a tree object, whose entries' ids are as long as its own.
func ParseTree(id string, data []byte) ([]Entry, error) {
	var entries []Entry
	width := len(id) / 2
	for len(data) > 0 {
		header, rest, _ := bytes.Cut(data, []byte{0})
		octal, name, _ := strings.Cut(string(header), " ")
		mode, err := strconv.ParseUint(octal, 8, 32)
		if err != nil || len(rest) < width {
			return nil, getter.Errorf(getter.ErrIntegrity, "the tree %s is malformed", id)
		}
		if name == "" || name == "." || name == ".." || strings.Contains(name, "/") {
			return nil, getter.Errorf(getter.ErrIntegrity, "the tree %s has an entry named %.100q, which no checkout may hold", id, name)
		}
		entries = append(entries, Entry{name, hex.EncodeToString(rest[:width]), canonicalMode(uint32(mode))})
		data = rest[width:]
	}
	return entries, nil
}

// canonicalMode reads a mode as git does. Old repositories have modes such as 100664.
func canonicalMode(mode uint32) uint32 {
	switch kind := mode & 0o170000; {
	case kind == ModeDir || kind == ModeLink:
		return kind
	case kind != 0o100000:
		return ModeSubmodule
	case mode&0o100 != 0:
		return ModeExecutable
	}
	return ModeFile
}
