package git

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/modfetch/modfetch/getter"
	"github.com/modfetch/modfetch/internal/fault"
)

const (
	// maxPointerSize is the size from which git-lfs takes a file for content.
	maxPointerSize = 1024
	// lfsConfig is the file in which a repository may name its LFS server.
	lfsConfig = ".lfsconfig"
)

type largeFile struct {
	*node
	pointer
}

// lfsStorage is the cache's directory for the remote's LFS content.
func (r *remote) lfsStorage() string { return filepath.Join(r.dir, r.home, "lfs") }

func (m *mount) writeLarge(ctx context.Context, files []largeFile, tree getter.Tree) error {
	if err := m.download(ctx, files); err != nil {
		return err
	}
	for _, file := range files {
		var err error
		if file.size == 0 {
			err = tree.File(file.path, file.fileMode(), 0, strings.NewReader(""))
		} else {
			err = addFile(tree, file.node, file.in(m.store.lfsStorage()))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// download makes sure that the cache has the content of files.
func (m *mount) download(ctx context.Context, files []largeFile) error {
	if len(files) == 0 {
		return nil
	}
	st := m.store
	storage := st.lfsStorage()
	if err := errors.Join(makeDirs(st.dir, filepath.Join(st.home, "lfs")), keepOnlyFiles(storage)); err != nil {
		return err
	}
	var missing []largeFile
	var total int64
	for _, file := range files {
		total += file.size
		if err := st.limits().CheckSize(max(total, file.size)); err != nil { // The sum may overflow.
			return err
		}
		if file.size > 0 && !file.isIn(storage) {
			missing = append(missing, file)
			if err := os.RemoveAll(file.in(storage)); err != nil {
				return fault.Disk(err)
			}
		}
	}
	if len(missing) == 0 {
		return nil
	}
	if _, err := exec.LookPath("git-lfs"); err != nil {
		return lacksLFS(missing[0].path)
	}
	if err := m.fetchLarge(ctx, missing); err != nil {
		return err
	}
	for _, file := range missing {
		if !file.isIn(storage) {
			return getter.Errorf(getter.ErrIntegrity, "git-lfs did not deliver the content of %s", file.path)
		}
	}
	return nil
}

func lacksLFS(path string) error {
	return getter.WithHint(fmt.Errorf("%s is stored in Git LFS, and git-lfs is not on PATH", path), "install git-lfs")
}

// fetchLarge downloads files in one batch. git-lfs fetches by commit, so it is
// given a scratch repository whose one commit has just their pointers. It also
// stores what it learns in that repository's configuration, not the cache's.
func (m *mount) fetchLarge(ctx context.Context, files []largeFile) error {
	st := m.store
	settings, err := m.lfsServer(ctx)
	if err != nil {
		return err
	}
	gitDir, err := st.scratch(st.format)
	if err != nil {
		return err
	}
	var script strings.Builder
	script.WriteString("commit " + heads + "main\ncommitter modfetch <> 0 +0000\ndata 0\n")
	for _, file := range files {
		text := file.text()
		fmt.Fprintf(&script, "M 644 inline %s\ndata %d\n%s\n", file.oid, len(text), text)
	}
	if _, err := st.run(ctx, command{gitDir: gitDir, args: []string{"fast-import", "--quiet"}, stdin: strings.NewReader(script.String())}); err != nil {
		return err
	}
	storage := st.lfsStorage()
	// Its logs would hold this machine's paths and environment.
	defer os.RemoveAll(filepath.Join(storage, "logs"))
	_, err = st.talk(ctx, transfer{
		command: command{
			gitDir: gitDir,
			args:   []string{"lfs", "fetch", "--include=", "--exclude=", remoteName, "main"},
			settings: append(settings, setting{"lfs.storage", storage}, setting{"lfs.fetchRecentAlways", "false"},
				setting{"lfs.transfer.maxRetries", "1"}), // The pipeline retries.
		},
		into:    storage,
		limited: 1,
	})
	return err
}

// lfsServer returns the settings for the server that .lfsconfig names, if any.
// It is held to the rules for a submodule's URL.
func (m *mount) lfsServer(ctx context.Context) ([]setting, error) {
	file := m.top.child(lfsConfig)
	if file == nil || !file.isFile() {
		return nil, nil
	}
	data, _, err := m.store.read(ctx, kindBlob, file.id)
	if err != nil {
		return nil, err
	}
	entries, err := m.store.readConfig(ctx, lfsConfig, data)
	if err != nil {
		return nil, err
	}
	var settings []setting
	for _, entry := range entries {
		if entry.key != "lfs.url" && entry.key != "remote.origin.lfsurl" {
			continue
		}
		server, err := m.store.locate(entry.value)
		if err == nil && server.usesHelper {
			err = getter.Errorf(getter.ErrInvalid, "the transport %.20q cannot serve LFS content", helperOf(server.url))
		}
		if err != nil {
			return nil, fmt.Errorf("%s: %w", lfsConfig, err)
		}
		// An lfs.url of the user's own outranks this key, as it does the file.
		settings = []setting{{"remote." + remoteName + ".lfsurl", entry.value}}
	}
	return settings, nil
}
