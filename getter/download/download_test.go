package download_test

import (
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/modfetch/modfetch"
	"github.com/modfetch/modfetch/getter"
	"github.com/modfetch/modfetch/getter/download"
	"github.com/modfetch/modfetch/getter/gettertest"
	"github.com/modfetch/modfetch/internal/testing/gettercheck"
)

// A vault maps whole URLs to their content.
type vault struct{ sync.Map }

func (v *vault) open(_ context.Context, _ getter.Env, u *url.URL) (io.ReadCloser, int64, error) {
	content, found := v.Load(u.String())
	if !found {
		return nil, 0, getter.Errorf(getter.ErrNotFound, "there is no %s", u)
	}
	return io.NopCloser(strings.NewReader(content.(string))), -1, nil
}

func TestConformance(t *testing.T) {
	v := &vault{}
	address := func(name string) string { return "vault://main/" + name + ".tgz" }
	gettertest.Run(t, gettertest.Suite{
		New: func() getter.Getter { return download.New(v.open) }, Address: address,
		Publish: func(t testing.TB, name string, files gettertest.Files) {
			v.Store(address(name), gettercheck.Tgz(t, files))
		},
		Links: true, Executables: true,
	})
}

func TestParameters(t *testing.T) {
	v, files := &vault{}, gettercheck.Plain("tool", "v1")
	packed := gettercheck.Tgz(t, files)
	v.Store("vault://main/7?own=1", packed)
	v.Store("vault://main/SUMS", fmt.Sprintf("%x  7\n", sha256.Sum256([]byte(packed))))
	const address = "vault://main/7?own=1&archive=tgz&checksum="
	gettercheck.Gives(t, download.New(v.open), gettertest.Request{Address: address + "file:vault://main/SUMS"}, files)
	gettercheck.Refuses(t, download.New(v.open), gettertest.Request{Address: address + strings.Repeat("0", 64)}, getter.ErrIntegrity, "not the expected")
}

func TestInspect(t *testing.T) {
	v, files := &vault{}, gettercheck.Plain("tool", "v1")
	packed := gettercheck.Tgz(t, files)
	v.Store("vault://main/m.tgz", packed)
	if gettercheck.Inspects(t, download.New(v.open), gettertest.Request{Address: "vault://main/m.tgz"}, files) != packed {
		t.Error("other bytes were shown")
	}
}

// A cutFile fails once it has given a part of its content.
type cutFile struct {
	*strings.Reader
	left     int
	received *int
}

func (f *cutFile) Read(p []byte) (int, error) {
	if f.left == 0 {
		return 0, &getter.TransientError{Err: io.ErrUnexpectedEOF, RetryAfter: time.Millisecond}
	}
	n, err := f.Reader.Read(p[:min(len(p), f.left)])
	f.left -= n
	*f.received += n
	return n, err
}

func TestContentThatSeeksIsResumed(t *testing.T) {
	content, received := strings.Repeat("0123456789", 15_000), 0
	open := func(context.Context, getter.Env, *url.URL) (io.ReadCloser, int64, error) {
		type seekCloser struct {
			io.ReadSeeker
			io.Closer
		}
		return seekCloser{&cutFile{strings.NewReader(content), 100_000, &received}, io.NopCloser(nil)}, int64(len(content)), nil
	}
	client, err := modfetch.New(modfetch.Options{CacheDir: t.TempDir(), Getters: map[string]getter.Getter{"vault": download.New(open)}})
	if err != nil {
		t.Fatal(err)
	}
	dest, sum := filepath.Join(t.TempDir(), "tool"), fmt.Sprintf("%x", sha256.Sum256([]byte(content)))
	_, err = client.Fetch(t.Context(), modfetch.Request{Source: "vault://main/tool", Checksum: sum, Mode: getter.ModeFile, Dest: dest})
	if got, _ := os.ReadFile(dest); err != nil || string(got) != content || received != len(content) {
		t.Errorf("placed %d bytes and received %d, of %d: %v", len(got), received, len(content), err)
	}
}
