package source

import (
	"net/url"
	"strings"
)

// Concealed returns s with its whole path and query taken for secrets. That suits
// a URL which a server made for one download, since any part of it may be the
// credential. The result prints as its host alone, so it does not parse back.
func (s Source) Concealed() Source {
	s.concealed = true
	return s
}

// IsConcealed reports whether s came from [Source.Concealed].
func (s Source) IsConcealed() bool { return s.concealed }

// WithToken returns s with a bearer token for its own origin. The token is a
// secret, and no part of the address.
func (s Source) WithToken(token string) Source {
	s.token = hide(token)
	return s
}

// Token returns what was given to [Source.WithToken], or "".
func (s Source) Token() string { return s.token.reveal() }

func (s Source) concealedLocation() string { return s.scheme + "://" + s.host + "/redacted" }

// secrets returns every secret of s.
func (s Source) secrets() []string {
	secrets := append(s.loginSecrets(), s.splitQuery(true).secrets...)
	if token := s.Token(); token != "" {
		secrets = append(secrets, token)
	}
	if s.concealed {
		secrets = append(secrets, s.concealedParts()...)
	}
	return secrets
}

// minCredentialLength tells a part of a URL that may be a credential from an ordinary
// word, which a message should keep.
const minCredentialLength = 16

// concealedParts returns the path and the query, and those of their parts that
// are long enough to be a credential by themselves.
func (s Source) concealedParts() []string {
	var parts []string
	if s.path != "/" {
		parts = append(parts, s.path)
	}
	pieces := strings.Split(s.path, "/")
	for _, p := range s.params() {
		if !s.readsParam(p.name) {
			parts = append(parts, p.raw)
			pieces = append(pieces, p.value(), p.rawValue())
		}
	}
	for _, piece := range pieces {
		if len(piece) >= minCredentialLength {
			parts = append(parts, piece, unescape(piece))
		}
	}
	return parts
}

// ArchiveURL returns the source for an archive at a plain HTTP URL, as a registry
// may name one. Unlike in an address, "//" and every parameter mean nothing to
// modfetch and are sent to the server, and the archive's content tells its format.
// No address can say that, so the source is concealed: see [Source.Concealed].
func ArchiveURL(u *url.URL) (Source, error) {
	if u.Scheme != "http" && u.Scheme != "https" || u.Opaque != "" || u.Fragment != "" {
		return Source{}, invalid("the URL must begin with http:// or https://, and have no fragment", "")
	}
	authority := u.Host
	if u.User != nil {
		authority = u.User.String() + "@" + authority
	}
	s, err := parseURL(u.Scheme, authority+u.EscapedPath())
	if err != nil {
		return Source{}, err
	}
	s.query = hide(u.RawQuery)
	s.archiveURL = true
	return s.Concealed(), nil
}

// IsArchiveURL reports whether s was made by [ArchiveURL].
func (s Source) IsArchiveURL() bool { return s.archiveURL }
