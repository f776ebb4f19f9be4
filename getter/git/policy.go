package git

import (
	"cmp"
	"slices"
	"strings"
)

// The namespaces of refs.
const (
	head  = "HEAD"
	heads = "refs/heads/"
	tags  = "refs/tags/"
)

// A refTable maps the full names of a remote's refs, and HEAD, to object ids.
type refTable map[string]string

// parseRefs reads the output of ls-remote or show-ref. Where an annotated tag is
// listed twice, the second line, which is its commit, wins.
func parseRefs(text string) refTable {
	refs := refTable{}
	for line := range strings.Lines(text) {
		if i := strings.IndexAny(line, " \t"); i > 0 && isID(line[:i]) {
			refs[strings.TrimSuffix(strings.TrimSpace(line[i:]), "^{}")] = line[:i]
		}
	}
	return refs
}

// A choice is what the clone policy makes of a ref.
type choice struct {
	// name is the full name of the ref that was matched, if any.
	name string
	// start is an id, full or short, or a search such as ":/text". It is never a
	// name, so git never chooses between names itself.
	start string
	// steps lead on from there, such as "~2".
	steps string
	// shadows is set if a tag hid a branch of the same name.
	shadows bool
}

// branch returns the branch that the choice follows, or HEAD, or "".
func (c choice) branch() string {
	if name, ok := strings.CutPrefix(c.name, heads); ok || name == head {
		return name
	}
	return ""
}

// choose is the clone policy. With depth > 0, ref must be a branch or a tag, or
// absent. Otherwise it may be whatever git checkout takes after a full clone, or
// the full name of any other ref. A merge base is chosen one side at a time.
func choose(ref string, depth int, refs refTable) (choice, bool) {
	if depth > 0 {
		return refs.named(ref)
	}
	if strings.HasPrefix(ref, ":/") {
		return choice{start: ref}, true
	}
	base, steps := splitRevision(ref)
	c, ok := refs.named(base)
	// In a clone, origin/x is the branch x even if a branch is called origin/x.
	if !ok || c.name == heads+base && strings.Contains(base, "/") {
		if alias, found := refs.first(aliases(base)...); found {
			c, ok = alias, true
		}
	}
	if id := idIn(base); !ok && id != "" {
		c, ok = choice{start: id}, true
	}
	if !ok || base == "" && steps != "" {
		return choice{}, false
	}
	c.steps = steps
	return c, true
}

// named finds the branch or tag called ref, or the default branch. A full commit
// id is never a name, or pushing a branch could change what it means.
func (t refTable) named(ref string) (choice, bool) {
	c, ok := t.first(fullNames(ref)...)
	_, isBranch := t[heads+ref]
	c.shadows = isBranch && c.name == tags+ref
	return c, ok
}

// fullNames lists the branches and tags that ref may mean, in git's order.
func fullNames(ref string) []string {
	if ref == "" || ref == head {
		return []string{head}
	}
	if isID(strings.ToLower(ref)) || !isRefName(ref) {
		return nil
	}
	var names []string
	for _, name := range []string{ref, "refs/" + ref, tags + ref, heads + ref} {
		if isBranchOrTag(name) {
			names = append(names, name)
		}
	}
	return names
}

func (t refTable) first(names ...string) (choice, bool) {
	for _, name := range names {
		if id, ok := t[name]; ok {
			return choice{name: name, start: id}, true
		}
	}
	return choice{}, false
}

// aliases lists the remote's refs that base may mean in a clone, apart from the
// plain names of branches and tags.
func aliases(base string) []string {
	if branch, ok := cutUpstream(base); ok && (branch == "" || branch == "@" || branch == head) || base == "@" || base == "origin" {
		return []string{head}
	} else if ok {
		return []string{heads + branch}
	}
	for _, prefix := range []string{"origin/", "remotes/origin/", "refs/remotes/origin/"} {
		if branch, ok := strings.CutPrefix(base, prefix); ok && branch == head {
			return []string{head}
		} else if ok {
			return []string{heads + branch}
		}
	}
	if strings.HasPrefix(base, "refs/") && isRefName(base) {
		return []string{base}
	}
	return nil
}

// cutUpstream reads "main@{upstream}", "main@{0}" and their kin. In a fresh clone
// they are the remote's branch.
func cutUpstream(base string) (branch string, ok bool) {
	branch, mark, _ := strings.Cut(base, "@{")
	return branch, slices.Contains([]string{"u}", "upstream}", "push}", "0}", "now}"}, strings.ToLower(mark))
}

// sidesOf returns the two revisions whose merge base "a...b" names, or ref alone.
func sidesOf(ref string) []string {
	if left, right, ok := strings.Cut(ref, "..."); ok {
		return []string{cmp.Or(left, head), cmp.Or(right, head)}
	}
	return []string{ref}
}

// extraRef returns the ref besides branches and tags that choose needs in its
// table to judge ref, such as HEAD or refs/pull/7/head, or "".
func extraRef(ref string) string {
	base, _ := splitRevision(ref)
	for _, name := range append(fullNames(base), aliases(base)...) {
		if !isBranchOrTag(name) {
			return name
		}
	}
	return ""
}

// mayBeNameless reports whether ref may lead to a commit without naming a ref.
func mayBeNameless(ref string) bool {
	base, _ := splitRevision(ref)
	return strings.HasPrefix(ref, ":/") || idIn(base) != ""
}

// splitRevision splits "v1~2" into "v1" and "~2". No name holds "~" or "^".
func splitRevision(ref string) (base, steps string) {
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
	if id := strings.ToLower(base); 4 <= len(id) && len(id) <= 64 && isHex(id) {
		return id
	}
	return ""
}

func isBranchOrTag(name string) bool {
	return strings.HasPrefix(name, heads) || strings.HasPrefix(name, tags)
}

// isRefName applies the rules of git check-ref-format, which keep a name from
// meaning something else inside a refspec.
func isRefName(name string) bool {
	for part := range strings.SplitSeq(name, "/") {
		if part == "" || part[0] == '.' || strings.HasSuffix(part, ".lock") {
			return false
		}
	}
	return !strings.ContainsFunc(name, func(r rune) bool { return r <= ' ' || strings.ContainsRune("~^:?*[\\\x7f", r) }) &&
		!strings.Contains(name, "..") && !strings.Contains(name, "@{") && !strings.HasSuffix(name, ".") && name != "@"
}

// isID reports whether text is a full object id, in lower case.
func isID(text string) bool { return (len(text) == 40 || len(text) == 64) && isHex(text) }

func isHex(text string) bool {
	return !strings.ContainsFunc(text, func(r rune) bool { return (r < '0' || r > '9') && (r < 'a' || r > 'f') })
}
