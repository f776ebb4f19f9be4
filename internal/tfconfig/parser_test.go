package tfconfig

import (
	"crypto/sha256"
	"errors"
	"io/fs"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/modfetch/modfetch/internal/fault"
)

// A snapshot tells the hashes of its files, and counts how often they are opened.
type snapshot struct {
	fstest.MapFS
	opened *int
}

func newSnapshot(text string) snapshot {
	return snapshot{fstest.MapFS{"main.tf": {Data: []byte(text)}}, new(int)}
}

func (s snapshot) Open(name string) (fs.File, error) {
	*s.opened++
	return s.MapFS.Open(name)
}

func (s snapshot) Stat(name string) (fs.FileInfo, error) {
	info, err := s.MapFS.Stat(name)
	if err != nil {
		return nil, err
	}
	return hashedInfo{info, sha256.Sum256(s.MapFS[name].Data)}, nil
}

type hashedInfo struct {
	fs.FileInfo
	sum [sha256.Size]byte
}

func (i hashedInfo) ContentSum() ([sha256.Size]byte, bool) { return i.sum, true }

func loadFrom(parser *Parser, files fs.FS) (*Module, error) {
	listing, err := List(Dir{Package: files, Path: "."})
	if err != nil {
		return nil, err
	}
	return listing.Load(parser, false)
}

func TestContentThatSnapshotsShareIsReadOnce(t *testing.T) {
	parser := new(Parser)
	for _, c := range []struct {
		call   string
		isRead bool
	}{{"a", true}, {"a", false}, {"b", true}} {
		files := newSnapshot(`module "` + c.call + `" { source = "${path.module}/` + c.call + `" }`)
		module, err := loadFrom(parser, files)
		if err != nil || len(module.Calls) != 1 || module.Calls[0].Name != c.call {
			t.Fatalf("%+v: got %+v, %v", c, module, err)
		}
		reads, err := FindReads(parser, Dir{Package: files, Path: "."})
		if err != nil || len(reads.Paths) != 1 || reads.Paths[0] != "./"+c.call {
			t.Fatalf("%+v: got %+v, %v", c, reads, err)
		}
		if isRead := *files.opened > 0; isRead != c.isRead {
			t.Errorf("%+v: opened %d times", c, *files.opened)
		}
	}
}

func TestOnlyWhatIsNeededOfAFetchedFileIsParsed(t *testing.T) {
	start := strings.Repeat(" ", largeFetchedFile) + "module \"m\" { source = \"./a\" }\n"
	parser := new(Parser)

	mistaken := newSnapshot(start + "output \"o\" { value = 1 + }\n")
	if module, err := loadFrom(parser, mistaken); err != nil || len(module.Calls) != 1 {
		t.Errorf("a mistake in what is not needed gave %+v, %v", module, err)
	}
	if module, err := loadFrom(parser, Installed(mistaken.MapFS)); err != nil || len(module.Calls) != 1 {
		t.Errorf("the same in an installed package gave %+v, %v", module, err)
	}
	if _, err := loadFrom(parser, mistaken.MapFS); !errors.Is(err, fault.ErrInvalid) {
		t.Errorf("the same in a file of the user's gave %v", err)
	}

	_, err := loadFrom(parser, newSnapshot(start+"output \"o\" {\n"))
	if !errors.Is(err, fault.ErrInvalid) || !strings.HasPrefix(err.Error(), "main.tf:2: ") {
		t.Errorf("a block that is never closed gave %v", err)
	}
}

func TestWritesAreFoundHoweverALabelIsSpelt(t *testing.T) {
	for _, block := range []string{
		`data "external" "a" { program = [path.module] }`,
		`data external a { program = [path.module] }`,
		`data /* a comment */ external a { program = [path.module] }`,
		`resource "local\u005ffile" "a" { filename = path.module }`,
	} {
		for _, padding := range []int{0, largeFetchedFile} {
			module, err := loadFrom(new(Parser), newSnapshot(strings.Repeat(" ", padding)+block))
			if err != nil || len(module.Writes) != 1 {
				t.Errorf("%s after %d bytes gave %+v, %v", block, padding, module, err)
			}
		}
	}
}

func TestMistakesThatWouldLoseACallOrAnArgumentAreReported(t *testing.T) {
	for _, text := range []string{
		"\n\nModule \"m\" { source = \"a/b/c\" }\n",
		"module \"m\" {\n source = \"a/b/c\"\n source = \"d/e/f\"\n}\n",
		"module \"m\" {\n source = \"a/b/c\"\n stray\n version = \"1.0.0\"\n}\n",
		"locals {\n a = 1\n a = 2\n}\n",
	} {
		for _, padding := range []int{0, largeFetchedFile, largeFile} {
			module, err := loadFrom(new(Parser), newSnapshot(strings.Repeat(" ", padding)+text))
			if err == nil {
				_, err = module.Values()
			}
			if !errors.Is(err, fault.ErrInvalid) || !strings.HasPrefix(err.Error(), "main.tf:3: ") {
				t.Errorf("%q after %d bytes gave %v", text, padding, err)
			}
		}
	}
}
