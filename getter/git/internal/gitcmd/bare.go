package gitcmd

import (
	"errors"
	"os"
	"path/filepath"
	"strings"

	"github.com/modfetch/modfetch/internal/disk"
	"github.com/modfetch/modfetch/internal/fault"
)

// A Format is a repository's hash function, by git's name for it.
type Format string

// The object formats.
const (
	SHA1   Format = "sha1"
	SHA256 Format = "sha256"
)

// FormatOf returns the format of a full object id.
func FormatOf(id string) Format {
	if len(id) == 64 {
		return SHA256
	}
	return SHA1
}

// InitBare adds what makes dir a bare repository, without starting a process. The
// configuration names no remote, so git has nowhere to fetch from on its own.
func InitBare(dir string, format Format) error {
	config := "[core]\n\trepositoryformatversion = 1\n\tbare = true\n\tlogAllRefUpdates = false\n"
	if format != SHA1 {
		config += "[extensions]\n\tobjectformat = " + string(format) + "\n"
	}
	err := errors.Join(
		os.MkdirAll(filepath.Join(dir, "objects", "pack"), 0o777),
		os.MkdirAll(filepath.Join(dir, "refs"), 0o777),
		os.WriteFile(filepath.Join(dir, "config"), []byte(config), 0o666),
	)
	_, headErr := os.Lstat(filepath.Join(dir, "HEAD"))
	if err == nil && headErr != nil {
		err = os.WriteFile(filepath.Join(dir, "HEAD"), []byte("ref: refs/heads/main\n"), 0o666)
	}
	return fault.Disk(err)
}

// TempRepository makes a bare repository that lasts as long as the runner, and that
// can read the objects of the repositories in alternates.
func (r *Runner) TempRepository(format Format, alternates ...string) (string, error) {
	dir, err := disk.MkdirTemp(r.Env.TempDir, "repo-")
	if err != nil {
		return "", err
	}
	if err := InitBare(dir, format); err != nil {
		return "", err
	}
	return dir, WriteAlternates(dir, alternates)
}

// WriteAlternates lets the repository dir read the objects of other repositories.
func WriteAlternates(dir string, repositories []string) error {
	var list strings.Builder
	quote := strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`)
	for _, repository := range repositories {
		list.WriteString(`"` + quote.Replace(filepath.ToSlash(filepath.Join(repository, "objects"))) + "\"\n")
	}
	info := filepath.Join(dir, "objects", "info")
	if err := os.MkdirAll(info, 0o777); err != nil {
		return fault.Disk(err)
	}
	return fault.Disk(os.WriteFile(filepath.Join(info, "alternates"), []byte(list.String()), 0o666))
}
