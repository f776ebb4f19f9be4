package source

import (
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"unicode"
)

const escapeHint = `in a user name or password, write "/" as %2F, "?" as %3F, "#" as %23 and "%" as %25`

// errSSHPort gets its hint from Parse, which has the whole address to correct.
var errSSHPort = errors.New("the port is not a number from 0 to 65535")

// detect reads an address whose subdirectory and query have been cut off.
func detect(forced, location string) (Source, error) {
	if forced == "https" {
		forced = "http"
	}
	s, err := detectForm(forced, location)
	if forced != "" {
		s.getter = forced
	}
	if s.getter != "git" {
		s.written, s.expanded = hidden{}, hidden{}
	}
	return s, err
}

func detectForm(forced, location string) (Source, error) {
	scheme, rest := cutScheme(location)
	switch {
	case forced == "git" && namesHelper(location):
		return parseHelper(location)
	case scheme == "file":
		return parseFileURL(rest)
	case scheme != "":
		s, err := parseURL(scheme, rest)
		s.written = hide(location)
		return s, err
	}
	first, _, hasSlash := strings.Cut(location, "/")
	host := strings.ToLower(first)
	switch {
	case forced == "registry", forced == "" && isRegistry(location):
		return parseRegistry(location)
	case forced == "file", isExplicitPath(location):
		return parsePath(location)
	case hasSlash && isGitHost(host):
		return parseGitHost(host, location[len(first)+1:])
	case hasSlash && cloudGetter(host) != "":
		s, err := parseURL("https", location)
		s.getter = cloudGetter(host)
		return s, err
	case isSCP(forced, first):
		return parseSCP(location)
	case strings.Contains(first, ":"), hasSlash && isLoginAtHost(first):
		return Source{}, invalid("the address has no scheme",
			`begin a URL with https:// or git::https://, and a local path with "./"`)
	}
	return parsePath(location)
}

// cloudGetter returns the getter for a host of AWS or Google Cloud, or "".
func cloudGetter(host string) string {
	switch {
	case !consistsOf(host, ".-_"):
		return ""
	case awsDomain(host) != "":
		return "s3"
	case strings.HasSuffix(host, ".googleapis.com"):
		return "gcs"
	}
	return ""
}

// isLoginAtHost tells "token@example.com" from a directory such as "vpc@1.2".
func isLoginAtHost(name string) bool {
	at, dot := strings.LastIndex(name, "@"), strings.LastIndex(name, ".")
	return at > 0 && dot > at && dot+1 < len(name) && isLetter(name[dot+1])
}

// parseURL reads what follows "scheme://". It avoids url.Parse, whose
// errors quote passwords.
func parseURL(scheme, rest string) (Source, error) {
	s := Source{getter: getterOf(scheme), scheme: scheme, terragrunt: scheme == "tfr"}
	rest, s.fragment, _ = strings.Cut(rest, "#")
	authority, _, _ := strings.Cut(rest, "/")
	path := rest[len(authority):]
	// "user:/password@host" would pass for an empty port, and its path be printed.
	if strings.HasSuffix(authority, ":") && strings.Contains(path, "@") {
		return Source{}, invalid("the port is not a number from 0 to 65535", escapeHint)
	}
	s.path = escape(path, pathBytes+"%[]")
	s.expanded = hide(scheme + "://" + authority + s.path)
	s.written = s.expanded
	if at := strings.LastIndex(authority, "@"); at >= 0 {
		user := authority[:at]
		if !validEscapes(user) || !printable(unescape(user)) {
			return Source{}, invalid("the user name or password is wrongly escaped", escapeHint)
		}
		if isSSH(scheme) && strings.HasPrefix(unescape(user), "-") {
			return Source{}, invalid(`a user name cannot begin with "-"`, "")
		}
		s.user, authority = hide(user), authority[at+1:]
	}
	if authority != "" || scheme != "tfr" {
		var err error
		if s.host, err = cleanHost(scheme, authority); err != nil {
			return Source{}, err
		}
	}
	if !validEscapes(path) {
		return Source{}, invalid(`the path holds a "%" that starts no escape`, `write "%" itself as %25`)
	}
	if strings.ContainsFunc(unescape(path), unicode.IsControl) {
		return Source{}, invalid("the path holds an escaped control character", "")
	}
	return s, nil
}

func getterOf(scheme string) string {
	switch scheme {
	case "https":
		return "http"
	case "ssh", "git+ssh":
		return "git"
	case "gs":
		return "gcs"
	case "tfr":
		return "registry"
	}
	return scheme
}

func isSSH(scheme string) bool {
	return scheme == "ssh" || scheme == "sftp" || strings.HasSuffix(scheme, "+ssh")
}

// cleanHost checks "host[:port]", and drops a default port. Its
// errors quote neither part: a password that holds "/" ends up in them.
func cleanHost(scheme, authority string) (string, error) {
	host, port := authority, ""
	if i := strings.LastIndex(authority, ":"); i > strings.LastIndex(authority, "]") {
		host, port = authority[:i], authority[i+1:]
	}
	switch {
	case host == "":
		return "", invalid("the URL has no host", "")
	case host[0] == '-':
		return "", invalid(`a host name cannot begin with "-"`, "")
	case !isHost(host):
		return "", invalid("the host name holds a character that no host name has", escapeHint)
	}
	// ssh compares the aliases in its configuration by exact case.
	if !isSSH(scheme) || strings.Contains(host, ".") {
		host = strings.ToLower(host)
	}
	if port == "" {
		return host, nil
	}
	number, err := strconv.ParseUint(port, 10, 16)
	switch {
	case err != nil && isSSH(scheme):
		return "", errSSHPort
	case err != nil:
		return "", invalid("the port is not a number from 0 to 65535", escapeHint)
	case scheme == "http" && number == 80, (scheme == "https" || scheme == "tfr") && number == 443:
		return host, nil
	}
	return fmt.Sprintf("%s:%d", host, number), nil
}

func isHost(host string) bool {
	if inner, ok := strings.CutPrefix(host, "["); ok {
		inner, closed := strings.CutSuffix(inner, "]")
		ip, err := netip.ParseAddr(inner)
		return closed && err == nil && ip.Is6() && ip.Zone() == ""
	}
	return !strings.ContainsFunc(host, func(r rune) bool {
		return !unicode.IsLetter(r) && !unicode.IsDigit(r) && !strings.ContainsRune(".-_", r)
	})
}

func isGitHost(host string) bool {
	return host == "github.com" || host == "gitlab.com" || host == "bitbucket.org"
}

// parseGitHost reads the "org/repo[/subdir]" that follows github.com/ and the like.
func parseGitHost(host, rest string) (Source, error) {
	rest, fragment, _ := strings.Cut(rest, "#")
	names := strings.Split(rest, "/")
	if len(names) < 2 || names[0] == "" || names[1] == "" {
		return Source{}, invalid("the address names no repository", "write "+host+"/OWNER/REPOSITORY")
	}
	end := 2
	if host == "gitlab.com" {
		// Groups nest, and only ".git" tells where the repository's name ends.
		end = max(end, 1+slices.IndexFunc(names, func(name string) bool { return strings.HasSuffix(name, ".git") }))
	}
	repository := strings.TrimSuffix(strings.Join(names[:end], "/"), ".git") + ".git"
	s, err := parseURL("https", host+"/"+repository)
	s.getter, s.subdir, s.fragment = "git", strings.Join(names[end:], "/"), fragment
	return s, err
}

// isSCP reports whether the text before an address's first slash starts
// "user@host:". With git forced, "host:" will do, as it does for git.
func isSCP(forced, first string) bool {
	login, _, ok := strings.Cut(first, ":")
	if !ok || strings.Contains(login, "@") {
		return ok
	}
	// The second test keeps out "user:password@host".
	return forced == "git" && !strings.Contains(first, "@") && !strings.EqualFold(login, "https") && !strings.EqualFold(login, "http")
}

func parseSCP(location string) (Source, error) {
	colon := strings.Index(location, ":")
	if open := strings.Index(location, "["); 0 <= open && open < colon {
		colon = strings.Index(location, "]:") + 1
	}
	if colon <= 0 || strings.ContainsAny(location[:colon], "/#%") {
		return Source{}, invalid("the host name holds a character that no host name has", "")
	}
	s, err := parseURL("ssh", location[:colon])
	if err != nil {
		return Source{}, err
	}
	path, fragment, _ := strings.Cut(location[colon+1:], "#")
	s.fragment, s.written = fragment, hide(location)
	user, _, hasPassword := s.login()
	switch {
	case location[0] == '@':
		return Source{}, invalid(`there is no user name before the "@"`, "")
	case hasPassword || user != "" && !consistsOf(user, ".-_@+"):
		return Source{}, invalid("the user name holds a character that the scp style cannot", "write an ssh:// URL")
	case strings.Trim(path, "/") == "":
		return Source{}, invalid("the address names no repository", "write git@HOST:OWNER/REPOSITORY.git")
	case path[0] == '-' || path[0] == ':':
		return Source{}, invalid(fmt.Sprintf("a repository's path cannot begin with %q", path[:1]), "")
	case user == "git" || path[0] == '/' || path[0] == '~':
		// For the user "git" this is go-getter's reading, and what git hosts mean.
		s.path = escape("/"+strings.TrimPrefix(path, "/"), pathBytes)
		s.expanded = hide("ssh://" + location[:colon] + s.path)
	default:
		s.form, s.path, s.expanded = formSCP, path, s.written
	}
	return s, nil
}
