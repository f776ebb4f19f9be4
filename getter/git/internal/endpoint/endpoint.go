// Package endpoint works out how git is to reach a repository.
//
// An [Endpoint] is a repository's URL, with its credentials set apart so that they
// reach no command line. A [Route] is what the user's git configuration makes of an
// endpoint. An [Address] is a source's endpoint, ref and depth.
package endpoint

import (
	"net"
	"net/url"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"unicode"

	"github.com/modfetch/modfetch/getter"
	"github.com/modfetch/modfetch/hint"
	"github.com/modfetch/modfetch/internal/pace"
)

// An Endpoint is a repository's URL and the credentials for it.
type Endpoint struct {
	// URL is as written, but holds no secret, and never looks like an option.
	URL string
	// spellings are the texts that the user's rules are matched against, the most
	// important first. They may hold secrets.
	spellings []string
	// host is the server's name, without a port. It is empty for a local URL, and
	// for that of a remote helper.
	host string
	// login is for this URL's origin only, over HTTP.
	login  *url.Userinfo
	SSHKey []byte
	// CloneGitDir is where a clone in the destination would have its repository,
	// if that is known.
	CloneGitDir string
	// UsesHelper is set if git needs a remote helper, and FromRepository if the
	// URL was written by a repository's author and not by the user.
	UsesHelper, FromRepository bool
	// Route is set before the endpoint is used for a transfer.
	Route Route
}

// IsLocal reports whether the repository is on this machine.
func (e Endpoint) IsLocal() bool { return strings.HasPrefix(e.URL, "file://") }

// Server returns the host that the URL names. It is the zero one for a local URL, and for
// that of a remote helper.
func (e Endpoint) Server() pace.Host {
	if e.host == "" {
		return pace.Host{}
	}
	if !strings.Contains(e.URL, "://") {
		return pace.Host{Address: net.JoinHostPort(e.host, "22"), SSH: true}
	}
	_, bare := cutLogin(e.URL)
	u, err := url.Parse(bare[:pathStart(bare)])
	if err != nil {
		return pace.Host{}
	}
	return pace.HostOf(u)
}

func (e Endpoint) isHTTP() bool {
	return strings.HasPrefix(e.URL, "https://") || strings.HasPrefix(e.URL, "http://")
}

// hasWrittenLogin tells a login in the URL from one that a submodule inherits.
func (e Endpoint) hasWrittenLogin() bool {
	return e.login != nil && !slices.Contains(e.spellings, e.URL)
}

// origin returns the scheme, host and port of an HTTP endpoint.
func (e Endpoint) origin() string {
	scheme, rest, _ := strings.Cut(e.URL, "://")
	authority, _, _ := strings.Cut(rest, "/")
	defaultPort := map[string]string{"http": ":80", "https": ":443"}[scheme]
	return scheme + "://" + strings.TrimSuffix(strings.ToLower(authority), defaultPort)
}

// MayBeToken reports whether a user name is long enough to be a host's token, and
// is not an e-mail address.
func MayBeToken(name string) bool { return len(name) >= 20 && !strings.Contains(name, "@") }

// URLForClone returns the URL to store in a working copy. It has the user name
// only if the user's rules need it for later fetches, and it is not a token.
func (e Endpoint) URLForClone() string {
	name := e.login.Username()
	if !e.Route.usesName || MayBeToken(name) {
		return e.URL
	}
	return strings.Replace(e.URL, "://", "://"+url.User(name).String()+"@", 1)
}

// cutLogin takes "user:password@" out of a URL. The login is nil if there is none.
func cutLogin(location string) (login *url.Userinfo, bare string) {
	start := 0
	if i := strings.Index(location, "://"); i >= 0 {
		start = i + len("://")
	}
	authority, _, _ := strings.Cut(location[start:], "/")
	at := strings.LastIndex(authority, "@")
	if at < 0 {
		return nil, location
	}
	name, password, hasPassword := strings.Cut(authority[:at], ":")
	login = url.User(unescape(name))
	if hasPassword {
		login = url.UserPassword(unescape(name), unescape(password))
	}
	return login, location[:start] + location[start+at+1:]
}

// unescape decodes text, or returns it unchanged if it is wrongly escaped.
func unescape(text string) string {
	if decoded, err := url.PathUnescape(text); err == nil {
		return decoded
	}
	return text
}

// FileURL returns the URL of an absolute path, as git reads it.
func FileURL(path string) string {
	// git decodes escapes in a URL, and takes every other byte as it is.
	return "file:///" + strings.TrimPrefix(strings.ReplaceAll(filepath.ToSlash(path), "%", "%25"), "/")
}

// Parse reads a URL, an scp-style address or the address of a remote
// helper as git would. The text is kept as it was written, so that the user's
// rules match it.
func Parse(location string) (Endpoint, error) {
	e := Endpoint{URL: location, spellings: []string{location}}
	var err error
	switch helper := HelperOf(location); {
	case strings.HasPrefix(location, "file://"):
	case strings.ContainsFunc(location, unicode.IsControl):
		err = getter.Errorf(getter.ErrInvalid, "the repository's address holds a control character")
	case helper != "":
		e.UsesHelper = true
		err = checkHelper(helper, location)
	case strings.Contains(location, "://"):
		err = e.readURL()
	default:
		e.host, err = scpHost(location)
	}
	return e, err
}

// HelperOf returns the name of the remote helper that location needs, or "".
func HelperOf(location string) string {
	name, rest, _ := strings.Cut(location, ":")
	const nameBytes = "abcdefghijklmnopqrstuvwxyz0123456789+-."
	isName := name != "" && name[0] != '-' && strings.Trim(strings.ToLower(name), nameBytes) == ""
	isBuiltIn := slices.Contains([]string{"file", "git", "ssh", "git+ssh", "ssh+git", "http", "https"}, name)
	if isName && (strings.HasPrefix(rest, ":") || strings.HasPrefix(rest, "//") && !isBuiltIn) {
		return name
	}
	return ""
}

// checkHelper refuses the helpers that run a command or use an open file of ours,
// whatever git's configuration allows.
func checkHelper(name, location string) error {
	if strings.EqualFold(name, "ext") || strings.EqualFold(name, "fd") {
		return hint.With(getter.Errorf(getter.ErrInvalid, "the transport %q is not allowed", name), "use https, ssh or an installed remote helper")
	}
	if strings.Contains(location, "::-") {
		return getter.Errorf(getter.ErrInvalid, "the repository's address is malformed")
	}
	return nil
}

// readURL sets the host, and takes the secrets out of e.URL.
func (e *Endpoint) readURL() error {
	login, bare := cutLogin(e.URL)
	scheme, rest, _ := strings.Cut(bare, "://")
	authority, _, _ := strings.Cut(rest, "/")
	u, err := url.Parse(scheme + "://" + authority)
	hasBadHost := err != nil || u.Hostname() == "" || u.Host[0] == '-' || strings.ContainsAny(authority, "?#")
	userLooksLikeOption := !e.isHTTP() && strings.HasPrefix(login.Username(), "-")
	if hasBadHost || userLooksLikeOption {
		return getter.Errorf(getter.ErrInvalid, "the repository's URL is malformed")
	}
	e.host = strings.ToLower(u.Hostname())
	password, hasPassword := login.Password()
	switch {
	case e.isHTTP():
		e.URL, e.login = bare, login
	case login.Username() == "":
		e.URL = bare
	case hasPassword:
		e.URL = scheme + "://" + url.User(login.Username()).String() + "@" + rest
	}
	// A line break would add lines to git's credential protocol. Package source
	// checks the same for the addresses that users write.
	if strings.ContainsAny(login.Username()+password, "\r\n\x00") {
		return getter.Errorf(getter.ErrInvalid, "the user name or password holds a line break")
	}
	return nil
}

// scpHost checks "[user@]host:path", and returns the host.
func scpHost(location string) (string, error) {
	colon := strings.Index(location, ":")
	bracket := strings.Index(location, "]:")
	isIPv6 := bracket > colon && strings.Contains(location[:max(colon, 0)], "[")
	if isIPv6 {
		colon = bracket + 1
	}
	if colon <= 0 || strings.Contains(location[:colon], "/") {
		return "", getter.Errorf(getter.ErrInvalid, "the repository's address is neither a URL nor host:path")
	}
	login, path := location[:colon], location[colon+1:]
	host := login[strings.LastIndex(login, "@")+1:]
	looksLikeOption := strings.HasPrefix(host, "-") || login[0] == '-' || strings.HasPrefix(path, "-")
	if host == "" || looksLikeOption || strings.HasPrefix(path, ":") {
		return "", getter.Errorf(getter.ErrInvalid, "the repository's address is malformed")
	}
	return strings.ToLower(strings.Trim(host, "[]")), nil
}

// Locate returns the endpoint of a URL that the repository at e names. The
// repository's author is not the user: a remote one may not lead to this
// machine's files, and gets the user's credentials only for its own server.
func (e Endpoint) Locate(location string) (Endpoint, error) {
	spellings := []string{location}
	switch {
	case location == "":
		return Endpoint{}, getter.Errorf(getter.ErrInvalid, "the repository gives no URL for it")
	case strings.HasPrefix(location, "./") || strings.HasPrefix(location, "../"):
		spellings = nil
		for _, base := range e.spellings {
			joined, err := joinURL(base, location)
			if err != nil {
				return Endpoint{}, err
			}
			spellings = append(spellings, joined)
		}
	case path.IsAbs(location) || filepath.IsAbs(location):
		spellings = []string{FileURL(location)}
	}
	other, err := Parse(spellings[0])
	if err != nil {
		return Endpoint{}, err
	}
	other.spellings, other.FromRepository = spellings, true
	if other.IsLocal() && !e.IsLocal() {
		return Endpoint{}, hint.With(getter.Errorf(getter.ErrInvalid, "a remote repository may not name the local path %.200q", other.URL),
			"ask its publisher to use a relative URL, such as ../other.git")
	}
	if other.login == nil && other.isHTTP() && other.origin() == e.origin() {
		other.login = e.login
	}
	if other.host == e.host && !other.mayHideHost() && !e.mayHideHost() {
		other.SSHKey = e.SSHKey
	}
	return other, nil
}

// mayHideHost reports whether ssh could be sent to another host than e.host. git decodes a
// whole URL before it looks for the host, and takes one in brackets wherever they stand. So
// ssh://a%2F@b/, ssh://[a]@b/, ssh://b/@[a]/ and b:c@[a]:d all lead to a.
func (e Endpoint) mayHideHost() bool {
	start := pathStart(e.URL)
	server := e.URL[:start]
	if _, authority, isURL := strings.Cut(server, "://"); isURL {
		server = authority
	}
	user := server[:max(strings.LastIndex(server, "@"), 0)]
	// Unlike url.PathUnescape, git goes on after a wrong escape.
	decoder := strings.NewReplacer("%2f", "/", "%3a", ":", "%5d", "]")
	decode := func(text string) string { return decoder.Replace(strings.ToLower(text)) }
	return strings.ContainsAny(decode(user), "/:]") || strings.Contains(decode(e.URL[start:]), "]")
}

// joinURL resolves a relative URL as git does: base counts as a directory.
func joinURL(base, relative string) (string, error) {
	start := pathStart(base)
	server, dir := base[:start], base[start:]
	root := dir[:len(dir)-len(strings.TrimLeft(dir, "/"))]
	joined := path.Join(dir[len(root):], relative)
	if joined == ".." || strings.HasPrefix(joined, "../") {
		return "", getter.Errorf(getter.ErrInvalid, "the relative URL %.200q leads above the top of the server", relative)
	}
	return server + root + joined, nil
}

// pathStart returns the index at which the repository's path begins in an address.
func pathStart(location string) int {
	scheme, rest, isURL := strings.Cut(location, "://")
	authority, _, _ := strings.Cut(rest, "/")
	helper := HelperOf(location)
	switch {
	case isURL && helper != "": // In codecommit://NAME, the name is the repository.
		return len(scheme + "://")
	case isURL:
		return len(scheme + "://" + authority)
	case helper != "":
		return len(helper + "::")
	case strings.Contains(location, "]:"):
		return strings.Index(location, "]:") + len("]:")
	}
	return strings.Index(location, ":") + 1
}
