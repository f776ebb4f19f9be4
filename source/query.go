package source

import (
	"net/url"
	"slices"
	"strings"
)

// The punctuation that needs no escape in a path, and in a parameter's value.
const (
	pathBytes  = "/:@!$&'()*+,;="
	valueBytes = "/:@!$'()*,=<>^{}?"
)

// A param is one "name=value" of a query.
type param struct {
	name string // decoded
	raw  string // the whole pair, as written
}

func (p param) rawValue() string {
	_, value, _ := strings.Cut(p.raw, "=")
	return value
}

func (p param) value() string {
	if plusIsLiteral(p.name) {
		return unescape(p.rawValue())
	}
	return unescape(strings.ReplaceAll(p.rawValue(), "+", " "))
}

// plusIsLiteral names the parameters that hold versions or base64, where users
// never mean "+" as a space.
func plusIsLiteral(name string) bool {
	switch name {
	case "ref", "rev", "tag", "tag_prefix", "version", "checksum", "sshkey", "aws_access_key_secret", "aws_access_token":
		return true
	}
	return false
}

func newParam(name, value string) param {
	keep := valueBytes
	if plusIsLiteral(name) {
		keep += "+"
	}
	return param{name, escape(name, "") + "=" + escape(value, keep)}
}

func (s Source) params() []param {
	query := s.query.reveal()
	if query == "" {
		return nil
	}
	var params []param
	for raw := range strings.SplitSeq(query, "&") {
		name, _, _ := strings.Cut(raw, "=")
		params = append(params, param{unescape(name), raw})
	}
	return params
}

func joinParams(params []param) string {
	raw := make([]string, len(params))
	for i, p := range params {
		raw[i] = p.raw
	}
	return strings.Join(raw, "&")
}

// Param returns the decoded value of the first parameter called name, or "".
// It may be a secret. "+" stands for itself in ref, rev, tag, tag_prefix, version,
// checksum, sshkey and the aws_ secrets, and for a space elsewhere.
func (s Source) Param(name string) string {
	for _, p := range s.params() {
		if p.name == name {
			return p.value()
		}
	}
	return ""
}

// WithParam returns s with a parameter set, or removed if value is empty. The
// other parameters keep their bytes and their order.
func (s Source) WithParam(name, value string) Source {
	named := func(p param) bool { return p.name == name }
	params := s.params()
	at := slices.IndexFunc(params, named)
	params = slices.DeleteFunc(params, named)
	if at < 0 {
		at = len(params)
	}
	if value != "" {
		params = slices.Insert(params, at, newParam(name, value))
	}
	s.query = hide(joinParams(params))
	return s
}

// ownParams lists the parameters that modfetch reads for s, in the order of the
// normal form. The rest belong to the server.
func (s Source) ownParams() []string {
	if s.archiveURL {
		return nil
	}
	switch s.getter {
	case "git":
		return []string{"ref", "depth", "tag_prefix", "version"}
	case "hg":
		return []string{"rev"}
	case "oci":
		return []string{"tag", "digest"}
	case "registry":
		return []string{"version"}
	case "s3":
		return []string{"region", "version", "aws_profile", "archive", "filename", "checksum"}
	}
	return []string{"archive", "filename", "checksum"}
}

func (s Source) readsParam(name string) bool { return slices.Contains(s.ownParams(), name) }

// escape percent-encodes all but unreserved bytes and those in keep.
func escape(text, keep string) string {
	const digits = "0123456789ABCDEF"
	var out strings.Builder
	for i := range len(text) {
		c := text[i]
		if isAlphanumeric(c) || strings.IndexByte("-._~", c) >= 0 || strings.IndexByte(keep, c) >= 0 {
			out.WriteByte(c)
		} else {
			out.Write([]byte{'%', digits[c>>4], digits[c&15]})
		}
	}
	return out.String()
}

// unescape decodes text, or returns it unchanged if it is wrongly escaped.
func unescape(text string) string {
	if decoded, err := url.PathUnescape(text); err == nil {
		return decoded
	}
	return text
}

func validEscapes(text string) bool {
	_, err := url.PathUnescape(text)
	return err == nil
}
