// Package file fetches directories, files and archives from this machine.
//
// Pins come from content alone, so a lock file is the same on every machine:
// "sha256:HEX" of a file's bytes, or the digest of a whole directory. They are
// learned while fetching, since no time stamp proves that content is unchanged.
package file

import (
	"bytes"
	"context"
	"errors"
	"io/fs"
	"os"
	"strings"
	"syscall"

	"github.com/modfetch/modfetch/getter"
	"github.com/modfetch/modfetch/hint"
	"github.com/modfetch/modfetch/internal/download"
	"github.com/modfetch/modfetch/source"
	"github.com/modfetch/modfetch/warning"
)

// A Getter implements [getter.Getter]. It is safe for concurrent use.
type Getter struct{}

// New returns a getter.
func New() *Getter { return &Getter{} }

// Check implements [getter.Checker].
func (*Getter) Check(src source.Source, mode getter.Mode) error {
	_, err := download.Parse(src, mode)
	return err
}

// Resolve implements [getter.Getter]. It gives a pin only to an address that
// carries a SHA-256 checksum.
func (*Getter) Resolve(ctx context.Context, _ getter.Env, queries []*getter.Query) error {
	for _, query := range queries {
		var spec download.Spec
		spec, _, query.Err = inspect(ctx, query.Source, query.Mode)
		query.Pin = spec.Pin()
		query.Warn(warning.IgnoredParameter, spec.Warnings()...)
	}
	return nil
}

// Fetch implements [getter.Getter]. It delivers what is on disk now, and leaves
// the pin of that in the job.
func (*Getter) Fetch(ctx context.Context, env getter.Env, jobs []*getter.Job) error {
	for _, job := range jobs {
		var pin getter.Pin
		pin, job.Err = fetch(ctx, env, job)
		if job.Err == nil {
			job.Pin = pin
		} else if errors.Is(job.Err, fs.ErrPermission) && len(getter.Hints(job.Err)) == 0 {
			job.Err = getter.WithHint(job.Err, "this user cannot read it; change its permissions")
		}
	}
	return nil
}

func fetch(ctx context.Context, env getter.Env, job *getter.Job) (getter.Pin, error) {
	spec, isDir, err := inspect(ctx, job.Source, job.Mode)
	if err != nil {
		return "", err
	}
	if isDir {
		return addDir(ctx, env, job)
	}
	if err := spec.LoadList(ctx, env, nil); err != nil {
		return "", err
	}
	if content, isGiven := download.GivenFile(ctx, job.Source); isGiven {
		return spec.Unpack(ctx, env, bytes.NewReader(content), int64(len(content)), job)
	}
	file, err := os.Open(job.Source.LocalPath())
	if err != nil {
		return "", err
	}
	defer file.Close()
	if info, err := file.Stat(); err == nil && spec.Format == "" {
		described := *job
		described.Tree = describedTree{job.Tree, info}
		job = &described
	}
	return spec.UnpackFile(ctx, env, file, job)
}

// inspect finds what src names. A directory is one whatever its name ends in.
func inspect(ctx context.Context, src source.Source, mode getter.Mode) (spec download.Spec, isDir bool, err error) {
	if !src.IsLocal() {
		return download.Spec{}, false, getter.Errorf(getter.ErrInvalid, "a local source is a path or a file:// URL")
	}
	if spec, err = download.Parse(src, mode); err != nil {
		return download.Spec{}, false, err
	}
	if _, isGiven := download.GivenFile(ctx, src); isGiven {
		return spec, false, nil
	}
	info, err := os.Stat(src.LocalPath())
	switch {
	case errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR):
		err = hint.Attach(getter.Errorf(getter.ErrNotFound, "there is no file or directory %s", src.LocalPath()), notFoundHint(src))
	case err != nil:
	case info.IsDir():
		isDir, err = true, spec.CheckDir()
	case !info.Mode().IsRegular():
		err = getter.Errorf(getter.ErrInvalid, "%s is neither a file nor a directory", src.LocalPath())
	}
	if err != nil {
		return download.Spec{}, false, err
	}
	return spec, isDir, nil
}

// notFoundHint recognises a git repository that was written without its scheme, such
// as example.com/acme/net.git, which parses as a relative path.
func notFoundHint(src source.Source) hint.Hint {
	address, isRelative := strings.CutPrefix(src.String(), "./")
	host, rest, _ := strings.Cut(address, "/")
	startsWithHost := isRelative && rest != "" && strings.Index(host, ".") > 0
	looksLikeGit := strings.HasSuffix(src.LocalPath(), ".git") || src.Param("ref") != ""
	if startsWithHost && looksLikeGit {
		return hint.Hint{Text: "a git repository needs its getter and scheme; try", Address: "git::https://" + address}
	}
	return hint.Hint{Text: "a relative path starts at the directory of the file that names it, or else at the working directory"}
}
