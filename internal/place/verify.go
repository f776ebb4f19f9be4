package place

import (
	"context"
	"errors"

	"github.com/modfetch/modfetch/dedup"
	"github.com/modfetch/modfetch/getter"
	"github.com/modfetch/modfetch/hint"
	"github.com/modfetch/modfetch/internal/batch"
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
	verdicts := batch.Map(tasks, func(task plan.Task) Verdict {
		if task.Err != nil {
			return Verdict{Task: task, Err: task.Err}
		}
		entry, err := task.ExactEntry()
		return Verdict{Task: task, Entry: entry, Err: err}
	})
	return batch.Update(verdicts, func(v Verdict) bool { return v.Err == nil }, func(locked []Verdict) []Verdict {
		verifications := batch.Map(locked, func(v Verdict) *dedup.Verification {
			request := v.Task.Request
			downloaded := request.Downloaded || request.Package && !dedup.Placed(request.Dest)
			return &dedup.Verification{Dest: request.Dest, Digest: v.Entry.Digest, Downloaded: downloaded}
		})
		store.VerifyAll(ctx, verifications...)
		for i, verification := range verifications {
			locked[i].Shared = verification.Shared
			locked[i].Err = explainDrift(verification.Dest, verification.Err)
		}
		return locked
	})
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
