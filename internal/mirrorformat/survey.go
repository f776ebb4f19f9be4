package mirrorformat

import (
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/modfetch/modfetch/lock"
)

// A survey tells what a seed has to change in the index. It is made before the head is
// swapped, so that the pages are read once, and with no other seeder held up.
type survey struct {
	// unlisted are the seeded entries of each source that the index does not list first.
	unlisted []lock.Entry
	// damagedPages are the checksums of the pages that are damaged or missing.
	damagedPages []string
	// headIsUnfit says that the head is missing or damaged, or holds what it must not.
	headIsUnfit bool
}

func (s survey) findsWork() bool {
	return len(s.unlisted) > 0 || len(s.damagedPages) > 0 || s.headIsUnfit
}

// survey reads the index from its newest entries on, until it has met every seeded source.
func (r *Reader) survey(ctx context.Context, seeded []lock.Entry) (survey, error) {
	var result survey
	search := newSearch(seeded)
	head, err := r.scanHead(ctx, func(entry lock.Entry) error {
		result.headIsUnfit = result.headIsUnfit || entry != forIndex(entry)
		return search.visit(entry)
	})
	if MayBeMissing(err) || errors.Is(err, errDamaged) {
		return survey{unlisted: seeded, headIsUnfit: true}, nil
	}
	if err != nil {
		return survey{}, err
	}
	for _, page := range head.pages {
		if search.isComplete() {
			break
		}
		before := maps.Clone(search.found)
		err := r.scanPage(ctx, page, search.visit)
		if errors.Is(err, errDamaged) {
			search.found = before
			result.damagedPages = append(result.damagedPages, page)
		} else if err != nil {
			return survey{}, err
		}
	}
	result.unlisted = slices.DeleteFunc(slices.Clone(seeded), search.isListedFirst)
	return result, nil
}

// A search gathers the first entries that the index has for each seeded source, as many
// as were seeded.
type search struct{ seeded, found map[lock.Key][]lock.Entry }

func newSearch(seeded []lock.Entry) *search {
	s := &search{seeded: map[lock.Key][]lock.Entry{}, found: map[lock.Key][]lock.Entry{}}
	for _, entry := range seeded {
		s.seeded[entry.Key()] = append(s.seeded[entry.Key()], entry)
	}
	return s
}

func (s *search) visit(entry lock.Entry) error {
	key := entry.Key()
	if len(s.found[key]) < len(s.seeded[key]) && !slices.Contains(s.found[key], entry) {
		s.found[key] = append(s.found[key], entry)
	}
	return nil
}

func (s *search) isComplete() bool {
	for key, entries := range s.seeded {
		if len(s.found[key]) < len(entries) {
			return false
		}
	}
	return true
}

func (s *search) isListedFirst(entry lock.Entry) bool {
	return slices.Equal(s.found[entry.Key()], s.seeded[entry.Key()])
}
