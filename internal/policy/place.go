package policy

import (
	"cmp"
	"net/netip"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"sync"

	"golang.org/x/net/idna"
)

// The hosts under which all spellings of a service are matched.
const (
	publicRegistry = "registry.terraform.io"
	s3Host         = "s3.amazonaws.com"
	gcsHost        = "storage.googleapis.com"
)

// A place is an address as patterns see it: without its transport, login and query.
type place struct {
	// host is empty if nobody can tell which server is meant.
	host string
	// port is the one that is dialled, or empty if the transport has none that we know.
	port        string
	defaultPort bool
	// names are those of the path, decoded.
	names []string
	// climbs is set if servers may disagree on where the path leads, as they do for "..".
	climbs bool
	// ignoresCase is set if the server is known to ignore the letter case of paths.
	ignoresCase bool
	// isRepository is set if ".git" after a name means nothing.
	isRepository bool
	// isPrefix is set if all that lies below the path is fetched with it.
	isPrefix bool
}

func placeOf(u *url.URL) place {
	standard := defaultPort(u.Scheme)
	p := place{host: normalHost(u.Hostname()), port: cmp.Or(strings.TrimLeft(u.Port(), "0"), standard)}
	p.defaultPort = p.port == standard
	if service := serviceBehind(p.host); service != "" {
		p.host, p.defaultPort = service, p.defaultPort || p.port == "443"
	}
	// git decodes the whole of such a URL before it looks for the host, so for it
	// ssh://a%2F@b/, ssh://[a]@b/ and ssh://b/@[a]/ all lead to a.
	mayHideHost := strings.ContainsAny(u.User.Username(), "/:[]") || strings.Contains(u.Path, "@[")
	if mayHideHost && (isSSH(u.Scheme) || u.Scheme == "git") {
		p.host = ""
	}
	p.ignoresCase = slices.Contains([]string{"github.com", "gitlab.com", "bitbucket.org"}, p.host)
	p.names = splitPath(u.Path)
	if isSSH(u.Scheme) && len(p.names) > 0 && p.names[0] == "~" {
		p.names = p.names[1:] // In user@host:org/repo, the path starts at the user's home.
	}
	p.climbs = strings.Contains(u.Path, `\`) || slices.ContainsFunc(p.names, mayClimb)
	p.host, p.names = inBucketForm(p.host, p.names)
	return p
}

func isSSH(scheme string) bool { return strings.Contains(scheme, "ssh") }

func defaultPort(scheme string) string {
	switch {
	case isSSH(scheme):
		return "22"
	case scheme == "git":
		return "9418"
	case scheme == "http", scheme == "static-http":
		return "80"
	case scheme == "https", scheme == "static-https", scheme == "oci":
		return "443"
	}
	return ""
}

func isUnencrypted(scheme string) bool {
	return slices.Contains([]string{"http", "static-http", "git", "ftp"}, scheme)
}

// normalHost returns the one spelling of a host, or "" if resolvers may disagree on it.
func normalHost(host string) string {
	if ip, err := netip.ParseAddr(host); err == nil {
		return ip.Unmap().WithZone("").String()
	}
	if strings.ContainsFunc(host, func(r rune) bool { return r >= 0x80 }) {
		var err error
		if host, err = idna.Lookup.ToASCII(host); err != nil {
			return ""
		}
	}
	host = strings.ToLower(strings.TrimRight(host, "."))
	last := host[strings.LastIndex(host, ".")+1:]
	isNumber := strings.Trim(last, "0123456789") == "" || strings.HasPrefix(last, "0x") && strings.Trim(last[2:], "0123456789abcdef") == ""
	if _, err := netip.ParseAddr(host); isNumber && err != nil {
		return "" // The C library takes 127.1 and 0x7f000001 for addresses.
	}
	if strings.Trim(host, "abcdefghijklmnopqrstuvwxyz0123456789.-_") != "" {
		return ""
	}
	return host
}

// serviceBehind returns the usual name of a public service that has several, or "".
func serviceBehind(host string) string {
	switch host {
	case "registry.opentofu.org":
		return publicRegistry
	case "www.github.com", "ssh.github.com":
		return "github.com"
	case "www.gitlab.com", "altssh.gitlab.com":
		return "gitlab.com"
	case "www.bitbucket.org", "altssh.bitbucket.org":
		return "bitbucket.org"
	case "index.docker.io", "registry-1.docker.io":
		return "docker.io"
	}
	return ""
}

func splitPath(path string) []string {
	return slices.DeleteFunc(strings.Split(path, "/"), func(name string) bool { return name == "" || name == "." })
}

// mayClimb reports whether some server takes a decoded name for "..". Some decode twice,
// and some drop what follows a semicolon.
func mayClimb(name string) bool {
	again := strings.NewReplacer("%2e", ".", "%2f", "/", "%5c", "/").Replace(strings.ToLower(name))
	return slices.ContainsFunc(strings.Split(again, "/"), func(part string) bool { return part == ".." || strings.HasPrefix(part, "..;") })
}

// s3Endpoint matches only S3's own hosts. A customer can name a load balancer s3-anything.
var s3Endpoint = sync.OnceValue(func() *regexp.Regexp {
	const region = `[a-z]{2}(?:-[a-z]+)+-[0-9]+`
	return regexp.MustCompile(`^(?:(.+)\.)?s3(?:-(?:fips|accelerate|external-1|website|(?:website-)?` + region + `))?` +
		`(?:\.dualstack)?(?:\.` + region + `)?\.amazonaws\.com(\.cn)?$`)
})

// inBucketForm returns the address of an object in S3 or GCS with one host for each service,
// and the bucket as the first name. It returns any other address as it is.
func inBucketForm(host string, names []string) (string, []string) {
	if strings.Contains(host, ".amazonaws.com") {
		if match := s3Endpoint().FindStringSubmatch(host); match != nil {
			return s3Host + match[2], append(splitPath(match[1]), names...)
		}
	}
	if bucket, isVirtual := strings.CutSuffix(host, "."+gcsHost); isVirtual {
		return gcsHost, append([]string{bucket}, names...)
	}
	if host != gcsHost && host != "storage.cloud.google.com" && host != "www.googleapis.com" {
		return host, names
	}
	api := slices.Index(names, "storage")
	isAPI := (api == 0 || api == 1 && names[0] == "download") && len(names) > api+1 && names[api+1] == "v1"
	switch {
	case isAPI:
		names = names[api+2:]
	case host == "www.googleapis.com":
		return host, names
	}
	if isAPI && len(names) >= 3 && names[0] == "b" && names[2] == "o" {
		names = append([]string{names[1]}, names[3:]...)
	}
	return gcsHost, names
}
