package mirror

import (
	"strings"
	"testing"

	"github.com/modfetch/modfetch/dedup"
	"github.com/modfetch/modfetch/internal/mirrorformat"
	"github.com/modfetch/modfetch/internal/testing/testmirror"
	"github.com/modfetch/modfetch/internal/testing/testserver"
	"github.com/modfetch/modfetch/lock"
)

func TestSeedingRemovesDownloadURLsFromAnIndex(t *testing.T) {
	w := newWorld(t)
	entry := lock.Entry{Source: "example.com/acme/net/aws", Version: "1.0.0", Digest: dedup.Digest("mf1:" + strings.Repeat("1", 64))}
	first, second := entry, entry
	first.Location, second.Location = "https://example.com/GRANT1.zip", "https://example.com/GRANT2.zip"
	testserver.Files{mirrorformat.IndexName: testmirror.Index(first, second)}.Write(t, w.to)

	w.seed("added", w.project("a.tf"))
	if entries := must(w.mirror().Index(t.Context())); len(entries) != 2 || entries[0] != entry || strings.Contains(w.files()[mirrorformat.IndexName], "GRANT") {
		t.Errorf("the index is\n%s", w.files()[mirrorformat.IndexName])
	}
}
