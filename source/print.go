package source

import (
	"encoding/hex"
	"strconv"
	"strings"
)

// String returns the normal form: the one spelling of s, without its secrets.
// It parses back to a source that prints the same. Rotating a password or a
// signature does not change it. A parameter that may be either a secret or part
// of the source's identity is replaced by a hash.
func (s Source) String() string { return s.print(s.splitQuery(true)) }

func (s Source) print(q queryParts) string {
	if s.IsZero() {
		return ""
	}
	if s.concealed {
		return s.concealedLocation()
	}
	text := s.location()
	if s.subdir != "" {
		if s.IsLocal() && strings.HasSuffix(text, "/") {
			text += "."
		}
		text = strings.TrimSuffix(text, "/") + "//" + s.subdir
	}
	if s.needsGetter() {
		text = s.getter + "::" + text
	}
	if params := append(q.forServer, q.own...); len(params) > 0 {
		text += "?" + joinParams(params)
	}
	switch {
	case s.fragment == "":
		return text
	case s.subdir == "" || s.getter == "gcs" || strings.Contains(text, "?"):
		return text + "#" + s.fragment
	}
	// At the end, the fragment would be read as part of the subdirectory.
	return strings.TrimSuffix(text, "//"+s.subdir) + "#" + s.fragment + "//" + s.subdir
}

// needsGetter reports whether the normal form begins with "getter::".
func (s Source) needsGetter() bool {
	switch s.getter {
	case "http", "file":
		return false
	case "registry":
		return !isRegistry(s.location())
	case "git", "hg", "s3", "gcs":
		return true
	}
	return s.getter != s.scheme
}

// location is the normal form without getter, subdirectory and query.
func (s Source) location() string {
	var user string
	if name, _, _ := s.login(); name != "" && isSSH(s.scheme) {
		user = name
	}
	switch {
	case s.form == formPath:
		return s.localLocation()
	case s.form == formHelper:
		return s.path
	case s.getter == "registry":
		return strings.TrimPrefix(s.host+s.path, "/")
	case s.form == formSCP && user == "":
		return s.host + ":" + s.path
	case s.form == formSCP:
		return user + "@" + s.host + ":" + s.path
	case user != "":
		return s.scheme + "://" + escape(user, "+") + "@" + s.host + s.path
	}
	return s.scheme + "://" + s.host + s.path
}

// Lossless reports whether the normal form fetches just as s does, because
// nothing in it was dropped or hashed.
func (s Source) Lossless() bool {
	// An address cannot spell a subdirectory after a path's final slash.
	slashLost := s.subdir != "" && s.form == formURL && s.path != "/" && strings.HasSuffix(s.path, "/")
	return !s.concealed && !slashLost && !s.hasSecretLogin() && !s.splitQuery(true).lossy
}

// Remote returns the key by which sources are grouped: the repository of a git,
// Mercurial or OCI source, the bucket of an S3 or GCS one, the module of a
// registry one, the joined path of a local one, and otherwise the URL without
// modfetch's own parameters. It holds no secret. For git it is also what the
// git program takes as the repository.
func (s Source) Remote() string {
	bucket, _ := s.Object()
	switch {
	case s.IsZero():
		return ""
	case s.IsLocal():
		return s.LocalPath()
	case s.concealed:
		return s.concealedLocation()
	case s.getter == "gcs" && s.host == gcsHost:
		return "gs://" + bucket
	case bucket != "":
		return s.scheme + "://" + s.host + "/" + bucket
	case s.getter == "git", s.getter == "hg", s.getter == "oci", s.getter == "registry":
		return s.location()
	}
	if forServer := s.splitQuery(true).forServer; len(forServer) > 0 {
		return s.location() + "?" + joinParams(forServer)
	}
	return s.location()
}

// normalValue returns the one spelling of the value of one of modfetch's own
// parameters, or "" if the value is the default.
func (s Source) normalValue(name, value string) string {
	switch name {
	case "depth":
		if depth, err := strconv.Atoi(value); err == nil && depth > 0 {
			return strconv.Itoa(depth)
		} else if err == nil {
			return ""
		}
	case "tag":
		if value == "latest" && s.Param("digest") == "" {
			return ""
		}
	case "version":
		if s.getter == "registry" || s.getter == "git" {
			return strings.Join(strings.Fields(value), " ")
		}
	case "checksum":
		return normalChecksum(value)
	}
	return value
}

// normalChecksum turns a well-formed sum into "type:hex", in lower case.
func normalChecksum(value string) string {
	lower := strings.ToLower(value)
	digits := lower[strings.Index(lower, ":")+1:]
	sum, err := hex.DecodeString(digits)
	kind := map[int]string{16: "md5", 20: "sha1", 32: "sha256", 64: "sha512"}[len(sum)]
	namesOtherKind := lower != digits && lower != kind+":"+digits
	if err != nil || kind == "" || namesOtherKind {
		return value
	}
	return kind + ":" + digits
}
