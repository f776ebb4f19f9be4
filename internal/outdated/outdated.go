// Package outdated compares what lock files pin with what the origins have now.
//
// It asks each remote for one listing, however many calls use it. It downloads no
// package, and a remote that fails stops no other.
package outdated

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/modfetch/modfetch"
	"github.com/modfetch/modfetch/getter"
	"github.com/modfetch/modfetch/internal/gitname"
	"github.com/modfetch/modfetch/internal/inventory"
	"github.com/modfetch/modfetch/internal/kind"
	"github.com/modfetch/modfetch/internal/plan"
	"github.com/modfetch/modfetch/lock"
	"github.com/modfetch/modfetch/source"
)

// A usage is one call of a package.
type usage struct {
	// Dir is the directory whose lock file covers the call.
	Dir     string
	Request modfetch.Request
	// Entry is zero if the call is not locked.
	Entry lock.Entry
	// FromLock says that only the lock file names the source.
	FromLock bool
}

// A Status says how a locked module compares with its origin.
type Status string

// The statuses, worst first. A module has the first that applies.
const (
	TagMoved    Status = "tag_moved"
	TagGone     Status = "tag_gone"
	VersionGone Status = "version_gone"
	BranchGone  Status = "branch_gone"
	BranchMoved Status = "branch_moved"
	Outdated    Status = "outdated"
	// Untagged is a commit that no version points at, so it is neither older nor newer than one.
	Untagged Status = "untagged"
	// Unknown is a module whose remote could not be asked.
	Unknown Status = "unknown"
	// Unchecked is a module that no listing says anything about, such as an archive.
	Unchecked Status = "unchecked"
	Current   Status = "current"
)

func (s Status) rank() int {
	return slices.Index([]Status{TagMoved, TagGone, VersionGone, BranchGone, BranchMoved, Outdated, Untagged, Unknown, Unchecked, Current}, s)
}

// IsAlarming reports whether something that should never change has changed.
func (s Status) IsAlarming() bool { return s.rank() <= VersionGone.rank() }

// IsFinding reports whether the origin is known to differ from the lock.
func (s Status) IsFinding() bool { return s.rank() <= Outdated.rank() }

// A Standing is what a listing says about one locked module.
type Standing struct {
	Status Status
	// Locked is the version, tag or branch in use.
	Locked string
	// Allowed is the newest version that the constraint admits, if there is a constraint.
	Allowed string
	// Newest is the newest of all versions.
	Newest string
	// Ref is the tag or branch that has moved or is gone, and Now is where it points.
	Ref string
	Now getter.Pin
}

// A Module is one module at one pin, with all who use it in the same way.
type Module struct {
	// Address has no secret, and names no revision.
	Address string
	// Constraint is the version constraint, if there is one.
	Constraint string
	Pin        getter.Pin
	Standing
	// Dirs are those of its uses, sorted.
	Dirs []string
}

// A Failure is a remote that could not be asked.
type Failure struct {
	Remote string
	Err    error
}

// A Report has the worst modules first, and the failures in the order of their remotes.
type Report struct {
	Modules  []Module
	Failures []Failure
	// Remotes counts those that were asked.
	Remotes int
	// Unlocked counts the calls that no lock file pins.
	Unlocked int
}

// A call is a usage with its parsed address.
type call struct {
	usage
	source source.Source
}

// Check compares each call of an inventory with its origin. It asks up to jobs remotes at once.
func Check(ctx context.Context, client *modfetch.Client, jobs int, dirs []*inventory.Dir) Report {
	uses, failures := usesIn(ctx, client, dirs)
	report := Report{Failures: failures}
	var calls []call
	for _, use := range uses {
		task := plan.Parse(plan.Request(use.Request))
		if task.Err != nil {
			report.Failures = append(report.Failures, Failure{source.Redact(use.Request.Source), task.Err})
			continue
		}
		calls = append(calls, call{use, task.Source})
		if use.Entry.Digest == "" && !kind.IsLocalFiles(task.Source) {
			report.Unlocked++
		}
	}

	listings := listRemotes(ctx, client, jobs, calls)
	report.Remotes = len(listings)
	for _, key := range slices.Sorted(maps.Keys(listings)) {
		if l := listings[key]; l.err != nil {
			report.Failures = append(report.Failures, Failure{l.remote, l.err})
		}
	}
	report.Modules = modulesOf(calls, listings)
	return report
}

// modulesOf judges each distinct call once, since an estate repeats few of them many times.
func modulesOf(calls []call, listings map[string]*listing) []Module {
	type key struct {
		source, remote, version string
		pin                     getter.Pin
	}
	indexes := map[key]int{}
	var modules []Module
	for _, c := range calls {
		// A full commit id is its own pin, whether it is locked or not.
		if ref := strings.ToLower(c.source.Param("ref")); c.Entry.Pin == "" && kind.HasVersionTags(c.source) && gitname.IsID(ref) {
			c.Entry.Pin = getter.Pin(ref)
		}
		k := key{c.source.WithParam("depth", "").String(), remoteKey(c.source), c.Entry.Version, c.Entry.Pin}
		index, seen := indexes[k]
		if !seen {
			index = len(modules)
			indexes[k] = index
			modules = append(modules, moduleOf(c, listings))
		}
		modules[index].Dirs = append(modules[index].Dirs, c.Dir)
	}
	for i := range modules {
		slices.Sort(modules[i].Dirs)
		modules[i].Dirs = slices.Compact(modules[i].Dirs)
	}
	slices.SortFunc(modules, func(a, b Module) int {
		return cmp.Or(a.Status.rank()-b.Status.rank(), strings.Compare(a.Address, b.Address), strings.Compare(a.Locked, b.Locked),
			strings.Compare(a.Constraint, b.Constraint), cmp.Compare(a.Pin, b.Pin), slices.Compare(a.Dirs, b.Dirs))
	})
	return modules
}

func moduleOf(c call, listings map[string]*listing) Module {
	address := c.source
	for _, name := range kind.RevisionParams(address) {
		address = address.WithParam(name, "")
	}
	module := Module{Address: address.String(), Pin: c.Entry.Pin, Standing: standingOf(c, listings)}
	if kind.HasVersions(c.source) {
		module.Constraint = c.source.Param("version")
	}
	return module
}
