package s3

import (
	"fmt"
	"net/http"
	"path/filepath"
	"strings"
	"testing"

	"github.com/modfetch/modfetch"
	"github.com/modfetch/modfetch/getter"
	"github.com/modfetch/modfetch/internal/testing/testserver"
)

func TestARefusedObjectDoesNotRestartItsPrefix(t *testing.T) {
	f := newFakeS3(t, testserver.Options{}, nil)
	for i := range 20 {
		f.put(t, fmt.Sprintf("vpc/%02d.tf", i), "content")
	}
	f.Inject(testserver.Fault{Match: "vpc/19.tf", Status: http.StatusServiceUnavailable, Times: 3})
	client, err := modfetch.New(modfetch.Options{CacheDir: t.TempDir(), Getters: map[string]getter.Getter{"s3": New()}})
	if err != nil {
		t.Fatal(err)
	}
	_, err = client.Fetch(t.Context(), modfetch.Request{Source: f.bucket + "/vpc", Dest: filepath.Join(t.TempDir(), "vpc")})
	downloads := 0
	for _, request := range f.Requests() {
		if strings.Contains(request.URI, ".tf") {
			downloads++
		}
	}
	if err != nil || downloads != 20+3 {
		t.Errorf("%d downloads: %v", downloads, err)
	}
}
