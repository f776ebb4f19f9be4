package gitcmd

import (
	"net/url"
	"regexp"
)

// A RedirectError is a redirect that git was told not to follow.
type RedirectError struct {
	error
	// To has no login. Its path ends as that of git's request did.
	To *url.URL
}

// redirectIn returns the redirect that a command has failed at, if git has traced the
// headers of its answers. Otherwise it returns nil.
func redirectIn(failure *Error, stderr string) error {
	location := lastHeader(stderr).Get("Location")
	if location == "" {
		return nil
	}
	asked := regexp.MustCompile(`(?m)^fatal: unable to access '(.*)': The requested URL returned error: 30[12378]`).FindStringSubmatch(stderr)
	if asked == nil {
		return nil
	}
	repository, err := url.Parse(asked[1])
	if err != nil {
		return nil
	}
	to, err := repository.JoinPath("info/refs").Parse(location)
	if err != nil {
		return nil
	}
	to.User = nil
	return &RedirectError{failure, to}
}
