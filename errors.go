package modfetch

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/modfetch/modfetch/internal/fault"
)

// The pipeline's own kinds of failure, for errors.Is. Packages getter and dedup
// have the others.
var (
	// ErrOffline marks a source that neither the cache nor a mirror can supply
	// while [Options.Offline] is set.
	ErrOffline = fault.ErrOffline
	// ErrFrozen marks a lock file that is missing, stale or has unused entries
	// while [Options.Frozen] is set.
	ErrFrozen = fault.ErrFrozen
)

// Failures joins the errors of results, each with its source in front. It returns
// nil if there are none.
func Failures(results []Result) error {
	var errs []error
	for _, result := range results {
		if result.Err != nil {
			errs = append(errs, fmt.Errorf("%s: %w", cmp.Or(result.Source.String(), result.Name, result.Dest), result.Err))
		}
	}
	return errors.Join(errs...)
}
