package disk

import (
	"os"
	"path/filepath"
	"runtime"
	"strings"
)

// Abs is filepath.Abs, except that a leading ".." goes where the system takes it
// when the working directory was entered through a link.
func Abs(name string) (string, error) {
	if filepath.IsAbs(name) {
		return filepath.Clean(name), nil
	}
	dir, err := os.Getwd()
	if err != nil {
		return "", err
	}
	return Join(dir, name), nil
}

// Join returns the clean, absolute path of name as seen from dir, which is
// absolute.
func Join(dir, name string) string {
	if name != "" && (filepath.VolumeName(name) != "" || os.IsPathSeparator(name[0])) {
		// On Windows `\a` and `C:a` are not relative to dir, and not yet absolute.
		if whole, err := filepath.Abs(name); err == nil {
			return whole
		}
	}
	return filepath.Join(Anchor(dir, name), name)
}

// Anchor returns a spelling of dir to which name can be joined as text. If name starts
// with "..", each link that it would climb out of is replaced by its target. Windows
// itself applies ".." to the text, so there dir is returned as it is.
func Anchor(dir, name string) string {
	hops := 40 // as many links as Linux follows
	return anchor(dir, filepath.Clean(name), &hops)
}

func anchor(dir, name string, hops *int) string {
	first, rest, _ := strings.Cut(name, "/")
	if first != ".." || runtime.GOOS == "windows" {
		return dir
	}
	for *hops > 0 {
		target, err := os.Readlink(dir)
		if err != nil {
			break
		}
		*hops--
		target = filepath.Clean(target)
		if !filepath.IsAbs(target) {
			target = filepath.Join(anchor(filepath.Dir(dir), target, hops), target)
		}
		dir = target
	}
	return filepath.Join(anchor(filepath.Dir(dir), rest, hops), filepath.Base(dir))
}
