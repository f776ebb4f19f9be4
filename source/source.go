// Package source parses, normalises and redacts module addresses: the grammar
// of go-getter, Terraform, OpenTofu and Terragrunt.
//
// Parsing touches neither the network nor the disk, and gives the same result
// on every system. A [Source] prints only in its normal form, which holds no
// secret. Secrets leave it through [Source.URL], [Source.Param],
// [Source.GitSpellings] and [Source.Token] alone.
package source

import (
	"fmt"
	"net/url"
	"strings"
	"unique"
)

// A Source is a parsed address. It is immutable and comparable. Two spellings
// of one source may differ under ==, but have the same [Source.String].
type Source struct {
	getter string
	form   form
	scheme string
	user   hidden // as written, without the "@"
	host   string
	// path is escaped in a URL, and literal in the other forms.
	path     string
	query    hidden // as written, without the "?"
	fragment string
	subdir   string
	dir      string
	// written is a git repository's location as the user spelled it, and expanded
	// is that text as Terraform and go-getter pass it to git.
	written, expanded hidden
	// concealed and token are for a location that a server named.
	concealed bool
	token     hidden
	// archiveURL and terragrunt tell how the source was written.
	archiveURL bool
	terragrunt bool
}

// A form is the syntax in which a source is printed.
type form int

const (
	formURL    form = iota
	formSCP         // [user@]host:path, with a path that the server interprets
	formPath        // a place on this machine
	formHelper      // an address that one of git's remote helpers interprets
)

// hidden keeps text behind a pointer, because fmt bypasses the methods of a
// value in an unexported field and prints what it holds.
type hidden struct{ handle unique.Handle[string] }

func hide(text string) hidden {
	if text == "" {
		return hidden{}
	}
	return hidden{unique.Make(text)}
}

func (h hidden) reveal() string {
	if h == (hidden{}) {
		return ""
	}
	return h.handle.Value()
}

// IsZero reports whether s is the zero Source, which no address parses to.
func (s Source) IsZero() bool { return s.getter == "" }

// Getter returns the name of the getter that fetches s: "git", "hg", "http",
// "s3", "gcs", "oci", "file", "registry", or any other name that the address
// forces or has as its scheme.
func (s Source) Getter() string { return s.getter }

// Subdir returns the subdirectory as a clean slash path, or "" for the whole
// package. It may hold glob patterns.
func (s Source) Subdir() string { return s.subdir }

// WithSubdir returns s with its subdirectory replaced. It refuses one that
// leaves the package or that an address cannot spell.
func (s Source) WithSubdir(subdir string) (Source, error) {
	clean, err := cleanSubdir(subdir)
	if err != nil {
		return Source{}, err
	}
	if s.getter == "gcs" && strings.Contains(clean, "#") {
		return Source{}, invalid("the generation after \"#\" is not a number", "")
	}
	s.subdir = clean
	return s, nil
}

// URL returns the address as a URL, with its secrets and without its
// subdirectory. RawQuery is exactly as written. The caller may change the copy.
//
// Shorthands are expanded. S3 is always in path style, and Google Cloud Storage
// is https://www.googleapis.com/storage/v1/BUCKET/PATH with any generation as
// the fragment. A registry address is https://HOST/NS/NAME/SYSTEM, with an empty
// Host if it names none. A local source is an absolute file URL.
//
// An scp-style address whose path is relative to the user's home becomes
// ssh://host/~/path. Not every server takes "~", so hand git one of
// [Source.GitSpellings]. The address of a remote helper is an opaque URL.
func (s Source) URL() *url.URL {
	u := &url.URL{Scheme: s.scheme, Host: s.host, RawQuery: s.query.reveal(), Fragment: s.fragment}
	if s.user != (hidden{}) {
		if name, password, ok := s.login(); ok {
			u.User = url.UserPassword(name, password)
		} else {
			u.User = url.User(name)
		}
	}
	switch s.form {
	case formPath:
		u.Host, u.Path = s.localURL()
	case formHelper:
		u.Scheme, u.Opaque, _ = strings.Cut(s.path, ":")
	case formSCP:
		u.Path = "/~/" + s.path
	case formURL:
		u.Path = unescape(s.path)
		if u.EscapedPath() != s.path {
			u.RawPath = s.path
		}
	}
	return u
}

func (s Source) login() (name, password string, hasPassword bool) {
	name, password, hasPassword = strings.Cut(s.user.reveal(), ":")
	return unescape(name), unescape(password), hasPassword
}

// Format prints [Source.String], whatever the verb.
func (s Source) Format(f fmt.State, verb rune) {
	if verb != 'q' {
		verb = 's'
	}
	_, _ = fmt.Fprintf(f, fmt.FormatString(f, verb), s.String())
}

// MarshalText returns [Source.String], so JSON and logs hold no secret.
func (s Source) MarshalText() ([]byte, error) { return []byte(s.String()), nil }
