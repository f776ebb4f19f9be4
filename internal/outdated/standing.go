package outdated

import (
	"cmp"
	"slices"
	"strings"

	"github.com/modfetch/modfetch/getter"
	"github.com/modfetch/modfetch/internal/constraint"
	"github.com/modfetch/modfetch/internal/gitname"
	"github.com/modfetch/modfetch/internal/kind"
	"github.com/modfetch/modfetch/internal/reflist"
	"github.com/modfetch/modfetch/internal/versiontag"
	"github.com/modfetch/modfetch/lock"
	"github.com/modfetch/modfetch/source"
)

// standingOf judges a call by the listings that there are. It does no I/O.
func standingOf(c call, listings map[string]*listing) Standing {
	written := cmp.Or(c.Entry.Version, c.Entry.Branch, c.source.Param("ref"), c.source.Param("tag"))
	standing := Standing{Status: Unchecked, Locked: written}
	l := listings[remoteKey(c.source)]
	switch {
	case !canList(c):
	case l.err != nil:
		standing.Status = Unknown
	case isOCI(c.source):
		standing = l.ofTag(cmp.Or(c.source.Param("tag"), "latest"), "")
	case kind.IsRegistry(c.source) || c.source.Param("version") != "":
		standing = l.ofConstraint(c.source, c.Entry)
	default:
		standing = l.ofRef(c.source, c.Entry)
		// A package's entry names no subdirectory, so a prefixed tag at its commit may be another module's.
		tag, _ := versiontag.Split(standing.Locked)
		if c.FromLock && c.Entry.Package && tag.Prefix != "" && abbreviates(written, c.Entry.Pin) {
			standing = Standing{Status: Unchecked, Locked: written}
		}
	}

	// The repository behind a registry's version is judged if it was listed anyway.
	location, err := source.Parse(c.Entry.Location)
	if err != nil || !kind.HasVersionTags(location) {
		return standing
	}
	if l := listings[remoteKey(location)]; l != nil && l.err == nil {
		if behind := l.ofRef(location, c.Entry); behind.Status.IsAlarming() {
			standing.Status, standing.Ref, standing.Now = behind.Status, behind.Ref, behind.Now
		}
	}
	return standing
}

// ofConstraint judges a registry module, or a repository whose tag a constraint chooses.
func (l *listing) ofConstraint(src source.Source, entry lock.Entry) Standing {
	wanted, _ := constraint.Parse(src.Param("version")) // A bad one has failed before any listing.
	prefix := src.Param("tag_prefix")
	sorted := versiontag.Sorted(l.tagNames(), prefix)
	allowed, _ := versiontag.Best(sorted, wanted)
	standing := Standing{Status: Current, Locked: entry.Version, Allowed: allowed.Name}

	// A call that is not locked would get the allowed version.
	inUse, isVersion := versiontag.Parse(cmp.Or(entry.Version, allowed.Name), prefix)
	if !isVersion {
		standing.Status, standing.Newest = VersionGone, newestRelease(sorted)
		return standing
	}
	newest := newestAfter(inUse, sorted)
	if allowed.Version != nil && allowed.Version.GreaterThan(newest.Version) {
		newest = allowed
	}
	standing.Newest = newest.Name
	if newest.Name != inUse.Name {
		standing.Status = Outdated
	}

	isListed := slices.ContainsFunc(sorted, func(tag versiontag.Tag) bool { return tag.Version.Equal(inUse.Version) })
	switch {
	case !kind.IsRegistry(src):
		return l.withTagChecked(standing, inUse.Name, entry.Pin)
	case !isListed:
		standing.Status = VersionGone
	}
	return standing
}

// ofRef judges a git source by what its ref stood for when it was locked.
func (l *listing) ofRef(src source.Source, entry lock.Entry) Standing {
	ref := cmp.Or(src.Param("ref"), reflist.Head)
	tag := l.shortName(ref, reflist.Tags)
	_, isTag := l.tags[tag]
	branch := l.shortName(ref, reflist.Branches)
	_, isBranch := l.branches[branch]
	isFullID := gitname.IsID(strings.ToLower(ref))
	switch {
	case strings.ContainsAny(ref, "~^:") || strings.Contains(ref, "..."):
		return Standing{Status: Unchecked, Locked: ref} // Only the history knows where it leads.
	case entry.Branch != "":
		return l.ofBranch(entry.Branch, entry.Pin)
	case isFullID:
		return l.ofCommit(getter.Pin(strings.ToLower(ref)), src.Subdir())
	case !isTag && abbreviates(ref, entry.Pin):
		return l.ofCommit(entry.Pin, src.Subdir())
	case !isTag && isBranch && (entry.Pin == "" || ref == reflist.Head):
		return l.ofBranch(branch, entry.Pin)
	case !isTag && (strings.HasPrefix(tag, "refs/") || entry.Pin == "" && gitname.IsHex(ref)):
		return Standing{Status: Unchecked, Locked: ref} // A pull request's ref, or a short id.
	}
	return l.ofTag(tag, entry.Pin)
}

// shortName strips "refs/tags/" or "tags/" from ref, or the same for branches.
func (l *listing) shortName(ref, prefix string) string {
	if _, isTag := l.tags[ref]; isTag {
		return ref
	}
	if short, isFull := strings.CutPrefix(ref, prefix); isFull {
		return short
	}
	return strings.TrimPrefix(ref, strings.TrimPrefix(prefix, "refs/"))
}

// abbreviates reports whether ref is the start of pin, or ends in it as git describe does.
func abbreviates(ref string, pin getter.Pin) bool {
	if i := strings.LastIndex(ref, "-g"); i > 0 {
		ref = ref[i+len("-g"):]
	}
	const shortestID = 4
	return len(ref) >= shortestID && strings.HasPrefix(string(pin), strings.ToLower(ref))
}

func (l *listing) ofBranch(name string, pin getter.Pin) Standing {
	now, exists := l.branches[name]
	switch {
	case !exists:
		return Standing{Status: BranchGone, Locked: name, Ref: name}
	case pin != "" && now != pin:
		return Standing{Status: BranchMoved, Locked: name, Ref: name, Now: now}
	}
	return Standing{Status: Current, Locked: name}
}

// ofTag compares a tag with those that have its prefix.
func (l *listing) ofTag(name string, pin getter.Pin) Standing {
	standing := Standing{Status: Current, Locked: name}
	inUse, isVersion := versiontag.Split(name)
	switch {
	case isVersion:
		newest := newestAfter(inUse, versiontag.Sorted(l.tagNames(), inUse.Prefix))
		standing.Newest = newest.Name
		// "v1" may be the very commit of "v1.4.0".
		isSameCommit := l.tags[name] != "" && l.tags[name] == l.tags[newest.Name]
		if newest.Name != name && !isSameCommit {
			standing.Status = Outdated
		}
	case l.tags[name] == "":
		standing.Status = Unchecked // An OCI tag such as "latest" has neither an order nor a pin.
	}
	return l.withTagChecked(standing, name, pin)
}

// withTagChecked raises the alarm if a tag is gone, or is not at pin.
func (l *listing) withTagChecked(standing Standing, name string, pin getter.Pin) Standing {
	now, exists := l.tags[name]
	switch {
	case !exists:
		standing.Status, standing.Ref = TagGone, name
	case pin != "" && now != pin:
		standing.Status, standing.Ref, standing.Now = TagMoved, name, now
	}
	return standing
}

// ofCommit takes a commit for the newest of the module's versions that points at it.
func (l *listing) ofCommit(commit getter.Pin, subdir string) Standing {
	var sorted []versiontag.Tag
	for _, prefix := range prefixesFor(subdir, l.tagNames()) {
		tags := versiontag.Sorted(l.tagNames(), prefix)
		if at := slices.IndexFunc(tags, func(tag versiontag.Tag) bool { return l.tags[tag.Name] == commit }); at >= 0 {
			return l.ofTag(tags[at].Name, commit)
		}
		if sorted == nil {
			sorted = tags
		}
	}
	return Standing{Status: Untagged, Newest: newestRelease(sorted)}
}
