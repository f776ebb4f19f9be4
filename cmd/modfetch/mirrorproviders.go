package main

import (
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/modfetch/modfetch"
	"github.com/modfetch/modfetch/internal/batch"
	"github.com/modfetch/modfetch/internal/provider"
	"github.com/modfetch/modfetch/lock"
	"github.com/modfetch/modfetch/manifest"
	"github.com/modfetch/modfetch/mirror"
	"github.com/modfetch/modfetch/terraform"
)

func (s *settings) addPlatform(text string) error {
	if _, err := provider.ParsePlatform(text); err != nil {
		return errors.New("want one OS_ARCH, such as linux_amd64 or darwin_arm64")
	}
	s.platforms = append(s.platforms, text)
	return nil
}

func (a *app) checkPlatforms() error {
	if len(a.flags.platforms) > 0 && !a.flags.terraform.Providers {
		return a.usageError("--platform chooses among providers, so it needs --providers")
	}
	return nil
}

func (a *app) providerOptions() mirror.ProviderOptions {
	options := mirror.ProviderOptions{Platforms: a.flags.platforms}
	if tool := a.flags.terraform.Tool; tool == terraform.Terraform || tool == terraform.OpenTofu {
		options.Tool = string(tool)
	}
	return options
}

// mirroredDirs finds the directories that pin what a mirror is to hold.
func (a *app) mirroredDirs() search {
	return dirsWithAnyLock(func(string) bool { return a.flags.terraform.Providers })
}

// withModules leaves out the directories that count only for their providers: those with no
// configuration, and those that a search has found although modfetch is not used in them.
func (a *app) withModules(ctx context.Context, dirs []string) []string {
	return slices.DeleteFunc(slices.Clone(dirs), func(dir string) bool {
		if !a.flags.terraform.Providers || !lacks(dir, lock.FileName) || lacks(dir, provider.LockName) {
			return false
		}
		if !isConfiguration(dir) && lacks(dir, manifest.FileName) {
			return true
		}
		if a.flags.recursive && len(a.needingLocks(ctx, []string{dir})) > 0 {
			a.report.Warn(dir + " has no " + lock.FileName + ", so its modules are left out; `modfetch tf`, `modfetch tg` or `modfetch sync` writes it")
		}
		return a.flags.recursive
	})
}

// providerRoots returns the roots and units that have, or should have, a lock file of providers.
// The options have those files that come from a unit's source or from a stack.
func (a *app) providerRoots(ctx context.Context, client *modfetch.Client, dirs []string) (mirror.ProviderOptions, []string) {
	options := a.providerOptions()
	options.Locks = a.shippedProviderLocks(ctx, client, dirs)
	roots := batch.Filter(dirs, func(dir string) bool {
		return !lacks(dir, provider.LockName) || isConfiguration(dir) && lacks(dir, stackFile)
	})
	return options, slices.AppendSeq(roots, maps.Keys(options.Locks))
}

// verifyProviders reads units and stacks from the cache and from the mirror at address.
func (a *app) verifyProviders(ctx context.Context, m *mirror.Mirror, address string, dirs []string) (mirror.Report, error) {
	client, err := a.offlineClient(address)
	if err != nil {
		return mirror.Report{}, err
	}
	options, roots := a.providerRoots(ctx, client, dirs)
	return mirror.VerifyProviders(ctx, m, options, roots...)
}

func withProviders(report, providers mirror.Report) mirror.Report {
	report.Providers = providers.Providers
	report.Warnings = append(report.Warnings, providers.Warnings...)
	return report
}
