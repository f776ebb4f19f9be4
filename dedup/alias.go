package dedup

import (
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
)

// An alias is a link in a state directory that leads to a shared copy. The links
// in a module's package all go through it, for two reasons. They need not change
// when the copy moves. And their targets stay short: on ext4, a target of 60 bytes
// or more takes a disk block.

// aliasLength is how many of a digest's hex digits name its alias.
const aliasLength = 12

func aliasName(digest Digest) string {
	hex := digest.Hex()
	return hex[:min(len(hex), aliasLength)]
}

func isAliasName(name string) bool {
	return len(name) == aliasLength && strings.Trim(name, "0123456789abcdef") == ""
}

// aliasOf returns the path of the alias through which dest links to digest.
func aliasOf(dest string, digest Digest) string {
	return joinUncleaned(stateDirOf(dest), aliasName(digest))
}

// setAlias makes the job's alias lead to its shared copy.
func (b *batch) setAlias(j *job) error {
	alias := j.linkPath()
	if j.state.aliases[filepath.Base(alias)] {
		return nil
	}
	j.state.aliases[filepath.Base(alias)] = true
	target := joinUncleaned(j.route.prefix, j.Snapshot.Digest().Hex())
	if !filepath.IsAbs(target) {
		target = dotDot + target // A route starts beside the state directory.
	}
	old, linked := readLink(alias)
	if linked && old.text == target {
		return nil
	}
	if linked {
		j.state.noteUnlinked(old)
	}
	temp := j.state.tempPath()
	defer os.RemoveAll(temp)
	if err := b.store.symlinkDir(target, temp); err != nil {
		return err
	}
	return b.store.swap(j.state, temp, alias)
}

// noteUnlinked remembers that a link is gone, so its shared copy may now be unused.
func (s *stateDir) noteUnlinked(link linkTarget) {
	if !link.cached {
		s.unlinked = append(s.unlinked, link.dir)
	}
}

// removeUnusedAliases removes the aliases that no destination uses.
func (s *stateDir) removeUnusedAliases() {
	entries, _ := os.ReadDir(s.dir) // After an error, the next run tries again.
	unused := map[string]bool{}
	for _, entry := range entries {
		if isAliasName(entry.Name()) && !s.aliases[entry.Name()] {
			unused[entry.Name()] = true
		}
	}
	for _, entry := range entries {
		name, isRecord := strings.CutSuffix(entry.Name(), placedSuffix)
		if !isRecord || len(unused) == 0 {
			continue
		}
		rec, err := readRecord(s.path(entry.Name()))
		if err != nil {
			return // Its destination may use any of them.
		}
		delete(unused, aliasUsedBy(filepath.Join(filepath.Dir(s.dir), name), rec))
	}
	for alias := range unused {
		if link, ok := readLink(s.path(alias)); ok {
			s.noteUnlinked(link)
		}
		// It is a directory if the workspace was copied without its links.
		_ = os.RemoveAll(s.path(alias))
	}
}

// aliasUsedBy returns the name of the alias that the links in dest lead through,
// or "" if there are none. A record may name two versions, so it reads the links.
func aliasUsedBy(dest string, rec record) string {
	for _, v := range rec.versions {
		for i := range v.files {
			entry := &v.files[i]
			if !isSharedLink(v.digest, entry) {
				continue
			}
			target, _ := os.Readlink(joinUncleaned(dest, filepath.FromSlash(entry.Path))) // On an error target is empty, and names no alias.
			if alias, ok := aliasIn(entry.Path, filepath.ToSlash(target)); ok {
				return alias
			}
		}
	}
	return ""
}

// Files returns the files of the destination dest as its snapshot has them: a
// link into a shared copy appears as the file or directory that it stands for.
// The file system implements [fs.ReadLinkFS].
//
// What belongs to the user in a destination that was placed file by file is left out.
func Files(dest string) fs.FS {
	files := placedFS{FS: os.DirFS(dest)}
	if isRecordedSite(dest) {
		rec, _ := findSite(dest, "", nil).readRecord() // An unreadable one names nothing to leave out.
		files.omit = func(name string) bool {
			return name == stateName || rec.keep.cover(name) && rec.find(name) == nil && !rec.hasDir(name)
		}
	}
	return files
}

type placedFS struct {
	fs.FS
	// omit, unless nil, picks the paths that directories do not list.
	omit func(name string) bool
}

func (p placedFS) isSharedLink(name string) bool {
	target, _ := fs.ReadLink(p.FS, name) // On an error target is empty, and names no alias.
	_, ok := aliasIn(name, filepath.ToSlash(target))
	return ok
}

func (p placedFS) ReadLink(name string) (string, error) {
	if p.isSharedLink(name) {
		return "", &fs.PathError{Op: "readlink", Path: name, Err: fs.ErrInvalid}
	}
	return fs.ReadLink(p.FS, name)
}

func (p placedFS) Lstat(name string) (fs.FileInfo, error) {
	if p.isSharedLink(name) {
		return fs.Stat(p.FS, name)
	}
	return fs.Lstat(p.FS, name)
}

// ReadDir reports a dangling shared link as a link.
func (p placedFS) ReadDir(dir string) ([]fs.DirEntry, error) {
	entries, err := fs.ReadDir(p.FS, dir)
	if p.omit != nil {
		entries = slices.DeleteFunc(entries, func(entry fs.DirEntry) bool { return p.omit(path.Join(dir, entry.Name())) })
	}
	for i, entry := range entries {
		if entry.Type() != fs.ModeSymlink {
			continue
		}
		if info, err := p.Lstat(strings.TrimPrefix(dir+"/"+entry.Name(), "./")); err == nil {
			entries[i] = fs.FileInfoToDirEntry(info)
		}
	}
	return entries, err
}
