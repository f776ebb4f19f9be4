package repos

import (
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"

	"github.com/modfetch/modfetch/getter/git/internal/gitcmd"
	"github.com/modfetch/modfetch/getter/git/internal/refs"
	"github.com/modfetch/modfetch/internal/fault"
)

// maxPacks bounds the fetches that one repository accumulates. Each adds a
// pack, and every pack slows every lookup, so past it the repository starts anew.
const maxPacks = 200

// makeRealDirs makes each directory of rel below base, in place of any link or file
// that a restored cache has there.
func makeRealDirs(base, rel string) error {
	for part := range strings.SplitSeq(rel, string(filepath.Separator)) {
		base = filepath.Join(base, part)
		if info, err := os.Lstat(base); err == nil && info.Mode().Type() != fs.ModeDir {
			if err := os.Remove(base); err != nil {
				return fault.Disk(err)
			}
		}
	}
	return fault.Disk(os.MkdirAll(base, 0o777))
}

// sanitise leaves only objects and refs in a repository, and writes the rest
// anew. git trusts a repository's configuration, hooks, alternates and grafts,
// but a restored cache is somebody else's files. This also clears the locks and
// temporary files of a git that was killed.
func sanitise(repo repository) (exists bool, err error) {
	objects, packs := 0, 0
	err = filepath.WalkDir(repo.Dir, func(file string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		name := filepath.ToSlash(strings.TrimPrefix(file[len(repo.Dir):], string(filepath.Separator)))
		switch {
		case entry.Type() == fs.ModeDir && isWantedDir(name):
			return nil
		case entry.Type().IsRegular() && isWantedFile(name, file):
			if strings.HasPrefix(name, "objects/") {
				objects++
			}
			if strings.HasSuffix(name, ".pack") {
				packs++
			}
			return nil
		}
		if err := os.RemoveAll(file); err != nil || !entry.IsDir() {
			return err
		}
		return fs.SkipDir
	})
	if err != nil || objects == 0 || packs > maxPacks {
		return false, os.RemoveAll(repo.Dir)
	}
	return true, gitcmd.InitBare(repo.Dir, repo.Format)
}

func isWantedDir(name string) bool {
	subdir, inObjects := strings.CutPrefix(name, "objects/")
	if inObjects {
		return subdir == "pack" || len(subdir) == 2 && refs.IsHex(subdir)
	}
	return name == "" || name == "objects" || name == "refs" || strings.HasPrefix(name, "refs/")
}

// isWantedFile judges a regular file in a directory that is wanted.
func isWantedFile(name, file string) bool {
	dir, base := path.Split(name)
	switch {
	case name == refs.Head:
		return strings.HasPrefix(firstLine(file), "ref: "+refs.Branches) && refs.IsValidName(headBranch(file))
	case dir == "":
		return base == "packed-refs" || base == "shallow"
	case dir == "objects/pack/":
		id, extension, _ := strings.Cut(strings.TrimPrefix(base, "pack-"), ".")
		return refs.IsID(id) && (extension == "pack" || extension == "idx" || extension == "promisor")
	case strings.HasPrefix(dir, "objects/"):
		return refs.IsID(path.Base(dir) + base)
	}
	// A symbolic ref would make two names move together.
	return refs.IsValidName(name) && refs.IsID(firstLine(file))
}

// firstLine returns the start of a small file, or "" if it cannot be read.
func firstLine(file string) string {
	f, err := os.Open(file)
	if err != nil {
		return ""
	}
	defer f.Close()
	var start [512]byte
	n, _ := f.Read(start[:])
	line, _, _ := strings.Cut(string(start[:n]), "\n")
	return line
}

// headBranch returns the full name of the branch in a HEAD file.
func headBranch(file string) string { return strings.TrimPrefix(firstLine(file), "ref: ") }

// LFSDir returns the directory for the remote's LFS content. It first removes any
// links and devices from it, so that nothing is written or read through them.
func (r *Remote) LFSDir() (string, error) {
	if err := makeRealDirs(r.Env.Dir, filepath.Join(r.dir, "lfs")); err != nil {
		return "", err
	}
	dir := filepath.Join(r.Env.Dir, r.dir, "lfs")
	return dir, fault.Disk(filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.Type() == fs.ModeDir || entry.Type().IsRegular() {
			return err
		}
		return os.Remove(path)
	}))
}
