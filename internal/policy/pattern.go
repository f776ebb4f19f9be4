package policy

import (
	"errors"
	"net/url"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/modfetch/modfetch/hint"
)

const (
	maxPatternLength = 1024
	patternSyntax    = `a pattern is HOST[:PORT][/PATH], as in "github.com/acme", or s3://BUCKET[/PREFIX] or gs://BUCKET[/PREFIX]`
)

// A pattern stands for some places, and for all that lies below them.
type pattern struct {
	// host is a name, "*" or "*.DOMAIN". port is a number, "*" or empty.
	host, port string
	// names may hold "*", and one may be "**".
	names []string
}

// parsePattern never quotes text in an error, since it may be a pasted address with a secret.
func parsePattern(text string) (pattern, error) {
	for scheme, host := range map[string]string{"s3://": s3Host, "gs://": gcsHost} {
		if rest, found := strings.CutPrefix(text, scheme); found && rest != "" && rest[0] != '/' {
			text = host + "/" + rest
		}
	}
	authority, escaped, _ := strings.Cut(text, "/")
	switch {
	case text == "":
		return pattern{}, badPattern("is empty", patternSyntax)
	case len(text) > maxPatternLength:
		return pattern{}, badPattern("is longer than the limit of "+strconv.Itoa(maxPatternLength)+" bytes", "")
	case strings.Contains(text, "://"), strings.Contains(authority, "@"), strings.Contains(authority, "::") && text[0] != '[':
		return pattern{}, badPattern("has a scheme, a getter or a user name", "leave that out, since a pattern covers every transport and user; "+patternSyntax)
	case strings.Contains(text, "//"), strings.ContainsAny(text, "?#"):
		return pattern{}, badPattern("has a subdirectory or a parameter", "a pattern covers whole packages, in every version")
	case strings.ContainsAny(text, " \t,|") || strings.ContainsAny(escaped, `\[]{}()^$`):
		return pattern{}, badPattern("holds a space or a sign that means nothing here", `write each pattern in quotes of its own; the only wildcards are * and **, and other signs can be escaped, as in %20`)
	}
	p, err := parseAuthority(authority)
	if err != nil {
		return pattern{}, err
	}
	if p.names, err = parseNames(escaped); err != nil {
		return pattern{}, err
	}
	p.host, p.names = inBucketForm(p.host, p.names)
	return p, nil
}

func badPattern(problem, nextStep string) error {
	return hint.With(errors.New("the pattern "+problem), nextStep)
}

func parseAuthority(authority string) (pattern, error) {
	p := pattern{host: authority}
	colon := strings.LastIndex(authority, ":")
	hasPort := colon > strings.LastIndex(authority, "]")
	if hasPort {
		p.host, p.port = authority[:colon], strings.TrimLeft(authority[colon+1:], "0")
		if _, err := strconv.ParseUint(p.port, 10, 16); err != nil && p.port != "*" {
			return pattern{}, badPattern("has a port that is neither a number from 1 to 65535 nor *", `write "/" between the host and the path`)
		}
	}
	if p.host == "*" {
		return p, nil
	}
	name, anySubdomain := strings.CutPrefix(p.host, "*.")
	if len(name) > 2 && name[0] == '[' && name[len(name)-1] == ']' {
		name = name[1 : len(name)-1]
	}
	isOneWord := !anySubdomain && !hasPort && !strings.ContainsAny(name, ".:") && !strings.EqualFold(name, "localhost")
	p.host = normalHost(name)
	switch {
	case p.host == "" || p.host[0] == '.' || strings.Contains(p.host, ".."):
		return pattern{}, badPattern("does not begin with a valid host", `a host is a name, an IP address, "*.DOMAIN" or "*"`)
	case isOneWord:
		return pattern{}, badPattern("does not begin with a host",
			`for a public module write "`+publicRegistry+`/NAMESPACE"; end a host of one word in a dot, as in "gitserver./infra"`)
	case anySubdomain:
		p.host = "*." + p.host
	case serviceBehind(p.host) != "":
		p.host = serviceBehind(p.host)
	}
	return p, nil
}

func parseNames(escaped string) ([]string, error) {
	decoded, err := url.PathUnescape(escaped)
	if err != nil || strings.ContainsAny(decoded, `\[?`) {
		return nil, badPattern("holds a wrong escape", `write "%" itself as %25, and * in place of \, [ and ?`)
	}
	names := splitPath(decoded)
	isPartlyDeep := func(name string) bool { return name != "**" && strings.Contains(name, "**") }
	for len(names) > 0 && names[len(names)-1] == "**" {
		names = names[:len(names)-1] // A pattern covers what lies below it anyway.
	}
	switch {
	case slices.ContainsFunc(names, mayClimb):
		return nil, badPattern(`holds ".."`, "write the path that it leads to")
	case slices.ContainsFunc(names, isPartlyDeep), strings.Count(strings.Join(names, "/"), "**") > 1:
		return nil, badPattern("has ** within a name, or twice", "** stands once, between slashes, for any number of names; * stands for any part of one name")
	}
	return names, nil
}

func (p pattern) matchesHost(host string) bool {
	domain, hasWildcard := strings.CutPrefix(p.host, "*")
	return p.host == host || hasWildcard && strings.HasSuffix(host, domain)
}

// coversServer reports whether the pattern surely stands for something at the place's
// host and port.
func (p pattern) coversServer(at place) bool {
	samePort := p.port == "*" || p.port == at.port || p.port == "" && at.defaultPort
	return at.host != "" && samePort && p.matchesHost(at.host)
}

// covers reports whether the pattern surely stands for the place. It serves allow.
func (p pattern) covers(at place) bool {
	if !p.coversServer(at) || at.climbs && len(p.names) > 0 {
		return false
	}
	return matchNames(p.names, at.names, false, func(name string) string {
		if at.ignoresCase {
			name = strings.ToLower(name)
		}
		if at.isRepository {
			name = strings.TrimSuffix(name, ".git")
		}
		return name
	})
}

func (p pattern) mayCoverServer(at place) bool {
	samePort := p.port == "" || p.port == "*" || p.port == at.port
	return at.host == "" || samePort && p.matchesHost(at.host)
}

// mayCover reports whether any server could take the place for one that the pattern stands
// for. It serves deny.
func (p pattern) mayCover(at place) bool {
	if !p.mayCoverServer(at) {
		return false
	}
	loosely := func(name string) string {
		name, _, _ = strings.Cut(strings.ToLower(name), ";")
		return strings.TrimSuffix(name, ".git")
	}
	asWritten := strings.ToLower // For patterns such as "*.git".
	return at.host == "" || at.climbs || matchNames(p.names, at.names, at.isPrefix, loosely) || matchNames(p.names, at.names, false, asWritten)
}

// matchNames reports whether the patterns match the first of names, once both are in
// normal form. With orAbove, names may also end before the patterns do.
func matchNames(patterns, names []string, orAbove bool, normal func(string) string) bool {
	for i, wanted := range patterns {
		if wanted == "**" {
			for skipped := i; skipped < len(names); skipped++ {
				if matchNames(patterns[i+1:], names[skipped:], false, normal) {
					return true
				}
			}
			return false
		}
		if i == len(names) {
			return orAbove
		}
		// parseNames has refused every sign but * that means something to path.Match.
		if matches, _ := path.Match(normal(wanted), normal(names[i])); !matches {
			return false
		}
	}
	return true
}
