package gogetter

import (
	"errors"
	"strings"

	"github.com/modfetch/modfetch/getter"
	"github.com/modfetch/modfetch/internal/fault"
)

var errUnknownRevision = errors.New("unknown revision")

// explainHg gives what a failed command printed a kind and a hint.
func explainHg(output string) error {
	var lines []string
	for line := range strings.Lines(output) {
		if line = strings.TrimSpace(line); line != "" {
			lines = append(lines, strings.TrimPrefix(line, "abort: "))
		}
	}
	text := "hg: " + strings.Join(lines[max(0, len(lines)-5):], "; ")
	says := func(phrases ...string) bool {
		for _, phrase := range phrases {
			if strings.Contains(text, phrase) {
				return true
			}
		}
		return false
	}
	fail := func(kind error, hint string) error { return getter.WithHint(getter.Errorf(kind, "%s", text), hint) }
	switch {
	case says(refusedSubrepo):
		return getter.Errorf(getter.ErrIntegrity, "a subrepository of this remote repository names a path on this machine")
	case says("unknown revision", "filtered revision", "hidden revision", "empty revision set"):
		return getter.WithHint(getter.Errorf(getter.ErrNotFound, "%w", getter.Errorf(errUnknownRevision, "%s", text)),
			"rev takes a branch, tag, bookmark or changeset id")
	case says("parse error", "ambiguous identifier", "ambiguous revision"):
		return fail(getter.ErrInvalid, "rev takes a branch, tag, bookmark or changeset id")
	case says("authorization required", "authorization failed", "HTTP Error 401", "HTTP Error 403"):
		return fail(getter.ErrAuth, "give a user name and a password, in the address or in the [auth] section of ~/.hgrc")
	case says("Permission denied (", "Host key verification failed"):
		return fail(getter.ErrAuth, "check that ssh logs in to this host without asking anything")
	case says("certificate verify failed", "CERTIFICATE_VERIFY_FAILED"):
		return getter.WithHint(errors.New(text), "for a private certificate authority, set web.cacerts in ~/.hgrc; --insecure turns the check off")
	case says("subrepos not allowed"):
		return fail(getter.ErrInvalid, "allow that kind in the [subrepos] section of ~/.hgrc, if you trust the repository")
	case says("HTTP Error 5", "HTTP Error 429", "HTTP Error 408", "timed out", "Connection re", "connection ended", "Remote end closed",
		"stream ended unexpectedly", "incomplete response", "HTTP request error", "Temporary failure"):
		return &getter.TransientError{Err: errors.New(text)}
	case says("no files match"):
		return getter.Errorf(getter.ErrNotFound, "the changeset holds no files")
	case says("not known", "Could not resolve"):
		// Off its network, a machine gets this answer for a host that is there.
		return &getter.TransientError{Err: getter.WithHint(errors.New(text), "check the spelling of the host, and the network or VPN")}
	case says("HTTP Error 410"):
		return fail(getter.ErrNotFound, "check the address with `hg identify URL`")
	case says("not found", "HTTP Error 404", "no Mercurial repository", "not appear to be an hg repository"):
		return fault.MaybeHidden(fail(getter.ErrNotFound, "check the address with `hg identify URL`; servers also answer so to a login without access"))
	}
	return errors.New(text)
}
