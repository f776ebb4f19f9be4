package lock

import (
	"errors"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"unicode"

	"github.com/modfetch/modfetch/dedup"
	"github.com/modfetch/modfetch/getter"
	"github.com/modfetch/modfetch/hint"
	"github.com/modfetch/modfetch/internal/flathcl"
	"github.com/modfetch/modfetch/internal/location"
)

const restoreHint = "restore the lock file from version control, or delete it to resolve every source again"

// Parse reads the text of a lock file. Errors give name and a line, and match
// getter.ErrInvalid or getter.ErrLimit. What it can repair is in [File.Repairs].
func Parse(name string, data []byte) (*File, error) {
	p := parser{seen: map[Key]entryAtLine{}}
	err := flathcl.Parse(name, data, flathcl.Handler{Setting: p.setting, Block: p.block})
	switch {
	case errors.Is(err, flathcl.ErrConflict):
		return nil, hint.With(err, "keep either side (git checkout --ours or --theirs), then try again, to add what it lacks")
	case err != nil && p.version > formatVersion:
		return nil, hint.With(err, "upgrade modfetch")
	case err != nil:
		return nil, hint.With(err, restoreHint)
	case p.version == 0:
		return nil, hint.With(getter.Errorf(getter.ErrInvalid, "%s is empty or has no format version", name), restoreHint)
	}
	entries := make([]Entry, 0, len(p.seen))
	for _, found := range p.seen {
		entries = append(entries, found.Entry)
	}
	file := New(entries...)
	file.unknownKinds, file.repairs = p.unknownKinds, p.repairs
	if p.version < formatVersion {
		file.repairs.OldFormat = true
	}
	return file, nil
}

type parser struct {
	version      int
	seen         map[Key]entryAtLine
	unknownKinds []flathcl.Block
	repairs      Repairs
}

type entryAtLine struct {
	Entry
	line int
}

// setting reads the format version. It is the first thing in a file, so a newer
// one is named before any syntax that came with it can fail.
func (p *parser) setting(s flathcl.Setting) error {
	if s.Name != "version" {
		return flathcl.Unknown(s.Pos, "setting", s.Name, "version")
	}
	if p.version != 0 {
		return s.Errorf("the format version is given twice")
	}
	if s.Type == flathcl.Number {
		p.version, _ = strconv.Atoi(s.Value) // 0 if it is no integer
	}
	switch {
	case p.version > formatVersion:
		return s.Errorf("the lock file has format version %d, which is newer than this modfetch reads (%d)", p.version, formatVersion)
	case p.version < 1:
		return s.Errorf("the format version must be a whole number from 1, without quotes")
	}
	return nil
}

func (p *parser) block(b flathcl.Block) error {
	if kind := Kind(b.Type); kind != KindSource && kind != KindPackage {
		// The binding covers the kind, so it tells a new kind from a misspelt one.
		// It does not cover a list, which could not be written back either.
		hasList := slices.ContainsFunc(b.Settings, func(s flathcl.Setting) bool { return s.Type == flathcl.List })
		if !isBound(b) || hasList {
			return flathcl.Unknown(b.Pos, "block", b.Type, string(KindSource), string(KindPackage))
		}
		p.unknownKinds = append(p.unknownKinds, b)
		return nil
	}
	entry, err := decode(b)
	if err != nil {
		return err
	}

	// A merge with an older branch can put entries of version 1 in any file.
	hasBinding := valueOf(b, bindingName) != ""
	isStale := hasBinding && !isBound(b) || !hasBinding && contradictsAddress(entry)
	if isStale {
		p.repairs.Stale = append(p.repairs.Stale, entry.Key())
		return nil
	}
	if !hasBinding {
		p.upgrade(&entry)
	}

	// A merge that kept both sides may repeat an entry, which does no harm.
	if first, repeated := p.seen[entry.Key()]; repeated {
		entry.Environments = joinEnvironments(first.Environments, entry.Environments)
		first.Environments = entry.Environments
		if first.Entry != entry {
			return hint.With(b.Errorf("this source has a different entry on line %d", first.line), "delete one of the two")
		}
	}
	p.seen[entry.Key()] = entryAtLine{entry, b.Line}
	return nil
}

// upgrade removes from an entry of version 1 any location that may be a credential.
func (p *parser) upgrade(entry *Entry) {
	p.repairs.OldFormat = true
	cleaned := location.Clean(entry.Location, entry.Version)
	if cleaned != entry.Location {
		entry.Location = cleaned
		p.repairs.Cleaned = append(p.repairs.Cleaned, entry.Key())
	}
}

func joinEnvironments(first, second string) string {
	names := strings.Fields(first + " " + second)
	slices.Sort(names)
	return strings.Join(slices.Compact(names), " ")
}

// futureDigest matches the digests of schemes that a later release may add.
var futureDigest = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^mf([2-9]|[1-9][0-9]):[0-9a-f]{64,128}$`) })

func decode(b flathcl.Block) (Entry, error) {
	if b.Label == "" {
		return Entry{}, b.Errorf("the entry's source is empty")
	}
	settings, err := b.Index("unpack", "version", "location", "subdir", "branch", "environments", "pin", "digest", bindingName)
	if err != nil {
		return Entry{}, err
	}
	entry := Entry{Source: b.Label, Package: Kind(b.Type) == KindPackage}
	for _, field := range entry.fields() {
		if *field.value, err = settings[field.name].Text(); err != nil {
			return Entry{}, err
		}
	}
	if _, ok := settings["digest"]; !ok {
		return Entry{}, b.Errorf("the entry has no digest")
	}
	if _, err := dedup.ParseDigest(string(entry.Digest)); err != nil && !futureDigest().MatchString(string(entry.Digest)) {
		return Entry{}, settings["digest"].Errorf("%w", err)
	}
	if strings.ContainsFunc(string(entry.Pin), unicode.IsControl) {
		return Entry{}, settings["pin"].Errorf("the pin is not one line of printable text")
	}
	return entry, nil
}
