package gitmirror

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/modfetch/modfetch/getter"
	"github.com/modfetch/modfetch/hint"
	"github.com/modfetch/modfetch/internal/fault"
	"github.com/modfetch/modfetch/internal/gitname"
	"github.com/modfetch/modfetch/internal/mirrorformat"
)

// localPack is the name of a pack and its index in their repository, without the extension.
const localPack = "objects/pack/pack-commit"

// A pack is a commit's pack that has been checked, in a bare repository of its own.
type pack struct {
	dir     string
	size    int64
	parents []string
}

// CheckPack reads the pack of a commit, and returns its size. The error matches
// getter.ErrIntegrity unless the pack has the commit and every tree and file of it.
func CheckPack(ctx context.Context, r io.Reader, commit, tempDir string, maxSize int64) (int64, error) {
	dir, err := os.MkdirTemp(tempDir, "modfetch-git-")
	if err != nil {
		return 0, fault.Disk(err)
	}
	defer os.RemoveAll(dir)
	checked, err := loadPack(ctx, r, commit, dir, maxSize)
	return checked.size, err
}

// loadPack makes the empty directory dir a repository with the pack that r has.
func loadPack(ctx context.Context, r io.Reader, commit, dir string, maxSize int64) (pack, error) {
	if err := initBare(dir, commit, map[string]string{"shallow": commit + "\n"}); err != nil {
		return pack{}, err
	}
	const name = localPack + PackExt
	size, err := copyToFile(filepath.Join(dir, filepath.FromSlash(name)), r, maxSize)
	if err != nil {
		return pack{}, err
	}
	// index-pack works out each id from the object's content, and rev-list then looks
	// for every id that the commit leads to.
	var text firstBytes
	for _, step := range []command{
		{args: []string{"index-pack", name}},
		{args: []string{"rev-list", "--objects", "--quiet", commit}},
		{args: []string{"cat-file", "commit", commit}, stdout: &text},
	} {
		step.dir = dir
		if err := step.run(ctx); err != nil {
			return pack{}, explainPackError(err)
		}
	}
	return pack{dir, size, parentsOf(string(text))}, nil
}

func copyToFile(path string, r io.Reader, maxSize int64) (int64, error) {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return 0, fault.Disk(err)
	}
	file, err := os.Create(path)
	if err != nil {
		return 0, fault.Disk(err)
	}
	size, err := io.Copy(file, io.LimitReader(r, maxSize))
	if err := errors.Join(err, file.Close()); err != nil {
		return 0, fault.Disk(err)
	}
	if size == maxSize {
		return 0, hint.With(getter.Errorf(getter.ErrLimit, "the pack reaches the limit of %s", humanize.IBytes(uint64(maxSize))), "raise {}", hint.MaxSize)
	}
	return size, nil
}

// explainPackError blames the pack for a failure of git, unless the disk is at fault.
func explainPackError(err error) error {
	failure, ok := errors.AsType[*gitError](err)
	if !ok || strings.Contains(failure.message, "space") || strings.Contains(failure.message, "quota") {
		return err
	}
	return getter.Errorf(getter.ErrIntegrity, "the pack is damaged: %.200q", failure.message)
}

func parentsOf(commit string) (parents []string) {
	header, _, _ := strings.Cut(commit, "\nauthor ")
	for line := range strings.SplitSeq(header, "\n") {
		if id, isParent := strings.CutPrefix(line, "parent "); isParent && gitname.IsID(id) {
			parents = append(parents, id)
		}
	}
	return parents
}

// ReadPack calls read with the pack that a mirror has for a commit.
func ReadPack(ctx context.Context, store mirrorformat.Store, commit string, read func(io.Reader) error) error {
	file, err := store.Open(ctx, PackName(commit))
	if err == nil {
		defer file.Close()
		err = read(file)
	}
	if err != nil {
		return fmt.Errorf("%s: %w", PackName(commit), err)
	}
	return nil
}
