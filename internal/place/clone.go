package place

import (
	"context"
	"os"

	"github.com/modfetch/modfetch/getter"
	"github.com/modfetch/modfetch/hint"
	"github.com/modfetch/modfetch/internal/acquire"
	"github.com/modfetch/modfetch/internal/fault"
	"github.com/modfetch/modfetch/internal/kind"
	"github.com/modfetch/modfetch/internal/plan"
	"github.com/modfetch/modfetch/internal/remote"
	"github.com/modfetch/modfetch/internal/resolve"
	"github.com/modfetch/modfetch/internal/warnkind"
	"github.com/modfetch/modfetch/source"
	"github.com/modfetch/modfetch/warning"
)

// cloneOf returns a function that makes a working copy of s with its history, or nil
// if its source cannot be one.
func (p Placer) cloneOf(s acquire.Snapshot) (clone func(ctx context.Context, dir string) error, warnings []warning.Warning) {
	repository := repositoryOf(s)
	cloner, ok := p.Remotes.Getters[repository.Getter()].(getter.Cloner)
	if !ok {
		return nil, nil
	}
	if repository.Subdir() != "" || s.Task.Wanted.Subdir() != "" || s.Task.Request.Mode == getter.ModeFile {
		return nil, warnkind.One(warning.NotCloned, "a part of a repository cannot be a clone, so its history is not kept")
	}
	if s.Entry.Unpack != "" {
		return nil, warnkind.One(warning.NotCloned, "a repository with options of unpacking cannot be a clone, so its history is not kept")
	}
	return func(ctx context.Context, dir string) error {
		if !p.Remotes.CanReach(repository) {
			return hint.With(getter.Errorf(fault.ErrOffline, "a clone needs its origin, which an offline run does not ask"), "leave out {}", hint.KeepGit)
		}
		defer p.Remotes.Events.Track(repository.Remote(), s.Task.For).Release()
		visit, err := p.Remotes.Visit(repository)
		if err != nil {
			return err
		}
		defer visit.End()
		return visit.Do(s.Task.Policy.Guard(ctx, nil), func(ctx context.Context) error {
			if _, err := visit.TakeTurn(ctx); err != nil {
				return err
			}
			visit.Begin(remote.EventFetch)
			env, err := visit.Env()
			if err != nil {
				return err
			}
			if err := os.RemoveAll(dir); err != nil {
				return err
			}
			env.CloneDest = s.Task.Request.Dest
			if kind.HasVersionTags(s.Task.Source) {
				env.CloneVersion = s.Entry.Version
			}
			return cloner.Clone(ctx, env, repository, s.Entry.Pin, dir)
		})
	}, nil
}

// repositoryOf returns the package that s came from, with any subdirectory that
// redirects have named.
func repositoryOf(s acquire.Snapshot) source.Source {
	if len(s.Target.Redirects) > 0 {
		return s.Target.Location() // Unlike the stored one, it has its secrets.
	}
	if !s.Fallback.IsZero() {
		return s.Fallback
	}
	if stored, ok := resolve.StoredLocation(s.Entry); ok {
		return stored
	}
	return plan.PackageOf(s.Task.Source)
}
