package terraform

import (
	"errors"
	"fmt"
	"slices"
	"strings"
)

// A CallError is a failure of one module call. [errors.As] finds it in a
// report's Err, and in the Err of each result that failed by itself.
type CallError struct {
	// Chain is the calls that lead from the root to the one that failed, which is
	// the last. Only their Name, Key and Position are set.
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
		fmt.Fprintf(&text, "\ncalled from %s: module %q", caller.Position, caller.Name)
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
	return fmt.Sprintf("%s: module %q: %v", e.Chain[last].Position, e.Chain[last].Name, e.Err), e.Chain[:last]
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

// blame names the call, and those that lead to it, in an error about it.
func (n *node) blame(err error) *CallError {
	var chain []Call
	for at := n; at.parent != nil; at = at.parent {
		chain = append(chain, Call{Name: at.call.Name, Key: at.key, Position: at.position()})
	}
	slices.Reverse(chain)
	return &CallError{Chain: chain, Err: err}
}
