package hg

import (
	"errors"
	"regexp"
	"slices"
	"strings"

	"github.com/modfetch/modfetch/getter"
	"github.com/modfetch/modfetch/hint"
	"github.com/modfetch/modfetch/internal/fault"
	"github.com/modfetch/modfetch/internal/pace"
)

var (
	errUnknownRevision = errors.New("unknown revision")
	errSubreposRefused = errors.New("subrepositories are refused")
)

// isRefusedHandshake reports whether sshd has hung up before the login, as it does past its
// MaxStartups. A jump host that cannot reach the server hangs up too, but says so.
func isRefusedHandshake(text string) bool {
	hungUp := regexp.MustCompile(`_exchange_identification: (read: )?Connection|Connection (closed|reset) by \S+ port`)
	return hungUp.MatchString(text) && !strings.Contains(text, "forwarding failed") && !strings.Contains(text, "ssh: ")
}

// classify turns the output of a failed command into an error with a kind and a hint.
func classify(output string) error {
	var lines []string
	for line := range strings.Lines(output) {
		line = strings.TrimSpace(line)
		if line != "" {
			lines = append(lines, strings.TrimPrefix(line, "abort: "))
		}
	}
	text := "hg: " + strings.Join(lines[max(0, len(lines)-5):], "; ")
	mentions := func(phrases ...string) bool {
		return slices.ContainsFunc(phrases, func(phrase string) bool { return strings.Contains(text, phrase) })
	}
	fail := func(kind error, advice string) error { return hint.With(getter.Errorf(kind, "%s", text), advice) }
	switch {
	case mentions(refusedSubrepo):
		return getter.Errorf(getter.ErrIntegrity, "a subrepository of this remote repository names a path on this machine")
	case mentions("unknown revision", "filtered revision", "hidden revision", "empty revision set"):
		return getter.WithHint(getter.Errorf(getter.ErrNotFound, "%w", getter.Errorf(errUnknownRevision, "%s", text)),
			"rev takes a branch, tag, bookmark or changeset id")
	case mentions("parse error", "ambiguous identifier", "ambiguous revision"):
		return fail(getter.ErrInvalid, "rev takes a branch, tag, bookmark or changeset id")
	case mentions("authorization required", "authorization failed", "HTTP Error 401", "HTTP Error 403"):
		return fail(getter.ErrAuth, "give a user name and a password, in the address or in the [auth] section of ~/.hgrc")
	case mentions("Permission denied (", "Host key verification failed"):
		return fail(getter.ErrAuth, "check that ssh logs in to this host without asking anything")
	case mentions("certificate verify failed", "CERTIFICATE_VERIFY_FAILED"):
		return hint.With(errors.New(text), "for a private certificate authority, set web.cacerts in ~/.hgrc; {} turns the check off", hint.Insecure)
	case mentions("subrepos not allowed", "subrepos not enabled"):
		return getter.Errorf(errSubreposRefused, "%w", fail(getter.ErrInvalid, "allow that kind in the [subrepos] section of ~/.hgrc, if you trust the repository"))
	case mentions("HTTP Error 429", "HTTP Error 503"), isRefusedHandshake(text):
		return pace.Throttled(errors.New(text), 0)
	case text == "hg: no suitable response from remote hg":
		return &getter.TransientError{Err: getter.WithHint(errors.New(text),
			"ssh did not say why; the server may be busy or may refuse the key, which shows without -q and LogLevel")}
	case mentions("HTTP Error 5", "HTTP Error 408", "timed out", "Connection re", "connection ended", "Remote end closed",
		"stream ended unexpectedly", "incomplete response", "HTTP request error", "Temporary failure"):
		return &getter.TransientError{Err: errors.New(text)}
	case mentions("no files match"):
		return getter.Errorf(getter.ErrNotFound, "the changeset holds no files")
	case mentions("not known", "Could not resolve"):
		// Off its network, a machine gets this answer for a host that is there.
		return &getter.TransientError{Err: getter.WithHint(errors.New(text), "check the spelling of the host, and the network or VPN")}
	case mentions("HTTP Error 410"):
		return fail(getter.ErrNotFound, "check the address with `hg identify URL`")
	case mentions("not found", "HTTP Error 404", "no Mercurial repository", "not appear to be an hg repository"):
		return fault.MaybeHidden(fail(getter.ErrNotFound, "check the address with `hg identify URL`; servers give the same answer to a login without access"))
	}
	return errors.New(text)
}
