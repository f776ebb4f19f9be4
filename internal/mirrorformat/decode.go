package mirrorformat

import (
	"bufio"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"

	"github.com/modfetch/modfetch/dedup"
	"github.com/modfetch/modfetch/getter"
	"github.com/modfetch/modfetch/lock"
)

// An indexFile is what a file of the index holds besides its entries.
type indexFile struct {
	version  int
	checksum string
	// pages are the checksums of the pages, newest first.
	pages []string
}

// A visitor is given each entry of a file in turn. The file's checksum is checked
// after the last, so what a visitor gathers counts only if the whole scan succeeds.
type visitor func(lock.Entry) error

const byteOrderMark = "\ufeff"

var checksumPattern = regexp.MustCompile(`^[0-9a-f]{64}$`)

// scan decodes one file of the index, and checks its version and checksum. It holds
// one entry in memory at a time.
func scan(ctx context.Context, r io.Reader, visit visitor) (indexFile, error) {
	transfer := &countingReader{ctx: ctx, r: r}
	buffered := bufio.NewReaderSize(transfer, bufferSize)
	if start, _ := buffered.Peek(len(byteOrderMark)); string(start) == byteOrderMark {
		_, _ = buffered.Discard(len(byteOrderMark)) // They are in the buffer.
	}
	s := scanner{input: &io.LimitedReader{R: buffered, N: MaxIndexSize}, sum: newChecksum(), visit: visit}
	s.decoder = json.NewDecoder(s.input)
	err := s.readFile()
	switch {
	case s.file.version > pagedVersion:
		return indexFile{}, getter.WithHint(getter.Errorf(getter.ErrInvalid,
			"the mirror has format version %d, which is newer than this modfetch reads (%d)", s.file.version, pagedVersion), "upgrade modfetch")
	case transfer.err != nil || s.visitErr != nil:
		return indexFile{}, cmp.Or(transfer.err, s.visitErr)
	case s.input.N == 0:
		return indexFile{}, entryTooLarge()
	case err != nil || s.damage != nil:
		return indexFile{}, damaged(cmp.Or(s.damage, err))
	case s.file.version != versionFor(s.file.pages) || s.file.checksum != s.sum.finish(s.file.pages):
		return indexFile{}, damaged(errors.New("its version or its checksum is wrong"))
	}
	return s.file, nil
}

func entryTooLarge() error {
	return getter.Errorf(getter.ErrLimit, "one entry of the index is past the limit of %d MiB", MaxIndexSize>>20)
}

type scanner struct {
	// input is given a new limit for each entry, since the decoder buffers whole values.
	input   *io.LimitedReader
	decoder *json.Decoder
	sum     checksum
	visit   visitor

	file     indexFile
	visitErr error
	// damage is the first value that does not fit the format. The scan goes on, since
	// a version that follows may show that the file is newer, and must not be replaced.
	damage error
}

func (s *scanner) readFile() error {
	if token, err := s.decoder.Token(); token != json.Delim('{') {
		return cmp.Or(err, errors.New("it is not a JSON object"))
	}
	for s.decoder.More() && s.file.version <= pagedVersion {
		if err := s.readField(); err != nil {
			return err
		}
	}
	if _, err := s.decoder.Token(); err != nil {
		return err
	}
	if _, err := s.decoder.Token(); !errors.Is(err, io.EOF) {
		return errors.New("there is data after its end")
	}
	return nil
}

func (s *scanner) readField() error {
	name, err := s.decoder.Token()
	if err != nil {
		return err
	}
	switch name {
	case "version":
		return s.decode(&s.file.version)
	case "checksum":
		return s.decode(&s.file.checksum)
	case "pages":
		return s.readPages()
	case "entries":
		return s.readEntries()
	}
	return s.decode(new(json.RawMessage))
}

// decode reads one value. It fails only if the scan cannot go on.
func (s *scanner) decode(value any) error {
	err := s.decoder.Decode(value)
	if _, wrongType := errors.AsType[*json.UnmarshalTypeError](err); wrongType {
		s.noteDamage(err)
		return nil
	}
	return err
}

func (s *scanner) noteDamage(cause error) { s.damage = cmp.Or(s.damage, cause) }

func (s *scanner) readPages() error {
	return s.readList(func() error {
		var page string
		err := s.decode(&page)
		if checksumPattern.MatchString(page) {
			s.file.pages = append(s.file.pages, page)
		} else {
			s.noteDamage(errors.New("a page's name is not a checksum"))
		}
		return err
	})
}

func (s *scanner) readEntries() error {
	return s.readList(func() error {
		var entry indexEntry
		s.input.N = MaxIndexSize
		if err := s.decode(&entry); err != nil {
			return err
		}
		if _, err := dedup.ParseDigest(string(entry.Digest)); err != nil || entry.Source == "" {
			s.noteDamage(cmp.Or(err, errors.New("an entry has no source")))
		}
		if s.damage == nil {
			s.sum.addEntry(entry)
			s.visitErr = s.visit(entry.toLock())
		}
		return s.visitErr
	})
}

// readList calls readItem for each item of an array. It skips any other value, as damage.
func (s *scanner) readList(readItem func() error) error {
	start, err := s.decoder.Token()
	if err != nil {
		return err
	}
	if start != json.Delim('[') {
		s.noteDamage(fmt.Errorf("it has no list at byte %d", s.decoder.InputOffset()))
		if start != json.Delim('{') {
			return nil
		}
		readItem = s.skipField
	}
	for s.decoder.More() {
		if err := readItem(); err != nil {
			return err
		}
	}
	_, err = s.decoder.Token()
	return err
}

func (s *scanner) skipField() error {
	if _, err := s.decoder.Token(); err != nil {
		return err
	}
	return s.decode(new(json.RawMessage))
}
