package terraform

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/modfetch/modfetch/internal/tfconfig"
)

// A CallError is a failure of one module call. [errors.As] finds it in a
// report's Err, and in the Err of each result that failed by itself.
type CallError struct {
	// Chain is the calls that lead from the root to the one that failed, which is
	// the last. Only their Name, Key and Position are set. In a Terragrunt unit the
	// first stands for the unit's source, and has no Name.
	Chain []Call
	// Err is the cause.
	Err error

	// inModule says that Err names a place in the called module's own files.
	inModule bool
}

// Error gives the call's place and the cause, and then a line for each caller.
func (e *CallError) Error() string {
	var text strings.Builder
	headline, callers := e.split()
	text.WriteString(headline)
	for _, caller := range slices.Backward(callers) {
		fmt.Fprintf(&text, "\ncalled from %s", caller.place())
	}
	return text.String()
}

func (e *CallError) Unwrap() error { return e.Err }

// split returns what went wrong where, and the calls that led to that place.
func (e *CallError) split() (headline string, callers []Call) {
	if e.inModule || len(e.Chain) == 0 {
		return e.Err.Error(), e.Chain
	}
	last := len(e.Chain) - 1
	return fmt.Sprintf("%s: %v", e.Chain[last].place(), e.Err), e.Chain[:last]
}

func (c Call) place() string {
	if c.Name == "" {
		return c.Position + ": the unit's source"
	}
	return fmt.Sprintf("%s: module %q", c.Position, c.Name)
}

// headlineOf is err's text without the callers. One mistake in a module has the
// same headline, however many calls lead to it.
func headlineOf(err error) string {
	if failure, ok := errors.AsType[*CallError](err); ok {
		headline, _ := failure.split()
		return headline
	}
	return err.Error()
}

// wrap adds the call, and those that lead to it, to an error about it.
func (c *moduleCall) wrap(err error) *CallError {
	_, inModule := err.(*tfconfig.Error) //nolint:errorlint // Only a mistake in c's own module is not wrapped yet.
	failure := &CallError{Err: tfconfig.Within(c.dir, err), inModule: inModule}
	step := c
	for ; step.parent != nil; step = step.parent {
		failure.Chain = append(failure.Chain, Call{Name: step.block.Name, Key: step.key, Position: step.position()})
	}
	if step.origin != nil {
		failure.Chain = append(failure.Chain, *step.origin)
	}
	slices.Reverse(failure.Chain)
	return failure
}

// failCall is fail for a problem of one call.
func (r *root) failCall(c *moduleCall, err error) {
	if err != nil {
		r.fail(c.wrap(err))
	}
}
