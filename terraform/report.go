package terraform

import (
	"errors"

	"github.com/modfetch/modfetch"
	"github.com/modfetch/modfetch/dedup"
	"github.com/modfetch/modfetch/getter"
	"github.com/modfetch/modfetch/internal/address"
	"github.com/modfetch/modfetch/lock"
)

// A Report tells what became of one root. The root succeeded if neither Err nor
// the Err of any result or provider is set.
type Report struct {
	// Dir is the root, as it was named.
	Dir string
	// Tool is empty if nothing told which tool the root is for.
	Tool Tool
	// Calls are the root's own, by name, followed by those of its tests. After a
	// failure they are as much of the tree as was read.
	Calls []Call
	// Results has one result for each call of a package, named by its key, in the
	// order of the tree. A root is placed whole or not at all: if one call fails,
	// the error of the others matches [dedup.ErrSkipped].
	Results []modfetch.Result
	// Removed are the keys of packages that were installed and are no longer used.
	Removed []string
	// Providers has one for each provider of .terraform.lock.hcl, if they were looked at.
	// One that fails leaves the modules and the other providers in place. One for which the
	// file has no hash is left out with a warning, unless the client is frozen.
	Providers []Provider
	// RemovedProviders were installed and are no longer locked. Each is ADDRESS VERSION.
	RemovedProviders []string
	// Changes are those that were made to the lock file.
	Changes     []lock.Change
	LockWritten bool
	// Warnings are about the root as a whole, apart from any in Results.
	Warnings []string
	// Err is a failure of the root as a whole, apart from any in Results. Files
	// in it are named from Dir.
	Err error
}

// A Call is a module block, with all that it leads to. It holds no secret.
type Call struct {
	// Name is the block's label, and Key joins the names from the root with dots.
	// For a test's call both are "test.DIR.FILE.RUN".
	Name, Key string
	// Position is the block's FILE:LINE, from the root.
	Position string
	// Source is the address, or "" if it could not be evaluated.
	Source string
	// Dir is the module's directory, as modules.json has it, or "" if the call
	// failed.
	Dir string
	// Local marks a call by relative path, or one that is a link to a directory. It
	// has no package of its own, so the fields from here to Branch are zero.
	Local bool

	// Constraint is the version argument, and Version what a registry chose.
	Constraint, Version string
	Pin                 getter.Pin
	Digest              dedup.Digest
	// Shared marks a package whose unused parts are links into a copy that others
	// may use too.
	Shared bool
	// Private marks a package that has a writable copy of its own.
	Private bool
	// Branch is the branch that the address floats on, if any, or "HEAD" for the
	// default one.
	Branch string

	Calls []Call
}

// reports ends the run.
func (w *walker) reports() []Report {
	reports := make([]Report, len(w.roots))
	for i, r := range w.roots {
		report := r.report
		report.Tool, report.Calls, report.Err = r.tool, r.describeUnit(describe(r.top)), r.err()
		wasSkipped := w.purpose == toInstall && r.failed()
		for _, definition := range r.definitions() {
			report.Results = append(report.Results, definition.Result)
		}
		for _, c := range r.pinnedCalls() {
			result := c.result
			switch {
			case result.Err == nil && result.Placed == "" && wasSkipped:
				result.Err = dedup.ErrSkipped
			case result.Err != nil && !errors.Is(result.Err, dedup.ErrSkipped):
				result.Err = c.wrap(result.Err)
			}
			report.Results = append(report.Results, result)
		}
		reports[i] = report
	}
	return reports
}

func describe(parent *moduleCall) []Call {
	var calls []Call
	for _, c := range parent.children {
		call := Call{Name: c.block.Name, Key: c.key, Position: c.position(), Source: c.shownAddress(), Calls: describe(c)}
		if c.scope != nil {
			call.Dir = c.dir.String()
		}
		if c.request == nil {
			call.Local = c.link != nil || c.address.Kind == address.Local && call.Source != ""
		} else {
			c.describePackage(&call)
		}
		calls = append(calls, call)
	}
	return calls
}

func (c *moduleCall) describePackage(call *Call) {
	entry := c.result.Entry
	call.Constraint, call.Version, call.Pin, call.Digest = c.request.Version, entry.Version, entry.Pin, entry.Digest
	call.Shared, call.Private, call.Branch = c.result.Shared, c.request.Private, entry.Branch
}
