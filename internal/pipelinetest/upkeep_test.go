package pipelinetest

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/modfetch/modfetch"
	"github.com/modfetch/modfetch/dedup"
	"github.com/modfetch/modfetch/getter"
	"github.com/modfetch/modfetch/internal/testing/testserver"
	"github.com/modfetch/modfetch/lock"
)

func (f *fixture) packOf(result modfetch.Result) string {
	return filepath.Join(f.opts.CacheDir, "v1", "snapshots", result.Entry.Digest.Hex())
}

func sourcesOf(items []modfetch.CacheItem) string {
	var sources []string
	for _, item := range items {
		for _, source := range item.Sources {
			sources = append(sources, source[len(source)-1:])
		}
	}
	return strings.Join(sources, "")
}

func TestPrune(t *testing.T) {
	f := newFixture(t)
	var entries []lock.Entry
	for day, name := range []string{"x", "y", "z"} {
		content := files{"main.tf": strings.Repeat(name, 1000)}
		f.publish("a/"+name, getter.Pin(name), content)
		result := f.get(from("mem://a/"+name), content)
		f.must(os.Chtimes(f.packOf(result), time.Time{}, time.Now().AddDate(0, 0, -day)))
		entries = append(entries, result.Entry)
	}
	for want, opts := range map[string]modfetch.PruneOptions{
		"":   {},
		"z":  {OlderThan: 36 * time.Hour},
		"yz": {MaxSize: 1500},
		"xy": {Keep: []*lock.File{lock.New(entries[2])}, OlderThan: time.Hour},
	} {
		opts.DryRun = true
		if items, err := f.client().PruneCache(t.Context(), opts); err != nil || sourcesOf(items) != want {
			t.Errorf("%+v: got %q, %v", opts, sourcesOf(items), err)
		}
	}
	_, err := f.client().PruneCache(t.Context(), modfetch.PruneOptions{Keep: []*lock.File{lock.New(entries[1])}})
	f.must(err)
	if items, err := f.client().ListCache(t.Context()); err != nil || sourcesOf(items) != "y" {
		t.Errorf("got %+v, %v", items, err)
	}
	if left := fmt.Sprint(testserver.ReadFiles(t, f.opts.CacheDir)); strings.Contains(left, "a/x") {
		t.Errorf("the cache still speaks of what was pruned: %s", left)
	}
}

func TestPruneFailsNoRun(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("Windows removes no open file")
	}
	f := newFixture(t)
	f.publish("a/m", "p", one)
	run, err := f.client().Begin(t.Context())
	f.must(err)
	defer run.Close()
	f.must(modfetch.Failures(run.Acquire(t.Context(), from(address))))

	removed, err := f.client().PruneCache(t.Context(), modfetch.PruneOptions{MaxSize: 1})
	if err != nil || sourcesOf(removed) != "m" {
		t.Fatalf("got %+v, %v", removed, err)
	}
	dest := filepath.Join(f.work, "dest")
	f.must(modfetch.Failures(run.Place(t.Context(), modfetch.Request{Source: address, Dest: dest})))
	if diff := one.Diff(testserver.ReadFiles(t, dest)); diff != "" {
		t.Error(diff)
	}
}

func TestCacheMaxSize(t *testing.T) {
	f := newFixture(t)
	f.opts.CacheMaxSize = 2500
	hoursAgo := 10
	get := func(name string, size int, wantCached string) {
		t.Helper()
		content := files{"main.tf": strings.Repeat(name, size)}
		f.publish("a/"+name, getter.Pin(name), content)
		f.work = t.TempDir()
		result := f.get(from("mem://a/"+name), content)
		if items, err := f.client().ListCache(t.Context()); err != nil || sourcesOf(items) != wantCached {
			t.Errorf("after %s the cache has %q, %v; want %q", name, sourcesOf(items), err, wantCached)
		}
		// File times are too coarse to order runs that are this quick.
		hoursAgo--
		_ = os.Chtimes(f.packOf(result), time.Time{}, time.Now().Add(-time.Duration(hoursAgo)*time.Hour))
	}
	get("x", 1000, "x")
	get("y", 1000, "yx")
	get("z", 1000, "zy")
	get("y", 1000, "yz")
	get("l", 3000, "yz") // What could never fit pushes nothing out.

	// A job may still be working with what it has linked to.
	f.opts.Link = dedup.LinkStore
	get("s", 3000, "syz")
	f.opts.Link = dedup.LinkAuto
	get("y", 1000, "yz")
}

func TestDamageIsRepaired(t *testing.T) {
	f := newFixture(t)
	f.publish("a/m", "p", one)
	result := f.get(from(address), one)
	flip := func() {
		data, err := os.ReadFile(f.packOf(result))
		data[0] ^= 1
		f.must(errors.Join(err, os.Remove(f.packOf(result)), os.WriteFile(f.packOf(result), data, 0o444)))
		f.work = t.TempDir()
	}
	for _, request := range []modfetch.Request{from(address), lockedTo(address, result)} {
		flip()
		if got := f.get(request, one); got.From != modfetch.FromOrigin || len(got.Warnings) != 1 {
			t.Errorf("got %+v", got)
		}
	}
	flip()
	for _, want := range []int{1, 0} {
		items, err := f.client().VerifyCache(t.Context())
		if err != nil || len(items) != want || slices.ContainsFunc(items, func(i modfetch.CacheItem) bool { return i.Err == nil }) {
			t.Errorf("got %+v, %v", items, err)
		}
	}
}

func TestLinksInARestoredCacheLeadNowhere(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("it makes symbolic links")
	}
	f := newFixture(t)
	f.publish("a/m", "p", one)
	mine := files{"notes": "mine"}
	dir := mine.Write(t, t.TempDir())
	link := testserver.Link(dir)
	files{"tmp": link, "records": link, "remotes": link, "snapshots": link, "lock": link + "/lock"}.Write(t, filepath.Join(f.opts.CacheDir, "v1"))
	f.get(from(address), one)
	_, err := f.client().PruneCache(t.Context(), modfetch.PruneOptions{MaxSize: 1})
	if diff := mine.Diff(testserver.ReadFiles(t, dir)); err != nil || diff != "" {
		t.Errorf("%v\n%s", err, diff)
	}
}
