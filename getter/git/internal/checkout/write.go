package checkout

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"io/fs"
	"strings"

	"github.com/modfetch/modfetch/getter"
	"github.com/modfetch/modfetch/getter/git/internal/lfs"
	"github.com/modfetch/modfetch/getter/git/internal/objects"
	"github.com/modfetch/modfetch/internal/batch"
	"github.com/modfetch/modfetch/internal/disk"
	"github.com/modfetch/modfetch/internal/gitexport"
	"github.com/modfetch/modfetch/internal/listing"
	"github.com/modfetch/modfetch/warning"
)

// maxIdentScan is the size up to which a file is searched for "$Id" here. git gets the
// larger ones, and those that hold it.
const maxIdentScan = 1 << 20

// Write adds the files of a plan that lacks nothing to its job's tree, or the commits if
// the tree asks for those.
func (p *Plan) Write(ctx context.Context) error {
	if tree, wantsCommits := p.Job.Tree.(*gitexport.Tree); wantsCommits {
		return p.export(ctx, tree)
	}
	for _, dir := range p.dirs {
		if err := p.Job.Tree.Dir(dir); err != nil {
			return err
		}
	}
	for _, repo := range p.Repos {
		if err := repo.write(ctx, p.Job.Tree); err != nil {
			return InSubmodule(repo.Path(), err)
		}
	}
	if len(p.unlisted) > 0 {
		p.Job.Warn(warning.LeftOut, fmt.Sprintf("left out the submodules that .gitmodules does not list: %.200q", strings.Join(p.unlisted, ", ")))
	}
	return nil
}

// write streams the repo's files from the store. Most are stored as they are
// checked out; the few that are not are set aside for git or git-lfs.
func (r *Repo) write(ctx context.Context, tree getter.Tree) error {
	idx, err := r.readAttributes(ctx)
	if err != nil {
		return err
	}
	var toConvert []*node
	var sizeToConvert int64
	var lfsFiles []lfs.File
	err = r.Store.EachBlob(ctx, idsOf(r.files), func(i int, obj objects.Object) error {
		n := r.files[i]
		if n.Mode == objects.ModeLink {
			target, err := io.ReadAll(io.LimitReader(obj.Body, listing.MaxPathLength+1))
			if err != nil {
				return err
			}
			return tree.Symlink(n.path, string(target))
		}
		attrs := idx.attributes[n]
		mayBePointer := attrs.lfs && obj.Size < lfs.MaxPointerSize
		if mayBePointer || attrs.ident && obj.Size < maxIdentScan {
			data, err := obj.Bytes()
			if err != nil {
				return err
			}
			pointer, isPointer := lfs.ParsePointer(data)
			switch {
			case attrs.lfs && isPointer && pointer.Size == 0:
				return tree.File(n.path, n.fileMode(), 0, strings.NewReader(""))
			case attrs.lfs && isPointer:
				lfsFiles = append(lfsFiles, lfs.File{Pointer: pointer, Path: n.path, Mode: n.fileMode()})
				return nil
			}
			attrs.ident = attrs.ident && bytes.Contains(data, []byte("$Id"))
			obj.Body = bytes.NewReader(data)
		}
		if attrs.ident || attrs.recode {
			// The store still checks the blob against its id, before git reads it again.
			toConvert = append(toConvert, n)
			sizeToConvert += obj.Size
			return r.Store.Limits.CheckSize(sizeToConvert)
		}
		return tree.File(n.path, n.fileMode(), obj.Size, obj.Body)
	})
	if err != nil {
		return err
	}
	if err := idx.writeConverted(ctx, toConvert, tree); err != nil {
		return err
	}
	storage, err := r.DownloadLFS(ctx, lfsFiles)
	if err != nil {
		return err
	}
	for _, file := range lfsFiles {
		if err := addFromDisk(tree, file.Path, file.Mode, file.PathIn(storage)); err != nil {
			return err
		}
	}
	return nil
}

// LFSFiles lists the repo's files whose content is in Git LFS, and is not empty.
func (r *Repo) LFSFiles(ctx context.Context) ([]lfs.File, error) {
	idx, err := r.readAttributes(ctx)
	if err != nil {
		return nil, err
	}
	candidates := batch.Filter(r.files, func(n *node) bool { return idx.attributes[n].lfs })
	var files []lfs.File
	err = r.Store.EachBlob(ctx, idsOf(candidates), func(i int, obj objects.Object) error {
		data, err := io.ReadAll(io.LimitReader(obj.Body, lfs.MaxPointerSize))
		pointer, isPointer := lfs.ParsePointer(data)
		if isPointer && obj.Size < lfs.MaxPointerSize && pointer.Size > 0 {
			files = append(files, lfs.File{Pointer: pointer, Path: candidates[i].path})
		}
		return err
	})
	return files, err
}

// DownloadLFS is [lfs.Download] for some of the repo's files.
func (r *Repo) DownloadLFS(ctx context.Context, files []lfs.File) (storage string, err error) {
	return lfs.Download(ctx, r.Store, files, r.topFileID(lfs.ConfigFile))
}

func (n *node) fileMode() fs.FileMode { return fs.FileMode(n.Mode) & fs.ModePerm }

// addFromDisk adds name to tree, with the content of the file at diskPath.
func addFromDisk(tree getter.Tree, name string, mode fs.FileMode, diskPath string) error {
	file, info, err := disk.OpenRegular(diskPath)
	if err != nil {
		return err
	}
	defer file.Close()
	return tree.File(name, mode, info.Size(), file)
}
