package git

import (
	"net/url"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"unicode"

	"github.com/modfetch/modfetch/getter"
)

// An endpoint is a repository and the way in.
type endpoint struct {
	// url is as written, but holds no secret, and never looks like an option.
	url string
	// spellings are the texts that the user's rules are matched against, the most
	// important first. They may hold secrets.
	spellings []string
	// host is the server's name, without a port. It is empty for a local URL, and
	// for that of a remote helper.
	host string
	// login is for this URL's origin only, over HTTP.
	login  *url.Userinfo
	sshKey []byte
	// cloneGitDir is where a clone in the destination would have its repository,
	// if that is known.
	cloneGitDir string
	// usesHelper is set if git needs a remote helper, and fromRepository if the
	// URL is a repository's word and not the user's.
	usesHelper, fromRepository bool
	// route is set before the endpoint is used for a transfer.
	route route
}

func (e endpoint) isLocal() bool { return strings.HasPrefix(e.url, "file://") }

func (e endpoint) isHTTP() bool { return isHTTP(e.url) }

func isHTTP(location string) bool {
	return strings.HasPrefix(location, "https://") || strings.HasPrefix(location, "http://")
}

// hasWrittenLogin tells a login in the URL from one that a submodule inherits.
func (e endpoint) hasWrittenLogin() bool {
	return e.login != nil && !slices.Contains(e.spellings, e.url)
}

// origin returns the scheme, host and port of an HTTP endpoint.
func (e endpoint) origin() string {
	scheme, rest, _ := strings.Cut(e.url, "://")
	authority, _, _ := strings.Cut(rest, "/")
	defaultPort := map[string]string{"http": ":80", "https": ":443"}[scheme]
	return scheme + "://" + strings.TrimSuffix(strings.ToLower(authority), defaultPort)
}

// mayBeToken reports whether a user name is long enough to be a host's token, and
// is no e-mail address.
func mayBeToken(name string) bool { return len(name) >= 20 && !strings.Contains(name, "@") }

// urlForClone returns the URL to store in a working copy. It has the user name
// only if the user's rules need it for later fetches, and it is no token.
func (e endpoint) urlForClone() string {
	name := e.login.Username()
	if !e.route.usesName || mayBeToken(name) {
		return e.url
	}
	return strings.Replace(e.url, "://", "://"+url.User(name).String()+"@", 1)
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

// checkLogin refuses what would add lines to git's credential protocol. Package
// source does the same for the addresses that users write.
func checkLogin(login *url.Userinfo) error {
	if password, _ := login.Password(); strings.ContainsAny(login.Username()+password, "\r\n\x00") {
		return getter.Errorf(getter.ErrInvalid, "the user name or password holds a line break")
	}
	return nil
}

func fileURL(path string) string {
	// git decodes escapes in a URL, and takes every other byte as it is.
	return "file:///" + strings.TrimPrefix(strings.ReplaceAll(filepath.ToSlash(path), "%", "%25"), "/")
}

// parseEndpoint reads a URL, an scp-style address or the address of a remote
// helper as git would. The text is kept as it was written, so that the user's
// rules match it.
func parseEndpoint(location string) (endpoint, error) {
	e := endpoint{url: location, spellings: []string{location}}
	var err error
	switch helper := helperOf(location); {
	case strings.HasPrefix(location, "file://"):
	case strings.ContainsFunc(location, unicode.IsControl):
		err = getter.Errorf(getter.ErrInvalid, "the repository's address holds a control character")
	case helper != "":
		e.usesHelper = true
		err = checkHelper(helper, location)
	case strings.Contains(location, "://"):
		err = e.readURL()
	default:
		e.host, err = scpHost(location)
	}
	if err != nil {
		return endpoint{}, err
	}
	return e, nil
}

// helperOf returns the name of the remote helper that location needs, or "".
func helperOf(location string) string {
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
		return getter.WithHint(getter.Errorf(getter.ErrInvalid, "the transport %q is not allowed", name), "use https, ssh or an installed remote helper")
	}
	if strings.Contains(location, "::-") {
		return getter.Errorf(getter.ErrInvalid, "the repository's address is malformed")
	}
	return nil
}

// readURL sets the host, and takes the secrets out of e.url.
func (e *endpoint) readURL() error {
	login, bare := cutLogin(e.url)
	scheme, rest, _ := strings.Cut(bare, "://")
	authority, _, _ := strings.Cut(rest, "/")
	u, err := url.Parse(scheme + "://" + authority)
	if err != nil || u.Hostname() == "" || u.Host[0] == '-' || strings.ContainsAny(authority, "?#") || !e.isHTTP() && strings.HasPrefix(login.Username(), "-") {
		return getter.Errorf(getter.ErrInvalid, "the repository's URL is malformed")
	}
	e.host = strings.ToLower(u.Hostname())
	_, hasPassword := login.Password()
	switch {
	case e.isHTTP():
		e.url, e.login = bare, login
	case login.Username() == "":
		e.url = bare
	case hasPassword:
		e.url = scheme + "://" + url.User(login.Username()).String() + "@" + rest
	}
	return checkLogin(login)
}

// scpHost checks "[user@]host:path", and returns the host.
func scpHost(location string) (string, error) {
	colon := strings.Index(location, ":")
	if end := strings.Index(location, "]:"); end > colon && strings.Contains(location[:max(colon, 0)], "[") {
		colon = end + 1
	}
	if colon <= 0 || strings.Contains(location[:colon], "/") {
		return "", getter.Errorf(getter.ErrInvalid, "the repository's address is neither a URL nor host:path")
	}
	login, path := location[:colon], location[colon+1:]
	host := login[strings.LastIndex(login, "@")+1:]
	if host == "" || host[0] == '-' || login[0] == '-' || strings.HasPrefix(path, "-") || strings.HasPrefix(path, ":") {
		return "", getter.Errorf(getter.ErrInvalid, "the repository's address is malformed")
	}
	return strings.ToLower(strings.Trim(host, "[]")), nil
}

// locate returns the endpoint of a URL that the repository at e names. The
// repository's author is not the user: a remote one may not lead to this
// machine's files, and gets the user's credentials only for its own server.
func (e endpoint) locate(location string) (endpoint, error) {
	spellings := []string{location}
	switch {
	case location == "":
		return endpoint{}, getter.Errorf(getter.ErrInvalid, "the repository gives no URL for it")
	case strings.HasPrefix(location, "./") || strings.HasPrefix(location, "../"):
		spellings = nil
		for _, base := range e.spellings {
			joined, err := joinURL(base, location)
			if err != nil {
				return endpoint{}, err
			}
			spellings = append(spellings, joined)
		}
	case path.IsAbs(location) || filepath.IsAbs(location):
		spellings = []string{fileURL(location)}
	}
	other, err := parseEndpoint(spellings[0])
	if err != nil {
		return endpoint{}, err
	}
	other.spellings, other.fromRepository = spellings, true
	if other.isLocal() && !e.isLocal() {
		return endpoint{}, getter.WithHint(getter.Errorf(getter.ErrInvalid, "a remote repository may not name the local path %.200q", other.url),
			"ask its publisher to use a relative URL, such as ../other.git")
	}
	if other.login == nil && other.isHTTP() && other.origin() == e.origin() {
		other.login = e.login
	}
	if other.host == e.host {
		other.sshKey = e.sshKey
	}
	return other, nil
}

// joinURL resolves a relative URL as git does: base counts as a directory.
func joinURL(base, relative string) (string, error) {
	start := strings.Index(base, "]:") + len("]:")
	if scheme, rest, isURL := strings.Cut(base, "://"); isURL {
		authority, _, _ := strings.Cut(rest, "/")
		if helperOf(base) != "" {
			authority = "" // In codecommit://NAME, it is the repository.
		}
		start = len(scheme + "://" + authority)
	} else if helper := helperOf(base); helper != "" {
		start = len(helper + "::")
	} else if start < len("]:") {
		start = strings.Index(base, ":") + 1
	}
	server, dir := base[:start], base[start:]
	root := dir[:len(dir)-len(strings.TrimLeft(dir, "/"))]
	joined := path.Join(dir[len(root):], relative)
	if joined == ".." || strings.HasPrefix(joined, "../") {
		return "", getter.Errorf(getter.ErrInvalid, "the relative URL %.200q leads above the top of the server", relative)
	}
	return server + root + joined, nil
}
