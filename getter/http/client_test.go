package http_test

import (
	"crypto/sha256"
	"fmt"
	"path/filepath"
	"testing"

	"github.com/modfetch/modfetch"
	"github.com/modfetch/modfetch/getter"
	"github.com/modfetch/modfetch/getter/file"
	httpgetter "github.com/modfetch/modfetch/getter/http"
	"github.com/modfetch/modfetch/internal/testing/testserver"
)

// newOptions returns those of a client with an empty cache.
func newOptions(t *testing.T) modfetch.Options {
	return modfetch.Options{
		CacheDir: t.TempDir(),
		Getters:  map[string]getter.Getter{"http": httpgetter.New(httpgetter.Options{}), "file": file.New()},
	}
}

// fetch gives a new destination to each request that has none.
func fetch(t *testing.T, options modfetch.Options, requests ...modfetch.Request) []modfetch.Result {
	t.Helper()
	client, err := modfetch.New(options)
	must(t, err)
	for i := range requests {
		if requests[i].Dest == "" {
			requests[i].Dest = filepath.Join(t.TempDir(), "dest")
		}
	}
	results, _ := client.Fetch(t.Context(), requests...)
	return results
}

func holds(t *testing.T, result modfetch.Result, name, content string) {
	t.Helper()
	must(t, result.Err)
	if diff := (testserver.Files{name: content}).Diff(testserver.ReadFiles(t, result.Dest)); diff != "" {
		t.Fatal(diff)
	}
}

func sumOf(data []byte) string { return fmt.Sprintf("%x", sha256.Sum256(data)) }
