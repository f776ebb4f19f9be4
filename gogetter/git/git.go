// Package git is modfetch's git getter as a replacement for go-getter's. It links
// nothing of modfetch's other getters.
package git

import (
	"context"
	"errors"
	"io/fs"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"strings"
	"time"

	upstream "github.com/hashicorp/go-getter"

	"github.com/modfetch/modfetch/getter"
	"github.com/modfetch/modfetch/getter/git"
	"github.com/modfetch/modfetch/gogetter/internal/adapter"
	"github.com/modfetch/modfetch/source"
)

// A GitGetter is modfetch's git getter as a go-getter Getter. The zero value is
// ready to use.
type GitGetter struct {
	// Options are those of modfetch's own git getter.
	Options git.Options
	// Timeout bounds each call. Zero is no bound.
	Timeout time.Duration
	// Limits bound the file that GetFile fetches.
	Limits getter.Limits

	adapter adapter.Adapter
}

var _ upstream.Getter = (*GitGetter)(nil)

// SetClient gives g the client's context, umask and Insecure. It turns on the
// client's DisableSymlinks if its source may lead to a repository.
func (g *GitGetter) SetClient(client *upstream.Client) {
	g.adapter.Client.Store(client)
	if client == nil {
		return
	}
	// Get does this too, but knows only the last of the clients that share g. That
	// may be another download's, or the one that followed an X-Terraform-Get.
	src, err := source.Parse(client.Src)
	if err != nil || src.Getter() == "git" || src.Getter() == "http" {
		disableSymlinks(client)
	}
}

// disableSymlinks keeps client from following a repository's links when it copies
// a subdirectory, since they may lead to any file on this machine.
func disableSymlinks(client *upstream.Client) {
	if client != nil && !client.DisableSymlinks {
		client.DisableSymlinks = true
	}
}

// ClientMode reports that a repository is a directory.
func (*GitGetter) ClientMode(*url.URL) (upstream.ClientMode, error) {
	return upstream.ClientModeDir, nil
}

// Get makes dst a clone, with ".git", in which u's ref is checked out. dst must
// be absent, empty or a clone of the same repository. A clone is updated as git
// checkout would, so Get fails rather than overwrite a file that was edited.
func (g *GitGetter) Get(dst string, u *url.URL) error {
	disableSymlinks(g.adapter.Client.Load())
	_, err := os.Lstat(dst)
	absent := errors.Is(err, fs.ErrNotExist)
	return g.adapter.Call("git", u, g.Timeout, g.Limits, func(ctx context.Context, t adapter.Transfer) error {
		err := git.New(g.Options).Clone(ctx, t.Env, t.Source, "", dst)
		if err != nil && absent {
			_ = os.RemoveAll(dst) // Half a clone would pass for a whole one.
		}
		return err
	})
}

// GetFile writes one file to dst. As in go-getter, the last element of u's path
// is the file, at the top of the repository that the rest names.
func (g *GitGetter) GetFile(dst string, u *url.URL) error {
	repository := *u
	var name string
	if u.Opaque != "" { // host:path, or the address of a remote helper
		repository.Opaque, name = path.Split(u.Opaque)
	} else {
		repository.Path, name = path.Split(u.Path)
		repository.RawPath = ""
	}
	if name == "" || name == "." || name == ".." {
		return getter.Errorf(getter.ErrInvalid, "the address does not end in the name of a file")
	}
	pattern := strings.NewReplacer(`\`, `\\`, "*", `\*`, "?", `\?`, "[", `\[`).Replace(name)
	return g.adapter.Call("git", &repository, g.Timeout, g.Limits, func(ctx context.Context, t adapter.Transfer) error {
		var err error
		if t.Dest, err = filepath.Abs(dst); err != nil {
			return err
		}
		return t.GetFile(ctx, git.New(g.Options), getter.Job{Paths: []string{pattern}}, name, dst)
	})
}
