package refs

import (
	"cmp"
	"slices"
	"strings"
)

// A Choice is what the clone policy makes of a ref.
type Choice struct {
	// Name is the name that was matched, if any.
	Name string
	// Start is an id, full or short, or a search such as ":/text". It is never a
	// name, so git never chooses between names itself.
	Start string
	// Steps lead on from Start, such as "~2".
	Steps string
	// HidesBranch is set if a tag won over a branch of the same name.
	HidesBranch bool
}

// Branch returns the branch that the choice follows, or HEAD, or "".
func (c Choice) Branch() string {
	if branch, isBranch := strings.CutPrefix(c.Name, Branches); isBranch || c.Name == Head {
		return branch
	}
	return ""
}

// Choose is the clone policy. With depth > 0, ref must be a branch or a tag, or
// absent. Otherwise it may be whatever git checkout takes after a full clone, or
// any other full name. A merge base is chosen one side at a time.
func Choose(ref string, depth int, table Table) (Choice, bool) {
	if depth > 0 {
		return table.Lookup(ref)
	}
	if IsSearch(ref) {
		return Choice{Start: ref}, true
	}
	base, steps := splitSteps(ref)
	choice, found := table.Lookup(base)
	// In a clone, origin/x is the branch x even if a branch is called origin/x.
	aliasWins := !found || choice.Name == Branches+base && strings.Contains(base, "/")
	if id, exists := table[aliasTarget(base)]; exists && aliasWins {
		choice, found = Choice{Name: aliasTarget(base), Start: id}, true
	}
	if !found && idIn(base) != "" {
		choice, found = Choice{Start: idIn(base)}, true
	}
	if !found || base == "" && steps != "" {
		return Choice{}, false
	}
	choice.Steps = steps
	return choice, true
}

// aliasTarget returns the name that base stands for in a fresh clone, if it is more
// than a plain branch or tag: "origin/main", "@" or "refs/pull/7/head". Otherwise it
// returns "".
func aliasTarget(base string) string {
	// In a fresh clone, "main@{upstream}" and "main@{0}" are the remote's branch.
	branch, suffix, _ := strings.Cut(base, "@{")
	isUpstream := slices.Contains([]string{"u}", "upstream}", "push}", "0}", "now}"}, strings.ToLower(suffix))
	switch {
	case base == "@", base == "origin", isUpstream && (branch == "" || branch == "@" || branch == Head):
		return Head
	case isUpstream:
		return Branches + branch
	}
	for _, prefix := range []string{"origin/", "remotes/origin/", "refs/remotes/origin/"} {
		if base == prefix+Head {
			return Head
		}
		if branch, ok := strings.CutPrefix(base, prefix); ok {
			return Branches + branch
		}
	}
	if strings.HasPrefix(base, "refs/") && IsValidName(base) {
		return base
	}
	return ""
}

// MergeBaseSides returns the two refs whose merge base "a...b" names, or ref alone.
func MergeBaseSides(ref string) []string {
	if left, right, ok := strings.Cut(ref, "..."); ok {
		return []string{cmp.Or(left, Head), cmp.Or(right, Head)}
	}
	return []string{ref}
}

// ExtraName returns the name besides branches and tags that [Choose] needs in its
// table to judge ref, such as HEAD or refs/pull/7/head, or "".
func ExtraName(ref string) string {
	base, _ := splitSteps(ref)
	if base == "" || base == Head {
		return Head
	}
	if name := aliasTarget(base); !IsBranchOrTag(name) {
		return name
	}
	return ""
}

// ExtraHistory lists the names besides branches and tags whose history may hold
// the commit that ref leads to.
func ExtraHistory(ref string) []string {
	var names []string
	for _, side := range MergeBaseSides(ref) {
		base, _ := splitSteps(side)
		if name := ExtraName(side); name != "" {
			names = append(names, name)
		} else if IsSearch(side) || idIn(base) != "" {
			names = append(names, Head) // A clone also has the commits of a detached HEAD.
		}
	}
	return names
}

// NeedsHistory reports whether no list of names can tell which commit ref leads to.
// It is false for a short id, which may turn out to be a branch or a tag.
func NeedsHistory(ref string) bool {
	_, steps := splitSteps(ref)
	return steps != "" || IsSearch(ref) || IsID(strings.ToLower(ref)) || len(MergeBaseSides(ref)) > 1
}

// IsPlainName reports whether ref can be nothing but a branch, a tag or HEAD.
func IsPlainName(ref string) bool {
	isAlias := aliasTarget(ref) != "" && !IsBranchOrTag(ref)
	return len(FullNames(ref)) > 0 && idIn(ref) == "" && !isAlias
}

// IsSearch reports whether ref searches commit messages, as ":/text" does.
func IsSearch(ref string) bool { return strings.HasPrefix(ref, ":/") }

// splitSteps splits "v1~2" into "v1" and "~2". No name holds "~" or "^".
func splitSteps(ref string) (base, steps string) {
	if i := strings.IndexAny(ref, "~^"); i >= 0 {
		return ref[:i], ref[i:]
	}
	return ref, ""
}

// idIn returns the full or short id that base is, or that it ends in if it is
// the output of git describe, or "".
func idIn(base string) string {
	if i := strings.LastIndex(base, "-g"); i > 0 {
		base = base[i+2:]
	}
	id := strings.ToLower(base)
	if len(id) < 4 || len(id) > 64 || !IsHex(id) {
		return ""
	}
	return id
}
