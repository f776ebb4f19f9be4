package gcs

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"cloud.google.com/go/storage"
	"google.golang.org/api/iterator"

	"github.com/modfetch/modfetch/getter"
	"github.com/modfetch/modfetch/internal/download"
	"github.com/modfetch/modfetch/internal/gcsclient"
	"github.com/modfetch/modfetch/internal/stage"
)

// errNoObjects tells an empty listing from a missing bucket.
var errNoObjects = errors.New("no objects")

// walk calls visit for each object under the prefix, page by page, apart from
// the placeholders that consoles make for folders.
func (t *target) walk(ctx context.Context, versions bool, visit func(object, *storage.ObjectAttrs)) error {
	query := &storage.Query{Prefix: t.prefix(), Versions: versions, Projection: storage.ProjectionNoACL}
	if err := query.SetAttrSelection([]string{"Name", "Generation", "Size", "Deleted"}); err != nil {
		return err
	}
	pages := t.bucket.Objects(ctx, query)
	for count := 1; ; count++ {
		attrs, err := pages.Next()
		if errors.Is(err, iterator.Done) {
			return nil
		} else if err != nil {
			return t.bucket.Classify(err, gcsclient.List, query.Prefix)
		}
		name, under := strings.CutPrefix(attrs.Name, query.Prefix)
		switch {
		case !under || strings.Contains(name, "\n"):
			return getter.Errorf(getter.ErrIntegrity, "the server lists %q, which cannot be an object under %s", attrs.Name, t)
		case name == "":
			continue
		case strings.HasSuffix(name, "/"):
		case attrs.Generation <= 0:
			return noGeneration(attrs.Name)
		default:
			visit(object{name, attrs.Generation, attrs.Size}, attrs)
		}
		if err := stage.LimitsOf(t.env.Limits).CheckEntries(count); err != nil {
			return err
		}
	}
}

// list returns the objects that are under the prefix now.
func (t *target) list(ctx context.Context) (inventory, error) {
	var objects inventory
	if err := t.walk(ctx, false, func(o object, _ *storage.ObjectAttrs) { objects = append(objects, o) }); err != nil {
		return nil, err
	}
	if len(objects) == 0 {
		err := getter.Errorf(errNoObjects, "there is no object under %s", t)
		return nil, getter.WithHint(getter.Errorf(getter.ErrNotFound, "%w", err), t.spellingHint())
	}
	return objects.sorted(), nil
}

func (objects inventory) sorted() inventory {
	slices.SortFunc(objects, func(a, b object) int { return strings.Compare(a.name, b.name) })
	return objects
}

// inventoryOf returns the objects of pin if they can still be known, and otherwise
// the present ones.
func (t *target) inventoryOf(ctx context.Context, pin prefixPin) (inventory, error) {
	noted := decodeInventory(string(download.ReadNote(t.env, t.noteName(), math.MaxInt64)))
	if noted.pin() == pin {
		return noted, nil
	}
	present, err := t.list(ctx)
	if err == nil && present.pin() == pin || err != nil && !errors.Is(err, errNoObjects) {
		return present, err
	}
	past, pastErr := t.listPast(ctx, pin)
	switch {
	case pastErr != nil && !errors.Is(pastErr, getter.ErrLimit):
		return nil, pastErr
	case past.pin() == pin:
		return past, nil
	}
	return present, err
}

// listPast guesses the objects of pin from the versions that a bucket keeps:
// of each name the last generation that is not newer than the pin, and of those
// the ones that lived longest. Generations are times in practice, though not by
// promise, so the caller compares hashes.
func (t *target) listPast(ctx context.Context, pin prefixPin) (inventory, error) {
	type version struct {
		object
		ended int64
	}
	last := map[string]version{}
	err := t.walk(ctx, true, func(o object, attrs *storage.ObjectAttrs) {
		if o.generation > pin.newest || o.generation < last[o.name].generation {
			return
		}
		v := version{o, math.MaxInt64}
		if !attrs.Deleted.IsZero() {
			v.ended = attrs.Deleted.UnixNano()
		}
		last[o.name] = v
	})
	if err != nil {
		return nil, err
	}
	versions := slices.SortedFunc(maps.Values(last), func(a, b version) int { return cmp.Compare(b.ended, a.ended) })
	var objects inventory
	for _, v := range versions[:min(pin.count, len(versions))] {
		objects = append(objects, v.object)
	}
	return objects.sorted(), nil
}

// noteName names the file in Env.Dir with a prefix's last inventory, so that Fetch need
// not list again what Resolve just listed. It is used only if it hashes to the wanted pin.
func (t *target) noteName() string {
	return fmt.Sprintf("prefix1-%x", sha256.Sum256([]byte(t.prefix())))
}
