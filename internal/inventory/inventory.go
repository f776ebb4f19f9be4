// Package inventory reads manifests, Terraform roots, Terragrunt units and stacks alike, and
// lists every call in them at any depth.
//
// It uses the walks that install them, in one run. It places nothing, and with a warm cache
// and complete lock files it makes no request.
package inventory

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/modfetch/modfetch"
	"github.com/modfetch/modfetch/internal/batch"
	"github.com/modfetch/modfetch/internal/hidden"
	"github.com/modfetch/modfetch/internal/survey"
	"github.com/modfetch/modfetch/internal/workdir"
	"github.com/modfetch/modfetch/terraform"
	"github.com/modfetch/modfetch/terragrunt"
)

type (
	// A Dir is one manifest, root, unit or stack.
	Dir = survey.Dir
	// A Call is one block that names a source.
	Call = survey.Call
)

// Dirs are the directories to read. One may be in several lists, but in each only once.
type Dirs struct {
	Manifests, Roots []string
	// Units has stacks too.
	Units []string
}

// Options say how directories are read.
type Options struct {
	// Terraform has the tool and the variables. With its Providers, each directory's
	// .terraform.lock.hcl is read too.
	Terraform terraform.Options
	// CachedOnly contacts no origin. A package that the cache lacks is then no failure: its
	// call is Unread, and has its lock entry if there is one. The client's mirrors are still read.
	CachedOnly bool
}

// Take returns what the directories hold, in the order of their paths. Each unit that a
// stack generates is a directory too.
//
// An error means that the options were bad. Other failures are in the directories and their calls.
func Take(ctx context.Context, client *modfetch.Client, options Options, dirs Dirs) ([]*Dir, error) {
	if options.CachedOnly {
		client = client.WithOffline(true)
	}
	found, err := read(ctx, client, options.Terraform, dirs, &survey.Survey{Providers: options.Terraform.Providers})
	for _, dir := range found {
		for _, call := range dir.Calls {
			if options.CachedOnly && errors.Is(call.Err, modfetch.ErrOffline) {
				call.Unread, call.Err = true, nil
			}
		}
	}
	return found, err
}

func read(ctx context.Context, client *modfetch.Client, options terraform.Options, dirs Dirs, s *survey.Survey) ([]*Dir, error) {
	run, err := client.Begin(ctx)
	if err != nil {
		return nil, err
	}
	defer run.Close()
	manifests := batch.Map(dirs.Manifests, openManifest)
	if s.ToLock {
		checkManifests(client, manifests)
	}
	readManifests(ctx, run, options, manifests, s)

	hidden.Set(&options, &workdir.Batch{Run: run, Survey: s})
	// Given no directory, either function would use the working directory.
	if len(dirs.Roots) > 0 {
		if _, err := terraform.Requests(ctx, client, options, dirs.Roots...); err != nil {
			return nil, err
		}
	}
	if len(dirs.Units) > 0 {
		if _, err := terragrunt.Requests(ctx, client, terragrunt.Options(options), dirs.Units...); err != nil {
			return nil, err
		}
	}
	slices.SortStableFunc(s.Dirs, func(a, b *Dir) int { return cmp.Compare(a.Path, b.Path) })
	return s.Dirs, nil
}

// Failures returns a result for each of a directory's calls that failed.
func Failures(dir *Dir) (results []modfetch.Result) {
	for _, call := range dir.Calls {
		if call.Err != nil {
			results = append(results, modfetch.Result{Name: call.Key, Source: call.Source, Warnings: call.Warnings, Err: call.Err})
		}
	}
	return results
}
