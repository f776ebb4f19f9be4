package terragrunt

import (
	"context"

	"github.com/modfetch/modfetch/getter"
	"github.com/modfetch/modfetch/internal/workdir"
)

// generate sets the Definitions or the Err of each stack, and returns the units of all of
// them, with their Dir and Stack set. Each must be on the disk, or mounted in the reader.
func (j *job) generate(_ context.Context, stacks []*workdir.Unit) (units []*workdir.Unit) {
	for _, stack := range stacks {
		stack.Err = getter.Errorf(getter.ErrInvalid, "stacks are not supported")
	}
	return nil
}
