package outdated

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/modfetch/modfetch"
	"github.com/modfetch/modfetch/getter"
	"github.com/modfetch/modfetch/internal/kind"
	"github.com/modfetch/modfetch/internal/parallel"
	"github.com/modfetch/modfetch/internal/reflist"
	"github.com/modfetch/modfetch/source"
)

// A listing is one remote's answer.
type listing struct {
	remote string
	// tags are the tags or a registry's versions. Only those of git have pins.
	tags map[string]getter.Pin
	// branches has HEAD too, if a call follows it.
	branches map[string]getter.Pin
	err      error
}

func (l *listing) tagNames() []string { return slices.Collect(maps.Keys(l.tags)) }

// remoteKey is equal for the sources that one listing serves.
func remoteKey(src source.Source) string {
	key := src.Getter() + " " + src.Remote()
	// On other hosts, "infra" and "infra.git" may be two repositories.
	if slices.Contains([]string{"github.com", "gitlab.com", "bitbucket.org"}, src.URL().Host) {
		key = strings.TrimSuffix(key, ".git")
	}
	if src.IsTerragrunt() && src.URL().Host == "" {
		key += " tfr" // Terragrunt has a default registry of its own.
	}
	return key
}

func isOCI(src source.Source) bool { return src.Getter() == "oci" }

// canList reports whether a listing says anything about a call, and may be asked for. A lock
// file alone may neither name a path on this machine nor start a remote helper.
func canList(c call) bool {
	src := c.source
	if c.FromLock && (src.IsLocal() || src.UsesRemoteHelper()) {
		return false
	}
	return kind.HasVersions(src) || isOCI(src) && src.Param("digest") == ""
}

// listRemotes returns a listing for each remote of the calls, by its key.
func listRemotes(ctx context.Context, client *modfetch.Client, jobs int, calls []call) map[string]*listing {
	groups := map[string][]call{}
	for _, c := range calls {
		if canList(c) {
			key := remoteKey(c.source)
			groups[key] = append(groups[key], c)
		}
	}
	keys := slices.Sorted(maps.Keys(groups))
	answers := parallel.Map(jobs, keys, func(key string) *listing { return listRemote(ctx, client, groups[key]) })
	listings := map[string]*listing{}
	for i, key := range keys {
		listings[key] = answers[i]
	}
	return listings
}

// listRemote asks on behalf of one of the calls. Only if that one has no access does it
// turn to another that logs in differently.
func listRemote(ctx context.Context, client *modfetch.Client, calls []call) *listing {
	scope := reflist.BranchesAndTags
	if slices.ContainsFunc(calls, followsHead) {
		scope = reflist.All
	}
	l := &listing{remote: calls[0].source.Remote()}
	for _, c := range distinctLogins(calls) {
		var versions []getter.Version
		versions, l.err = client.Versions(reflist.With(ctx, scope), c.Request)
		if !errors.Is(l.err, getter.ErrAuth) && !errors.Is(l.err, getter.ErrNotFound) {
			l.add(c.source, versions)
			break
		}
	}
	return l
}

func followsHead(c call) bool {
	ref := c.source.Param("ref")
	return c.Entry.Branch == reflist.Head || c.source.Param("version") == "" && (ref == "" || ref == reflist.Head)
}

// distinctLogins returns one call for each way to log in. Addresses with credentials come first.
func distinctLogins(calls []call) []call {
	var with, without []call
	seen := map[string]bool{}
	for _, c := range calls {
		login := c.source.Credentials()
		if kind.IsRegistry(c.source) {
			login += c.Request.Tool + strconv.FormatBool(c.source.IsTerragrunt())
		}
		switch {
		case seen[login]:
		case c.source.Credentials() != "":
			with = append(with, c)
		default:
			without = append(without, c)
		}
		seen[login] = true
	}
	return append(with, without...)
}

func (l *listing) add(src source.Source, versions []getter.Version) {
	l.tags, l.branches = map[string]getter.Pin{}, map[string]getter.Pin{}
	for _, v := range versions {
		switch {
		case !kind.HasVersionTags(src), strings.HasPrefix(v.Name, reflist.Tags):
			l.tags[strings.TrimPrefix(v.Name, reflist.Tags)] = v.Pin
		case v.Name == reflist.Head, strings.HasPrefix(v.Name, reflist.Branches):
			l.branches[strings.TrimPrefix(v.Name, reflist.Branches)] = v.Pin
		}
	}
}
