package resolve

import (
	"context"

	"github.com/modfetch/modfetch/internal/batch"
	"github.com/modfetch/modfetch/internal/kind"
	"github.com/modfetch/modfetch/internal/plan"
)

// CurrentWithRef is [Resolver.Current], and also resolves a second ref in each git repository
// that a task leads to, in the same call of the getter. refFor gets the index of the task and
// the repository, and returns that ref or "". A task without a second ref has a zero target.
func (r *Resolver) CurrentWithRef(ctx context.Context, tasks []plan.Task, refFor func(int, Target) string) (current, second []Target) {
	searches := batch.Map(tasks, func(task plan.Task) search {
		return search{task: task, purpose: ToReport, stopsAtGit: true, target: ownTarget(task)}
	})
	var owners []int
	for i, target := range r.follow(ctx, searches) {
		searches[i].target, searches[i].stopsAtGit = target, false
		if target.Err != nil || !kind.IsGit(target.Package) {
			continue
		}
		if ref := refFor(i, target); ref != "" {
			other := searches[i]
			for _, name := range kind.RevisionParams(target.Package) {
				other.target.Package = other.target.Package.WithParam(name, "")
			}
			other.target.Package, other.target.Version = other.target.Package.WithParam("ref", ref), ""
			searches, owners = append(searches, other), append(owners, i)
		}
	}
	targets := r.follow(ctx, searches)
	second = make([]Target, len(tasks))
	for n, i := range owners {
		second[i] = targets[len(tasks)+n]
	}
	return targets[:len(tasks)], second
}
