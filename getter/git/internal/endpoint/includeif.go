package endpoint

import (
	"context"
	"os"
	"os/user"
	"path"
	"path/filepath"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/modfetch/modfetch/getter/git/internal/gitcmd"
	"github.com/modfetch/modfetch/internal/environ"
)

// matchesGitDir reports whether the condition of an [includeIf] rule in file is
// "gitdir:" or "gitdir/i:", and holds for gitDir, which need not exist.
func (f *RouteFinder) matchesGitDir(ctx context.Context, condition, file, gitDir string) (bool, error) {
	kind, pattern, _ := strings.Cut(condition, ":")
	if gitDir == "" || kind != "gitdir" && kind != "gitdir/i" {
		return false, nil
	}
	if strings.HasSuffix(pattern, "/") {
		pattern += "**"
	}
	first, rest, _ := strings.Cut(pattern, "/")
	var base string
	switch {
	case strings.HasPrefix(first, "~"):
		base = homeOf(f.git.Vars(), first[1:])
	case first == "." && file != "":
		base = filepath.Dir(file)
	case !path.IsAbs(pattern) && !filepath.IsAbs(pattern):
		pattern = "**/" + pattern
	}
	if base != "" {
		realBase, err := f.realPath(ctx, base)
		if err != nil {
			return false, err
		}
		pattern = path.Join(escapeGlob(realBase), rest)
	}

	// The destination may be a link to a shared copy, where a clone would be a
	// directory, so only the links above it count.
	dest := filepath.Dir(gitDir)
	realParent, err := f.realPath(ctx, filepath.Dir(dest))
	if err != nil {
		return false, err
	}
	realGitDir := path.Join(realParent, filepath.Base(dest), filepath.Base(gitDir))
	ignoreCase := kind == "gitdir/i"
	return matchGlob(pattern, realGitDir, ignoreCase) || matchGlob(pattern, filepath.ToSlash(gitDir), ignoreCase), nil
}

// homeOf returns a user's home directory, or "". No name means this user.
func homeOf(vars environ.Vars, name string) string {
	if name != "" {
		if account, err := user.Lookup(name); err == nil {
			return account.HomeDir
		}
		return ""
	}
	// git prefers HOME on Windows too.
	if home := vars.Get("HOME"); home != "" {
		return home
	}
	home, _ := vars.Home()
	return home
}

// realPath returns dir as a slash path without links, spelled as git spells it for
// its own comparison. The last parts of dir need not exist.
func (f *RouteFinder) realPath(ctx context.Context, dir string) (string, error) {
	if known, ok := f.realPaths[dir]; ok {
		return known, nil
	}
	if info, err := os.Stat(dir); err != nil || !info.IsDir() {
		if filepath.Dir(dir) == dir {
			return filepath.ToSlash(dir), nil
		}
		parent, err := f.realPath(ctx, filepath.Dir(dir))
		return path.Join(parent, filepath.Base(dir)), err
	}
	gitDir, err := f.git.TempRepository(gitcmd.SHA1)
	if err != nil {
		return "", err
	}
	out, err := f.git.Run(ctx, gitcmd.Command{GitDir: gitDir, WorkTree: dir, Args: []string{"rev-parse", "--show-toplevel"}})
	if err != nil {
		// A directory that cannot be entered, such as another user's home, is
		// compared as it is written.
		out = filepath.ToSlash(dir)
	}
	f.realPaths[dir] = strings.TrimSuffix(out, "\n")
	return f.realPaths[dir], ctx.Err()
}

func escapeGlob(text string) string {
	return strings.NewReplacer(`\`, `\\`, "*", `\*`, "?", `\?`, "[", `\[`).Replace(text)
}

// matchGlob matches a slash path against one of git's patterns, in which "**"
// stands for any number of directories.
func matchGlob(pattern, name string, ignoreCase bool) bool {
	if ignoreCase {
		pattern, name = strings.ToLower(pattern), strings.ToLower(name)
	}
	// Unlike doublestar, git has no {a,b}, and its "dir/**" does not match dir itself.
	pattern = strings.NewReplacer(`\\`, `\\`, `\{`, `\{`, `\}`, `\}`, "{", `\{`, "}", `\}`).Replace(pattern)
	if strings.HasSuffix(pattern, "/**") {
		pattern += "/*"
	}
	matches, _ := doublestar.Match(pattern, name) // A bad pattern matches nothing.
	return matches
}
