package mirrorformat

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"

	"github.com/modfetch/modfetch/dedup"
	"github.com/modfetch/modfetch/getter"
	"github.com/modfetch/modfetch/internal/batch"
	"github.com/modfetch/modfetch/internal/location"
	"github.com/modfetch/modfetch/lock"
)

const (
	// IndexName is the path of the index in a mirror.
	IndexName = "modfetch-mirror.json"
	// MaxIndexSize is the most bytes that an index may have.
	MaxIndexSize = 16 << 20
	indexVersion = 1
)

type index struct {
	Version int `json:"version"`
	// Checksum finds damage that leaves the file well-formed: one flipped bit
	// would otherwise give the files of ?ref=v1 to whoever asks for ?ref=v3.
	Checksum string       `json:"checksum"`
	Entries  []indexEntry `json:"entries"`
}

// An indexEntry is a lock.Entry as it is stored.
type indexEntry struct {
	Source   string       `json:"source"`
	Package  bool         `json:"package,omitempty"`
	Version  string       `json:"version,omitempty"`
	Location string       `json:"location,omitempty"`
	Subdir   string       `json:"subdir,omitempty"`
	Branch   string       `json:"branch,omitempty"`
	Pin      getter.Pin   `json:"pin,omitempty"`
	Digest   dedup.Digest `json:"digest"`
}

// UnmarshalJSON stops at the first bad entry, so that a file of empty ones
// cannot take much more memory than its size.
func (e *indexEntry) UnmarshalJSON(data []byte) error {
	type plain indexEntry
	if err := json.Unmarshal(data, (*plain)(e)); err != nil {
		return err
	}
	if e.Source == "" {
		return errors.New("an entry has no source")
	}
	_, err := dedup.ParseDigest(string(e.Digest))
	return err
}

func checksum(entries []indexEntry) string {
	hash := sha256.New()
	for _, e := range entries {
		for _, field := range []string{e.Source, fmt.Sprint(e.Package), e.Version, e.Location, e.Subdir, string(e.Pin), string(e.Digest)} {
			fmt.Fprintf(hash, "%d:%s", len(field), field)
		}
	}
	return hex.EncodeToString(hash.Sum(nil))
}

// ReadIndex decodes an index, and checks its version and checksum.
func ReadIndex(r io.Reader) ([]lock.Entry, error) {
	data, err := io.ReadAll(io.LimitReader(r, MaxIndexSize+1))
	var entries []lock.Entry
	if err == nil {
		entries, err = parseIndex(data)
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", IndexName, err)
	}
	return entries, nil
}

func parseIndex(data []byte) ([]lock.Entry, error) {
	if len(data) > MaxIndexSize {
		return nil, indexTooLarge()
	}
	data = bytes.TrimPrefix(data, []byte("\ufeff"))
	var stored index
	err := json.Unmarshal(data, &stored)
	if err != nil {
		// The entries of a newer format may have ended the decoding before its version.
		var head struct{ Version int }
		_ = json.Unmarshal(data, &head) // If this fails too, the index is damaged.
		stored.Version = head.Version
	}
	if stored.Version > indexVersion {
		return nil, getter.WithHint(getter.Errorf(getter.ErrInvalid,
			"the mirror has format version %d, which is newer than this modfetch reads (%d)", stored.Version, indexVersion), "upgrade modfetch")
	}
	if err != nil {
		return nil, damaged(err)
	}
	if stored.Version != indexVersion || stored.Checksum != checksum(stored.Entries) {
		return nil, damaged(errors.New("its version or its checksum is wrong"))
	}
	return batch.Map(stored.Entries, func(e indexEntry) lock.Entry {
		return lock.Entry{
			Source: e.Source, Package: e.Package, Version: e.Version, Location: e.Location,
			Subdir: e.Subdir, Branch: e.Branch, Pin: e.Pin, Digest: e.Digest,
		}
	}), nil
}

func indexTooLarge() error {
	return getter.WithHint(getter.Errorf(getter.ErrLimit, "the index is past the limit of %d MiB", MaxIndexSize>>20),
		"seed a new mirror from the lock files that are still in use")
}

// FormatIndex encodes an index.
func FormatIndex(entries []lock.Entry) ([]byte, error) {
	stored := index{Version: indexVersion, Entries: make([]indexEntry, len(entries))}
	for i, entry := range entries {
		stored.Entries[i] = indexEntry{
			Source: entry.Source, Package: entry.Package, Version: entry.Version, Location: entry.Location,
			Subdir: entry.Subdir, Branch: entry.Branch, Pin: entry.Pin, Digest: entry.Digest,
		}
	}
	stored.Checksum = checksum(stored.Entries)
	var out bytes.Buffer
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	if err := encoder.Encode(stored); err != nil {
		return nil, err
	}
	if out.Len() > MaxIndexSize {
		return nil, indexTooLarge()
	}
	return out.Bytes(), nil
}

// UpdateIndex returns the index that lists seeded and all that old lists, or nil if
// old is that index already. old is nil if the mirror has no index. A damaged one is
// dropped, and rebuilt says so.
func UpdateIndex(old io.Reader, seeded []lock.Entry) (data []byte, rebuilt bool, err error) {
	var listed []lock.Entry
	if old != nil {
		listed, err = ReadIndex(old)
	}
	rebuilt = errors.Is(err, getter.ErrIntegrity)
	if err != nil && !rebuilt {
		return nil, false, err
	}
	merged := Merge(forIndex(listed), forIndex(seeded))
	if old != nil && !rebuilt && slices.Equal(listed, merged) {
		return nil, false, nil
	}
	data, err = FormatIndex(merged)
	return data, rebuilt, err
}

// forIndex returns entries without what an index must not hold: a location that
// may be a credential, and the environments of one root.
func forIndex(entries []lock.Entry) []lock.Entry {
	cleaned := slices.Clone(entries)
	for i, entry := range entries {
		cleaned[i].Location = location.Clean(entry.Location, entry.Version)
		cleaned[i].Environments = ""
	}
	return cleaned
}

// Merge adds seeded to the entries of an index. They are in the order of their
// sources. Within one source the seeded come first, in an order that depends
// only on their content, so a reader without a lock file gets the latest seed.
func Merge(old, seeded []lock.Entry) []lock.Entry {
	merged := slices.Compact(slices.SortedFunc(slices.Values(seeded), func(a, b lock.Entry) int {
		return cmp.Or(compareKeys(a, b), cmp.Compare(a.Version, b.Version), cmp.Compare(a.Pin, b.Pin),
			cmp.Compare(a.Digest, b.Digest), cmp.Compare(a.Location, b.Location), cmp.Compare(a.Subdir, b.Subdir), cmp.Compare(a.Branch, b.Branch))
	}))
	listed := make(map[lock.Entry]bool, len(merged))
	for _, entry := range merged {
		listed[entry] = true
	}
	for _, entry := range old {
		if !listed[entry] {
			listed[entry] = true
			merged = append(merged, entry)
		}
	}
	slices.SortStableFunc(merged, compareKeys)
	return merged
}

func compareKeys(a, b lock.Entry) int {
	return cmp.Or(cmp.Compare(a.Source, b.Source), cmp.Compare(strconv.FormatBool(a.Package), strconv.FormatBool(b.Package)))
}
