package policy

import (
	"fmt"
	"net/url"
	"slices"
	"strings"

	"github.com/modfetch/modfetch/getter"
	"github.com/modfetch/modfetch/internal/checksum"
	"github.com/modfetch/modfetch/internal/gitname"
	"github.com/modfetch/modfetch/internal/kind"
	"github.com/modfetch/modfetch/source"
)

// Rules are the files that apply to one request. A nil *Rules allows everything.
type Rules struct {
	id    string
	files []*file
	// ofServers is nil in rules that leave revisions alone.
	ofServers *Rules
}

func newRules(id string, files []*file) *Rules {
	return &Rules{id: id, files: files, ofServers: &Rules{id: id, files: files}}
}

// OfServers returns the rules without those on branches and commit ids.
func (r *Rules) OfServers() *Rules {
	if r == nil {
		return nil
	}
	return r.ofServers
}

// onRevisions returns the files whose rules on branches and commit ids count.
func (r *Rules) onRevisions() []*file {
	if r.OfServers() == nil {
		return nil
	}
	return r.files
}

// ID is equal for the rules that come from the same files.
func (r *Rules) ID() string {
	if r == nil {
		return ""
	}
	return r.id
}

func (r *Rules) all() []*file {
	if r == nil {
		return nil
	}
	return r.files
}

// LimitsServers reports whether any rule says which servers may be contacted.
func (r *Rules) LimitsServers() bool {
	return slices.ContainsFunc(r.all(), func(f *file) bool { return f.serverSetting() != "" })
}

func (f *file) violation(setting string, line int, what, address, problem string) error {
	return &getter.PolicyError{File: f.path, Line: line, Rule: setting, Address: address, Problem: what + " " + address + " " + problem}
}

// A contact is an address that is about to be asked, or that files came from.
type contact struct {
	// what says what the address is to the request, such as "the submodule".
	what string
	// address holds no secret.
	address string
	scheme  string
	place   place
	// serverOnly is set if the path is unknown, or says nothing of whose package it is.
	serverOnly bool
	// helper is set in place of all that if one of git's remote helpers reads the address.
	helper string
}

func (r *Rules) check(c contact) error {
	for _, f := range r.all() {
		if err := f.check(c); err != nil {
			return err
		}
	}
	return nil
}

func (f *file) check(c contact) error {
	if c.helper != "" {
		if setting := f.serverSetting(); setting != "" && !slices.Contains(f.helpers, c.helper) {
			return f.violation(setting, f.lines[setting], c.what, c.address, "needs a remote helper, which may contact any host, and is not in "+helpersSetting)
		}
		return nil
	}
	for _, p := range f.deny {
		coversWholeServer := len(p.names) == 0 && p.mayCoverServer(c.place)
		if coversWholeServer || !c.serverOnly && p.mayCover(c.place) {
			return f.violation(denySetting, p.line, c.what, c.address, fmt.Sprintf("matches %q", p.text)+c.doubt())
		}
	}
	isAllowed := slices.ContainsFunc(f.allow, func(p listed) bool { return p.covers(c.place) || c.serverOnly && p.coversServer(c.place) })
	switch {
	case f.has(allowSetting) && !isAllowed:
		return f.violation(allowSetting, f.lines[allowSetting], c.what, c.address, "matches no allowed pattern"+c.doubt())
	case f.has(plainSetting) && isUnencrypted(c.scheme):
		return f.violation(plainSetting, f.lines[plainSetting], c.what, c.address, "is reached without encryption")
	}
	return nil
}

func (c contact) doubt() string {
	switch {
	case c.place.host == "":
		return ", since programs may disagree on which host it names"
	case c.place.climbs && !c.serverOnly:
		return `, since a path with ".." or "\" may lead anywhere on its host`
	}
	return ""
}

// contactOf returns false for a source on this machine. registryHost serves a registry
// address that names none.
func contactOf(what string, src source.Source, registryHost string) (contact, bool) {
	if src.IsLocal() {
		return contact{}, false
	}
	c := contact{what: what, address: src.Remote()}
	if src.UsesRemoteHelper() {
		c.helper, _, _ = strings.Cut(strings.ToLower(src.Remote()), ":")
		return c, true
	}
	u := src.URL()
	if kind.IsRegistry(src) && u.Host == "" {
		u.Host = registryHost
		c.address = registryHost + u.Path
	}
	if bucket, name := src.Object(); bucket != "" && !src.IsConcealed() {
		c.address += "/" + name
	}
	c.scheme, c.place = u.Scheme, placeOf(u)
	if src.Getter() == "s3" && strings.Contains(src.Param("region"), ".") {
		c.place.host = "" // The region becomes a part of the host.
	}
	c.place.isRepository = kind.IsRepository(src)
	c.place.isPrefix = kind.IsDownload(src) && !kind.IsWebURL(src)
	c.place.ignoresCase = c.place.ignoresCase || kind.IsRegistry(src)
	return c, true
}

// urlContact is for a URL that a server or a repository has named. Its path may be a
// credential, so only the server is shown.
func urlContact(what string, u *url.URL) contact {
	return contact{what: what, address: u.Scheme + "://" + u.Host, scheme: u.Scheme, place: placeOf(u)}
}

// CheckAddress judges the servers that src names: its own, and that of its checksum list.
// what says what src is to the request, and registryHost serves a registry address that
// names no host. It is the public registry if empty.
func (r *Rules) CheckAddress(what string, src source.Source, registryHost string) error {
	if r == nil {
		return nil
	}
	if registryHost == "" {
		registryHost = publicRegistry
	}
	if c, isRemote := contactOf(what, src, registryHost); isRemote {
		if err := r.check(c); err != nil {
			return err
		}
	}
	address, hasList := checksum.ListAddress(src)
	list, err := checksum.ParseList(src, address)
	if !hasList || err != nil {
		return nil // The getter refuses a list that does not parse.
	}
	if src.IsConcealed() {
		list = list.Concealed()
	}
	if c, isRemote := contactOf("the checksum list", list, registryHost); isRemote {
		return r.check(c)
	}
	return nil
}

// CheckRevision judges what an address that a configuration holds says of the revision.
// Whether a plain name is a branch is left to [Rules.CheckBranch].
func (r *Rules) CheckRevision(what string, src source.Source) error {
	if r == nil {
		return nil
	}
	isID, isVersioned := namesID(src)
	for _, f := range r.onRevisions() {
		if f.has(commitIDsSetting) && isVersioned && !isID {
			return f.violation(commitIDsSetting, f.lines[commitIDsSetting], what, src.String(), "names no full commit id or digest")
		}
	}
	return r.CheckBranch(what, src, "")
}

// namesID reports whether src names its revision by an id, and whether it could.
func namesID(src source.Source) (isID, isVersioned bool) {
	switch src.Getter() {
	case "git":
		return gitname.IsID(strings.ToLower(src.Param("ref"))), true
	case "hg":
		return gitname.IsID(strings.ToLower(src.Param("rev"))), true
	case "oci":
		return src.Param("digest") != "", true
	}
	return false, false
}

// CheckBranch judges a source that floats by its address, or that is known to follow
// branch, which may be empty.
func (r *Rules) CheckBranch(what string, src source.Source, branch string) error {
	for _, f := range r.onRevisions() {
		if !f.has(branchesSetting) {
			continue
		}
		if problem := floating(src, branch); problem != "" {
			return f.violation(branchesSetting, f.lines[branchesSetting], what, src.String(), problem)
		}
	}
	return nil
}

// floating says how src floats, or returns "".
func floating(src source.Source, branch string) string {
	ref := src.Param("ref")
	isID, _ := namesID(src)
	isGit := src.Getter() == "git"
	switch {
	case branch == "HEAD", isGit && (ref == "HEAD" || ref == "" && src.Param("version") == ""):
		return "follows the default branch"
	case branch != "":
		return fmt.Sprintf("follows the branch %.80q", branch)
	case isGit && slices.ContainsFunc(strings.Split(ref, "..."), isNoTag): // "a...b" is a merge base.
		return "follows a name that is no tag"
	case src.Getter() == "hg" && !isID:
		return "names no full changeset id, and Mercurial does not tell a tag from a branch"
	case src.Getter() == "oci" && !isID && (src.Param("tag") == "" || src.Param("tag") == "latest"):
		return `follows the tag "latest"`
	}
	return ""
}

// isNoTag reports whether a git ref is a search, or a full name that is not a tag's.
func isNoTag(ref string) bool {
	return strings.HasPrefix(ref, ":/") || strings.HasPrefix(ref, "refs/") && !strings.HasPrefix(ref, "refs/tags/")
}
