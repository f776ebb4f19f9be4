package testserver

import (
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
)

// Files maps slash-separated paths to contents. A plain string is a regular
// file; [Exec], [Link], [Gitlink] and [Deleted] give the other kinds.
type Files map[string]string

// kindMark starts every value that is not a regular file. The git mode follows.
const kindMark = "\x00kind\x00"

const (
	modeFile    = "100644"
	modeExec    = "100755"
	modeLink    = "120000"
	modeGitlink = "160000"
	modeDeleted = "000000"
)

// Deleted removes a file or directory in [Repo.Commit].
const Deleted = kindMark + modeDeleted

// Exec is an executable file.
func Exec(content string) string { return kindMark + modeExec + content }

// Link is a symbolic link.
func Link(target string) string { return kindMark + modeLink + target }

// Gitlink is a submodule at a commit. It needs an entry in .gitmodules too:
// see [Gitmodule].
func Gitlink(commit string) string { return kindMark + modeGitlink + commit }

// Gitmodule is the text of one submodule in .gitmodules.
func Gitmodule(path, url string) string {
	return fmt.Sprintf("[submodule %q]\n\tpath = %s\n\turl = %s\n", path, path, url)
}

func splitKind(value string) (mode, data string) {
	if rest, ok := strings.CutPrefix(value, kindMark); ok {
		return rest[:len(modeFile)], rest[len(modeFile):]
	}
	return modeFile, value
}

// writeExecutable keeps parallel tests from starting a process while the file is open. That
// process would inherit it for a moment, in which it could not be run ("text file busy").
func writeExecutable(path, content string) error {
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	return os.WriteFile(path, []byte(content), 0o755)
}

// Write creates the files under dir, and returns dir.
func (f Files) Write(t T, dir string) string {
	t.Helper()
	for name, value := range f {
		path := filepath.Join(dir, filepath.FromSlash(name))
		check(t, os.MkdirAll(filepath.Dir(path), 0o755))
		check(t, os.RemoveAll(path))
		switch mode, data := splitKind(value); mode {
		case modeFile:
			check(t, os.WriteFile(path, []byte(data), 0o644))
		case modeExec:
			check(t, writeExecutable(path, data))
		case modeLink:
			check(t, os.Symlink(filepath.FromSlash(data), path))
		case modeGitlink:
			check(t, os.Mkdir(path, 0o755))
		}
	}
	return dir
}

// ReadFiles reads every file and link under dir, which may itself be a link.
func ReadFiles(t T, dir string) Files {
	t.Helper()
	files := Files{}
	root := os.DirFS(dir)
	check(t, fs.WalkDir(root, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		info, err := entry.Info()
		if err != nil {
			return err
		}
		if info.Mode()&fs.ModeSymlink != 0 {
			target, err := fs.ReadLink(root, name)
			files[name] = Link(filepath.ToSlash(target))
			return err
		}
		data, err := fs.ReadFile(root, name)
		files[name] = string(data)
		if info.Mode()&0o100 != 0 {
			files[name] = Exec(string(data))
		}
		return err
	}))
	return files
}

// Diff describes how got differs from f, a line for each path. It is empty
// when they are equal.
func (f Files) Diff(got Files) string {
	var lines []string
	for name, want := range f {
		if have, ok := got[name]; !ok {
			lines = append(lines, name+": missing")
		} else if have != want {
			lines = append(lines, fmt.Sprintf("%s: got %s, want %s", name, describe(have), describe(want)))
		}
	}
	for name := range maps.Keys(got) {
		if _, ok := f[name]; !ok {
			lines = append(lines, name+": extra")
		}
	}
	slices.Sort(lines)
	return strings.Join(lines, "\n")
}

func describe(value string) string {
	mode, data := splitKind(value)
	return fmt.Sprintf("%s %.80q", mode, data)
}
