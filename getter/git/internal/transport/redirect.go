package transport

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/modfetch/modfetch/getter"
	"github.com/modfetch/modfetch/getter/git/internal/gitcmd"
	"github.com/modfetch/modfetch/hint"
	"github.com/modfetch/modfetch/internal/policy"
)

const maxRedirects = 10

// withoutRedirects makes git fail at a redirect, so that the policy can judge it first.
func (c *Client) withoutRedirects(command gitcmd.Command) gitcmd.Command {
	command.Settings = append(command.Settings, gitcmd.Set("http.followRedirects", "false"))
	// A setting for a URL outranks the general one, and the user may have one.
	if url := cmp.Or(c.movedTo, c.URL); strings.HasPrefix(url, "http://") || strings.HasPrefix(url, "https://") {
		command.Settings = append(command.Settings, gitcmd.Set("http."+url+".followRedirects", "false"))
	}
	if i := slices.Index(command.Args, c.Route.URL); i >= 0 && c.movedTo != "" {
		command.Args = slices.Replace(slices.Clone(command.Args), i, i+1, c.movedTo)
	}
	return command
}

// follow has later commands go where a redirect leads, as git would, if the policy allows it.
func (c *Client) follow(ctx context.Context, redirect *gitcmd.RedirectError) error {
	to := *redirect.To
	to.RawQuery, to.ForceQuery, to.Fragment = "", false, ""
	repository, isRepository := strings.CutSuffix(to.String(), "/info/refs")
	if !isRepository || to.Scheme != "http" && to.Scheme != "https" {
		return hint.With(redirect, "the server's redirects lead to no repository; check the address")
	}
	if c.redirects == maxRedirects {
		return getter.Errorf(getter.ErrLimit, "the server redirected more often than the limit of %d times", maxRedirects)
	}
	if err := policy.CheckRepository(ctx, "the redirect to", repository); err != nil {
		return err
	}
	c.movedTo = repository
	c.redirects++
	return nil
}
