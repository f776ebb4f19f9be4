package endpoint

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/modfetch/modfetch/getter/git/internal/gitcmd"
)

// maxIncludeDepth is git's own bound on configuration files that include others.
const maxIncludeDepth = 10

// writtenURLKey shows git the address as written while the configuration is read,
// for the condition "hasconfig:remote.*.url:".
const writtenURLKey = "remote.modfetch-written.url"

// A configEntry is a setting of the user's, and where it was found.
type configEntry struct {
	gitcmd.Setting
	// file is empty for a setting from the environment.
	file string
}

// condition returns the condition of an entry that is an [includeIf] rule.
func (e configEntry) condition() (condition string, isRule bool) {
	rest, isInclude := strings.CutPrefix(e.Key, "includeif.")
	condition, isPath := strings.CutSuffix(rest, ".path")
	return condition, isInclude && isPath
}

// userConfig returns the user's system, global and environment settings in the
// order in which a clone of e would read them, with the includes replaced by their
// content. conditional reports whether there is any [includeIf] rule.
func (f *RouteFinder) userConfig(ctx context.Context, e Endpoint) (settings []gitcmd.Setting, conditional bool, err error) {
	// Most users have no such rule, so that one listing serves every address.
	entries, err := f.listConfig(ctx, "", nil)
	conditional = slices.ContainsFunc(entries, func(entry configEntry) bool {
		_, isRule := entry.condition()
		return isRule
	})
	dependsOnURL := slices.ContainsFunc(entries, func(entry configEntry) bool { return strings.HasPrefix(entry.Key, "includeif.hasconfig:") })
	if dependsOnURL {
		entries, err = f.listConfig(ctx, "", e.spellings)
	}
	if err != nil {
		return nil, false, err
	}
	settings, err = f.expandIncludes(ctx, entries, e, 0)
	return settings, conditional, err
}

// expandIncludes follows the "gitdir" rules that match a clone of e. git follows
// the other includes itself, but judges these only for a repository that exists.
func (f *RouteFinder) expandIncludes(ctx context.Context, entries []configEntry, e Endpoint, depth int) ([]gitcmd.Setting, error) {
	var settings []gitcmd.Setting
	for _, entry := range entries {
		condition, isRule := entry.condition()
		if !isRule {
			if entry.Key != "include.path" && entry.Key != writtenURLKey {
				settings = append(settings, entry.Setting)
			}
			continue
		}
		matches, err := f.matchesGitDir(ctx, condition, entry.file, e.CloneGitDir)
		if err != nil {
			return nil, err
		}
		if !matches {
			continue
		}
		if depth == maxIncludeDepth {
			return nil, gitcmd.InvalidConfig(fmt.Errorf("%s includes files deeper than git's limit of %d", entry.file, maxIncludeDepth))
		}
		included, err := f.listConfig(ctx, includedPath(entry), e.spellings)
		if err != nil {
			return nil, err
		}
		expanded, err := f.expandIncludes(ctx, included, e, depth+1)
		if err != nil {
			return nil, err
		}
		settings = append(settings, expanded...)
	}
	return settings, nil
}

// includedPath returns the file that a rule names. A relative path starts at the
// file that holds the rule; "~" and "%(prefix)" are left for git to expand.
func includedPath(rule configEntry) string {
	path := rule.Value
	isRelative := !filepath.IsAbs(path) && !strings.HasPrefix(path, "/") && !strings.HasPrefix(path, "~") && !strings.HasPrefix(path, "%(prefix)/")
	if isRelative && rule.file != "" {
		// Not filepath.Join, which would resolve ".." without regard to links.
		return filepath.Dir(rule.file) + string(filepath.Separator) + path
	}
	return path
}

// listConfig asks git for the user's settings outside any repository, as they are
// for a remote with the given URLs. With a file, it returns only what that file
// adds.
func (f *RouteFinder) listConfig(ctx context.Context, file string, urls []string) ([]configEntry, error) {
	cacheKey := file + "\n" + strings.Join(urls, "\n")
	if entries, ok := f.configs[cacheKey]; ok {
		return entries, nil
	}
	c := gitcmd.Command{GitDir: f.git.Env.TempDir, AsUser: true, Args: []string{"config", "--list", "--includes", "--show-origin", "--null"}}
	for _, url := range urls {
		c.Settings = append(c.Settings, gitcmd.Set(writtenURLKey, url))
	}
	include := gitcmd.Set("include.path", file)
	if file != "" {
		c.Settings = append(c.Settings, include)
	}
	out, err := f.git.Run(ctx, c)
	if errors.Is(err, gitcmd.ErrMaybeDamaged) {
		return nil, gitcmd.InvalidConfig(errors.New(err.Error())) // The cache is not to blame: it was not used.
	} else if err != nil {
		return nil, err
	}
	entries := parseConfigList(out)
	if file != "" {
		// The file's entries follow ours, up to the next one from the command line.
		entries = entries[slices.Index(entries, configEntry{Setting: include})+1:]
		if end := slices.IndexFunc(entries, func(entry configEntry) bool { return entry.file == "" }); end >= 0 {
			entries = entries[:end]
		}
	}
	f.configs[cacheKey] = entries
	return entries, nil
}

// parseConfigList reads the output of `git config --list --show-origin --null`.
func parseConfigList(out string) []configEntry {
	var entries []configEntry
	for fields := strings.Split(out, "\x00"); len(fields) >= 2; fields = fields[2:] {
		entry := configEntry{Setting: gitcmd.ParseSetting(fields[1])}
		if file, ok := strings.CutPrefix(fields[0], "file:"); ok {
			entry.file = file
			if !filepath.IsAbs(file) { // Abs would also resolve ".." without regard to links.
				entry.file, _ = filepath.Abs(file) // git has just read it from the working directory.
			}
		}
		entries = append(entries, entry)
	}
	return entries
}
