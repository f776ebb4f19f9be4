package dedup

import (
	"fmt"
	"path/filepath"
	"sync"
	"testing"

	"github.com/modfetch/modfetch/internal/disk"
	"github.com/modfetch/modfetch/internal/testing/testserver"
)

func TestACopyMayBePrunedWhileItIsRead(t *testing.T) {
	files := testserver.Files{}
	for i := range 100 {
		files[fmt.Sprint(i, ".tf")] = "content"
	}
	trees, temp := t.TempDir(), t.TempDir()
	for range 20 {
		tree := files.Write(t, filepath.Join(trees, "tree"))
		var prune sync.WaitGroup
		// Windows may refuse to move the tree, which then stays whole.
		prune.Go(func() { _ = disk.Discard(tree, temp) })
		_, err := new(inspector).readCopy(t.Context(), tree, trees, "mf1:00")
		prune.Wait()
		if err != nil {
			t.Fatal(err)
		}
	}
}
