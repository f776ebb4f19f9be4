package clone

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/modfetch/modfetch/getter/git/internal/endpoint"
	"github.com/modfetch/modfetch/getter/git/internal/gitcmd"
	"github.com/modfetch/modfetch/getter/git/internal/refs"
	"github.com/modfetch/modfetch/getter/git/internal/transport"
	"github.com/modfetch/modfetch/hint"
)

// fetchHistory copies the complete history from the cache. It returns the
// branch to check out, if the source names one.
func (c *workingCopy) fetchHistory(ctx context.Context) (branch string, err error) {
	history, hasCommit, err := c.Store.CompleteHistory(ctx, c.Want)
	if err != nil {
		return "", err
	}
	shallowFlag := "--update-shallow"
	if _, err := os.Lstat(filepath.Join(c.gitDir(), "shallow")); err == nil {
		shallowFlag = "--unshallow"
	}
	// Tags that come from --tags are not pruned, and some may be the user's own.
	options := transport.FetchOptions{Refspecs: []string{trackingRefspec}, Flags: []string{"--tags", "--force", "--prune", shallowFlag}}
	if hasCommit {
		options.Refspecs = append(options.Refspecs, c.Commit)
	}
	err = c.fetchFromCache(ctx, history.Refs, history.Shallow(), options)
	if err == nil && !hasCommit {
		// The commit is on no branch or tag, so only the remote has its history.
		err = c.Store.Fetch(ctx, c.gitDir(), transport.FetchOptions{Refspecs: []string{c.Commit}})
	}
	history.Refs[refs.Head] = c.Commit
	return c.branchAtCommit(history.Refs, history.DefaultBranch()), err
}

// fetchShallow is fetchHistory for the last few commits of one ref.
func (c *workingCopy) fetchShallow(ctx context.Context) (branch string, err error) {
	isSubmodule := c.Parent != nil
	var table refs.Table
	var defaultBranch string
	if !isSubmodule {
		if table, defaultBranch, err = c.Store.ListRefs(ctx, slices.Contains(refs.FullNames(c.Ref), refs.Head)); err != nil {
			return "", err
		}
	}
	branch = c.branchAtCommit(table, defaultBranch)
	named, _ := table.Lookup(c.Ref)
	refspec := c.Commit
	if branch != "" {
		refspec = "+" + c.Commit + ":" + trackingPrefix + branch
	} else if strings.HasPrefix(named.Name, refs.Tags) && named.Start == c.Commit {
		refspec = "+" + c.Commit + ":" + named.Name
	}
	options := transport.FetchOptions{Refspecs: []string{refspec}, Flags: []string{"--depth=1"}}
	if c.depth == 1 || isSubmodule {
		return branch, c.fetchFromCache(ctx, nil, c.Commit+"\n", options)
	}
	// The cache keeps single commits, so more come from the remote.
	options.Flags = []string{"--depth=" + strconv.Itoa(c.depth)}
	if err := c.Store.Fetch(ctx, c.gitDir(), options); !errors.Is(err, gitcmd.ErrRefused) {
		return branch, err
	}
	history, _, err := c.Store.CompleteHistory(ctx, c.Want)
	if err != nil {
		return "", err
	}
	return branch, c.fetchFromCache(ctx, history.Refs, "", options)
}

// branchAtCommit returns the branch that the source names, if its tip is the commit.
func (c *workingCopy) branchAtCommit(table refs.Table, defaultBranch string) string {
	named, _ := table.Lookup(c.Ref)
	if named.Name == refs.Head {
		named.Name = defaultBranch
	}
	branch, isBranch := strings.CutPrefix(named.Name, refs.Branches)
	isSafeName := refs.IsValidName(branch) && !strings.HasPrefix(branch, "-")
	if isBranch && isSafeName && table[named.Name] == c.Commit {
		return branch
	}
	return ""
}

// fetchFromCache fetches through a temporary repository with the given refs and
// shallow commits. Going through a pack checks every object, and leaves the clone with
// no tie to the cache.
func (c *workingCopy) fetchFromCache(ctx context.Context, table refs.Table, shallow string, options transport.FetchOptions) error {
	if err := c.Store.RefreshView(); err != nil {
		return err
	}
	from, err := c.Store.TempClone(c.Store.View, c.Store.Format, table, shallow)
	if err != nil {
		return err
	}
	command := options.Command(c.gitDir(), "--quiet", "--keep", "--", endpoint.FileURL(from))
	// A reflog would name the temporary repository.
	command.Settings = []gitcmd.Setting{gitcmd.Set("core.logAllRefUpdates", "false")}
	command.Env = []string{"GIT_ALLOW_PROTOCOL=file"}
	_, err = c.Store.Run(ctx, command)
	hasKnownCause := len(hint.Of(err)) > 0 // A full disk is one.
	if err != nil && ctx.Err() == nil && !hasKnownCause {
		return gitcmd.Damaged("%v", err) // No network took part, whatever git's message suggests.
	}
	return err
}
