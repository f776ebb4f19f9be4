package terraform

import (
	"context"
	"fmt"
	"slices"

	"github.com/modfetch/modfetch"
	"github.com/modfetch/modfetch/internal/cliconfig"
	"github.com/modfetch/modfetch/internal/initargs"
	"github.com/modfetch/modfetch/internal/provider"
)

// pluginDirFlag makes init read a root's providers, and ask nobody else.
const pluginDirFlag = "-plugin-dir=" + provider.PluginsDir

// warnOfSettings says what would keep init from using the installed providers. Roots share
// their settings, so each warning goes only to the first that it is true for.
func (p *providerRun) warnOfSettings(ctx context.Context) {
	given := map[string]bool{}
	for _, r := range p.roots {
		config, err := p.fetcher.Config(ctx, cliconfig.Tool(r.tool))
		if err != nil { // The providers have failed with it.
			continue
		}
		for _, placement := range r.placements {
			if placement.Placed == "" {
				continue
			}
			warnings := []string{installationWarning(config, placement.Request)}
			if placement.From == modfetch.FromOrigin && len(config.Problems) > 0 { // It may have named a mirror.
				warnings = append(warnings, config.Problems[0].Error()+"; providers were fetched without it")
			}
			for _, warning := range warnings {
				if warning != "" && !given[warning] {
					given[warning] = true
					r.warnf("%s", warning)
				}
			}
		}
	}
}

func installationWarning(config *cliconfig.Config, request provider.Request) string {
	flags, _ := initargs.Find("plugin-dir") // init reports arguments that cannot be read.
	switch {
	case slices.ContainsFunc(flags, func(flag initargs.Flag) bool { return request.IsPluginsDir(flag.Value) }):
		return ""
	case len(flags) > 0:
		return "init will ignore " + provider.PluginsDir + ", because of the -plugin-dir in TF_CLI_ARGS or TF_CLI_ARGS_init; add " + pluginDirFlag
	case config.Installation == nil:
		return ""
	}
	methods := request.Methods(config)
	isOurs := func(m cliconfig.Method) bool {
		return m.Kind == cliconfig.FilesystemMirror && request.IsPluginsDir(m.Path)
	}
	isRemote := func(m cliconfig.Method) bool { return m.Kind != cliconfig.FilesystemMirror }
	switch {
	case len(methods) == 0 || !isOurs(methods[0]):
		return fmt.Sprintf("init will ignore %s and ask elsewhere for versions, because %s has a provider_installation block; "+
			"add filesystem_mirror { path = %q } at the top of that block, or run init with %s, which also spares it all requests",
			provider.PluginsDir, config.Installation.File, provider.PluginsDir, pluginDirFlag)
	case slices.ContainsFunc(methods, isRemote):
		return fmt.Sprintf("init will use the installed providers, but still ask the other methods in %s for versions; with %s it makes no request",
			config.Installation.File, pluginDirFlag)
	}
	return ""
}

// warnOfOtherTool is for a lock file that names the default registry of the other tool.
func (r *rootProviders) warnOfOtherTool() {
	writer := providerLockTool(r.ownDir())
	if r.tool == "" || writer == "" || writer == r.tool {
		return
	}
	host, _ := writer.registryHost()
	if slices.ContainsFunc(r.requests, func(request provider.Request) bool { return request.Host == host }) {
		r.warnf("%s names providers of %s, which %s uses only where the configuration names that host; if it does not, run %s and commit the file",
			provider.LockName, host, r.tool, provider.LockCommand(cliconfig.Tool(r.tool), provider.CurrentPlatform()))
	}
}
