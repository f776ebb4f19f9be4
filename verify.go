package modfetch

import (
	"context"
	"errors"

	"github.com/modfetch/modfetch/dedup"
	"github.com/modfetch/modfetch/getter"
)

// Verify compares each destination with the digest that its request's lock has.
// It makes no request and writes nothing. A destination that differs has an error
// that matches [getter.ErrIntegrity] and holds a [*dedup.Drift].
func (c *Client) Verify(ctx context.Context, requests ...Request) []Result {
	tasks := c.plan(requests)
	for _, t := range pendingTasks(tasks) {
		var locked bool
		if t.Entry, locked = t.request.Lock.Find(t.want.lockKey()); !locked {
			t.Err = errNotLocked()
		}
	}
	locked := pendingTasks(tasks)
	verifications := make([]*dedup.Verification, len(locked))
	for i, t := range locked {
		downloaded := t.request.Downloaded || t.request.Package && !dedup.Placed(t.Dest)
		verifications[i] = &dedup.Verification{Dest: t.Dest, Digest: t.Entry.Digest, Downloaded: downloaded}
	}
	c.store.VerifyAll(ctx, verifications...)
	for i, t := range locked {
		t.Shared, t.Err = verifications[i].Shared, explainDrift(t.Dest, verifications[i].Err)
	}
	return resultsOf(tasks)
}

func explainDrift(dest string, err error) error {
	drift, ok := errors.AsType[*dedup.Drift](err)
	if !ok {
		return err
	}
	hint := "sync or tf restores it; add --force to discard edits"
	if drift.Absent {
		hint = "sync or tf places it"
	}
	return getter.WithHint(getter.Errorf(getter.ErrIntegrity, "%s is not what the lock pins: %w", dest, drift), hint)
}
