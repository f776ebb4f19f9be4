package e2e

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"compress/gzip"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/modfetch/modfetch/internal/testing/testserver"
)

func writeFile(ts *testscript.TestScript, path string, content []byte) {
	ts.Check(os.MkdirAll(filepath.Dir(path), 0o777))
	ts.Check(os.WriteFile(path, content, 0o666))
}

// expand FILE... replaces $UPPER_CASE variables in the files. HCL's ${…} stays.
func expand(ts *testscript.TestScript, args []string) {
	variable := regexp.MustCompile(`\$[A-Z][A-Z0-9_]*`)
	for _, name := range args {
		writeFile(ts, ts.MkAbs(name), []byte(variable.ReplaceAllStringFunc(ts.ReadFile(name), func(match string) string {
			value := ts.Getenv(match[1:])
			if value == "" {
				ts.Fatalf("%s is not set", match)
			}
			return filepath.ToSlash(value)
		})))
	}
}

// crlf FILE... saves the files as Notepad may: with CRLF and a byte order mark.
func crlf(ts *testscript.TestScript, args []string) {
	for _, name := range args {
		writeFile(ts, ts.MkAbs(name), []byte("\ufeff"+strings.ReplaceAll(ts.ReadFile(name), "\n", "\r\n")))
	}
}

// pack DIR ARCHIVE writes DIR's files to a .zip or a .tar.gz.
func pack(ts *testscript.TestScript, args []string) {
	wantArgs(ts, args, 2, "pack DIR ARCHIVE")
	archive := tarballOf
	if strings.HasSuffix(args[1], ".zip") {
		archive = zipOf
	}
	writeFile(ts, ts.MkAbs(args[1]), archive(ts, ts.MkAbs(args[0])))
}

func zipOf(ts *testscript.TestScript, dir string) []byte {
	var out bytes.Buffer
	archive := zip.NewWriter(&out)
	ts.Check(errors.Join(archive.AddFS(os.DirFS(dir)), archive.Close()))
	return out.Bytes()
}

func tarballOf(ts *testscript.TestScript, dir string) []byte {
	var out bytes.Buffer
	compressed := gzip.NewWriter(&out)
	archive := tar.NewWriter(compressed)
	ts.Check(errors.Join(archive.AddFS(os.DirFS(dir)), archive.Close(), compressed.Close()))
	return out.Bytes()
}

// restore ARCHIVE DIR unpacks a .tar.gz as a careless CI cache would: regular
// files only, without their modes and times.
func restore(ts *testscript.TestScript, args []string) {
	wantArgs(ts, args, 2, "restore ARCHIVE DIR")
	compressed, err := gzip.NewReader(strings.NewReader(ts.ReadFile(args[0])))
	ts.Check(err)
	archive := tar.NewReader(compressed)
	for {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			return
		}
		ts.Check(err)
		if header.Typeflag == tar.TypeReg {
			content, err := io.ReadAll(archive)
			ts.Check(err)
			writeFile(ts, filepath.Join(ts.MkAbs(args[1]), header.Name), content)
		}
	}
}

// flip DIR REGEXP [TEXT] changes one bit in each file under DIR whose slash path
// matches: in its middle, or else where it holds TEXT. There must be such a file.
func flip(ts *testscript.TestScript, args []string) {
	wantArgs(ts, args, 2, "flip DIR REGEXP [TEXT]")
	pattern, flipped := regexp.MustCompile(args[1]), false
	ts.Check(filepath.WalkDir(ts.MkAbs(args[0]), func(path string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.Type().IsRegular() || !pattern.MatchString(filepath.ToSlash(path)) {
			return err
		}
		info, err := entry.Info()
		ts.Check(err)
		content := []byte(ts.ReadFile(path))
		at := len(content) / 2
		if len(args) > 2 {
			if at = bytes.Index(content, []byte(args[2])); at < 0 {
				return nil
			}
		}
		content[at] ^= 1
		flipped = true
		// Mode and time stay, so only reading the file can tell.
		return errors.Join(os.Chmod(path, 0o600), os.WriteFile(path, content, 0), os.Chmod(path, info.Mode()),
			os.Chtimes(path, info.ModTime(), info.ModTime()))
	}))
	if !flipped {
		ts.Fatalf("no file under %s matches %#q", args[0], args[1])
	}
}

// same WANT DIR... checks that each DIR holds exactly WANT's files.
func same(ts *testscript.TestScript, args []string) {
	wantArgs(ts, args, 2, "same WANT DIR...")
	t := storyOf(ts).t
	want := testserver.ReadFiles(t, ts.MkAbs(args[0]))
	for _, dir := range args[1:] {
		if diff := want.Diff(testserver.ReadFiles(t, ts.MkAbs(dir))); diff != "" {
			ts.Fatalf("%s differs from %s:\n%s", dir, args[0], diff)
		}
	}
}

// shared PATH PATH... checks that the paths lead to one copy. With "!", none of
// the others may lead where the first does.
func shared(ts *testscript.TestScript, neg bool, args []string) {
	wantArgs(ts, args, 2, "shared PATH PATH...")
	first, err := os.Stat(ts.MkAbs(args[0]))
	ts.Check(err)
	for _, name := range args[1:] {
		other, err := os.Stat(ts.MkAbs(name))
		ts.Check(err)
		if os.SameFile(first, other) == neg {
			ts.Fatalf("%s and %s are one copy: %t, want %t", args[0], name, neg, !neg)
		}
	}
}

// islink PATH [REGEXP] checks that PATH is a link, whose target matches. Windows
// may use a junction, so the target is not checked there. With "!", PATH must
// exist and be no link.
func islink(ts *testscript.TestScript, neg bool, args []string) {
	wantArgs(ts, args, 1, "islink PATH [REGEXP]")
	_, err := os.Lstat(ts.MkAbs(args[0]))
	ts.Check(err)
	target, err := os.Readlink(ts.MkAbs(args[0]))
	switch {
	case neg && err == nil:
		ts.Fatalf("%s is a link to %s", args[0], target)
	case !neg && err != nil:
		ts.Fatalf("%s is not a link", args[0])
	case len(args) > 1 && runtime.GOOS != "windows" && !regexp.MustCompile(args[1]).MatchString(target):
		ts.Fatalf("%s leads to %s, want %#q", args[0], target, args[1])
	}
}
