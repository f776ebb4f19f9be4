package main

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"

	"github.com/modfetch/modfetch"
	"github.com/modfetch/modfetch/internal/provider"
	"github.com/modfetch/modfetch/lock"
)

// dirsWithAnyLock finds the directories that have a lock file of modfetch's, and those that
// have one of providers and are wanted.
func dirsWithAnyLock(isWanted func(dir string) bool) search {
	return dirsWith(func(dir string) bool { return !lacks(dir, lock.FileName) || isWanted(dir) }, lock.FileName, provider.LockName)
}

// pinned is all that the lock files of some directories pin.
type pinned struct {
	modules   []*lock.File
	providers []provider.Locked
	// uses has the providers again, with their roots.
	uses []modfetch.LockedProvider
}

func (a *app) pinned(ctx context.Context, operands []string) (pinned, error) {
	dirs, err := a.dirs(operands, dirsWithAnyLock(func(string) bool { return true }))
	if err != nil {
		return pinned{}, err
	}
	var p pinned
	for i, dir := range slices.Concat(dirs, generatedUnits(dirs)) {
		locks, err := provider.ReadLock(dir)
		if err != nil && !errors.Is(err, fs.ErrNotExist) { // Those who install no providers must not fail on it.
			a.report.Warn(fmt.Sprintf("the providers of %s are left out: %v", dir, err))
		}
		if i < len(dirs) { // A key must be the same before a stack is generated, and after.
			p.providers = append(p.providers, locks...)
		}
		for _, locked := range locks {
			p.uses = append(p.uses, modfetch.LockedProvider{Root: dir, Address: locked.Address(), Version: locked.Version})
		}
	}
	if a.flags.recursive { // A search may find roots in which modfetch is not used.
		dirs = slices.DeleteFunc(dirs, func(dir string) bool { return lacks(dir, lock.FileName) })
	}
	p.modules, err = a.locksIn(ctx, dirs)
	return p, err
}
