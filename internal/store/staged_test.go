package store

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"
	"testing"

	"golang.org/x/sync/errgroup"
)

func TestFilesOfAllSizesCanBeStagedAtOnce(t *testing.T) {
	k := smallKeeper(t, Store(t.TempDir()))
	staging, err := k.Stage(k.TempDir(), 0, 0)
	check(t, err)
	defer staging.Close()
	texts := map[string]string{}
	var writers errgroup.Group
	for i := range 60 {
		name := fmt.Sprintf("dir%d/%d", i%2, i)
		text := strings.Repeat(name, i*i*i/4)
		texts[name] = text
		writers.Go(func() error { return staging.File(name, 0o644, -1, strings.NewReader(text)) })
	}
	check(t, writers.Wait())

	// The half is copied from the staged pack, and the whole then takes that over.
	whole, half := &Part{}, &Part{Subdir: "dir1"}
	staging.Publish(t.Context(), whole, half)
	check(t, errors.Join(whole.Err, half.Err))
	check(t, k.Kept(half.Digest).Verify(t.Context()))
	for name, text := range texts {
		if got, err := fs.ReadFile(k.Kept(whole.Digest), name); err != nil || string(got) != text {
			t.Errorf("%s has %d other bytes: %v", name, len(got), err)
		}
	}
}

func TestAWriteThatFailsLatePublishesNothing(t *testing.T) {
	for _, subdir := range []string{"", "sub"} {
		s := Store(t.TempDir())
		staging, err := s.Stage(s.TempDir(), 0, 0)
		check(t, err)
		check(t, staging.File("sub/a", 0o644, -1, strings.NewReader("some")))
		check(t, staging.File("b", 0o644, -1, strings.NewReader("more")))
		check(t, staging.pack.file.Close())
		staging.pack.file, err = os.Open(staging.pack.path) // Each write now fails.
		check(t, err)

		part := &Part{Subdir: subdir}
		staging.Publish(t.Context(), part)
		packs, _ := os.ReadDir(s.PackDir())
		if _, isWriteError := errors.AsType[*fs.PathError](part.Err); !isWriteError || len(packs) > 0 {
			t.Errorf("publishing %q gave %v, and %d packs", subdir, part.Err, len(packs))
		}
		check(t, staging.Close())
	}
}

func TestAWriteThatFailsLateIsReportedOnce(t *testing.T) {
	s := Store(t.TempDir())
	staging, err := s.Stage(s.TempDir(), 0, 0)
	check(t, err)
	defer staging.Close()
	// These fill what is pending, so the write of the index fails, and then closing does.
	for _, name := range []string{"a", "b"} {
		check(t, staging.File(name, 0o644, -1, strings.NewReader(strings.Repeat(name, maxPending/2))))
	}
	check(t, staging.pack.file.Close())
	staging.pack.file, err = os.Open(staging.pack.path) // Each write now fails.
	check(t, err)

	part := &Part{}
	staging.Publish(t.Context(), part)
	if strings.Count(fmt.Sprint(part.Err), staging.pack.path) != 1 {
		t.Errorf("got %v", part.Err)
	}
}
