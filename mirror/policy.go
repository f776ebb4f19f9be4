package mirror

import (
	"errors"
	"fmt"
	"path/filepath"

	"github.com/modfetch/modfetch"
	"github.com/modfetch/modfetch/getter"
	"github.com/modfetch/modfetch/internal/batch"
	"github.com/modfetch/modfetch/internal/plan"
	"github.com/modfetch/modfetch/internal/policy"
	"github.com/modfetch/modfetch/internal/remote"
	"github.com/modfetch/modfetch/lock"
)

// checkPolicy judges every entry, and not only those that the mirror lacks.
func checkPolicy(client *modfetch.Client, pins []pinned) error {
	var violations []error
	for i, result := range client.Check(batch.Map(pins, func(p pinned) modfetch.Request { return p.request })...) {
		switch {
		case errors.Is(result.Err, policy.ErrUnusable):
			return result.Err
		case errors.Is(result.Err, getter.ErrPolicy):
			violations = append(violations, fmt.Errorf("%s: %w", filepath.Join(pins[i].request.Dir, lock.FileName), result.Err))
		}
	}
	return errors.Join(violations...)
}

func policyOf(session remote.Session, request modfetch.Request) (*policy.Rules, error) {
	return session.Policies.For(plan.Parse(plan.Request(request)).Request.Dir)
}
