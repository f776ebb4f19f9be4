package terraform

import (
	"github.com/modfetch/modfetch"
	"github.com/modfetch/modfetch/dedup"
	"github.com/modfetch/modfetch/getter"
	"github.com/modfetch/modfetch/lock"
	"github.com/modfetch/modfetch/terraform/internal/address"
)

// A Report tells what became of one root. The root is sound if neither Err nor
// any result's Err is set.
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
	// Removed are the keys of packages that were installed and are called no more.
	Removed []string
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
	// Local marks a call by relative path. It has no package of its own, so the
	// fields from here to Branch are zero.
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

func (r *root) finishReport() Report {
	report := r.report
	report.Tool = r.tool
	report.Calls = describe(r.top)
	report.Err = r.err()
	failed := r.failed()
	for _, n := range r.packages() {
		if failed && r.installing && n.result.Err == nil && n.result.Placed == "" {
			n.result.Err = dedup.ErrSkipped
		}
		report.Results = append(report.Results, n.result)
	}
	return report
}

func describe(parent *node) []Call {
	var calls []Call
	for _, n := range parent.children {
		call := Call{Name: n.call.Name, Key: n.key, Position: n.position(), Source: n.shownSource(), Calls: describe(n)}
		if n.scope != nil {
			call.Dir = n.dir.String()
		}
		if n.request == nil {
			call.Local = n.address.Kind == address.Local && call.Source != ""
		} else {
			entry := n.result.Entry
			call.Constraint, call.Version, call.Pin, call.Digest = n.request.Version, entry.Version, entry.Pin, entry.Digest
			call.Shared, call.Private, call.Branch = n.result.Shared, n.request.Private, entry.Branch
		}
		calls = append(calls, call)
	}
	return calls
}
