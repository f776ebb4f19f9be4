// Package lfs downloads the content of Git LFS pointers into the cache: in one batch,
// only what is asked for, and checked against its hash.
package lfs

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/modfetch/modfetch/getter"
	"github.com/modfetch/modfetch/getter/git/internal/endpoint"
	"github.com/modfetch/modfetch/getter/git/internal/gitcmd"
	"github.com/modfetch/modfetch/getter/git/internal/objects"
	"github.com/modfetch/modfetch/getter/git/internal/refs"
	"github.com/modfetch/modfetch/getter/git/internal/repos"
	"github.com/modfetch/modfetch/getter/git/internal/transport"
	"github.com/modfetch/modfetch/hint"
	"github.com/modfetch/modfetch/internal/fault"
	"github.com/modfetch/modfetch/internal/pace"
	"github.com/modfetch/modfetch/internal/policy"
	"github.com/modfetch/modfetch/internal/retry"
)

const (
	// MaxPointerSize is the size from which git-lfs takes a file for content.
	MaxPointerSize = 1024
	// ConfigFile is the file in which a repository may name its LFS server.
	ConfigFile = ".lfsconfig"
)

// A Pointer stands in a commit for a file that Git LFS stores.
type Pointer struct {
	// oid is the SHA-256 of the content.
	oid  string
	Size int64
}

// A File is a pointer at a path of a package.
type File struct {
	Pointer
	Path string
	Mode fs.FileMode
}

// ParsePointer reports whether data is a pointer.
func ParsePointer(data []byte) (Pointer, bool) {
	values := map[string]string{}
	for line := range strings.Lines(string(data)) {
		key, value, _ := strings.Cut(strings.TrimSpace(line), " ")
		values[key] = value
	}
	oid, isSHA256 := strings.CutPrefix(values["oid"], "sha256:")
	size, err := strconv.ParseInt(values["size"], 10, 64)
	switch values["version"] {
	case "https://git-lfs.github.com/spec/v1", "https://hawser.github.com/spec/v1", "http://git-media.io/v/2":
		return Pointer{oid, size}, isSHA256 && len(oid) == 64 && refs.IsHex(oid) && err == nil && size >= 0
	}
	return Pointer{}, false
}

func (p Pointer) text() string {
	return fmt.Sprintf("version https://git-lfs.github.com/spec/v1\noid sha256:%s\nsize %d\n", p.oid, p.Size)
}

// PathIn returns the place of the content in an LFS storage directory.
func (p Pointer) PathIn(storage string) string {
	return filepath.Join(storage, "objects", p.oid[:2], p.oid[2:4], p.oid)
}

// isIn reports whether storage has the right content.
func (p Pointer) isIn(storage string) bool {
	file, err := os.Open(p.PathIn(storage))
	if err != nil {
		return false
	}
	defer file.Close()
	hash := sha256.New()
	size, err := io.Copy(hash, file)
	return err == nil && size == p.Size && hex.EncodeToString(hash.Sum(nil)) == p.oid
}

// RequireProgram fails unless git-lfs, which file needs, is installed.
func RequireProgram(file File) error {
	if _, err := exec.LookPath("git-lfs"); err != nil {
		return hint.With(fmt.Errorf("%s is stored in Git LFS, and git-lfs is not on PATH", file.Path), "install git-lfs")
	}
	return nil
}

// Download makes sure that the cache has the content of files, none of which is
// empty, and returns its storage directory. configID is the blob of the commit's
// [ConfigFile], or "".
func Download(ctx context.Context, st *repos.Store, files []File, configID string) (storage string, err error) {
	if len(files) == 0 {
		return "", nil
	}
	// The server is judged even if the cache has all the content.
	settings, host, err := serverSettings(ctx, st, configID)
	if err != nil {
		return "", err
	}
	if storage, err = st.LFSDir(); err != nil {
		return "", err
	}
	var missing []File
	var total int64
	for _, file := range files {
		total += file.Size
		if err := st.Limits.CheckSize(max(total, file.Size)); err != nil { // The sum may overflow.
			return "", err
		}
		if !file.isIn(storage) {
			missing = append(missing, file)
			if err := os.RemoveAll(file.PathIn(storage)); err != nil {
				return "", fault.Disk(err)
			}
		}
	}
	if len(missing) == 0 {
		return storage, nil
	}
	err = fetch(ctx, st, missing, settings, host, storage)
	if err == nil {
		return storage, nil
	}
	kept := total
	for _, file := range missing {
		if !file.isIn(storage) {
			kept -= file.Size
		}
	}
	return "", retry.Resumable(err, kept)
}

// fetch downloads files in one batch. git-lfs fetches by commit, so it is given a
// temporary repository whose one commit has just their pointers. It also stores what
// it learns in that repository's configuration, not the cache's.
func fetch(ctx context.Context, st *repos.Store, files []File, settings []gitcmd.Setting, host pace.Host, storage string) error {
	if err := RequireProgram(files[0]); err != nil {
		return err
	}
	gitDir, err := st.TempRepository(st.Format)
	if err != nil {
		return err
	}
	var script strings.Builder
	script.WriteString("commit refs/heads/main\ncommitter modfetch <> 0 +0000\ndata 0\n")
	for _, file := range files {
		text := file.text()
		fmt.Fprintf(&script, "M 644 inline %s\ndata %d\n%s\n", file.oid, len(text), text)
	}
	if _, err := st.Run(ctx, gitcmd.Command{GitDir: gitDir, Args: []string{"fast-import", "--quiet"}, Stdin: script.String()}); err != nil {
		return err
	}
	// Its logs would hold this machine's paths and environment.
	defer os.RemoveAll(filepath.Join(storage, "logs"))
	settings = append(settings, gitcmd.Set("lfs.storage", storage), gitcmd.Set("lfs.fetchRecentAlways", "false"),
		gitcmd.Set("lfs.transfer.maxRetries", "1")) // The pipeline retries.
	args := []string{"lfs", "fetch", "--include=", "--exclude=", transport.RemoteName, "main"}
	if err := st.TransferLFS(ctx, host, gitcmd.Command{GitDir: gitDir, Args: args, Settings: settings}, storage); err != nil {
		return err
	}
	for _, file := range files {
		if !file.isIn(storage) {
			return getter.Errorf(getter.ErrIntegrity, "git-lfs did not deliver the content of %s", file.Path)
		}
	}
	return nil
}

// serverSettings returns the settings for the server that .lfsconfig names, if any, and
// the host that git-lfs asks first. The URL is held to the rules for a submodule's.
func serverSettings(ctx context.Context, st *repos.Store, configID string) ([]gitcmd.Setting, pace.Host, error) {
	host := st.Route.Host
	if configID == "" {
		return nil, host, nil
	}
	data, _, err := st.Read(ctx, objects.Blob, configID)
	if err != nil {
		return nil, host, err
	}
	entries, err := st.ParseConfig(ctx, ConfigFile, data)
	var settings []gitcmd.Setting
	for _, entry := range entries {
		if entry.Key != "lfs.url" && entry.Key != "remote.origin.lfsurl" {
			continue
		}
		server, err := st.Locate(entry.Value)
		if err == nil && server.UsesHelper {
			err = getter.Errorf(getter.ErrInvalid, "the transport %.20q cannot serve LFS content", endpoint.HelperOf(server.URL))
		}
		if err == nil {
			err = policy.CheckRepository(ctx, "the LFS server", server.URL)
		}
		if err != nil {
			return nil, host, fmt.Errorf("%s: %w", ConfigFile, err)
		}
		// An lfs.url of the user's own outranks this key, as it does the file.
		settings = []gitcmd.Setting{gitcmd.Set(transport.LFSURLKey, entry.Value)}
		host = server.Server()
	}
	return settings, host, err
}
