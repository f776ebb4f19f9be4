package repos

import (
	"errors"
	"testing"

	"github.com/modfetch/modfetch/getter"
	"github.com/modfetch/modfetch/getter/git/internal/gitcmd"
)

func TestNextMethod(t *testing.T) {
	trees, blobs := &Want{}, &Want{Blobs: []string{"1"}}
	for _, test := range []struct {
		need        *Want
		tried, want method
	}{
		{trees, notFetched, treesByID},
		{trees, treesByID, commitByID},
		{blobs, notFetched, blobsByID},
		{blobs, treesByID, blobsByID},
		{blobs, lastBlobsByID - 1, lastBlobsByID},
		{blobs, lastBlobsByID, commitByID},
		{&Want{AllFiles: true, Blobs: blobs.Blobs}, notFetched, commitByID},
		{blobs, commitByName, fullClone},
	} {
		if got, err := nextMethod(test.need, test.tried); got != test.want || err != nil {
			t.Errorf("nextMethod(%+v, %d) = %d, %v; want %d", test.need, test.tried, got, err, test.want)
		}
	}
	if _, err := nextMethod(blobs, commitByID); !errors.Is(err, gitcmd.ErrMaybeDamaged) {
		t.Errorf("objects missing from a whole commit: %v", err)
	}
	if _, err := nextMethod(trees, fullClone); !errors.Is(err, getter.ErrNotFound) {
		t.Errorf("a commit missing from the history: %v", err)
	}
}
