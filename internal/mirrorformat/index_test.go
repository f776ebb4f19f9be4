package mirrorformat

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/modfetch/modfetch/dedup"
	"github.com/modfetch/modfetch/getter"
	"github.com/modfetch/modfetch/internal/testing/testmirror"
	"github.com/modfetch/modfetch/internal/testing/testserver"
	"github.com/modfetch/modfetch/lock"
)

// The index in testdata/v2 is as the first release with pages wrote it. Never change it:
// every later release must read it.
const pagedFixture = "testdata/v2"

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

var anyDigest = dedup.Digest("mf1:" + strings.Repeat("1", 64))

func entry(source, pin string) lock.Entry {
	return lock.Entry{Source: source, Pin: getter.Pin(pin), Digest: anyDigest}
}

// bulky returns entries of which fifteen fill a file.
func bulky(source string, count int) (entries []lock.Entry) {
	for i := range count {
		e := entry(fmt.Sprintf("%s%02d", source, i), "1")
		e.Subdir = strings.Repeat("x", 1<<20)
		entries = append(entries, e)
	}
	return entries
}

func readFile(r io.Reader) (entries []lock.Entry, file indexFile, err error) {
	file, err = scan(context.Background(), r, func(e lock.Entry) error {
		entries = append(entries, e)
		return nil
	})
	return entries, file, err
}

// A testStore is a directory that notes what is opened and written.
type testStore struct {
	Directory
	t               *testing.T
	opened, written []string
	// beforeSwaps are what other seeders do before each Swap.
	beforeSwaps []func()
}

func newStore(t *testing.T, files testserver.Files) *testStore {
	t.Parallel()
	return &testStore{Directory: Directory(files.Write(t, t.TempDir())), t: t}
}

func (s *testStore) Open(ctx context.Context, name string) (io.ReadCloser, error) {
	s.opened = append(s.opened, name)
	return s.Directory.Open(ctx, name)
}

func (s *testStore) Put(ctx context.Context, name string, write func(io.Writer) error) error {
	s.written = append(s.written, name)
	return s.Directory.Put(ctx, name, write)
}

func (s *testStore) Swap(ctx context.Context, name string, edit func(io.Reader) ([]byte, error)) error {
	if len(s.beforeSwaps) > 0 {
		s.beforeSwaps[0]()
		s.beforeSwaps = s.beforeSwaps[1:]
	}
	return s.Directory.Swap(ctx, name, func(old io.Reader) ([]byte, error) {
		data, err := edit(old)
		if data != nil {
			s.written = append(s.written, name)
		}
		return data, err
	})
}

// seed updates the index, checks how many files that wrote, and returns those it dropped.
func (s *testStore) seed(writes int, entries ...lock.Entry) []string {
	s.t.Helper()
	s.opened, s.written = nil, nil
	dropped, err := UpdateIndex(s.t.Context(), s, entries)
	if err != nil || len(s.written) != writes {
		s.t.Fatalf("wrote %q, want %d files: %v", s.written, writes, err)
	}
	return dropped
}

func (s *testStore) want(entries ...lock.Entry) {
	s.t.Helper()
	if got, err := (&Reader{Store: s}).Index(s.t.Context()); !slices.Equal(got, entries) {
		s.t.Fatalf("the index has %d entries, want %d: %.20v, %v", len(got), len(entries), got, err)
	}
}

func (s *testStore) head() []byte { return must(os.ReadFile(s.path(IndexName))) }

var fixtureEntries = []lock.Entry{entry("b", "2"), entry("c", "1"), entry("a", "1"), entry("b", "1")}

func TestVersion2(t *testing.T) {
	s := newStore(t, testserver.ReadFiles(t, pagedFixture))
	s.want(fixtureEntries...)
	s.seed(0, entry("a", "1"), entry("b", "2"), entry("b", "2"))
	s.seed(0, entry("c", "1"))
	if len(s.opened) != 1 {
		t.Errorf("a seed that the head lists opened %q", s.opened)
	}

	// An entry that only a page lists comes first again, and nothing else is repeated.
	s.seed(1, entry("a", "1"), entry("b", "1"))
	s.want(entry("b", "1"), entry("b", "2"), entry("c", "1"), entry("a", "1"), entry("b", "1"))
}

func TestAnIndexUnderTheLimitKeepsFormat1(t *testing.T) {
	s := newStore(t, nil)
	s.seed(1)
	if got := string(s.head()); got != testmirror.Index() {
		t.Errorf("got %s", got)
	}
	s.seed(1, entry("b", "1"), entry("d", "1"))
	module := lock.Entry{Source: "e", Package: true, Version: "1.0.0", Location: "git::https://example.com/e.git", Subdir: "é", Digest: anyDigest}
	s.seed(1, module, entry("b", "2"), entry("a", "1"))
	if got := string(s.head()); got != testmirror.Index(entry("a", "1"), entry("b", "2"), entry("b", "1"), entry("d", "1"), module) {
		t.Errorf("got %s", got)
	}
}

func TestAFullHeadBecomesAPage(t *testing.T) {
	old := bulky("a", 15)
	s := newStore(t, testserver.Files{IndexName: testmirror.Index(old...)})
	moved := old[3]
	moved.Pin = "2"
	s.seed(2, moved, old[4])
	if page := must(os.ReadFile(s.path(s.written[0]))); string(page) != testmirror.Index(old...) {
		t.Error("the page is not the old head")
	}
	s.want(slices.Concat([]lock.Entry{moved}, old)...)
}

func TestAnotherSeederIsFirst(t *testing.T) {
	old, large := bulky("a", 15), bulky("b", 2)
	s := newStore(t, testserver.Files{IndexName: testmirror.Index(old...)})
	other := func(e lock.Entry) func() {
		return func() { must(UpdateIndex(t.Context(), s.Directory, []lock.Entry{e})) }
	}
	// It makes the page after this seeder has found the head full.
	s.beforeSwaps = []func(){func() {}, other(large[0])}
	s.seed(1, large[1])
	s.beforeSwaps = []func(){other(entry("c", "1"))}
	s.seed(0, entry("c", "1"))
	s.want(slices.Concat(large, []lock.Entry{entry("c", "1")}, old)...)
}

func TestASeedLargerThanAFile(t *testing.T) {
	s := newStore(t, testserver.Files{IndexName: testmirror.Index(entry("a", "1"))})
	many := bulky("b", 17)
	s.seed(4, many...)
	s.seed(0, many...)
	s.want(append(many, entry("a", "1"))...)
}

func TestAnOversizedHeadIsSplit(t *testing.T) {
	old := bulky("a", 17)
	s := newStore(t, testserver.Files{IndexName: testmirror.Index(old...)})
	s.seed(3, entry("b", "1"))
	s.want(slices.Concat([]lock.Entry{entry("b", "1")}, old)...)
}

func TestABadPageIsFoundAndDropped(t *testing.T) {
	files := testserver.ReadFiles(t, pagedFixture)
	_, head, _ := readFile(strings.NewReader(files[IndexName]))
	page := pageName(head.pages[0])
	for name, text := range map[string]string{
		"edited": strings.Replace(files[page], `"b"`, `"d"`, 1), "another": testmirror.Index(entry("a", "1")), "missing": "",
	} {
		t.Run(name, func(t *testing.T) {
			s := newStore(t, testserver.Files{IndexName: files[IndexName]})
			if text != "" {
				testserver.Files{page: text}.Write(t, string(s.Directory))
			}
			_, err := (&Reader{Store: s}).Index(t.Context())
			if !errors.Is(err, getter.ErrIntegrity) || errors.Is(err, getter.ErrNotFound) || !strings.Contains(err.Error(), page) {
				t.Errorf("got %v", err)
			}
			if dropped := s.seed(1, entry("a", "1")); !slices.Equal(dropped, []string{page}) {
				t.Errorf("dropped %q", dropped)
			}
			s.want(entry("a", "1"), entry("b", "2"), entry("c", "1"))
		})
	}
}

func TestTheOrderOfSeedingDoesNotShow(t *testing.T) {
	s := newStore(t, nil)
	tag, branch := entry("a", "1"), entry("a", "1")
	branch.Branch = "main"
	s.seed(1, branch, tag)
	s.seed(0, tag, branch)
}

func TestEveryDamagedByteOfAnIndexIsFound(t *testing.T) {
	for _, sound := range []string{testmirror.Index(fixtureEntries...), testserver.ReadFiles(t, pagedFixture)[IndexName]} {
		for i := range len(sound) - 1 {
			flipped := []byte(sound)
			flipped[i] ^= 1
			for _, data := range []string{string(flipped), sound[:i]} {
				if _, _, err := readFile(strings.NewReader(data)); !errors.Is(err, errDamaged) && !strings.Contains(data, `"version": 3`) {
					t.Errorf("got %v for\n%s", err, data)
				}
			}
		}
	}
}

func TestWhatIsNotDamage(t *testing.T) {
	sound := testmirror.Index(fixtureEntries...)
	broken := errors.New("the connection broke")
	for _, c := range []struct {
		input io.Reader
		want  error
	}{
		{strings.NewReader(byteOrderMark + strings.ReplaceAll(sound, "\n", "\r\n")), nil},
		{io.MultiReader(strings.NewReader(sound[:200]), iotest.ErrReader(broken)), broken},
		{strings.NewReader(`{"version": 3, "entries": {`), getter.ErrInvalid},
		{strings.NewReader(`{"entries": {"a": [1]}, "pages": 1, "checksum": {}, "version": 3}`), getter.ErrInvalid},
		{strings.NewReader(`{"entries": [{"digest": "mf2:1"}, 1], "pages": [{}], "version": 3}`), getter.ErrInvalid},
		{strings.NewReader(`{"entries": ["` + strings.Repeat("x", MaxIndexSize+1<<20)), getter.ErrLimit},
	} {
		if _, _, err := readFile(c.input); !errors.Is(err, c.want) || errors.Is(err, errDamaged) {
			t.Errorf("got %v, want %v", err, c.want)
		}
	}
}

func FuzzIndex(f *testing.F) {
	f.Add(must(os.ReadFile(filepath.Join(pagedFixture, IndexName))))
	f.Add([]byte(testmirror.Index(fixtureEntries...)))
	f.Add([]byte(testmirror.Index()))
	f.Add([]byte(`{"version":1,"entries":[null,{}],"pages":{"a":["../a"]}}`))
	f.Fuzz(func(t *testing.T, data []byte) {
		entries, file, err := readFile(bytes.NewReader(data))
		if err != nil {
			if !errors.Is(err, getter.ErrIntegrity) && !errors.Is(err, getter.ErrInvalid) {
				t.Fatalf("an error of no kind: %v", err)
			}
			return
		}
		written := must(new(update).newHead(t.Context(), entries, file.pages))
		again, same, err := readFile(bytes.NewReader(written))
		if err != nil || !slices.Equal(again, entries) || !slices.Equal(same.pages, file.pages) {
			t.Fatalf("%v became %v, %v", entries, again, err)
		}
	})
}
