package checkout

import (
	"context"
	"errors"
	"net/url"
	"os"
	"slices"

	"github.com/modfetch/modfetch/getter"
	"github.com/modfetch/modfetch/getter/git/internal/endpoint"
	"github.com/modfetch/modfetch/getter/git/internal/gitcmd"
	"github.com/modfetch/modfetch/internal/gitexport"
)

// export gives tree the commits of a plan that lacks nothing.
func (p *Plan) export(ctx context.Context, tree *gitexport.Tree) error {
	parts := make([]gitexport.Part, len(p.Repos))
	for i, repo := range p.Repos {
		lfsFiles, err := repo.LFSFiles(ctx)
		if err == nil {
			err = tree.SavePack(repo.Commit, func(file *os.File) error { return repo.writePack(ctx, file) })
		}
		if errors.Is(err, getter.ErrIntegrity) {
			err = gitcmd.MaybeDamaged(err)
		}
		if err != nil {
			return InSubmodule(repo.Path(), err)
		}
		parts[i] = gitexport.Part{URL: repo.publicURL(), Commit: repo.Commit, UsesLFS: len(lfsFiles) > 0}
		if parent := slices.Index(p.Repos, repo.Parent); parent >= 0 {
			parts[parent].Submodules = append(parts[parent].Submodules, i)
		}
	}
	tree.Parts = parts
	return nil
}

// writePack writes the repo's commit with its trees and files. It reuses nothing of the
// cached packs, so that the bytes do not depend on what the origin sent.
func (r *Repo) writePack(ctx context.Context, file *os.File) error {
	stdin, input, err := os.Pipe()
	if err != nil {
		return err
	}
	defer stdin.Close()
	_, err = input.WriteString(gitcmd.Lines([]string{"--shallow " + r.Commit, r.Commit})) // Any pipe has room for this.
	if err := errors.Join(err, input.Close()); err != nil {
		return err
	}
	_, err = r.Store.Run(ctx, gitcmd.Command{
		GitDir: r.Store.View, StdinPipe: stdin, StdoutPipe: file,
		Args: []string{
			"pack-objects", "--revs", "--stdout", "--quiet", "--delta-base-offset",
			"--no-reuse-object", "--no-use-bitmap-index", "--threads=1", "--window-memory=32m",
		},
	})
	return err
}

// publicURL returns the repository's URL without secrets. It has a user name over HTTP
// only if .gitmodules has, since whoever gets the commit can read that.
func (r *Repo) publicURL() string {
	if r.Parent == nil {
		return r.Store.URL
	}
	written := r.Parent.submodules[r.Parent.pathOf(r.root)].url
	u, err := url.Parse(written)
	if err != nil || u.User == nil {
		return r.Store.URL
	}
	if _, hasPassword := u.User.Password(); hasPassword || endpoint.MayBeToken(u.User.Username()) {
		return r.Store.URL
	}
	return written
}
