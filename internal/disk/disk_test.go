package disk

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"testing"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestALockHasOneHolderAndLeavesNoFile(t *testing.T) {
	path := filepath.Join(t.TempDir(), "lock")
	first, err := TryLock(path)
	if first == nil {
		t.Fatalf("a free lock was not taken: %v", err)
	}
	if second, err := TryLock(path); second != nil || err != nil {
		t.Errorf("a held lock gave %v, %v", second, err)
	}
	RemoveLock(first)
	if _, err := os.Lstat(path); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("the file is still there: %v", err)
	}
}

func TestADirCreatesEachNameOnce(t *testing.T) {
	dir, err := OpenDir(t.TempDir())
	check(t, err)
	defer dir.Close()
	file, err := dir.Create("name", 0o644)
	check(t, err)
	check(t, file.Close())
	if _, err := dir.Create("name", 0o644); !errors.Is(err, fs.ErrExist) {
		t.Errorf("a second file gave %v", err)
	}
	if _, err := dir.Mkdir("name"); !errors.Is(err, fs.ErrExist) {
		t.Errorf("a directory over a file gave %v", err)
	}
}

func TestDiscardRemovesReadOnlyFiles(t *testing.T) {
	tree, temp := filepath.Join(t.TempDir(), "tree"), t.TempDir()
	file, err := CreateTemp(tree, 0o444)
	check(t, err)
	check(t, file.Close())
	check(t, Discard(tree, temp))
	left, err := os.ReadDir(temp)
	check(t, err)
	if _, err := os.Lstat(tree); !errors.Is(err, fs.ErrNotExist) || len(left) > 0 {
		t.Errorf("got %v, and %v is left", err, left)
	}
}
