package main

import (
	"cmp"

	"github.com/hashicorp/go-hclog"

	"github.com/modfetch/modfetch"
	"github.com/modfetch/modfetch/getter"
	"github.com/modfetch/modfetch/getter/file"
	"github.com/modfetch/modfetch/getter/gcs"
	"github.com/modfetch/modfetch/getter/git"
	"github.com/modfetch/modfetch/getter/hg"
	"github.com/modfetch/modfetch/getter/http"
	"github.com/modfetch/modfetch/getter/oci"
	"github.com/modfetch/modfetch/getter/registry"
	"github.com/modfetch/modfetch/getter/s3"
	"github.com/modfetch/modfetch/mirror"
	gcsmirror "github.com/modfetch/modfetch/mirror/gcs"
	s3mirror "github.com/modfetch/modfetch/mirror/s3"
)

// clientOptions has every getter, and all that the flags ask but mirrors.
func (a *app) clientOptions() modfetch.Options {
	options := a.flags.client
	options.Getters = map[string]getter.Getter{
		"file":     file.New(),
		"gcs":      gcs.New(gcs.Options{}),
		"git":      git.New(git.Options{BeforePrompt: a.console.YieldTerminal}),
		"hg":       hg.New(),
		"http":     http.New(http.Options{}),
		"oci":      oci.New(oci.Options{}),
		"registry": registry.New(registry.Options{}),
		"s3":       s3.New(),
	}
	options.Policy = &modfetch.Policy{Files: a.flags.policies}
	options.Logger, options.OnEvent = a.logger(), a.console.Event
	return options
}

// client returns a client as the flags ask. It reads no file but a policy that they name.
func (a *app) client() (*modfetch.Client, error) {
	options := a.clientOptions()
	for _, address := range a.flags.mirrors {
		m, err := a.openMirror(address)
		if err != nil {
			return nil, err
		}
		options.Mirrors = append(options.Mirrors, m)
	}
	return modfetch.New(options)
}

// offlineClient returns a client that has only the cache, what is installed, and these mirrors.
func (a *app) offlineClient(mirrors ...string) (*modfetch.Client, error) {
	offline := *a
	offline.flags.client.Offline, offline.flags.mirrors = true, mirrors
	offline.flags.client.CacheMaxSize = 0 // Its runs only read, and must not evict what the command needs.
	return offline.client()
}

// openMirror returns a mirror that stays open until the process ends.
func (a *app) openMirror(address string) (*mirror.Mirror, error) {
	return mirror.Open(address, mirror.Options{
		Stores:       map[string]mirror.Opener{"gcs": gcsmirror.Open, "s3": s3mirror.Open},
		Git:          a.flags.git,
		Limits:       a.flags.client.Limits,
		Jobs:         a.flags.client.Jobs,
		Attempts:     a.flags.client.Attempts,
		RetryTimeout: a.flags.client.RetryTimeout,
		StallTimeout: a.flags.client.StallTimeout,
		Insecure:     a.flags.client.Insecure,
		Logger:       a.logger(),
	})
}

func (a *app) logger() hclog.Logger {
	return hclog.New(&hclog.LoggerOptions{
		Level:  hclog.LevelFromString(cmp.Or(a.flags.logLevel, "warn")),
		Output: a.console,
	})
}
