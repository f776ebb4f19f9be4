package output

import (
	"errors"
	"slices"

	"github.com/modfetch/modfetch"
	"github.com/modfetch/modfetch/dedup"
	"github.com/modfetch/modfetch/getter"
)

// The exit codes. A signal gives 128 and its number, as in a shell.
const (
	ExitOK        = 0
	ExitFailed    = 1 // a source could not be fetched or placed
	ExitUsage     = 2 // the command line, an address or a file is wrong as written
	ExitIntegrity = 3 // content is not what a lock file or checksum says, or is unsafe
	ExitFrozen    = 4 // --frozen, and the lock file is out of date
	ExitPolicy    = 5 // the policy forbids a source
)

// A Kind classifies a failure for programs.
type Kind string

const (
	kindIntegrity Kind = "integrity"
	kindPolicy    Kind = "policy"
	kindFrozen    Kind = "frozen"
	kindOffline   Kind = "offline"
	kindRefused   Kind = "refused"
	kindLimit     Kind = "limit"
	kindAuth      Kind = "auth"
	kindNotFound  Kind = "not_found"
	kindInvalid   Kind = "invalid"
	kindSkipped   Kind = "skipped"
	kindStopped   Kind = "stopped"
	kindOther     Kind = "other"
)

func kindOf(err error) Kind {
	for _, known := range []struct {
		err  error
		kind Kind
	}{
		// A refusal to overwrite edits may wrap an integrity error, so it comes first.
		{dedup.ErrRefused, kindRefused},
		{dedup.ErrSkipped, kindSkipped},
		{getter.ErrIntegrity, kindIntegrity},
		{getter.ErrPolicy, kindPolicy},
		{modfetch.ErrFrozen, kindFrozen},
		{modfetch.ErrOffline, kindOffline},
		{getter.ErrLimit, kindLimit},
		{getter.ErrAuth, kindAuth},
		{getter.ErrNotFound, kindNotFound},
		{getter.ErrInvalid, kindInvalid},
	} {
		if errors.Is(err, known.err) {
			return known.kind
		}
	}
	return kindOther
}

// A Problem is one failure.
type Problem struct {
	Kind    Kind     `json:"kind"`
	Message string   `json:"message"`
	Hints   []string `json:"hints,omitempty"`
	// Dir is the manifest's directory or the root, where there is one.
	Dir    string `json:"dir,omitempty"`
	Name   string `json:"name,omitempty"`
	Source string `json:"source,omitempty"`
	Dest   string `json:"dest,omitempty"`
	// Calls lead from the root to the block that failed, which is the last.
	Calls []Block `json:"calls,omitempty"`
	// Warnings are those that the source gave before it failed.
	Warnings []string `json:"warnings,omitempty"`
	// Changed, Missing and Extra are the files in which Dest differs.
	Changed []string `json:"changed,omitempty"`
	Missing []string `json:"missing,omitempty"`
	Extra   []string `json:"extra,omitempty"`
	// Rule is the one that a source violates.
	Rule *Rule `json:"rule,omitempty"`

	err error
}

// A Rule is a setting of a policy file.
type Rule struct {
	Name string `json:"name"`
	File string `json:"file"`
	Line int    `json:"line"`
}

// describe returns p with the kind, message, hints and details of err.
func (p Problem) describe(err error) Problem {
	p.Kind, p.Message, p.Hints, p.err = kindOf(err), err.Error(), hintsOf(err), err
	if p.Calls == nil {
		p.Calls = blocksOf(err)
	}
	if violation, ok := errors.AsType[*getter.PolicyError](err); ok {
		p.Rule = &Rule{violation.Rule, violation.File, violation.Line}
	}
	if drift, ok := errors.AsType[*dedup.Drift](err); ok {
		p.Changed, p.Missing, p.Extra = drift.Changed, drift.Missing, drift.Extra
	}
	return p
}

// splitJoined undoes errors.Join, so that each failure is printed with its own
// hints. An error that adds words to several causes is left whole.
func splitJoined(err error) []error {
	if err == nil {
		return nil
	}
	joined, ok := err.(interface{ Unwrap() []error })
	if !ok || errors.Join(joined.Unwrap()...).Error() != err.Error() {
		return []error{err}
	}
	var all []error
	for _, inner := range joined.Unwrap() {
		all = append(all, splitJoined(inner)...)
	}
	return all
}

// sortSkippedLast moves the failures that only follow from others to the end.
func sortSkippedLast(problems []Problem) {
	rank := map[Kind]int{kindSkipped: 1}
	slices.SortStableFunc(problems, func(a, b Problem) int { return rank[a.Kind] - rank[b.Kind] })
}

func (k Kind) exitCode() int {
	switch k {
	case kindIntegrity:
		return ExitIntegrity
	case kindPolicy:
		return ExitPolicy
	case kindFrozen:
		return ExitFrozen
	case kindInvalid:
		return ExitUsage
	default:
		return ExitFailed
	}
}

// worseExitCode returns the exit code for a run that had both failures. A failed
// fetch ranks lowest, because it is the only failure that trying again may fix.
func worseExitCode(a, b int) int {
	if a == ExitIntegrity || b == ExitIntegrity {
		return ExitIntegrity
	}
	return max(a, b)
}
