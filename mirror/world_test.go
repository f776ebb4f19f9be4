package mirror

import (
	"cmp"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/modfetch/modfetch"
	"github.com/modfetch/modfetch/getter"
	"github.com/modfetch/modfetch/getter/git"
	"github.com/modfetch/modfetch/getter/http"
	"github.com/modfetch/modfetch/internal/testing/testserver"
	"github.com/modfetch/modfetch/manifest"
)

func TestMain(m *testing.M) {
	if len(os.Args) > 1 && os.Args[1] == childCommand {
		os.Exit(child(os.Args[2:]))
	}
	_ = flag.Set("rapid.seed", "1") // The command line may choose another.
	_ = flag.Set("rapid.nofailfile", "true")
	os.Exit(testserver.Main(m))
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func newClient(options modfetch.Options) *modfetch.Client {
	options.Getters = map[string]getter.Getter{"git": git.New(git.Options{}), "http": http.New(http.Options{})}
	return must(modfetch.New(options))
}

// A world is a web server behind a password, a cache and a mirror's directory.
type world struct {
	*testing.T
	origin    *testserver.FileServer
	cache, to string
}

func newWorld(t *testing.T) *world {
	t.Parallel()
	origin := testserver.NewFileServer(t, testserver.Files{"a.tf": "# a", "b.tf": "# b", "c.tf": "# c"}, testserver.Options{User: "me", Password: "s3cret"})
	return &world{t, origin, t.TempDir(), filepath.Join(t.TempDir(), "my café", "mirror")}
}

func (w *world) address(name string) string {
	return testserver.WithAuth(w.origin.URL, "me", "s3cret") + "/" + name
}

// project returns a directory in which the sources have been synced. One that is
// only a name is the web server's.
func (w *world) project(sources ...string) string {
	w.Helper()
	var text strings.Builder
	for i, source := range sources {
		if !strings.Contains(source, ":") {
			source = w.address(source)
		}
		fmt.Fprintf(&text, "module \"m%d\" { source = %q }\n", i, source)
	}
	dir := testserver.Files{manifest.FileName: text.String()}.Write(w, w.TempDir())
	if err := w.sync(modfetch.Options{CacheDir: w.cache}, dir); err != nil {
		w.Fatal(err)
	}
	return dir
}

func (w *world) sync(options modfetch.Options, dir string) error {
	report := must(manifest.Sync(w.Context(), newClient(options), manifest.Options{}, dir))[0]
	return cmp.Or(report.Err, modfetch.Failures(report.Results))
}

func (w *world) mirror() *Mirror { return must(Open(w.to, Options{})) }

func (w *world) trySeed(options SeedOptions, dirs ...string) (Report, error) {
	return Seed(w.Context(), newClient(modfetch.Options{CacheDir: w.cache}), w.mirror(), options, dirs...)
}

// seed seeds the mirror, and checks the states of the items.
func (w *world) seed(want string, dirs ...string) Report {
	w.Helper()
	report, err := w.trySeed(SeedOptions{}, dirs...)
	if err != nil || states(report) != want {
		w.Fatalf("got %q, want %q: %v, %v", states(report), want, err, report.Err())
	}
	return report
}

func (w *world) files() testserver.Files { return testserver.ReadFiles(w, w.to) }

func (w *world) wantFiles(want testserver.Files) {
	w.Helper()
	if diff := want.Diff(w.files()); diff != "" {
		w.Errorf("the mirror differs:\n%s", diff)
	}
}

func states(report Report) string {
	var words []string
	for _, item := range report.Items {
		words = append(words, string(item.State))
	}
	return strings.Join(words, " ")
}
