package manifest_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/modfetch/modfetch"
	"github.com/modfetch/modfetch/dedup"
	"github.com/modfetch/modfetch/getter"
	"github.com/modfetch/modfetch/internal/flathcl"
	"github.com/modfetch/modfetch/internal/testing/testserver"
	"github.com/modfetch/modfetch/lock"
	"github.com/modfetch/modfetch/manifest"
)

func TestASearchAndReplaceMakesAnEntryStale(t *testing.T) {
	w := newWorld(t)
	w.list(w.module("vpc", "vpc"))
	w.sync(manifest.Options{})
	w.repo.Tag("v2", w.repo.Commit("main", testserver.Files{"vpc/main.tf": "vpc 2"}))
	for _, name := range []string{manifest.FileName, lock.FileName} {
		testserver.Files{name: strings.ReplaceAll(w.read(name), "ref=v1", "ref=v2")}.Write(w, w.dir)
	}

	if err := w.try(true, manifest.Options{}).Err; !errors.Is(err, modfetch.ErrFrozen) || !strings.Contains(err.Error(), "made for another address") {
		t.Errorf("a frozen run gave %v", err)
	}
	if report := w.sync(manifest.Options{}); len(report.Warnings) != 1 {
		t.Errorf("the warnings are %q", report.Warnings)
	}
	w.wantPlaced(map[string]string{"vpc": "vpc 2"})
}

func TestALockThatWouldBeTooLargeIsRefusedFirst(t *testing.T) {
	w := newWorld(t)
	w.list(w.module("vpc", "vpc"))
	// Entries of a Terraform root, which sync keeps, fill the file to its limit.
	var entries []lock.Entry
	filler := func(length int) lock.Entry {
		return lock.Entry{Source: fmt.Sprintf("%0*d", length, len(entries)), Package: true, Digest: dedup.Digest("mf1:" + strings.Repeat("1", 64))}
	}
	for range 414 {
		entries = append(entries, filler(20_000))
	}
	for range 3 {
		entries = append(entries, filler(min(25_000, flathcl.MaxSize-len(lock.New(entries...).Bytes())-200)))
	}
	full := string(lock.New(entries...).Bytes())
	if _, err := lock.Parse("full", []byte(full)); err != nil {
		t.Fatal(err)
	}
	testserver.Files{lock.FileName: full}.Write(w, w.dir)

	if err := w.try(false, manifest.Options{}).Err; !errors.Is(err, getter.ErrLimit) {
		t.Errorf("got %v", err)
	}
	if w.read("modules/vpc/main.tf") != "" || w.read(lock.FileName) != full {
		t.Error("the directory was changed")
	}
}
