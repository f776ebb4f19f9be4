package http_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"testing"

	"github.com/modfetch/modfetch"
	"github.com/modfetch/modfetch/getter"
	"github.com/modfetch/modfetch/internal/testing/testserver"
	"github.com/modfetch/modfetch/lock"
	"github.com/modfetch/modfetch/mirror"
)

// counting returns a hook that counts the downloads which are want, and gives verdict.
func counting(count *int, want []byte, verdict error) *getter.Hook {
	return &getter.Hook{BeforeUnpack: func(_ context.Context, download getter.Download) error {
		got, err := io.ReadAll(download.Content)
		if err != nil || !bytes.Equal(got, want) {
			return fmt.Errorf("the hook read other bytes: %w", err)
		}
		*count++
		return verdict
	}}
}

// seeded returns the directory of a mirror that holds the request's files.
func seeded(t *testing.T, request modfetch.Request) string {
	t.Helper()
	request.Dest = ""
	dir, options := t.TempDir(), newOptions(t)
	project := t.TempDir()
	locked := lockOf(t, fetch(t, options, request))
	_, err := lock.Update(t.Context(), filepath.Join(project, lock.FileName), func(*lock.File) *lock.File { return locked })
	must(t, err)
	client, err := modfetch.New(options)
	must(t, err)
	m, err := mirror.Open(dir, mirror.Options{})
	must(t, err)
	_, err = mirror.Seed(t.Context(), client, m, mirror.SeedOptions{}, project)
	must(t, err)
	return dir
}

func TestHookIsNeverSkipped(t *testing.T) {
	s, options := newSite(t), newOptions(t)
	packed := tgz(t, one("tool", "v1"))
	request := modfetch.Request{Source: s.put("/m.tgz", packed), Dest: filepath.Join(t.TempDir(), "tool")}
	m, err := mirror.Open(seeded(t, request), mirror.Options{})
	must(t, err)
	var count int
	request.Hook = counting(&count, packed, nil)
	step := func(situation string, statuses ...int) []modfetch.Result {
		t.Helper()
		s.Reset()
		count = 0
		results := fetch(t, options, request)
		holds(t, results[0], "tool", "v1")
		if count != 1 {
			t.Errorf("%s: the hook ran %d times", situation, count)
		}
		s.answered(statuses...)
		return results
	}
	step("at first", 200)
	request.Lock = lockOf(t, step("with an unchanged ETag", 304, 200))
	step("locked, cached and placed", 200)
	options.CacheDir = t.TempDir()
	step("locked and placed", 200)
	options.CacheDir, options.Mirrors, request.Dest = t.TempDir(), []modfetch.Mirror{m}, ""
	step("locked and mirrored", 200)
	options.CacheDir, request.Lock = t.TempDir(), nil
	step("in a mirror's index", 200)

	options.Offline = true
	if err := fetch(t, options, request)[0].Err; !errors.Is(err, modfetch.ErrOffline) {
		t.Errorf("offline: %v", err)
	}
}

func TestEachHookJudgesForItsOwnRequest(t *testing.T) {
	s, packed := newSite(t), tgz(t, one("tool", "v1"))
	address := s.put("/m.tgz", packed)
	var accepted, refused int
	errForged := errors.New("forged")
	accept, refuse := counting(&accepted, packed, nil), counting(&refused, packed, errForged)
	results := fetch(t, newOptions(t), modfetch.Request{Source: address, Hook: refuse}, modfetch.Request{Source: address},
		modfetch.Request{Source: address, Hook: accept}, modfetch.Request{Source: address, Hook: accept})
	for _, result := range results[1:] {
		holds(t, result, "tool", "v1")
	}
	if _, err := os.Lstat(results[0].Dest); !errors.Is(results[0].Err, errForged) || !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("the refused request has the error %v, and its destination %v", results[0].Err, err)
	}
	if accepted != 1 || refused != 1 {
		t.Errorf("the hooks ran %d and %d times", accepted, refused)
	}
	s.answered(200)
}

func TestRefusalIsFinal(t *testing.T) {
	s, packed := newSite(t), tgz(t, one("tool", string(noise(1))))
	request := modfetch.Request{Source: s.put("/m.tgz", packed)}
	request.Lock = lockOf(t, fetch(t, newOptions(t), request))
	s.Reset()
	// Both kinds would otherwise lead to another request.
	verdict := &getter.TransientError{Err: getter.Errorf(getter.ErrNotFound, "no signature")}
	request.Hook = counting(new(int), packed, verdict)
	options := newOptions(t)
	err := fetch(t, options, request)[0].Err
	if got, _ := errors.AsType[*getter.TransientError](err); got != verdict || !errors.Is(err, getter.ErrIntegrity) {
		t.Errorf("got %v", err)
	}
	s.answered(200)
	client, err := modfetch.New(options)
	must(t, err)
	if items, err := client.ListCache(t.Context()); err != nil || len(items) > 0 {
		t.Errorf("the cache holds %+v, %v", items, err)
	}
}

func TestHookJudgesAFallbackToo(t *testing.T) {
	s, packed := newSite(t), tgz(t, one("tool", "v1"))
	forged := tgz(t, one("tool", "forged"))
	var count int
	request := modfetch.Request{
		Source: s.put("/a.tgz", forged), Hook: counting(&count, packed, nil),
		Fallbacks: &getter.Fallbacks{Sources: []string{s.put("/b.tgz", forged), s.put("/c.tgz", packed)}},
	}
	holds(t, fetch(t, newOptions(t), request)[0], "tool", "v1")
	if count != 1 {
		t.Errorf("the hook accepted %d downloads", count)
	}
}

func TestHookOnLocalSources(t *testing.T) {
	packed := tgz(t, one("tool", "v1"))
	dir := testserver.Files{"m.tgz": string(packed)}.Write(t, t.TempDir())
	var count int
	hook := counting(&count, packed, nil)
	results := fetch(t, newOptions(t), modfetch.Request{Source: filepath.Join(dir, "m.tgz"), Hook: hook}, modfetch.Request{Source: dir, Hook: hook},
		modfetch.Request{Source: filepath.Join(dir, "m.tgz"), Hook: &getter.Hook{}})
	holds(t, results[0], "tool", "v1")
	if count != 1 || !errors.Is(results[1].Err, getter.ErrInvalid) || !errors.Is(results[2].Err, getter.ErrInvalid) {
		t.Errorf("the hook ran %d times; a directory gave %v, and an empty hook %v", count, results[1].Err, results[2].Err)
	}
}

func TestChecksumError(t *testing.T) {
	s, packed := newSite(t), tgz(t, one("tool", "v1"))
	damaged := bytes.Clone(packed)
	damaged[len(damaged)/2]++
	for name, content := range map[string][]byte{"other.tgz": tgz(t, one("tool", "v2")), "damaged.tgz": damaged} {
		address := s.put("/"+name, content) + "?checksum=" + sumOf(packed)
		var count int
		for _, hook := range []*getter.Hook{nil, counting(&count, content, nil)} {
			err := fetch(t, newOptions(t), modfetch.Request{Source: address, Hook: hook})[0].Err
			want := getter.ChecksumError{Name: name, Algorithm: "sha256", Wanted: sumOf(packed), Actual: sumOf(content)}
			if got, ok := errors.AsType[*getter.ChecksumError](err); !ok || *got != want || !errors.Is(err, getter.ErrIntegrity) || count > 0 {
				t.Errorf("%s: got %v, and the hook ran %d times", name, err, count)
			}
		}
	}
}

func TestListNamesTheFileByItsFilename(t *testing.T) {
	s, packed := newSite(t), tgz(t, one("tool", "v1"))
	list := s.put("/SUMS", []byte(sumOf(nil)+"  other.tar.gz\n"+sumOf(packed)+"  tool.tar.gz\n"+sumOf(packed)+"  102\n"))
	address := s.put("/assets/101", packed) + "?filename=tool.tar.gz&checksum=file:" + list
	s.gives(address, one("tool.tar.gz", string(packed)))
	s.gives(address+"&archive=tgz", one("tool", "v1"))
	s.gives(s.put("/assets/102", packed)+"?filename=other.tar.gz&checksum=file:"+list, one("other.tar.gz", string(packed)))
	s.refuses(s.URL+"/assets/101?filename=absent&checksum=file:"+list, getter.ErrNotFound, `"absent"`)
}
