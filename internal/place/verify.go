package place

import (
	"context"
	"errors"

	"github.com/modfetch/modfetch/dedup"
	"github.com/modfetch/modfetch/getter"
	"github.com/modfetch/modfetch/hint"
	"github.com/modfetch/modfetch/internal/plan"
	"github.com/modfetch/modfetch/lock"
)

// A Verdict says whether a task's destination holds what its lock entry pins.
type Verdict struct {
	Task   plan.Task
	Entry  lock.Entry
	Shared bool
	Err    error
}

// Verify reads the tasks' destinations. It makes no request and writes nothing.
func Verify(ctx context.Context, store *dedup.Store, tasks []plan.Task) []Verdict {
	verdicts := make([]Verdict, len(tasks))
	var locked []*Verdict
	var verifications []*dedup.Verification
	for i, task := range tasks {
		verdict := &verdicts[i]
		verdict.Task, verdict.Err = task, task.Err
		if verdict.Err == nil {
			verdict.Entry, verdict.Err = task.ExactEntry()
		}
		if verdict.Err == nil {
			request := task.Request
			downloaded := request.Downloaded || request.Package && !dedup.Placed(request.Dest)
			verification := &dedup.Verification{Dest: request.Dest, Digest: verdict.Entry.Digest, Downloaded: downloaded, Keep: request.Keep}
			verification.Owner, _ = ownerOf(task)
			verifications = append(verifications, verification)
			locked = append(locked, verdict)
		}
	}
	store.VerifyAll(ctx, verifications...)
	for i, verification := range verifications {
		locked[i].Shared, locked[i].Err = verification.Shared, explainDrift(verification.Dest, verification.Err)
	}
	return verdicts
}

func explainDrift(dest string, err error) error {
	drift, ok := errors.AsType[*dedup.Drift](err)
	if !ok {
		return err
	}
	err = getter.Errorf(getter.ErrIntegrity, "%s is not what the lock pins: %w", dest, drift)
	if drift.Absent {
		return hint.With(err, "install it")
	}
	return hint.With(err, "installing it again restores it; add {} to discard edits", hint.Force)
}
