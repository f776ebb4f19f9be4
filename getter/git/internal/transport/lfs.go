package transport

import (
	"cmp"
	"context"
	"errors"
	"net/url"
	"slices"
	"strings"

	"golang.org/x/net/http/httpproxy"

	"github.com/modfetch/modfetch/getter"
	"github.com/modfetch/modfetch/getter/git/internal/endpoint"
	"github.com/modfetch/modfetch/getter/git/internal/gate"
	"github.com/modfetch/modfetch/getter/git/internal/gitcmd"
	"github.com/modfetch/modfetch/internal/httpx"
	"github.com/modfetch/modfetch/internal/pace"
	"github.com/modfetch/modfetch/internal/policy"
)

// LFSURLKey is the setting that names the remote's LFS server.
const LFSURLKey = "remote." + RemoteName + ".lfsurl"

// TransferLFS is [Client.Transfer] for git-lfs, which asks host first. git-lfs cannot be kept
// from following redirects, nor made to tell where the content is. So under a policy that
// limits servers, it gets a [gate.Gate] for its proxy.
func (c *Client) TransferLFS(ctx context.Context, host pace.Host, command gitcmd.Command, storage string) error {
	if !policy.LimitsServers(ctx) {
		_, err := c.transferFrom(ctx, host, command, storage, 1)
		return err
	}
	list := gitcmd.Command{GitDir: command.GitDir, Args: []string{"config", "--list", "--includes", "--null"}, Settings: command.Settings}
	out, err := c.Run(ctx, c.withRoute(list))
	if err != nil {
		return err
	}
	var config []gitcmd.Setting
	for entry := range strings.SplitSeq(out, "\x00") {
		config = append(config, gitcmd.ParseSetting(entry))
	}
	known := c.knownServers(config)

	// A violation ends git-lfs at once, so that it neither retries nor prompts.
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	proxy, err := gate.Open(ctx, func(server *url.URL) bool {
		if slices.ContainsFunc(known, func(u *url.URL) bool { return httpx.SameOrigin(u, server) }) {
			return true
		}
		err := policy.CheckURL(policy.AtService(ctx), "the LFS storage or redirect at", server)
		if err != nil {
			stop(err)
		}
		return err == nil
	})
	if err != nil {
		return err
	}
	defer proxy.Close()
	_, err = c.transferFrom(ctx, host, c.throughGate(command, proxy, config), storage, 1)
	if cause := context.Cause(ctx); errors.Is(cause, getter.ErrPolicy) {
		return cause
	}
	return cmp.Or(ctx.Err(), proxy.Explain(err))
}

// knownServers returns where the user's own configuration leads the remote and its LFS
// server. Their addresses have been judged as they are written, or are the user's.
func (c *Client) knownServers(config []gitcmd.Setting) []*url.URL {
	locations := []string{cmp.Or(c.movedTo, c.Route.URL)}
	for _, setting := range config {
		if setting.Key == "lfs.url" || setting.Key == LFSURLKey {
			locations = append(locations, setting.Value)
		}
	}
	var servers []*url.URL
	for _, location := range locations {
		if u, err := url.Parse(endpoint.Rewritten(config, location)); err == nil {
			servers = append(servers, u)
		}
	}
	return servers
}

// throughGate puts the gate in front of each proxy that git-lfs may choose. Settings outrank
// the proxy variables, which stay as they are for ssh and credential helpers.
func (c *Client) throughGate(command gitcmd.Command, proxy *gate.Gate, config []gitcmd.Setting) gitcmd.Command {
	variable := func(name string) string { return cmp.Or(c.Vars().Get(strings.ToUpper(name)), c.Vars().Get(name)) }
	for _, setting := range append([]gitcmd.Setting{gitcmd.Set("http.proxy", "")}, config...) {
		if strings.HasPrefix(setting.Key, "http.") && strings.HasSuffix(setting.Key, ".proxy") {
			own := httpproxy.Config{
				HTTPProxy:  cmp.Or(setting.Value, variable("http_proxy")),
				HTTPSProxy: cmp.Or(setting.Value, variable("https_proxy"), variable("http_proxy")),
				NoProxy:    variable("no_proxy"),
			}
			command.Settings = append(command.Settings, gitcmd.Set(setting.Key, proxy.URLFor(own.ProxyFunc())))
		}
	}
	// git-lfs reads the second, which exempts no host. Most other programs prefer the first.
	command.Env = append(command.Env, "no_proxy="+variable("no_proxy"), "NO_PROXY=,")
	return command
}
