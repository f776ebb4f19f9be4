package mirrorformat

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/modfetch/modfetch/internal/batch"
	"github.com/modfetch/modfetch/internal/listing"
	"github.com/modfetch/modfetch/internal/location"
	"github.com/modfetch/modfetch/lock"
)

// A WritableStore is a mirror.WritableStore, which documents it.
type WritableStore interface {
	Store
	Put(ctx context.Context, name string, write func(io.Writer) error) error
	Swap(ctx context.Context, name string, edit func(old io.Reader) ([]byte, error)) error
}

// UpdateIndex makes the index list seeded ahead of the other entries of their sources,
// so that a reader without a lock file gets the latest seed. If the index does so already,
// it writes nothing. It drops the damaged files that it meets, and returns their names.
func UpdateIndex(ctx context.Context, store WritableStore, seeded []lock.Entry) (dropped []string, err error) {
	dropped, err = updateIndex(ctx, store, IndexName, slices.DeleteFunc(slices.Clone(seeded), isUnpacked))
	unpacked := batch.Filter(seeded, isUnpacked)
	if err != nil || len(unpacked) == 0 {
		return dropped, err
	}
	alsoDropped, err := updateIndex(ctx, store, UnpackedIndexName, unpacked)
	return append(dropped, alsoDropped...), err
}

// isUnpacked reports whether an entry belongs in the index that the first release does not read.
func isUnpacked(entry lock.Entry) bool {
	return entry.Unpack != "" || strings.HasPrefix(string(entry.Digest), listing.DetailedPrefix)
}

func updateIndex(ctx context.Context, store WritableStore, head string, seeded []lock.Entry) (dropped []string, err error) {
	u := &update{store: store, seeded: batch.Map(seeded, forIndex)}
	slices.SortFunc(u.seeded, compareEntries)
	u.seeded = slices.Compact(u.seeded)
	u.survey, err = (&Reader{Store: store, head: head}).survey(ctx, u.seeded)
	if err != nil || !u.survey.findsWork() {
		return nil, err
	}
	u.buffer = make([]byte, 0, MaxIndexSize)
	// The head is not kept in memory, so one that turns out to be full is read again.
	for err = errReadAgain; errors.Is(err, errReadAgain); {
		err = store.Swap(ctx, head, func(old io.Reader) ([]byte, error) { return u.edit(ctx, old) })
	}
	if err != nil {
		return nil, err
	}
	dropped = batch.Map(u.survey.damagedPages, pageName)
	if u.droppedHead {
		dropped = append(dropped, head)
	}
	return dropped, nil
}

var errReadAgain = errors.New("the index must be read again")

type update struct {
	store  WritableStore
	seeded []lock.Entry
	survey survey
	// buffer holds each file in turn. New ones would pile up faster than they are collected.
	buffer []byte

	// fullHead is the checksum of a head that has no room for the unlisted entries, or "".
	fullHead    string
	droppedHead bool
}

// edit returns the head that replaces old, or nil if old may stay.
func (u *update) edit(ctx context.Context, old io.Reader) (data []byte, err error) {
	switch {
	case old == nil:
		data, err = u.newHead(ctx, u.seeded, nil)
	case u.fullHead == "":
		data, err = u.extendHead(ctx, old)
	default:
		data, err = u.turnHeadIntoPage(ctx, old)
	}
	u.droppedHead = errors.Is(err, errDamaged)
	if u.droppedHead {
		return u.newHead(ctx, u.seeded, nil)
	}
	return data, err
}

// extendHead merges the unlisted entries into the head, or notes that it is full.
func (u *update) extendHead(ctx context.Context, old io.Reader) ([]byte, error) {
	pending := u.survey.unlisted
	out := newEncoder(u.buffer)
	full := false
	add := withoutRepeats(func(entry lock.Entry) error {
		err := out.add(entry)
		if errors.Is(err, errFull) {
			full = true
			return nil // The scan goes on, to the head's checksum.
		}
		return err
	})
	oldBytes := sha256.New()
	head, err := scan(ctx, io.TeeReader(old, oldBytes), func(entry lock.Entry) error {
		for ; len(pending) > 0 && compareKeys(pending[0], entry) <= 0; pending = pending[1:] {
			if err := add(pending[0]); err != nil {
				return err
			}
		}
		return add(forIndex(entry))
	})
	if err == nil {
		err = visitAll(pending, add)
	}
	if err != nil {
		return nil, err
	}
	data, _, err := out.finish(u.soundPages(head))
	if full || errors.Is(err, errFull) {
		u.fullHead = head.checksum
		return nil, errReadAgain
	}
	// Another seeder may have added the same entries since the survey.
	if err != nil || sha256.Sum256(data) == [sha256.Size]byte(oldBytes.Sum(nil)) {
		return nil, err
	}
	return data, nil
}

// turnHeadIntoPage moves the full head's entries to a page, and returns a head of the
// unlisted entries. The page depends on the old head alone, so seeders that find the
// same head full write the same page.
func (u *update) turnHeadIntoPage(ctx context.Context, old io.Reader) ([]byte, error) {
	var head indexFile
	pages, err := u.writePages(ctx, func(add visitor) (err error) {
		add = withoutRepeats(add)
		head, err = scan(ctx, old, func(entry lock.Entry) error { return add(forIndex(entry)) })
		if err == nil && head.checksum != u.fullHead {
			u.fullHead = "" // Another seeder was first, and its head may have room.
			return errReadAgain
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	return u.newHead(ctx, u.survey.unlisted, append(pages, u.soundPages(head)...))
}

// newHead returns a head of entries and pages. Entries that are too many for a head
// become pages themselves.
func (u *update) newHead(ctx context.Context, entries []lock.Entry, pages []string) (data []byte, err error) {
	out := newEncoder(u.buffer)
	if err = visitAll(entries, out.add); err == nil {
		data, _, err = out.finish(pages)
	}
	if !errors.Is(err, errFull) {
		return data, err
	}
	newer, err := u.writePages(ctx, func(add visitor) error { return visitAll(entries, add) })
	if err != nil {
		return nil, err
	}
	data, _, err = newEncoder(u.buffer).finish(append(newer, pages...))
	return data, err
}

// writePages stores the entries that fill adds in as many pages as they need, and
// returns the pages' checksums in the entries' order.
func (u *update) writePages(ctx context.Context, fill func(add visitor) error) (pages []string, err error) {
	out := newEncoder(u.buffer)
	flush := func() error {
		data, sum, err := out.finish(nil)
		if err != nil {
			return err
		}
		pages = append(pages, sum)
		return u.writePage(ctx, sum, data)
	}
	err = fill(func(entry lock.Entry) error {
		err := out.add(entry)
		if errors.Is(err, errFull) && out.entries > 0 {
			if err := flush(); err != nil {
				return err
			}
			out = newEncoder(u.buffer)
			err = out.add(entry)
		}
		if errors.Is(err, errFull) {
			return entryTooLarge()
		}
		return err
	})
	if err == nil && out.entries > 0 {
		err = flush()
	}
	return pages, err
}

func (u *update) writePage(ctx context.Context, sum string, data []byte) error {
	if err := u.store.Put(ctx, pageName(sum), writeBytes(data)); err != nil {
		return fmt.Errorf("%s: %w", pageName(sum), err)
	}
	return nil
}

func (u *update) soundPages(head indexFile) []string {
	return slices.DeleteFunc(head.pages, func(page string) bool { return slices.Contains(u.survey.damagedPages, page) })
}

func visitAll(entries []lock.Entry, visit visitor) error {
	for _, entry := range entries {
		if err := visit(entry); err != nil {
			return err
		}
	}
	return nil
}

// withoutRepeats passes each entry on once. It remembers only the current source's,
// since a file is sorted by source.
func withoutRepeats(visit visitor) visitor {
	var key lock.Key
	var seen map[lock.Entry]bool
	return func(entry lock.Entry) error {
		if seen == nil || entry.Key() != key {
			key, seen = entry.Key(), map[lock.Entry]bool{}
		}
		if seen[entry] {
			return nil
		}
		seen[entry] = true
		return visit(entry)
	}
}

// forIndex returns an entry without what an index must not hold: a location that
// may be a credential, and the environments of one root.
func forIndex(entry lock.Entry) lock.Entry {
	if entry.Location != "" {
		entry.Location = location.Clean(entry.Location, entry.Version)
	}
	entry.Environments = ""
	return entry
}

// compareEntries gives the entries of one seed an order that depends only on their content.
func compareEntries(a, b lock.Entry) int {
	return cmp.Or(compareKeys(a, b), cmp.Compare(a.Version, b.Version), cmp.Compare(a.Pin, b.Pin),
		cmp.Compare(a.Digest, b.Digest), cmp.Compare(a.Location, b.Location), cmp.Compare(a.Subdir, b.Subdir), cmp.Compare(a.Branch, b.Branch))
}

func compareKeys(a, b lock.Entry) int {
	return cmp.Or(cmp.Compare(a.Source, b.Source), cmp.Compare(strconv.FormatBool(a.Package), strconv.FormatBool(b.Package)),
		cmp.Compare(a.Unpack, b.Unpack))
}

func writeBytes(data []byte) func(io.Writer) error {
	return func(w io.Writer) error {
		_, err := w.Write(data)
		return err
	}
}
