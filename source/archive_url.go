package source

import "net/url"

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
