package inventory

import (
	"cmp"
	"errors"
	"maps"
	"slices"

	"github.com/hashicorp/go-version"

	"github.com/modfetch/modfetch/hint"
	"github.com/modfetch/modfetch/internal/pick"
	"github.com/modfetch/modfetch/internal/survey"
	"github.com/modfetch/modfetch/lock"
	"github.com/modfetch/modfetch/source"
)

// A Use is a call, with the directory that it is in.
type Use struct {
	Dir  *Dir
	Call *Call
}

// Chain returns the calls that lead to u, which is the last. In a stack's unit it begins in the stack.
func (u Use) Chain() (chain []Use) {
	if u.Dir.From != nil {
		chain = Use{u.Dir.Stack, u.Dir.From}.Chain()
	}
	for _, call := range u.Call.Chain() {
		chain = append(chain, Use{u.Dir, call})
	}
	return chain
}

func (u Use) isPickedBy(p pick.Pattern) bool {
	switch {
	case u.Dir.Kind == survey.Manifest:
		return p.PicksModule(*u.Call.Request)
	case u.Dir.Kind == survey.Stack && p.String() == "source":
		return true
	case u.Call.Request == nil:
		return p.PicksCall(u.Call.Key, nil)
	}
	request := *u.Call.Request
	request.Subdir = u.Call.Source.Subdir() // That for a unit's source lacks it.
	return p.PicksCall(u.Call.Key, &request)
}

// Uses returns the calls that the patterns pick, or all if there are none.
func Uses(dirs []*Dir, patterns ...pick.Pattern) (uses []Use) {
	for _, dir := range dirs {
		for _, call := range dir.Calls {
			if use := (Use{dir, call}); len(patterns) == 0 || slices.ContainsFunc(patterns, use.isPickedBy) {
				uses = append(uses, use)
			}
		}
	}
	return uses
}

// CheckPatterns fails if a pattern picks no call. It says nothing if a directory
// failed, since the call may be in the part that was not read.
func CheckPatterns(dirs []*Dir, patterns pick.Patterns) (err error) {
	if slices.ContainsFunc(dirs, func(dir *Dir) bool { return dir.Err != nil || len(Failures(dir)) > 0 }) {
		return nil
	}
	for _, p := range patterns {
		if len(Uses(dirs, p)) == 0 {
			err = errors.Join(err, p.ErrUnmatched("there is no module or call named %q"))
		}
	}
	if err == nil {
		return nil
	}
	keys := map[string]bool{}
	for _, use := range Uses(dirs) {
		keys[use.Call.Key] = true
	}
	if len(keys) == 0 {
		return err
	}
	return hint.With(err, "the names are "+pick.ListSome(slices.Sorted(maps.Keys(keys)), 30))
}

// A Module is a source in all the versions that are used.
type Module struct {
	// Source has no ref and no constraint.
	Source   string
	Versions []*Version
}

// A Version is one state of a module.
type Version struct {
	// Name is the version that was chosen, or else the ref. It is empty if there is neither.
	Name string
	// Entry is that of the first use.
	Entry lock.Entry
	Uses  []Use
}

// Modules groups the uses that have a package, in the order of the sources and then of the versions.
func Modules(uses []Use) []Module {
	type versionKey struct{ module, name, pin string }
	byKey := map[versionKey]*Version{}
	byModule := map[string][]*Version{}
	addresses := map[source.Source]string{}
	for _, use := range uses {
		src, entry := use.Call.Source, use.Call.Entry
		if src.IsZero() {
			continue
		}
		if addresses[src] == "" {
			addresses[src] = pick.WithoutVersion(src).String()
		}
		key := versionKey{addresses[src], cmp.Or(entry.Version, pick.VersionOf(src)), cmp.Or(string(entry.Pin), string(entry.Digest))}
		if byKey[key] == nil {
			byKey[key] = &Version{Name: key.name, Entry: entry}
			byModule[key.module] = append(byModule[key.module], byKey[key])
		}
		byKey[key].Uses = append(byKey[key].Uses, use)
	}
	var modules []Module
	for _, address := range slices.Sorted(maps.Keys(byModule)) {
		slices.SortStableFunc(byModule[address], func(a, b *Version) int { return compareNames(a.Name, b.Name) })
		modules = append(modules, Module{address, byModule[address]})
	}
	return modules
}

// compareNames puts version numbers first, from the oldest.
func compareNames(a, b string) int {
	first, firstErr := version.NewVersion(a)
	second, secondErr := version.NewVersion(b)
	switch {
	case firstErr == nil && secondErr == nil:
		return first.Compare(second)
	case firstErr == nil:
		return -1
	case secondErr == nil:
		return 1
	default:
		return cmp.Compare(a, b)
	}
}
