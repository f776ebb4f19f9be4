package gcs_test

import (
	"fmt"
	"net/http"
	"path/filepath"
	"testing"

	"github.com/modfetch/modfetch"
	"github.com/modfetch/modfetch/getter"
	"github.com/modfetch/modfetch/getter/gcs"
	"github.com/modfetch/modfetch/internal/testing/testgcs"
	"github.com/modfetch/modfetch/internal/testing/testserver"
)

func TestARefusedObjectDoesNotRestartItsPrefix(t *testing.T) {
	srv := serve(t, testgcs.Options{})
	for i := range 20 {
		srv.Put("modules", fmt.Sprintf("vpc/%02d.tf", i), "content")
	}
	srv.Inject(testserver.Fault{Match: "19.tf", Status: http.StatusTooManyRequests, Header: http.Header{"Retry-After": {"1"}}, Times: 1})
	client, err := modfetch.New(modfetch.Options{CacheDir: t.TempDir(), Getters: map[string]getter.Getter{"gcs": gcs.New(gcs.Options{})}})
	if err != nil {
		t.Fatal(err)
	}
	_, err = client.Fetch(t.Context(), modfetch.Request{Source: "gs://modules/vpc/", Dest: filepath.Join(t.TempDir(), "vpc")})
	if err != nil || srv.Downloads() != 20+1 {
		t.Errorf("%d downloads: %v", srv.Downloads(), err)
	}
}
