package modfetch

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/modfetch/modfetch/dedup"
	"github.com/modfetch/modfetch/getter"
	"github.com/modfetch/modfetch/getter/file"
	"github.com/modfetch/modfetch/internal/cache"
	"github.com/modfetch/modfetch/internal/store"
)

func TestTheSizeLimitSparesWhatAJobLinksToMeanwhile(t *testing.T) {
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	module := t.TempDir()
	must(os.WriteFile(filepath.Join(module, "main.tf"), []byte("# main"), 0o666))
	opts := Options{CacheDir: t.TempDir(), Link: dedup.LinkStore, Getters: map[string]getter.Getter{"file": file.New()}}
	job, err := New(opts)
	must(err)
	link := func() Result {
		results, err := job.Fetch(t.Context(), Request{Source: module, Dest: filepath.Join(t.TempDir(), "dest")})
		must(err)
		return results[0]
	}
	pack := store.Store(cache.Dir(opts.CacheDir)).PackPath(store.Digest(link().Entry.Digest))
	must(os.Chtimes(pack, time.Time{}, time.Now().AddDate(0, 0, -1)))

	opts.CacheMaxSize = 1
	pruner, err := New(opts)
	must(err)
	open, items, err := pruner.openCache(t.Context())
	must(err)
	defer open.Close()
	dest := link().Dest
	must(pruner.shrink(open, items))

	_, err = os.ReadFile(filepath.Join(dest, "main.tf"))
	must(err)
}
