package gitmirror

import (
	"cmp"
	"errors"
	"io/fs"
	"net/url"
	"slices"
	"strings"
	"unicode"
)

// An Address is where a repository is at its origin.
type Address struct {
	// Path names the repository in a mirror: HOST[:PORT]/PATH, without ".git". It is the
	// same over HTTP and ssh, and for every user.
	Path string
	// User is the user name that the address holds, if any.
	User string
}

var errNotRemote = errors.New("the repository is local, or is reached through a remote helper")

// ParseAddress reads a URL or an scp-style address, as git takes them.
func ParseAddress(text string) (Address, error) {
	scheme, rest, isURL := strings.Cut(text, "://")
	if !isURL {
		login, path, _ := strings.Cut(text, ":")
		if strings.Contains(login, "/") || strings.HasPrefix(path, ":") {
			return Address{}, errNotRemote
		}
		scheme, rest = "ssh", login+"/"+strings.ReplaceAll(path, "%", "%25")
	}
	defaultPort, isKnown := map[string]string{"https": "443", "http": "80", "ssh": "22", "git+ssh": "22", "ssh+git": "22", "git": "9418"}[scheme]
	if !isKnown {
		return Address{}, errNotRemote
	}
	// The error of url.Parse would repeat a password.
	u, err := url.Parse(scheme + "://" + rest)
	if err != nil {
		return Address{}, errors.New("the repository's address is malformed")
	}
	address := Address{Path: cleanPath(strings.TrimSuffix(strings.ToLower(u.Host), ":"+defaultPort) + u.Path)}
	if !isValidPath(address.Path) {
		return Address{}, errors.New("the repository's address cannot be made a path on a server")
	}
	if _, hasPassword := u.User.Password(); !hasPassword && isValidUser(u.User.Username()) {
		address.User = u.User.Username()
	}
	return address, nil
}

// cleanPath removes from HOST/PATH all in which the spellings of one repository differ.
func cleanPath(path string) string {
	parts := strings.FieldsFunc(path, func(r rune) bool { return r == '/' })
	if len(parts) > 1 && parts[1] == "~" {
		parts = slices.Delete(parts, 1, 2)
	}
	return strings.TrimSuffix(strings.TrimSuffix(strings.Join(parts, "/"), ".git"), "/")
}

// isValidPath keeps out of a path what would mean something else in a URL, and out of
// its host what would in git's configuration.
func isValidPath(path string) bool {
	host, rest, _ := strings.Cut(path, "/")
	return fs.ValidPath(path) && consistsOf(host, "-._:[]") && host[0] != ':' && rest != "" && !strings.ContainsFunc(rest, unicode.IsControl)
}

func isValidUser(name string) bool { return consistsOf(name, "-._+") }

// consistsOf reports whether text is not empty, and has only ASCII letters, digits and marks.
func consistsOf(text, marks string) bool {
	const alphanumeric = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"
	return text != "" && strings.Trim(text, alphanumeric+marks) == ""
}

// A Rewrite is one section of git's configuration, which sends a host's repositories to
// a [Handler]:
//
//	[url "HANDLER/PATH"]
//		insteadOf = PREFIX
//
// It covers the whole host, so that it also holds for what is seeded later, and so that
// a repository which the mirror lacks gets the handler's answer. No part of it needs
// escaping between double quotes.
type Rewrite struct {
	// Path is HOST[:PORT] and a slash.
	Path     string
	Prefixes []string
}

// rewritesFor returns a rewrite for each host, sorted by path.
func rewritesFor(repositories []*Repository) []Rewrite {
	prefixes := map[string][]string{}
	for _, repository := range repositories {
		host, _, _ := strings.Cut(repository.Path, "/")
		for _, user := range repository.knownUsers() {
			prefixes[host] = append(prefixes[host], prefixesOf(host, user)...)
		}
	}
	var rewrites []Rewrite
	for host, list := range prefixes {
		slices.Sort(list)
		rewrites = append(rewrites, Rewrite{host + "/", slices.Compact(list)})
	}
	slices.SortFunc(rewrites, func(a, b Rewrite) int { return cmp.Compare(a.Path, b.Path) })
	return rewrites
}

// knownUsers returns the user names that an address of the repository may hold.
func (r *Repository) knownUsers() []string {
	users := append([]string{"", "git"}, r.Users...)
	// Azure Repos shows its addresses with the organisation as the user.
	path, isAzure := strings.CutPrefix(r.Path, "dev.azure.com/")
	if organisation, _, _ := strings.Cut(path, "/"); isAzure && isValidUser(organisation) {
		users = append(users, organisation)
	}
	return users
}

// prefixesOf returns the ways in which a user's addresses on a host begin.
func prefixesOf(host, user string) []string {
	login := host
	if user != "" {
		login = user + "@" + host
	}
	prefixes := []string{"https://" + login + "/", "http://" + login + "/", "ssh://" + login + "/"}
	if user == "" {
		prefixes = append(prefixes, "git://"+host+"/")
	}
	if hasPort := strings.LastIndex(host, ":") > strings.LastIndex(host, "]"); hasPort {
		return prefixes
	}
	return append(prefixes, "https://"+login+":443/", "ssh://"+login+":22/", login+":", login+":/")
}

// IsRewritten reports whether a [Rewrite] for the pin's repository matches a spelling of
// its address.
func (p Pin) IsRewritten(spelling string) bool {
	rewrite := rewritesFor([]*Repository{{Path: p.Path, Users: []string{p.User}}})[0]
	return slices.ContainsFunc(rewrite.Prefixes, func(prefix string) bool { return strings.HasPrefix(spelling, prefix) })
}
