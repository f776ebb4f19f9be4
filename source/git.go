package source

import (
	"fmt"
	"slices"
	"strings"

	"github.com/modfetch/modfetch/hint"
)

// UsesRemoteHelper reports whether s is a git source that names a remote helper,
// as git::codecommit://repo does. A helper is a program on this machine, so only
// an address that the user wrote may name one.
func (s Source) UsesRemoteHelper() bool { return s.form == formHelper }

// GitSpellings returns the repository of a remote git source as it was written:
// with its login, port, letter case and final slash, on which the user's git and
// ssh settings may depend. It may hold secrets. It is nil for other sources.
//
// The first spelling is the one that Terraform and go-getter give to git. If they
// rewrite the address, as they do the scp style, the user's own text follows.
func (s Source) GitSpellings() []string {
	if s.getter != "git" || s.IsLocal() {
		return nil
	}
	return slices.Compact([]string{s.expanded.reveal(), s.written.reveal()})
}

// cutHelper splits "codecommit::rest" as git does. The name is empty if location
// has another shape.
func cutHelper(location string) (name, rest string) {
	name, rest, ok := strings.Cut(location, "::")
	if !ok || !consistsOf(name, "+-.") {
		return "", location
	}
	return name, rest
}

// namesHelper reports whether git needs a remote helper for location.
func namesHelper(location string) bool {
	if name, _ := cutHelper(location); name != "" {
		return true
	}
	switch scheme, _ := cutScheme(location); scheme {
	case "", "file", "git", "ssh", "git+ssh", "ssh+git", "http", "https":
		return false
	}
	return true
}

// parseHelper reads NAME::ADDRESS or NAME://ADDRESS. Only the helper knows what
// the address means, so all of it is kept: in codecommit://PROFILE@REPOSITORY,
// both the profile and the letter case choose the repository.
func parseHelper(location string) (Source, error) {
	// One helper may wrap the address of another.
	var names []string
	name, inner := cutHelper(location)
	for ; name != ""; name, inner = cutHelper(inner) {
		names = append(names, strings.ToLower(name))
	}
	scheme, rest := cutScheme(inner)
	names = append(names, scheme)
	for _, name := range []string{"ext", "fd"} {
		if slices.Contains(names, name) {
			return Source{}, invalid(fmt.Sprintf("the transport %q is never allowed, since it gives an address control of this machine", name),
				"use https, ssh or an installed remote helper")
		}
	}

	authority, _, _ := strings.Cut(rest, "/")
	hasPassword := strings.Contains(rest[:max(strings.LastIndex(rest, "@"), 0)], ":")
	mayHaveToken := strings.Contains(scheme, "http") && strings.Contains(authority, "@")
	repository := strings.TrimRight(location, "/")
	switch {
	case hasPassword || mayHaveToken:
		return Source{}, invalid("the address of a remote helper cannot hold a password or token, since git puts it on a command line",
			"leave the login out, and give it to the helper through its own settings or a credential helper")
	case strings.HasSuffix(repository, ":"):
		return Source{}, invalid("the address names no repository", "")
	case strings.HasPrefix(location, "-") || strings.Contains(location, "::-"):
		return Source{}, invalid(`the address of a remote helper cannot begin with "-"`, "")
	}
	s := Source{getter: "git", form: formHelper, path: repository, expanded: hide(location), written: hide(location)}
	_, s.fragment, _ = strings.Cut(location, "#") // It is refused later, as in any git address.
	return s, nil
}

// sshPortHint returns the next step for an ssh:// URL whose port is not a number. If it
// has the colon of the scp style, as ssh://git@host:org/repo does, that is the corrected
// address.
func sshPortHint(address string) hint.Hint {
	general := hint.Hint{Text: `an ssh:// URL has "/" after the host: write ssh://git@host/org/repo.git, or git@host:org/repo.git`}
	forced, location := cutGetter(strings.TrimSpace(address))
	scheme, rest := cutScheme(location)
	authority, _, _ := strings.Cut(rest, "/")
	colon := strings.LastIndex(authority, ":")
	// Before an "@", the colon may start a password, which must not be printed.
	if !isSSH(scheme) || colon < 0 || strings.Contains(rest[colon:], "@") {
		return general
	}
	if forced != "" {
		forced += "::"
	}
	corrected, err := parse(forced + scheme + "://" + rest[:colon] + "/" + rest[colon+1:])
	if err != nil {
		return general
	}
	return hint.Hint{Text: `an ssh:// URL has "/" after the host, not ":"; try`, Address: corrected.String()}
}
