package plan

import (
	"testing"

	"github.com/modfetch/modfetch/lock"
)

func TestOnlyTheFirstEntryOfTheMirrorsCounts(t *testing.T) {
	const source = "example.test/a/b/c?version=1"
	index := NewMirrorIndex([][]lock.Entry{
		nil,
		{{Source: source, Version: "1.1.0"}, {Source: source, Version: "1.2.0"}},
		{{Source: source, Version: "1.3.0"}, {Source: "other", Pin: "p"}},
	})
	if entry, _ := index.find(lock.Key{Source: source}); entry.Version != "1.1.0" {
		t.Errorf("got %+v", entry)
	}
	if entry, _ := index.find(lock.Key{Source: "other"}); entry.Pin != "p" {
		t.Errorf("got %+v from the last mirror", entry)
	}
	modules := index.versions()
	if versions := modules[lock.Key{Source: "example.test/a/b/c"}]; len(modules) != 1 || len(versions) != 1 || versions["1.1.0"].Source != source {
		t.Errorf("got the versions %+v", modules)
	}
}
