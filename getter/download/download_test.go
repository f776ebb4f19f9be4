package download_test

import (
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"net/url"
	"strings"
	"sync"
	"testing"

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
