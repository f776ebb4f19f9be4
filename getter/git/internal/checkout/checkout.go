// Package checkout plans which files of a commit a job needs, has the missing ones
// fetched, and writes them as git checkout would.
//
// A [Plan] is the entries that one job needs. It has a [Repo] for the source's own
// commit, and one for each submodule. Planning reads only the trees that lead to the
// wanted paths, and never touches the network.
package checkout

import (
	"context"
	"fmt"
	"path"
	"slices"

	"github.com/modfetch/modfetch/getter"
	"github.com/modfetch/modfetch/getter/git/internal/endpoint"
	"github.com/modfetch/modfetch/getter/git/internal/repos"
	"github.com/modfetch/modfetch/internal/policy"
	"github.com/modfetch/modfetch/internal/unpack"
)

// A Job is a getter's job with its address parsed.
type Job struct {
	*getter.Job
	endpoint.Address
}

// WantsAllFiles reports whether the job is for the whole package.
func (j *Job) WantsAllFiles() bool { return j.wantsTop() && !unpack.IsSelective(j.Tree) }

func (j *Job) wantsTop() bool {
	return len(j.Paths) == 0 || slices.ContainsFunc(j.Paths, func(name string) bool { return path.Clean(name) == "." })
}

// Run calls finish with the plan of each job once the cache has all that it needs, and
// sets Err in the jobs that fail. It works in rounds. In each, every job is planned from
// what the cache has, and then each remote is asked once for all that is missing.
func Run(ctx context.Context, session *repos.Session, routes *endpoint.RouteFinder, jobs []*Job, finish func(*Plan) error) {
	for len(jobs) > 0 {
		var unfinished []*Job
		var wants []*repos.Want
		incomplete := map[*Job][]*Repo{}
		for _, job := range jobs {
			plan := newPlan(session, routes, job)
			lacking, err := plan.walk(policy.ForJob(ctx, job.Job))
			if err == nil && len(lacking) == 0 {
				err = finish(plan)
			}
			if len(lacking) > 0 || plan.discardIfDamaged(err) {
				unfinished = append(unfinished, job)
			} else {
				job.Err = err
			}
			incomplete[job] = lacking
			for _, repo := range lacking {
				wants = append(wants, &repo.Want)
			}
		}
		repos.FetchWants(ctx, wants)
		for job, lacking := range incomplete {
			for _, repo := range lacking {
				if job.Err == nil {
					job.Err = InSubmodule(repo.Path(), repo.Err)
				}
			}
		}
		jobs = slices.DeleteFunc(unfinished, func(job *Job) bool { return job.Err != nil })
	}
}

// discardIfDamaged discards the cached repositories that the plan read, if err may
// come from damage in them, and reports whether it did.
func (p *Plan) discardIfDamaged(err error) (discarded bool) {
	for _, repo := range p.Repos {
		discarded = repo.Store.DiscardIfDamaged(err) || discarded
	}
	return discarded
}

// InSubmodule says where err arose, unless path is the top of the package.
func InSubmodule(path string, err error) error {
	if err == nil || path == "" {
		return err
	}
	return fmt.Errorf("submodule %s: %w", path, err)
}
