package source

import (
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"fmt"
	"slices"
	"strings"
)

// A class says what the normal form does with a parameter.
type class int

const (
	public    class = iota // kept
	secret                 // dropped, and scrubbed from text
	companion              // dropped, since it changes with each signature
	doubtful               // hashed, and scrubbed from text
)

// classify judges a parameter by its name. signed holds the lower-case names of
// the signatures in the same query.
func classify(name string, signed map[string]bool) class {
	name = strings.ToLower(name)
	for _, vendor := range []string{"x-amz-", "x-goog-"} {
		switch field, ok := strings.CutPrefix(name, vendor); {
		case !ok:
		case field == "signature", field == "credential", field == "security-token":
			return secret
		case field == "algorithm", field == "date", field == "expires", field == "signedheaders", field == "content-sha256":
			return companion
		}
	}
	switch name {
	case "sshkey", "aws_access_key_id", "aws_access_key_secret", "aws_access_token",
		"signature", "sig", "awsaccesskeyid", "password", "passwd", "client_secret",
		"access_token", "private_token", "job_token", "oauth_token", "api_key", "apikey", "api-key":
		return secret
	case "expires", "googleaccessid", "key-pair-id", "policy":
		if signed["signature"] {
			return companion
		}
	case "se", "st", "sp", "sv", "sr", "si", "ss", "sip", "spr", "srt", "sdd",
		"skoid", "sktid", "skt", "ske", "sks", "skv", "saoid", "suoid", "scid":
		if signed["sig"] { // An Azure shared access signature.
			return companion
		}
	case "code", "pass", "pwd", "pat", "sas":
		return doubtful
	}
	for _, word := range []string{"token", "secret", "key", "passw", "signature", "auth", "credential", "jwt", "hmac", "session"} {
		if strings.Contains(name, word) {
			return doubtful
		}
	}
	return public
}

const hashPrefix = "redacted-"

// hashed stands in for a value. It leaves an earlier hash alone, so that the
// normal form of a normal form is itself.
func hashed(value string) string {
	if isHashed(value) {
		return value
	}
	sum := sha256.Sum256([]byte("modfetch parameter\x00" + value))
	return hashPrefix + hex.EncodeToString(sum[:8])
}

func isHashed(value string) bool {
	digits, ok := strings.CutPrefix(value, hashPrefix)
	_, err := hex.DecodeString(digits)
	return ok && err == nil && len(digits) == 16
}

// sifted is a query with its secrets taken out.
type sifted struct {
	foreign []param // as written
	own     []param // in normal form
	secrets []string
	lossy   bool
}

// sift separates the query's secrets from the rest. With descend, it looks
// into parameters that hold URLs; without, it takes those for secrets.
func (s Source) sift(descend bool) sifted {
	var out sifted
	params := s.params()
	signed := map[string]bool{}
	for _, p := range params {
		if name := strings.ToLower(p.name); name == "sig" || name == "signature" {
			signed[name] = true
		}
	}
	for _, p := range params {
		if p.raw == "" || s.owns(p.name) {
			continue
		}
		switch value, class := p.value(), classify(p.name, signed); {
		case class == secret:
			out.secrets, out.lossy = append(out.secrets, value, p.rawValue()), true
		case class == companion:
			out.lossy = true
		case class == doubtful && value != "", !out.harmless(value, descend):
			out.foreign = append(out.foreign, newParam(p.name, out.hash(value)))
		default:
			out.foreign = append(out.foreign, param{p.name, strings.ReplaceAll(p.raw, " ", "%20")})
		}
	}
	for _, name := range s.ownParams() {
		value := s.normalValue(name, s.Param(name))
		if list, ok := strings.CutPrefix(value, "file:"); ok && name == "checksum" {
			value = "file:" + out.checksumList(list, descend)
		} else if !out.harmless(value, descend) {
			value = out.hash(value)
		}
		if value != "" {
			out.own = append(out.own, newParam(name, value))
		}
	}
	return out
}

func (q *sifted) hash(value string) string {
	if q.lossy = true; !isHashed(value) {
		q.secrets = append(q.secrets, value)
	}
	return hashed(value)
}

// harmless reports whether a value is free of inner secrets: those of a URL,
// or of a parameter that a mistyped separator joined to it.
func (q *sifted) harmless(value string, descend bool) bool {
	if isHashed(value) {
		return false
	}
	if !strings.Contains(value, "://") {
		found := secretValues(value)
		for _, at := range found {
			q.secrets = append(q.secrets, value[at.start:at.end])
		}
		return len(found) == 0
	}
	inner, err := parse(value)
	if err != nil || !descend {
		return false
	}
	sifted := inner.sift(false)
	q.secrets = slices.Concat(q.secrets, inner.loginSecrets(), sifted.secrets)
	return !sifted.lossy && !inner.hasSecretLogin()
}

// checksumList returns the printable form of the URL in checksum=file:URL.
func (q *sifted) checksumList(list string, descend bool) string {
	if q.harmless(list, descend) {
		return list
	}
	inner, err := parse(list)
	if err != nil || !descend || inner.form != formURL || !strings.Contains(list, "://") {
		return q.hash(list)
	}
	q.lossy = true
	return inner.print(inner.sift(false))
}

// hasSecretLogin reports whether the normal form drops part of the login. Only
// over ssh is a user name known not to be a token.
func (s Source) hasSecretLogin() bool {
	_, _, hasPassword := s.login()
	return hasPassword || s.user != (hidden{}) && !isSSH(s.scheme)
}

// loginSecrets returns the secrets of the login, in the forms that are sent.
func (s Source) loginSecrets() []string {
	if !s.hasSecretLogin() {
		return nil
	}
	name, password, _ := s.login()
	secrets := []string{password, name + ":" + password, base64.StdEncoding.EncodeToString([]byte(name + ":" + password))}
	// Beside a real password a short name is a person's, and worth reading.
	if !isSSH(s.scheme) && (len(password) <= 1 || password == "x-oauth-basic" || len(name) >= 16) {
		secrets = append(secrets, name)
	}
	return secrets
}

// Credentials returns a fingerprint of the secrets in s, or "" if it has none.
// It tells whether two sources may share a connection. Never store or show it.
func (s Source) Credentials() string {
	secrets := s.secrets()
	if s.concealed {
		// The normal form no longer tells apart two versions of one object.
		secrets = append(secrets, s.URL().String())
	}
	if len(secrets) == 0 {
		return ""
	}
	slices.Sort(secrets)
	sum := sha256.Sum256(fmt.Appendf(nil, "%q", secrets))
	return hex.EncodeToString(sum[:16])
}

// hasStraySecret reports whether a path holds "&sshkey=" or the like, as it
// does when "&" was typed for "?". Paths are printed, so that is refused.
func hasStraySecret(path string) bool {
	for _, pair := range strings.Split(path, "&")[1:] {
		if name, _, ok := strings.Cut(pair, "="); ok && classify(name, nil) == secret {
			return true
		}
	}
	return false
}
