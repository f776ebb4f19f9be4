package main

import (
	"context"

	"github.com/modfetch/modfetch/internal/provider"
	"github.com/modfetch/modfetch/lock"
)

func (a *app) cacheDir(context.Context, []string) error {
	client, err := a.client()
	if err != nil {
		return err
	}
	a.report.CacheDir = client.CacheDir()
	return nil
}

func (a *app) cacheList(ctx context.Context, _ []string) error {
	client, err := a.client()
	if err != nil {
		return err
	}
	items, err := client.ListCache(ctx)
	if err != nil {
		return err
	}
	a.report.ListCache(items)
	return nil
}

func (a *app) cacheKey(ctx context.Context, operands []string) error {
	pinned, err := a.pinned(ctx, operands)
	if err != nil {
		return err
	}
	var providers []provider.Locked
	for _, dir := range pinned.dirs {
		providers = append(providers, pinned.providers[dir]...)
	}
	a.report.CacheKey = provider.CacheKey(lock.CacheKey(pinned.modules...), providers)
	return nil
}

func (a *app) cacheVerify(ctx context.Context, _ []string) error {
	client, err := a.client()
	if err != nil {
		return err
	}
	items, err := client.VerifyCache(ctx)
	a.report.VerifyCache(items)
	return err
}

func (a *app) cachePrune(ctx context.Context, operands []string) error {
	options := a.flags.prune
	switch {
	case a.flags.keepLocked:
		pinned, err := a.pinned(ctx, operands)
		if err != nil {
			return err
		}
		options.Keep = pinned.modules
		if options.KeepProviders, err = a.providersToKeep(ctx, pinned); err != nil {
			return err
		}
	case len(operands) > 0 || a.flags.recursive:
		return a.usageError("directories and --recursive go with --keep-locked")
	case options.OlderThan == 0 && options.MaxSize == 0:
		return a.usageError("say what to remove, with --older-than, --max-size or --keep-locked")
	}
	client, err := a.client()
	if err != nil {
		return err
	}
	items, err := client.PruneCache(ctx, options)
	a.report.PruneCache(items, options.DryRun)
	return err
}
