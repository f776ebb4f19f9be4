package gogetter

import (
	"crypto/sha256"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	upstream "github.com/hashicorp/go-getter"

	"github.com/modfetch/modfetch/getter"
	"github.com/modfetch/modfetch/getter/gettertest"
	"github.com/modfetch/modfetch/internal/testing/testserver"
)

func wrapHTTP() getter.Getter {
	return Wrap(func() upstream.Getter { return new(upstream.HttpGetter) })
}
func wrapFile() getter.Getter {
	return Wrap(func() upstream.Getter { return new(upstream.FileGetter) })
}

func TestWrappedFileGetterConforms(t *testing.T) {
	root := t.TempDir()
	gettertest.Run(t, gettertest.Suite{
		New:     wrapFile,
		Address: func(name string) string { return filepath.Join(root, name) },
		Publish: func(t testing.TB, name string, files gettertest.Files) {
			if err := os.RemoveAll(filepath.Join(root, name)); err != nil {
				t.Fatal(err)
			}
			onDisk(files).Write(t, filepath.Join(root, name))
		},
		Links: true, Executables: true,
	})
}

func TestWrappedHTTPGetterConforms(t *testing.T) {
	srv := testserver.NewFileServer(t, nil, testserver.Options{})
	gettertest.Run(t, gettertest.Suite{
		New:     wrapHTTP,
		Address: func(name string) string { return srv.URL + "/" + name + ".tgz" },
		Publish: func(t testing.TB, name string, files gettertest.Files) { srv.Put(name+".tgz", []byte(tgz(t, files))) },
		Links:   true, Executables: true,
	})
}

func TestWrapHandlesParametersItself(t *testing.T) {
	packed := tgz(t, plain("main.tf", "packed"))
	sum := fmt.Sprintf("%x", sha256.Sum256([]byte(packed)))
	srv := testserver.NewFileServer(t, testserver.Files{"blob": packed, "a.txt": "text", "SUMS": sum + "  blob\n"}, testserver.Options{})

	var received atomic.Int64
	env := gettertest.NewEnv(t)
	env.Progress = func(n int64) { received.Add(n) }
	pin := gives(t, wrapHTTP(), request{Address: srv.URL + "/blob?archive=tgz&v=%2f&checksum=" + sum, Env: &env}, plain("main.tf", "packed"))
	if uri := srv.Requests()[0].URI; uri != "/blob?v=%2f" || string(pin) != "sha256:"+sum || received.Load() != int64(len(packed)) {
		t.Errorf("requested %s, pinned %s, reported %d of %d bytes", uri, pin, received.Load(), len(packed))
	}
	gives(t, wrapHTTP(), request{Address: srv.URL + "/blob?archive=tgz&checksum=file:" + srv.URL + "/SUMS"}, plain("main.tf", "packed"))
	gives(t, wrapHTTP(), request{Address: srv.URL + "/a.txt?filename=b.txt"}, plain("b.txt", "text"))
	refuses(t, wrapHTTP(), request{Address: srv.URL + "/a.txt?checksum=" + sum}, getter.ErrIntegrity, sum)
	refuses(t, wrapFile(), request{Address: srv.Dir + "?checksum=" + sum}, getter.ErrInvalid, "directory")
}

func TestWrapLeavesOutClones(t *testing.T) {
	dir := testserver.Files{"main.tf": "m", ".hg/dirstate": "1", "sub/.git/HEAD": "1"}.Write(t, t.TempDir())
	before := gives(t, wrapFile(), request{Address: dir}, plain("main.tf", "m"))
	testserver.Files{".hg/dirstate": "2"}.Write(t, dir)
	if after := gives(t, wrapFile(), request{Address: dir}, plain("main.tf", "m")); after != before {
		t.Errorf("the pin changed from %s to %s", before, after)
	}
}

func TestWrapClassifiesAndScrubsErrors(t *testing.T) {
	srv := testserver.NewFileServer(t, nil, testserver.Options{})
	address := srv.URL + "/m.tgz?Signature=walnut7731"
	srv.Inject(testserver.Fault{Status: http.StatusForbidden})
	refuses(t, wrapHTTP(), request{Address: address}, getter.ErrAuth, "403")
	srv.Close()
	if text := refuses(t, wrapHTTP(), request{Address: address}, errTransient, ""); strings.Contains(text, "walnut7731") {
		t.Error(text)
	}
}

func TestWrappedServerCannotNameALocalPath(t *testing.T) {
	private := testserver.Files{"notes.txt": "private"}.Write(t, t.TempDir())
	files := testserver.NewFileServer(t, testserver.Files{"m.tgz": tgz(t, plain("main.tf", "m"))}, testserver.Options{})
	srv := testserver.NewServer(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("X-Terraform-Get", map[string]string{
			"/sound/": files.URL + "/m.tgz", "/url/": "file://" + private, "/forced/": "file::" + private, "/path/": private,
		}[r.URL.Path])
	}), testserver.Options{})
	gives(t, wrapHTTP(), request{Address: srv.URL + "/sound/"}, plain("main.tf", "m"))
	for _, path := range []string{"/url/", "/forced/", "/path/"} {
		refuses(t, wrapHTTP(), request{Address: srv.URL + path}, nil, "")
	}
}
