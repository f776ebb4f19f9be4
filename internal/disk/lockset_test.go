//go:build unix

package disk

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"
)

// takeAll takes the locks "0" to "4" in dir with one open file.
func takeAll(t *testing.T, dir string) (*LockSet, []*HeldLock) {
	t.Helper()
	set := &LockSet{MaxOpen: 1}
	var held []*HeldLock
	for i := range 5 {
		lock, err := set.Try(filepath.Join(dir, fmt.Sprint(i)), filepath.Join(dir, "temp"))
		if lock == nil {
			t.Fatalf("lock %d was not taken: %v", i, err)
		}
		held = append(held, lock)
	}
	return set, held
}

func isLocked(t *testing.T, path string) bool {
	t.Helper()
	lock, err := TryLock(path)
	if err != nil {
		t.Fatal(err)
	}
	if lock != nil {
		RemoveLock(lock)
	}
	return lock == nil
}

func TestEachLockOfASetIsHeldUntilItIsReleased(t *testing.T) {
	set, held := takeAll(t, t.TempDir())
	if set.open != 1 {
		t.Errorf("%d files are open", set.open)
	}
	held[0].Remove() // The others depend on its file.
	for _, lock := range held[1:] {
		if !isLocked(t, lock.path) {
			t.Errorf("%s is free too early", lock.path)
		}
		lock.Release()
		if isLocked(t, lock.path) {
			t.Errorf("%s is still locked", lock.path)
		}
	}
}

func TestLocksOfAKilledSetAreTakenAndUntied(t *testing.T) {
	dir := t.TempDir()
	_, killed := takeAll(t, dir)
	if err := killed[0].file.lock.Unlock(); err != nil {
		t.Fatal(err)
	}
	_, held := takeAll(t, dir)
	if other, err := new(LockSet).Try(held[3].path, ""); other != nil || err != nil {
		t.Errorf("another set got %v and %v", other, err)
	}
	for _, lock := range held {
		lock.Release()
	}
	if left, err := os.ReadDir(dir); len(left) > 0 || err != nil {
		t.Errorf("left %v, %v", left, err)
	}
}

func TestLockStaysOpenWhereNoLinkCanBeMade(t *testing.T) {
	dir := t.TempDir()
	set, _ := takeAll(t, dir)
	lock, err := set.Try(filepath.Join(dir, "more"), filepath.Join(dir, "missing", "temp"))
	if lock == nil || set.open != 2 || !isLocked(t, lock.path) {
		t.Errorf("got %v and %v, with %d open files", lock, err, set.open)
	}
}
