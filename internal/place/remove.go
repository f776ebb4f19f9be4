package place

import (
	"context"

	"github.com/modfetch/modfetch/dedup"
	"github.com/modfetch/modfetch/getter"
	"github.com/modfetch/modfetch/internal/plan"
)

// Remove uninstalls what a request has placed. The request needs no source, and the task
// then has none.
func Remove(ctx context.Context, store *dedup.Store, request plan.Request) (plan.Task, *dedup.Placement) {
	task := plan.Parse(request)
	if request.Source == "" {
		task.Err = nil
	}
	placement := &dedup.Placement{Dest: task.Request.Dest, FollowLink: !request.Package, Force: request.Force, Err: task.Err}
	placement.Owner, placement.GuessedFrom = ownerOf(task)
	if request.Dest == "" {
		placement.Err = getter.Errorf(getter.ErrInvalid, "no destination is given")
	}
	store.Uninstall(ctx, placement)
	return task, placement
}
