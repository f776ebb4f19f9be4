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
	public        class = iota // kept
	secret                     // dropped, and scrubbed from text
	signaturePart              // dropped, since it changes with each signature
	maybeSecret                // hashed, and scrubbed from text
)

// classify judges a parameter by its name. signed holds the lower-case names of
// the signatures in the same query.
func classify(name string, signed map[string]bool) class {
	name = strings.ToLower(name)
	for _, vendor := range []string{"x-amz-", "x-goog-"} {
		switch name {
		case vendor + "signature", vendor + "credential", vendor + "security-token":
			return secret
		case vendor + "algorithm", vendor + "date", vendor + "expires", vendor + "signedheaders", vendor + "content-sha256":
			return signaturePart
		}
	}
	switch name {
	case "sshkey", "aws_access_key_id", "aws_access_key_secret", "aws_access_token",
		"signature", "sig", "awsaccesskeyid", "password", "passwd", "client_secret",
		"access_token", "private_token", "job_token", "oauth_token", "api_key", "apikey", "api-key":
		return secret
	case "expires", "googleaccessid", "key-pair-id", "policy":
		if signed["signature"] {
			return signaturePart
		}
	case "se", "st", "sp", "sv", "sr", "si", "ss", "sip", "spr", "srt", "sdd",
		"skoid", "sktid", "skt", "ske", "sks", "skv", "saoid", "suoid", "scid":
		if signed["sig"] { // An Azure shared access signature.
			return signaturePart
		}
	case "code", "pass", "pwd", "pat", "sas":
		return maybeSecret
	}
	for _, word := range []string{"token", "secret", "key", "passw", "signature", "auth", "credential", "jwt", "hmac", "session"} {
		if strings.Contains(name, word) {
			return maybeSecret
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

// queryParts is a query with its secrets taken out.
type queryParts struct {
	forServer []param // the parameters that modfetch does not read, as written
	own       []param // those that it does read, in normal form
	secrets   []string
	lossy     bool // whether anything was dropped or hashed
}

// splitQuery separates the query's secrets from the rest. Without lookInsideURLs, a
// parameter that holds a URL counts as a secret.
func (s Source) splitQuery(lookInsideURLs bool) queryParts {
	var out queryParts
	params := s.params()
	signed := map[string]bool{}
	for _, p := range params {
		if name := strings.ToLower(p.name); name == "sig" || name == "signature" {
			signed[name] = true
		}
	}
	for _, p := range params {
		if p.raw == "" || s.readsParam(p.name) {
			continue
		}
		value, class := p.value(), classify(p.name, signed)
		switch {
		case class == secret:
			out.secrets, out.lossy = append(out.secrets, value, p.rawValue()), true
		case class == signaturePart:
			out.lossy = true
		case class == maybeSecret && value != "", !out.hasNoSecret(value, lookInsideURLs):
			out.forServer = append(out.forServer, newParam(p.name, out.hash(value)))
		default:
			out.forServer = append(out.forServer, param{p.name, strings.ReplaceAll(p.raw, " ", "%20")})
		}
	}
	for _, name := range s.ownParams() {
		value := s.normalValue(name, s.Param(name))
		if list, ok := strings.CutPrefix(value, "file:"); ok && name == "checksum" {
			value = "file:" + out.checksumList(list, lookInsideURLs)
		} else if !out.hasNoSecret(value, lookInsideURLs) {
			value = out.hash(value)
		}
		if value != "" {
			out.own = append(out.own, newParam(name, value))
		}
	}
	return out
}

func (q *queryParts) hash(value string) string {
	q.lossy = true
	if !isHashed(value) {
		q.secrets = append(q.secrets, value)
	}
	return hashed(value)
}

// hasNoSecret reports whether a value is free of inner secrets: those of a URL,
// or of a parameter that a mistyped separator joined to it.
func (q *queryParts) hasNoSecret(value string, lookInsideURLs bool) bool {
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
	if err != nil || !lookInsideURLs {
		return false
	}
	innerQuery := inner.splitQuery(false)
	q.secrets = slices.Concat(q.secrets, inner.loginSecrets(), innerQuery.secrets)
	return !innerQuery.lossy && !inner.hasSecretLogin()
}

// checksumList returns the printable form of the URL in checksum=file:URL.
func (q *queryParts) checksumList(list string, lookInsideURLs bool) string {
	if q.hasNoSecret(list, lookInsideURLs) {
		return list
	}
	inner, err := parse(list)
	if err != nil || !lookInsideURLs || inner.form != formURL || !strings.Contains(list, "://") {
		return q.hash(list)
	}
	q.lossy = true
	return inner.print(inner.splitQuery(false))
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
	// Beside a real password, a short user name is a person's, and messages may show it.
	nameMayBeToken := len(password) <= 1 || password == "x-oauth-basic" || len(name) >= minCredentialLength
	if nameMayBeToken && !isSSH(s.scheme) {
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
