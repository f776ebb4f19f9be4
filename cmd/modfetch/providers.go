package main

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"

	"github.com/modfetch/modfetch"
	"github.com/modfetch/modfetch/internal/batch"
	"github.com/modfetch/modfetch/internal/provider"
	"github.com/modfetch/modfetch/lock"
	"github.com/modfetch/modfetch/terragrunt"
)

// dirsWithAnyLock finds the directories that have a lock file of modfetch's, and those that
// have one of providers and are wanted.
func dirsWithAnyLock(isWanted func(dir string) bool) search {
	return dirsWith(func(dir string) bool { return !lacks(dir, lock.FileName) || isWanted(dir) }, lock.FileName, provider.LockName)
}

// pinned is all that the lock files of some directories pin.
type pinned struct {
	// dirs has those too that lock only providers.
	dirs    []string
	modules []*lock.File
	// providers are those of the directories' own lock files, by directory.
	providers map[string][]provider.Locked
}

func (a *app) pinned(ctx context.Context, operands []string) (pinned, error) {
	dirs, err := a.dirs(operands, dirsWithAnyLock(func(string) bool { return true }))
	if err != nil {
		return pinned{}, err
	}
	p := pinned{dirs: slices.Clone(dirs), providers: map[string][]provider.Locked{}}
	for _, dir := range dirs {
		p.providers[dir] = a.providersIn(dir)
	}
	if a.flags.recursive { // A search may find roots in which modfetch is not used.
		dirs = slices.DeleteFunc(dirs, func(dir string) bool { return lacks(dir, lock.FileName) })
	}
	p.modules, err = a.locksIn(ctx, dirs)
	return p, err
}

// providersIn returns what the lock file of providers in dir names, if there is one.
func (a *app) providersIn(dir string) []provider.Locked {
	locks, err := provider.ReadLock(dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		a.warnOfUnreadProviders(dir, err)
	}
	return locks
}

// warnOfUnreadProviders is no error, since those who install no providers must not fail on them.
func (a *app) warnOfUnreadProviders(dir string, err error) {
	a.report.Warn(fmt.Sprintf("the providers of %s are left out: %v", dir, err))
}

// providersToKeep adds the providers whose lock files come from a unit's source or from a stack.
// A cache key cannot have those: it must be the same before anything is fetched, and after.
func (a *app) providersToKeep(ctx context.Context, p pinned) (keep []modfetch.LockedProvider, err error) {
	add := func(dir string, locks []provider.Locked) {
		for _, locked := range locks {
			keep = append(keep, modfetch.LockedProvider{Root: dir, Address: locked.Address(), Version: locked.Version})
		}
	}
	for dir, locks := range p.providers {
		add(dir, locks)
	}
	// These count even if their stack cannot be read now.
	for _, dir := range generatedUnits(p.dirs) {
		add(dir, a.providersIn(dir))
	}
	client, err := a.offlineClient()
	if err != nil {
		return nil, err
	}
	for dir, text := range a.shippedProviderLocks(ctx, client, p.dirs) {
		locks, err := provider.ParseLock(text)
		if err != nil && lacks(dir, provider.LockName) { // A file on the disk has had its warning.
			a.warnOfUnreadProviders(dir, err)
		}
		add(dir, locks)
	}
	return keep, ctx.Err()
}

// shippedProviderLocks returns the text of the lock file of providers, by directory, for the
// units that may get one from their source or from a stack. It is nil for one that gets none.
func (a *app) shippedProviderLocks(ctx context.Context, client *modfetch.Client, dirs []string) map[string][]byte {
	toRead := batch.Filter(dirs, func(dir string) bool {
		return !lacks(dir, stackFile) || isTerragrunt(dir) && lacks(dir, provider.LockName)
	})
	if len(toRead) == 0 {
		return nil
	}
	locks, err := terragrunt.ProviderLocks(ctx, client, terragrunt.Options(a.terraformOptions()), toRead...)
	if err != nil {
		a.report.Warn("the providers of some units may be left out: " + err.Error())
	}
	return locks
}
