//go:build unix

package mirror

import (
	"errors"
	"path/filepath"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/modfetch/modfetch/getter"
	"github.com/modfetch/modfetch/internal/mirrorformat"
)

func TestAPipeInAMirrorIsDamage(t *testing.T) {
	dir := t.TempDir()
	if err := unix.Mkfifo(filepath.Join(dir, mirrorformat.IndexName), 0o600); err != nil {
		t.Fatal(err)
	}
	if _, err := Verify(t.Context(), must(Open(dir, Options{}))); !errors.Is(err, getter.ErrIntegrity) {
		t.Errorf("got %v", err)
	}
}
