package tfconfig

import (
	"bytes"
	"crypto/sha256"
	"strings"
	"sync"

	"github.com/hashicorp/hcl/v2"

	"github.com/modfetch/modfetch/internal/memo"
)

// A file is one configuration file, parsed when something needs it. Parsing
// costs a hundred times more than reading, and few files have module calls.
type file struct {
	// textErr says why the tools cannot read the file as text.
	textErr  error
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
	// fetched marks a file of a package.
	fetched bool
}

type openedFile struct {
	file *file
	err  error
}

// open is search for a file that must be text. Its errors are of type *Error.
func (p *Parser) open(dir Dir, name string) (*file, error) {
	f, err := p.search(dir, name)
	if err != nil {
		return nil, &Error{hcl.Range{Filename: name}, err}
	}
	return f, f.textErr
}

// search returns what a file may hold. It does not read a snapshot's file whose content
// it has seen before.
func (p *Parser) search(dir Dir, name string) (*file, error) {
	read := sync.OnceValues(func() ([]byte, error) { return ReadAll(dir, name) })
	fetched := statFetched(dir, name)
	key := fileKey{name: name, fetched: fetched != nil}
	hasSum := false
	if info, inSnapshot := fetched.(snapshotInfo); inSnapshot {
		key.sum, hasSum = info.ContentSum()
	}
	if !hasSum {
		content, err := read()
		if err != nil {
			return nil, err
		}
		key.sum = sha256.Sum256(content)
	}
	opened := p.files.Get(key, func() openedFile {
		content, err := read()
		if err != nil {
			return openedFile{err: err}
		}
		return openedFile{file: newFile(dir, name, content)}
	})
	return opened.file, opened.err
}

// newFile searches the content for what the file may hold.
func newFile(dir Dir, name string, content []byte) *file {
	text, textErr := checkText(name, content, nil)
	// JSON can spell any word with escapes.
	escaped := isJSON(name) && bytes.Contains(text, []byte(`\u`))
	has := func(word string) bool { return escaped || bytes.Contains(text, []byte(word)) }
	stem, _ := splitExtension(name)
	return &file{
		textErr:        textErr,
		override:       stem == "override" || strings.HasSuffix(stem, "_override"),
		mayCall:        escaped || MayHoldCall(name, text),
		mayWrite:       escaped || mayHoldWrite(text),
		mayDefine:      has("locals") || has("variable"),
		mayHaveBackend: has("terraform") && (has("backend") || has("cloud")),
		reads:          searchReads(name, content),
		// Reading again is cheaper than keeping the text of every module.
		body: sync.OnceValues(func() (hcl.Body, error) { return parseFile(dir, name) }),
	}
}

func parseFile(dir Dir, name string) (hcl.Body, error) {
	text, err := readText(dir, name)
	if err != nil {
		return nil, err
	}
	if len(text) > largeFetchedFile && statFetched(dir, name) != nil {
		// If the text cannot be split, the parser has the better message.
		if body, err := newLargeBody(name, text, isJSON(name)); err == nil {
			return body, nil
		}
	}
	return parse(name, text, isJSON(name))
}
