// Package records keeps the cache's notes on sources: what each last stood for, and
// which snapshot a pin yields. A note only saves work, so one that cannot be read
// or written is no failure.
package records

import (
	"fmt"
	"strings"

	"github.com/hashicorp/go-hclog"

	"github.com/modfetch/modfetch/dedup"
	"github.com/modfetch/modfetch/getter"
	"github.com/modfetch/modfetch/internal/cache"
	"github.com/modfetch/modfetch/internal/listing"
	"github.com/modfetch/modfetch/internal/location"
	"github.com/modfetch/modfetch/internal/plan"
	"github.com/modfetch/modfetch/internal/remote"
	"github.com/modfetch/modfetch/internal/unpack"
	"github.com/modfetch/modfetch/lock"
	"github.com/modfetch/modfetch/source"
)

// A Book reads and writes the notes of one cache.
type Book struct {
	Cache  *cache.Cache
	Logger hclog.Logger
}

// A Note says what a task stood for.
type Note struct {
	Entry lock.Entry
	// Escaping names the links that the snapshot lacks, because they lead out of the
	// package.
	Escaping []string
	// LostModes names the files whose private modes or setuid bits it lacks.
	LostModes []string
	// trail is set only in the notes of [Book.SetTrail].
	trail []string
}

// The keys are part of the cache's format.
func lastKey(task plan.Task) string {
	key := task.LockKey()
	return fmt.Sprintf("last %t %t %q%s", key.Package, task.Request.Mode == getter.ModeFile, key.Source, key.Unpack)
}

// A Part names a snapshot by where it came from.
type Part struct {
	Package source.Source
	// Redirected says that a server named Package.
	Redirected bool
	Pin        getter.Pin
	Subdir     string
	// File says that Subdir names one file, or that the package is one.
	File   bool
	Unpack unpack.Options
}

// key reports false for a part that has no note. The pin of a URL that was made for
// one download means nothing without that URL, and that of a local directory covers no
// modes or times.
func (p Part) key() (string, bool) {
	address := p.Package.String()
	if p.Redirected {
		address = location.Note(p.Package, "")
	}
	saysTooLittle := p.Unpack.Preserve && strings.HasPrefix(string(p.Pin), listing.DigestPrefix)
	key := fmt.Sprintf("pin %t %q %q %q %q%s", p.File, address, p.Package.LocalPath(), p.Subdir, p.Pin, p.Unpack)
	return key, p.Pin != "" && !p.Package.IsConcealed() && !saysTooLittle
}

// Last returns what the task's source last resolved to.
func (b Book) Last(task plan.Task) (Note, bool) {
	record, found := b.Cache.Recall(lastKey(task))
	key := task.LockKey()
	return Note{Escaping: record.Escaping, Entry: lock.Entry{
		Source: key.Source, Package: key.Package, Unpack: key.Unpack, Version: record.Version, Location: location.Clean(record.Location, record.Version),
		Subdir: record.Subdir, Branch: record.Branch, Pin: getter.Pin(record.Pin), Digest: dedup.Digest(record.Digest),
	}}, found
}

// SetLast notes what the origin has resolved the task's source to.
func (b Book) SetLast(task plan.Task, note Note) { b.write(lastKey(task), task, note) }

// AddSeen notes what a lock or a mirror says of the task's source, for listings of
// the cache. That never replaces what was seen at the origin.
func (b Book) AddSeen(task plan.Task, note Note) {
	last, found := b.Cache.Recall(lastKey(task))
	switch {
	case found && last.Digest != string(note.Entry.Digest):
		b.write(lastKey(task)+" "+string(note.Entry.Digest), task, note)
	case !found || MayHoldCredential(last):
		b.write(lastKey(task), task, note)
	}
}

// HasSeen reports whether the task's source has stood for its locked digest before.
func (b Book) HasSeen(task plan.Task) bool {
	last, _ := b.Cache.Recall(lastKey(task))
	_, seenBeside := b.Cache.Recall(lastKey(task) + " " + string(task.Locked.Digest))
	return seenBeside || last.Digest == string(task.Locked.Digest)
}

// MayHoldCredential reports whether a record has a location that may not be stored.
func MayHoldCredential(record cache.Record) bool {
	return record.Location != location.Clean(record.Location, record.Version)
}

// NoteOf returns the note of the snapshot that a part gave before. Its entry has only a
// digest, if any.
func (b Book) NoteOf(part Part) Note {
	key, hasNote := part.key()
	if !hasNote {
		return Note{}
	}
	record, _ := b.Cache.Recall(key)
	return Note{Entry: lock.Entry{Digest: dedup.Digest(record.Digest)}, Escaping: record.Escaping, LostModes: record.LostModes}
}

// SetDigest notes the snapshot that a part gave for a task.
func (b Book) SetDigest(part Part, task plan.Task, note Note) {
	if key, hasNote := part.key(); hasNote {
		b.write(key, task, note)
	}
}

// trailKey is equal for the entries that have the same files from the same remote.
func trailKey(task plan.Task, entry lock.Entry) string {
	from := task.Wanted
	if stored, err := source.Parse(entry.Location); err == nil && !stored.IsLocal() {
		from = stored
	}
	return fmt.Sprintf("trail %q %q", from.Remote(), entry.Digest)
}

// Trail returns where else the last download of an entry's files led, as policy.Trail has it.
func (b Book) Trail(task plan.Task, entry lock.Entry) []string {
	record, _ := b.Cache.Recall(trailKey(task, entry))
	return record.Trail
}

// SetTrail notes that. Most downloads lead nowhere else, and get no note.
func (b Book) SetTrail(task plan.Task, entry lock.Entry, steps []string) {
	if len(steps) > 0 || b.Trail(task, entry) != nil {
		b.write(trailKey(task, entry), task, Note{Entry: entry, trail: steps})
	}
}

func (b Book) write(key string, task plan.Task, note Note) {
	entry := note.Entry
	record := cache.Record{
		Source: remote.Label(task.Wanted, entry.Source), Version: entry.Version, Location: entry.Location, Subdir: entry.Subdir,
		Pin: string(entry.Pin), Branch: entry.Branch, Digest: string(entry.Digest), Escaping: note.Escaping, LostModes: note.LostModes,
		Trail: note.trail,
	}
	if err := b.Cache.Remember(key, record); err != nil {
		b.Logger.Debug("the cache takes no record", "source", record.Source, "error", err)
	}
}
