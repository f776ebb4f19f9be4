package tfconfig

import (
	"bytes"
	"crypto/sha256"
	"io/fs"
	"path"
	"slices"
	"strings"
	"sync"

	"github.com/hashicorp/hcl/v2"

	"github.com/modfetch/modfetch/internal/memo"
)

// largeFetchedFile takes the place of largeFile for the files of a snapshot. Splitting is
// ten times as fast as parsing, and overlooks only mistakes in what is not needed. Those
// are worth reporting in the user's own files, but not in someone else's.
const largeFetchedFile = 4 << 10

// A file is one configuration file, parsed when something needs it. Parsing
// costs a hundred times more than reading, and few files have module calls.
type file struct {
	override bool
	// Each of these is false only if parsing would find nothing of the kind.
	mayCall, mayWrite, mayDefine, mayHaveBackend bool

	reads Reads
	body  func() (hcl.Body, error)
}

// A Parser remembers files by name and content, so that what two versions of a
// package have in common is parsed once, as is a module that many roots call.
// The zero Parser is ready, and safe for concurrent use.
type Parser struct {
	files memo.Map[fileKey, openedFile]
}

type fileKey struct {
	name string
	sum  [sha256.Size]byte
	// fetched marks a file of a snapshot.
	fetched bool
}

type openedFile struct {
	file *file
	err  error
}

func (p *Parser) open(dir Dir, name string) (*file, error) {
	read := sync.OnceValues(func() ([]byte, error) { return readText(dir, name) })
	key := fileKey{name: name}
	key.sum, key.fetched = sumInSnapshot(dir, name)
	if !key.fetched {
		text, err := read()
		if err != nil {
			return nil, err
		}
		key.sum = sha256.Sum256(text)
	}
	opened := p.files.Get(key, func() openedFile {
		text, err := read()
		if err != nil {
			return openedFile{err: err}
		}
		return openedFile{file: newFile(dir, name, text)}
	})
	return opened.file, opened.err
}

// sumInSnapshot returns the hash of a file that lies in a snapshot, without reading it.
func sumInSnapshot(dir Dir, name string) (sum [sha256.Size]byte, found bool) {
	files, inside := dir.filesAt(path.Join(dir.Path, name))
	if files == nil {
		return sum, false
	}
	info, _ := fs.Stat(files, inside) // After an error info is nil, and reading reports it.
	hashed, isHashed := info.(interface {
		ContentSum() ([sha256.Size]byte, bool)
	})
	if !isHashed {
		return sum, false
	}
	return hashed.ContentSum()
}

// newFile searches the text for what the file may hold.
func newFile(dir Dir, name string, text []byte) *file {
	// JSON can spell any word with escapes.
	escaped := isJSON(name) && bytes.Contains(text, []byte(`\u`))
	has := func(word string) bool { return escaped || bytes.Contains(text, []byte(word)) }
	stem, _ := splitExtension(name)
	return &file{
		override:       stem == "override" || strings.HasSuffix(stem, "_override"),
		mayCall:        escaped || MayHoldCall(name, text),
		mayWrite:       slices.ContainsFunc(writerWords(), has),
		mayDefine:      has("locals") || has("variable"),
		mayHaveBackend: has("terraform") && (has("backend") || has("cloud")),
		reads:          searchReads(name, text),
		// Reading again is cheaper than keeping the text of every module.
		body: sync.OnceValues(func() (hcl.Body, error) { return parseFile(dir, name) }),
	}
}

func parseFile(dir Dir, name string) (hcl.Body, error) {
	text, err := readText(dir, name)
	if err != nil {
		return nil, err
	}
	if _, fetched := sumInSnapshot(dir, name); fetched && len(text) > largeFetchedFile {
		// If the text cannot be split, the parser has the better message.
		if body, err := newLargeBody(name, text, isJSON(name)); err == nil {
			return body, nil
		}
	}
	return parse(name, text, isJSON(name))
}
