package tfconfig

import (
	"bytes"
	"errors"
	"io/fs"
	"iter"
	"regexp"
	"strconv"
	"strings"
)

// Reads is what the text of a module says about the files that it may read. It
// comes from a search and not from parsing, which costs a hundred times more, so
// it errs towards too much: a comment counts too.
type Reads struct {
	// Paths are read with all below them. They are slash paths from the module's
	// directory, and each follows a path.module.
	Paths []string
	// GoesUp says that the module has another way to go up from a path: a ".." that
	// follows no path.module, a call of dirname, or a function that cuts path.module.
	GoesUp bool
	// RunsPrograms says that the module starts programs, which may read anything.
	RunsPrograms bool
	// Packages are the keys that the module names in .terraform/modules. An empty
	// one is computed, and may be any.
	Packages []string
}

var (
	// modulePath captures the literal text that follows "${path.module}", if any, and
	// the character that ends it.
	modulePath = regexp.MustCompile(`^path\s*\.\s*module\b(?:\s*~?\}(/[^"\\$%\s*?\[{';|&<>(),:]*)(.?))?`)
	// cuttingCall matches the text before an argument that a function may shorten.
	cuttingCall = regexp.MustCompile(`\b(replace|regex|regexall|split|substr|trim|trimsuffix)\([^\n]*$`)
	// callSource matches the text before the value of a module's source.
	callSource = regexp.MustCompile(`(^|[\s{,])(source\s*=|"source"\s*:)\s*"[./]*$`)
	// blockName matches the text before the label that names a block, and is not its type.
	blockName = regexp.MustCompile(`(^|\n)((resource|data) "[\w-]+"|variable|output|module) $`)
	// packageKey captures a literal key, and the character that ends it.
	packageKey = regexp.MustCompile(`^\.terraform/modules/?([^"/$%*\s]*)(.?)`)
	jsonEscape = regexp.MustCompile(`\\u00[0-7][0-9a-fA-F]|\\/`)
)

// FindReads searches the files that either tool reads in dir.
func FindReads(parser *Parser, dir Dir) (Reads, error) {
	files, err := List(dir)
	if err != nil {
		return Reads{}, err
	}
	var reads Reads
	for _, name := range files.names {
		_, extension := splitExtension(name)
		if extension != ".tf" && extension != ".tofu" && extension != ".tfvars" {
			continue
		}
		// A file of values that this run does not use may be in any encoding.
		f, err := parser.search(dir, name)
		if errors.Is(err, fs.ErrNotExist) {
			continue // It is a link that leads nowhere, as to secrets that are not checked out.
		}
		if err != nil {
			return Reads{}, err
		}
		reads.Paths = append(reads.Paths, f.reads.Paths...)
		reads.GoesUp = reads.GoesUp || f.reads.GoesUp
		reads.RunsPrograms = reads.RunsPrograms || f.reads.RunsPrograms
		reads.Packages = append(reads.Packages, f.reads.Packages...)
	}
	return reads, nil
}

func unescape(escape []byte) []byte {
	code, err := strconv.ParseUint(string(escape[2:]), 16, 8)
	if err != nil {
		return []byte("/")
	}
	return []byte{byte(code)}
}

func searchReads(name string, text []byte) (r Reads) {
	if isJSON(name) {
		text = jsonEscape.ReplaceAllFunc(text, unescape)
	}
	// literal has the offsets of the dots in what follows a path.module.
	literal := map[int]bool{}
	for at := range offsets(text, "path") {
		match := modulePath.FindSubmatch(text[at:])
		if match == nil {
			continue
		}
		suffix := string(match[1])
		isComplete := string(match[2]) == `"`
		if !isComplete {
			suffix = suffix[:strings.LastIndexByte(suffix, '/')+1]
		}
		r.Paths = append(r.Paths, "."+suffix)
		if suffix == "" && cuttingCall.Match(textBefore(text, at)) {
			r.GoesUp = true
		}
		start := at + len(match[0]) - len(match[2]) - len(match[1])
		for dots := range offsets([]byte(suffix), "..") {
			literal[start+dots] = true
		}
	}
	for at := range offsets(text, "..") {
		if !r.GoesUp && !literal[at] && isParentStep(text, at) {
			r.GoesUp = !isCallSource(text, at)
		}
	}
	r.GoesUp = r.GoesUp || bytes.Contains(text, []byte("dirname"))
	r.RunsPrograms = bytes.Contains(text, []byte("local-exec")) || hasUnquotedExternal(text)
	for at := range offsets(text, `"external"`) {
		r.RunsPrograms = r.RunsPrograms || !blockName.Match(textBefore(text, at))
	}
	for at := range offsets(text, ".terraform/modules") {
		if isCallSource(text, at) {
			continue
		}
		match := packageKey.FindSubmatch(text[at:])
		key := string(match[1])
		if end := string(match[2]); end != "/" && end != `"` {
			key = ""
		}
		r.Packages = append(r.Packages, key)
	}
	return r
}

// offsets yields each place where word starts in text.
func offsets(text []byte, word string) iter.Seq[int] {
	return func(yield func(int) bool) {
		for at := 0; ; at += len(word) {
			next := bytes.Index(text[at:], []byte(word))
			at += next
			if next < 0 || !yield(at) {
				return
			}
		}
	}
}

// isParentStep reports whether the two dots at an offset are a step of a path, and
// not an ellipsis or a link in a description.
func isParentStep(text []byte, at int) bool {
	end := at + len("..")
	startsStep := at > 0 && strings.IndexByte(`"/\}`, text[at-1]) >= 0
	endsStep := end == len(text) || strings.IndexByte("\"/\\$ \n", text[end]) >= 0
	return startsStep && endsStep
}

// isCallSource reports whether an offset is at the start of a source argument,
// apart from the "./" and "../" before it.
func isCallSource(text []byte, at int) bool { return callSource.Match(textBefore(text, at)) }

// textBefore returns enough of what precedes an offset to hold the start of its line.
func textBefore(text []byte, at int) []byte {
	const longest = 200
	return text[max(at-longest, 0):at]
}
