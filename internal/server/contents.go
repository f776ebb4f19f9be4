package server

import (
	"cmp"
	"context"
	"maps"
	"net"
	"os/exec"
	"slices"
	"strings"

	"github.com/modfetch/modfetch/internal/batch"
	"github.com/modfetch/modfetch/internal/gitmirror"
	"github.com/modfetch/modfetch/internal/mirrorformat"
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
	if catalog, err := s.providers.current(ctx); err != nil {
		s.warnOfUnreadable(c, "providers", err)
	} else {
		c.Providers = describeProviders(*catalog)
	}
	if len(c.Providers) > 0 && s.options.URL.Scheme != "https" {
		s.warnOfPlainProviders(c)
	}
	slices.SortFunc(c.Gaps, func(a, b Gap) int { return cmp.Or(cmp.Compare(a.Source, b.Source), cmp.Compare(a.Reason, b.Reason)) })
	return c, ctx.Err()
}

// warnOfUnreadable lets the rest of the mirror be served. The error is not for clients.
func (s *Server) warnOfUnreadable(c *Contents, what string, err error) {
	s.options.Logger.Debug("a list of the mirror cannot be read", "of", what, "error", err)
	c.Warnings = append(c.Warnings, "the mirror's list of "+what+" cannot be read; `modfetch mirror verify` says why")
}

// warnOfPlainProviders says nothing if all clients are on the machine that has the files.
func (s *Server) warnOfPlainProviders(c *Contents) {
	const rule = "Terraform and OpenTofu take providers from a server only over HTTPS, so "
	host := s.options.URL.Hostname()
	switch isLocal := host == "localhost" || net.ParseIP(host).IsLoopback(); {
	case s.store.bucket != nil:
		c.Warnings = append(c.Warnings, rule+"they get none; give the server a certificate, or a proxy that has one")
	case !isLocal:
		c.Warnings = append(c.Warnings, rule+CLIConfigName+" names the mirror's directory, which each machine must have at the same path")
	}
}

// describeProviders gives each provider a line for each version, with its platforms.
func describeProviders(catalog mirrorformat.Catalog) (items []Item) {
	for _, ofProvider := range batch.GroupBy(catalog, func(zip mirrorformat.ProviderZip) string { return zip.Address }) {
		item := Item{Name: ofProvider[0].Address}
		for _, zips := range batch.GroupBy(ofProvider, func(zip mirrorformat.ProviderZip) string { return zip.Version }) {
			platforms := batch.Map(zips, func(zip mirrorformat.ProviderZip) string { return zip.Platform })
			item.Details = append(item.Details, zips[0].Version+" "+strings.Join(platforms, " "))
		}
		items = append(items, item)
	}
	return items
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
