package git

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/agext/levenshtein"

	"github.com/modfetch/modfetch/getter"
	"github.com/modfetch/modfetch/source"
)

// missingRef is the error for a ref that the remote, whose refs are given, does
// not have.
func missingRef(addr address, refs refTable) error {
	var cause string
	switch {
	case len(refs) == 0 && addr.depth == 0:
		cause = "the repository is empty"
	case addr.ref == "" || addr.ref == head:
		cause = "the remote has no default branch"
	case addr.depth > 0:
		cause = fmt.Sprintf("the remote has no branch or tag named %q", addr.ref)
	default:
		cause = fmt.Sprintf("the remote has no branch, tag or commit %q", addr.ref)
	}
	withoutDepth := addr.source.WithParam("depth", "").String()
	return getter.WithHint(getter.Errorf(getter.ErrNotFound, "%s", cause), refHint(addr.ref, addr.depth, refs, withoutDepth))
}

// refHint returns the next step for a ref that was not found. It speaks of
// commit ids only when depth ruled one out.
func refHint(ref string, depth int, refs refTable, withoutDepth string) string {
	if depth > 0 && looksLikeCommit(ref) {
		return "that looks like a commit id, and depth works only with a branch or tag; try\n" + withoutDepth
	}
	if _, found := choose(ref, 0, refs); depth > 0 && ref != "" && (found && idIn(ref) == "" || extraRef(ref) == ref && ref != head || len(sidesOf(ref)) > 1) {
		return "depth works only with the plain name of a branch or tag; try\n" + withoutDepth
	}
	if base, _ := splitRevision(ref); strings.Contains(base, "@{") && len(aliases(base)) == 0 {
		return "a fresh clone has no reflog; use a tag or an id"
	}
	if c, found := choose(ref, 0, refs); found && c.name != "" && c.steps != "" {
		return fmt.Sprintf("%s exists, but %s leads nowhere from there", c.name, c.steps)
	}
	near := nearestRefs(ref, refs)
	switch {
	case len(near) == 0:
		return ""
	case ref == "" || ref == head:
		return "choose a branch or tag with ?ref=, such as: " + strings.Join(near, ", ")
	case looksLikeCommit(ref):
		return "check that it was pushed, and that no force-push has removed it since"
	}
	return "the nearest branches and tags are: " + strings.Join(near, ", ")
}

func looksLikeCommit(ref string) bool {
	return 7 <= len(ref) && len(ref) <= 64 && isHex(strings.ToLower(ref))
}

// nearestRefs returns a few names of branches and tags, those most like ref
// first.
func nearestRefs(ref string, refs refTable) []string {
	const most, longest = 5, 100
	short := func(name string) string {
		if rest, ok := strings.CutPrefix(name, tags); ok {
			return rest
		}
		return strings.TrimPrefix(name, heads)
	}
	base, _ := splitRevision(ref)
	want := strings.ToLower(short(base))
	want = want[:min(len(want), longest)]

	distance := map[string]int{}
	for full := range refs {
		if !isBranchOrTag(full) {
			continue
		}
		name := short(full)
		lower := strings.ToLower(name)
		distance[name] = levenshtein.Distance(want, lower[:min(len(lower), longest)], nil)
		if strings.HasSuffix(lower, "/"+want) {
			distance[name] = 1
		}
	}
	names := make([]string, 0, len(distance))
	for name := range distance {
		names = append(names, name)
	}
	// Of equally near versions, the later is the likelier.
	slices.SortFunc(names, func(a, b string) int { return cmp.Or(distance[a]-distance[b], strings.Compare(b, a)) })
	return names[:min(len(names), most)]
}

// schemeHint returns the next step for a local repository that was not found, if
// its path may be a URL that lacks its scheme. Otherwise it returns "".
func schemeHint(src source.Source) string {
	path, isRelative := strings.CutPrefix(src.String(), "git::./")
	first, _, hasSlash := strings.Cut(path, "/")
	if !isRelative || !hasSlash || strings.Index(first, ".") <= 0 {
		return ""
	}
	return "without a scheme the address is a local path; for a server, try\ngit::https://" + path
}

func shadowWarning(ref string) string {
	base, _ := splitRevision(ref)
	return fmt.Sprintf("%q is both a tag and a branch; the tag is used (write ref=%s for the branch)", base, heads+base)
}
