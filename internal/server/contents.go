package server

import (
	"cmp"
	"context"
	"maps"
	"os/exec"
	"slices"

	"github.com/modfetch/modfetch/internal/gitmirror"
)

// Contents is what a mirror has for unmodified tools at one moment. Each list is sorted.
type Contents struct {
	Modules      []Item
	Providers    []Item
	Repositories []Item
	// Gaps are the sources that those tools cannot be served, each with the reason.
	Gaps []Gap
	// Warnings are about the server as a whole.
	Warnings []string

	hosts    []string
	rewrites []gitmirror.Rewrite
}

// An Item is a module, a provider or a repository, with its versions or commits.
type Item struct {
	Name    string
	Details []string
}

// A Gap is a source that only modfetch can have from the mirror.
type Gap struct{ Source, Reason string }

// Contents returns what the mirror holds now.
func (s *Server) Contents(ctx context.Context) (*Contents, error) {
	index, err := s.index.current(ctx)
	if err != nil {
		return nil, err
	}
	c := &Contents{hosts: index.hosts()}
	for m, releases := range index.modules {
		c.Modules = append(c.Modules, Item{m.String(), versions(releases)})
	}
	slices.SortFunc(c.Modules, func(a, b Item) int { return cmp.Compare(a.Name, b.Name) })
	for source, reason := range index.gaps {
		c.Gaps = append(c.Gaps, Gap{source, reason})
	}
	if commits, err := s.commits.current(ctx); err != nil {
		s.warnOfUnreadable(c, "git commits", err)
	} else {
		c.addCommits(commits)
	}
	slices.SortFunc(c.Gaps, func(a, b Gap) int { return cmp.Or(cmp.Compare(a.Source, b.Source), cmp.Compare(a.Reason, b.Reason)) })
	return c, ctx.Err()
}

// warnOfUnreadable lets the rest of the mirror be served. The error is not for clients.
func (s *Server) warnOfUnreadable(c *Contents, what string, err error) {
	s.options.Logger.Debug("a list of the mirror cannot be read", "of", what, "error", err)
	c.Warnings = append(c.Warnings, "the mirror's list of "+what+" cannot be read; `modfetch mirror verify` says why")
}

func (c *Contents) addCommits(catalog *gitmirror.Catalog) {
	c.rewrites = catalog.Rewrites
	for _, unserved := range catalog.Unserved {
		c.Gaps = append(c.Gaps, Gap(unserved))
	}
	for _, repository := range catalog.Repositories {
		c.Repositories = append(c.Repositories, Item{repository.Path, describeCommits(repository)})
	}
	if _, err := exec.LookPath("git"); err != nil && len(c.Repositories) > 0 {
		c.Warnings = append(c.Warnings, "no repository can be served until git is installed on the server")
	}
}

// describeCommits returns each commit's id, followed by its names.
func describeCommits(repository *gitmirror.Repository) []string {
	names := map[string]string{}
	for _, name := range slices.Sorted(maps.Keys(repository.Names)) {
		names[repository.Names[name]] += " " + name
	}
	var lines []string
	for _, id := range slices.Sorted(maps.Keys(repository.Commits)) {
		lines = append(lines, id+names[id])
	}
	return lines
}
