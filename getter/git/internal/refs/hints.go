package refs

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/agext/levenshtein"

	"github.com/modfetch/modfetch/getter"
	"github.com/modfetch/modfetch/hint"
)

// NotFound returns the error for a ref that leads to no commit of the remote.
// withoutDepth is the source's address without its depth, which a hint may suggest.
func NotFound(ref string, depth int, table Table, withoutDepth string) error {
	var cause string
	switch {
	case len(table) == 0 && depth == 0:
		cause = "the repository is empty"
	case ref == "" || ref == Head:
		cause = "the remote has no default branch"
	case depth > 0:
		cause = fmt.Sprintf("the remote has no branch or tag named %q", ref)
	default:
		cause = fmt.Sprintf("the remote has no branch, tag or commit %q", ref)
	}
	return hint.Attach(getter.Errorf(getter.ErrNotFound, "%s", cause), notFoundHint(ref, depth, table, withoutDepth))
}

// notFoundHint speaks of commit ids only when depth ruled one out.
func notFoundHint(ref string, depth int, table Table, withoutDepth string) hint.Hint {
	base, _ := splitSteps(ref)
	choice, foundInFullClone := Choose(ref, 0, table)
	looksLikeCommit := 7 <= len(ref) && len(ref) <= 64 && IsHex(strings.ToLower(ref))
	isOtherName := ExtraName(ref) == ref && ref != Head
	needsFullClone := foundInFullClone && idIn(ref) == "" || isOtherName || len(MergeBaseSides(ref)) > 1
	nearest := strings.Join(nearestNames(base, table), ", ")
	switch {
	case depth > 0 && looksLikeCommit:
		return hint.Hint{Text: "that looks like a commit id, and depth works only with a branch or tag; try", Address: withoutDepth}
	case depth > 0 && ref != "" && needsFullClone:
		return hint.Hint{Text: "depth works only with the plain name of a branch or tag; try", Address: withoutDepth}
	case strings.Contains(base, "@{") && aliasTarget(base) == "":
		return hint.Hint{Text: "a fresh clone has no reflog; use a tag or an id"}
	case choice.Name != "" && choice.Steps != "":
		return hint.Hint{Text: fmt.Sprintf("%s exists, but %s leads nowhere from there", choice.Name, choice.Steps)}
	case nearest == "":
		return hint.Hint{}
	case ref == "" || ref == Head:
		return hint.Hint{Text: "choose a branch or tag with ?ref=, such as: " + nearest}
	case looksLikeCommit:
		return hint.Hint{Text: "check that it was pushed, and that no force-push has removed it since"}
	}
	return hint.Hint{Text: "the nearest branches and tags are: " + nearest}
}

// nearestNames returns a few branches and tags, those most like base first.
func nearestNames(base string, table Table) []string {
	const maxNames, maxCompared = 5, 100
	want := strings.ToLower(shortName(base))
	want = want[:min(len(want), maxCompared)]
	distance := map[string]int{}
	for fullName := range table {
		if !IsBranchOrTag(fullName) {
			continue
		}
		name := shortName(fullName)
		lower := strings.ToLower(name)
		distance[name] = levenshtein.Distance(want, lower[:min(len(lower), maxCompared)], nil)
		if strings.HasSuffix(lower, "/"+want) {
			distance[name] = 1
		}
	}
	// Of equally near versions, the later is the likelier.
	names := slices.SortedFunc(maps.Keys(distance), func(a, b string) int { return cmp.Or(distance[a]-distance[b], strings.Compare(b, a)) })
	return names[:min(len(names), maxNames)]
}

func shortName(name string) string {
	if tag, ok := strings.CutPrefix(name, Tags); ok {
		return tag
	}
	return strings.TrimPrefix(name, Branches)
}

// Warnings returns what the user should know of the choice.
func (c Choice) Warnings() []string {
	if !c.HidesBranch {
		return nil
	}
	name := shortName(c.Name)
	return []string{fmt.Sprintf("%q is both a tag and a branch; the tag is used (write ref=%s for the branch)", name, Branches+name)}
}
