package git

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
)

// maxIncludeDepth is git's own bound on configuration files that include others.
const maxIncludeDepth = 10

// writtenURLKey shows git the address as written while the configuration is read,
// for the condition "hasconfig:remote.*.url:".
const writtenURLKey = "remote.modfetch-written.url"

// A configEntry is a setting of the user's, and where it was found.
type configEntry struct {
	setting
	// file is empty for a setting from the environment.
	file string
}

// condition returns the condition of an entry that is an [includeIf] rule.
func (e configEntry) condition() (condition string, isRule bool) {
	rest, isInclude := strings.CutPrefix(e.key, "includeif.")
	condition, isPath := strings.CutSuffix(rest, ".path")
	return condition, isInclude && isPath
}

// userConfig returns the user's system, global and environment settings in the
// order in which a clone of e would read them, with the includes replaced by their
// content. conditional reports whether there is any [includeIf] rule.
func (s *session) userConfig(ctx context.Context, e endpoint) (settings []setting, conditional bool, err error) {
	// Most users have no such rule, so that one listing serves every address.
	entries, err := s.listConfig(ctx, "", nil)
	conditional = slices.ContainsFunc(entries, func(entry configEntry) bool {
		_, isRule := entry.condition()
		return isRule
	})
	dependsOnURL := slices.ContainsFunc(entries, func(entry configEntry) bool { return strings.HasPrefix(entry.key, "includeif.hasconfig:") })
	if dependsOnURL {
		entries, err = s.listConfig(ctx, "", e.spellings)
	}
	if err != nil {
		return nil, false, err
	}
	settings, err = s.expandIncludes(ctx, entries, e, 0)
	return settings, conditional, err
}

// expandIncludes follows the "gitdir" rules that match a clone of e. git follows
// the other includes itself, but judges these only for a repository that exists.
func (s *session) expandIncludes(ctx context.Context, entries []configEntry, e endpoint, depth int) ([]setting, error) {
	var settings []setting
	for _, entry := range entries {
		condition, isRule := entry.condition()
		if !isRule {
			if entry.key != "include.path" && entry.key != writtenURLKey {
				settings = append(settings, entry.setting)
			}
			continue
		}
		matches, err := s.matchesGitDir(ctx, condition, entry.file, e.cloneGitDir)
		if err != nil {
			return nil, err
		}
		if !matches {
			continue
		}
		if depth == maxIncludeDepth {
			return nil, invalidConfig(fmt.Errorf("%s includes files deeper than git's limit of %d", entry.file, maxIncludeDepth))
		}
		included, err := s.listConfig(ctx, includedPath(entry), e.spellings)
		if err != nil {
			return nil, err
		}
		expanded, err := s.expandIncludes(ctx, included, e, depth+1)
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
	path := rule.value
	isRelative := !filepath.IsAbs(path) && !strings.HasPrefix(path, "/") && !strings.HasPrefix(path, "~") && !strings.HasPrefix(path, "%(prefix)/")
	if isRelative && rule.file != "" {
		// Not filepath.Join, which would resolve ".." without regard to links.
		return filepath.Dir(rule.file) + string(filepath.Separator) + path
	}
	return path
}

// listConfig asks git for the user's settings outside any repository, as they are
// for a remote with the given URLs. With a file, it returns only what that file
// adds. The answers last as long as the session.
func (s *session) listConfig(ctx context.Context, file string, urls []string) ([]configEntry, error) {
	cacheKey := file + "\n" + strings.Join(urls, "\n")
	if entries, ok := s.configs[cacheKey]; ok {
		return entries, nil
	}
	// Naming what is no repository keeps out the one we may be standing in.
	c := command{gitDir: s.temp, asUser: true, args: []string{"config", "--list", "--includes", "--show-origin", "--null"}}
	for _, url := range urls {
		c.settings = append(c.settings, setting{writtenURLKey, url})
	}
	include := setting{"include.path", file}
	if file != "" {
		c.settings = append(c.settings, include)
	}
	out, err := s.run(ctx, c)
	if errors.Is(err, errSuspect) {
		return nil, invalidConfig(errors.New(err.Error())) // No cached repository took part.
	} else if err != nil {
		return nil, err
	}
	entries := parseConfigList(out)
	if file != "" {
		// The file's entries follow ours, up to the next one from the command line.
		entries = entries[slices.Index(entries, configEntry{setting: include})+1:]
		if end := slices.IndexFunc(entries, func(entry configEntry) bool { return entry.file == "" }); end >= 0 {
			entries = entries[:end]
		}
	}
	s.configs[cacheKey] = entries
	return entries, nil
}

// parseConfigList reads the output of `git config --list --show-origin --null`.
func parseConfigList(out string) []configEntry {
	var entries []configEntry
	for fields := strings.Split(out, "\x00"); len(fields) >= 2; fields = fields[2:] {
		key, value, hasValue := strings.Cut(fields[1], "\n")
		if !hasValue {
			value = "true" // That is what a key alone means.
		}
		entry := configEntry{setting: setting{key, value}}
		if file, ok := strings.CutPrefix(fields[0], "file:"); ok {
			entry.file = file
			if !filepath.IsAbs(file) {
				entry.file, _ = filepath.Abs(file) // git has just read it from the working directory.
			}
		}
		entries = append(entries, entry)
	}
	return entries
}
