package endpoint

import (
	"context"
	"net/url"
	"path/filepath"
	"slices"
	"strings"

	"github.com/modfetch/modfetch/getter/git/internal/gitcmd"
	"github.com/modfetch/modfetch/internal/pace"
)

// aliasURL stands for a URL that is final. git rewrites a URL only once, so a rule
// that leads from the alias to that URL keeps the user's rules from applying again.
const aliasURL = "modfetch-alias://repository"

// A Route is how git is told to reach an endpoint, so that the user's rules apply
// as they would to `git clone ADDRESS DESTINATION`.
//
// git cannot simply be run that way. It would put a token in the address on the
// command line of its HTTP helper, and judge [includeIf "gitdir:"] by the cache.
type Route struct {
	// URL is what git is given. It holds no secret.
	URL      string
	Settings []gitcmd.Setting
	// ReplacesConfig is set if Settings begin with all of the user's own, in which
	// case git reads no configuration file of the user's.
	ReplacesConfig bool
	// Login is offered to Origin, which an insteadOf rule may have chosen.
	Login  *url.Userinfo
	Origin string
	// Host is the server that git contacts, and SSHCommand the user's core.sshCommand.
	Host       pace.Host
	SSHCommand string
	// usesName is set if a rule of the user's is keyed on the address's user name.
	usesName bool
}

// Equal reports whether two transfers may share either route.
func (r Route) Equal(other Route) bool {
	return r.URL == other.URL && r.Origin == other.Origin && r.Login.String() == other.Login.String() &&
		r.ReplacesConfig == other.ReplacesConfig && slices.Equal(r.Settings, other.Settings)
}

// A RouteFinder finds routes. It asks git for each fact only once.
type RouteFinder struct {
	git       *gitcmd.Runner
	configs   map[string][]configEntry
	realPaths map[string]string
}

// NewRouteFinder returns a finder that reads the configuration through git.
func NewRouteFinder(git *gitcmd.Runner) *RouteFinder {
	return &RouteFinder{git: git, configs: map[string][]configEntry{}, realPaths: map[string]string{}}
}

// Find applies the user's configuration to e.
func (f *RouteFinder) Find(ctx context.Context, e Endpoint) (Route, error) {
	r := Route{URL: e.URL, Login: e.login, Origin: e.origin()}
	if e.IsLocal() {
		return r, nil
	}
	config, conditional, err := f.userConfig(ctx, e)
	if err != nil {
		return Route{}, err
	}

	target, rewritten, byName := rewrite(config, e)
	r.Host = target.Server()
	for _, setting := range config {
		if setting.Key == "core.sshcommand" {
			r.SSHCommand = setting.Value
		}
	}
	gitSeesItAsWritten := len(e.spellings) == 1 && e.spellings[0] == e.URL
	if gitSeesItAsWritten && e.CloneGitDir == "" {
		return r, nil
	}
	if target.IsLocal() || filepath.IsAbs(target.URL) {
		// The git that serves a local repository looks for safe.directory in the
		// user's files alone, so they cannot be replaced.
		return Route{URL: aliasURL, Settings: []gitcmd.Setting{aliasFor(target)}}, nil
	}
	r.Login, r.Origin, r.usesName = target.login, target.origin(), byName
	var hasNameRules bool
	if target.hasWrittenLogin() {
		config, hasNameRules = dropUserName(config, target.login.Username())
		r.usesName = byName || hasNameRules && !rewritten
	}
	if conditional || hasNameRules {
		r.Settings, r.ReplacesConfig = config, true
	}
	// A rule that does not match the address may still match it without its login.
	_, prefix := longestInsteadOf(config, e.URL)
	if rewritten || prefix != "" {
		r.URL, r.Settings = aliasURL, append(r.Settings, aliasFor(target))
	}
	return r, nil
}

// aliasFor returns the rule that leads from aliasURL to target.
func aliasFor(target Endpoint) gitcmd.Setting {
	location := target.URL
	if target.isHTTP() {
		// git adds a final slash anyway, and git-lfs does not expect one after a rule.
		location = strings.TrimSuffix(location, "/")
	}
	return gitcmd.Set("url."+location+".insteadOf", aliasURL)
}

// rewrite returns where the user's insteadOf rules lead the first of e's spellings
// that any of them matches. byName reports whether that rule holds e's user name.
func rewrite(config []gitcmd.Setting, e Endpoint) (target Endpoint, rewritten, byName bool) {
	for _, spelling := range e.spellings {
		base, prefix := longestInsteadOf(config, spelling)
		if prefix == "" {
			continue
		}
		rest := spelling[len(prefix):]
		byName = e.hasWrittenLogin() && strings.Contains(prefix, "@")
		if e.hasWrittenLogin() && !byName && base != "https://" && base != "http://" {
			// After any other base, the login would end up on a command line.
			_, rest, _ = strings.Cut(e.URL, "://")
		}
		target, err := Parse(base + rest)
		if err != nil {
			// The user's own rule may lead anywhere, so git is the judge of it.
			target = Endpoint{URL: base + rest}
		}
		if target.login == nil && !e.hasWrittenLogin() && target.origin() == e.origin() {
			target.login = e.login // A submodule keeps the login that it inherited.
		}
		return target, true, byName
	}
	return e, false, false
}

// Rewritten returns where the insteadOf rules in config lead location.
func Rewritten(config []gitcmd.Setting, location string) string {
	base, prefix := longestInsteadOf(config, location)
	return base + location[len(prefix):]
}

// longestInsteadOf returns the rule that git would apply to location: prefix is
// to be replaced by base. Both are empty if there is none.
func longestInsteadOf(config []gitcmd.Setting, location string) (base, prefix string) {
	for _, s := range config {
		section, subsection, name := splitKey(s.Key)
		isRule := section == "url" && name == "insteadof"
		if isRule && len(s.Value) > len(prefix) && strings.HasPrefix(location, s.Value) {
			base, prefix = subsection, s.Value
		}
	}
	return base, prefix
}

// dropUserName turns the settings for URLs with that user name into settings for
// the same URLs without it, which is how git will see the address.
func dropUserName(config []gitcmd.Setting, user string) (result []gitcmd.Setting, changed bool) {
	// Outside [credential], a setting for a user outranks a later one for anybody.
	outranked := map[string]bool{}
	for _, s := range config {
		section, subsection, name := splitKey(s.Key)
		login, bare := cutLogin(subsection)
		takesURL := section == "http" || section == "credential" || section == "lfs"
		if takesURL && login != nil && login.Username() == user {
			s.Key, changed = section+"."+bare+"."+name, true
			outranked[s.Key] = section != "credential"
		} else if outranked[s.Key] {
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
