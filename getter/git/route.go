package git

import (
	"context"
	"net/url"
	"path/filepath"
	"slices"
	"strings"

	"github.com/modfetch/modfetch/getter"
)

// aliasURL stands for a URL that is final. git rewrites a URL only once, so a rule
// that leads from the alias to that URL keeps the user's rules from applying again.
const aliasURL = "modfetch-alias://repository"

// A route is how git is told to reach an endpoint, so that the user's rules apply
// as they would to `git clone ADDRESS DESTINATION`.
//
// git cannot simply be run that way. It would put a token in the address on the
// command line of its HTTP helper, and judge [includeIf "gitdir:"] by the cache.
type route struct {
	// url is what git is given. It holds no secret.
	url      string
	settings []setting
	// replacesConfig is set if settings begin with all of the user's own, in which
	// case git reads no configuration file of the user's.
	replacesConfig bool
	// login is offered to origin, which an insteadOf rule may have chosen.
	login  *url.Userinfo
	origin string
	// usesName is set if a rule of the user's is keyed on the address's user name.
	usesName bool
}

func (r route) equal(other route) bool {
	return r.url == other.url && r.origin == other.origin && r.login.String() == other.login.String() &&
		r.replacesConfig == other.replacesConfig && slices.Equal(r.settings, other.settings)
}

// findRoute applies the user's configuration to e.
func (s *session) findRoute(ctx context.Context, e endpoint) (route, error) {
	r := route{url: e.url, login: e.login, origin: e.origin()}
	gitSeesItAsWritten := len(e.spellings) == 1 && e.spellings[0] == e.url
	if e.isLocal() || gitSeesItAsWritten && e.cloneGitDir == "" {
		return r, nil
	}
	config, conditional, err := s.userConfig(ctx, e)
	if err != nil {
		return route{}, err
	}

	target, rewritten, byName := rewrite(config, e)
	if target.isLocal() || filepath.IsAbs(target.url) {
		// The git that serves a local repository looks for safe.directory in the
		// user's files alone, so they cannot be replaced.
		return route{url: aliasURL, settings: []setting{aliasFor(target)}}, nil
	}
	r.login, r.origin, r.usesName = target.login, target.origin(), byName
	var hasNameRules bool
	if target.hasWrittenLogin() {
		config, hasNameRules = dropUserName(config, target.login.Username())
		r.usesName = byName || hasNameRules && !rewritten
	}
	if conditional || hasNameRules {
		r.settings, r.replacesConfig = config, true
	}
	// A rule that does not match the address may still match it without its login.
	_, prefix := longestInsteadOf(config, e.url)
	if rewritten || prefix != "" {
		r.url, r.settings = aliasURL, append(r.settings, aliasFor(target))
	}
	return r, nil
}

// aliasFor returns the rule that leads from aliasURL to target.
func aliasFor(target endpoint) setting {
	location := target.url
	if target.isHTTP() {
		// git adds a final slash anyway, and git-lfs does not expect one after a rule.
		location = strings.TrimSuffix(location, "/")
	}
	return setting{"url." + location + ".insteadOf", aliasURL}
}

// rewrite returns where the user's insteadOf rules lead the first of e's spellings
// that any of them matches. byName reports whether that rule holds e's user name.
func rewrite(config []setting, e endpoint) (target endpoint, rewritten, byName bool) {
	for _, spelling := range e.spellings {
		base, prefix := longestInsteadOf(config, spelling)
		if prefix == "" {
			continue
		}
		rest := spelling[len(prefix):]
		byName = e.hasWrittenLogin() && strings.Contains(prefix, "@")
		if e.hasWrittenLogin() && !byName && base != "https://" && base != "http://" {
			// After any other base, the login would end up on a command line.
			_, rest, _ = strings.Cut(e.url, "://")
		}
		target, err := parseEndpoint(base + rest)
		if err != nil {
			// The user's own rule may lead anywhere, so git is the judge of it.
			target = endpoint{url: base + rest}
		}
		if target.login == nil && !e.hasWrittenLogin() && target.origin() == e.origin() {
			target.login = e.login // A submodule keeps the login that it inherited.
		}
		return target, true, byName
	}
	return e, false, false
}

// longestInsteadOf returns the rule that git would apply to location: prefix is
// to be replaced by base. Both are empty if there is none.
func longestInsteadOf(config []setting, location string) (base, prefix string) {
	for _, s := range config {
		section, subsection, name := splitKey(s.key)
		isRule := section == "url" && name == "insteadof"
		if isRule && len(s.value) > len(prefix) && strings.HasPrefix(location, s.value) {
			base, prefix = subsection, s.value
		}
	}
	return base, prefix
}

// dropUserName turns the settings for URLs with that user name into settings for
// the same URLs without it, which is how git will see the address.
func dropUserName(config []setting, user string) (result []setting, changed bool) {
	// Outside [credential], a setting for a user outranks a later one for anybody.
	outranked := map[string]bool{}
	for _, s := range config {
		section, subsection, name := splitKey(s.key)
		login, bare := cutLogin(subsection)
		takesURL := section == "http" || section == "credential" || section == "lfs"
		if takesURL && login != nil && login.Username() == user {
			s.key, changed = section+"."+bare+"."+name, true
			outranked[s.key] = section != "credential"
		} else if outranked[s.key] {
			continue
		}
		result = append(result, s)
	}
	return result, changed
}

// splitKey splits "http.https://example.com.proxy" at its first and last dot.
func splitKey(key string) (section, subsection, name string) {
	section, rest, _ := strings.Cut(key, ".")
	dot := strings.LastIndex(rest, ".")
	return section, rest[:max(dot, 0)], rest[dot+1:]
}

// groupByRoute finds the route of each item's address, and returns the items that
// can share their transfers. One remote may be spelled in several ways, or be
// wanted in directories with different settings.
func groupByRoute[T any](ctx context.Context, g *Getter, env getter.Env, items []T, addressOf func(T) *address) ([][]T, error) {
	s, err := g.begin(env)
	if err != nil {
		return nil, err
	}
	defer s.close()
	var groups [][]T
	for _, item := range items {
		addr := addressOf(item)
		s.source = addr.source
		if addr.route, err = s.findRoute(ctx, addr.endpoint); err != nil {
			return nil, err
		}
		i := slices.IndexFunc(groups, func(group []T) bool {
			first := addressOf(group[0])
			return first.url == addr.url && first.route.equal(addr.route)
		})
		if i < 0 {
			groups = append(groups, []T{item})
		} else {
			groups[i] = append(groups[i], item)
		}
	}
	return groups, nil
}
