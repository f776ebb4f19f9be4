package checkout

import (
	"context"
	"path"
	"path/filepath"
	"strings"

	"github.com/modfetch/modfetch/getter"
	"github.com/modfetch/modfetch/getter/git/internal/gitcmd"
	"github.com/modfetch/modfetch/getter/git/internal/objects"
	"github.com/modfetch/modfetch/getter/git/internal/repos"
	"github.com/modfetch/modfetch/internal/policy"
)

// maxNesting bounds how deep submodules may lie in one another.
const maxNesting = 10

// A submodule is one entry of .gitmodules.
type submodule struct {
	name, url string
	// disabled is set by "update = none", which keeps git from checking it out.
	disabled bool
}

// addSubmodule makes dir the root of a repo of its own. It leaves alone a submodule
// that .gitmodules does not list, which a checkout shows as an empty directory, and
// one that must wait for .gitmodules to be fetched.
func (p *Plan) addSubmodule(ctx context.Context, dir *node) error {
	parent := dir.repo
	if id := parent.topFileID(".gitmodules"); id != "" && parent.submodules == nil {
		data, found, err := parent.Store.Read(ctx, objects.Blob, id)
		if err != nil || !found {
			parent.Blobs = append(parent.Blobs, id)
			return err
		}
		settings, err := parent.Store.ParseConfig(ctx, ".gitmodules", data)
		if err != nil {
			return err
		}
		parent.submodules = submodulesByPath(settings)
	}
	entry, listed := parent.submodules[parent.pathOf(dir)]
	switch {
	case !listed:
		p.unlisted = append(p.unlisted, dir.path)
		return nil
	case entry.disabled:
		return nil
	case parent.nesting == maxNesting:
		return getter.Errorf(getter.ErrLimit, "submodules are nested deeper than the limit of %d", maxNesting)
	}
	e, err := parent.Store.Locate(entry.url)
	if err == nil {
		err = policy.CheckRepository(ctx, "its repository", e.URL)
	}
	if err != nil {
		return err
	}
	if parent.Store.CloneGitDir != "" {
		e.CloneGitDir = filepath.Join(parent.Store.CloneGitDir, "modules", filepath.FromSlash(path.Clean("/"+entry.name)))
	}
	if e.Route, err = p.routes.Find(ctx, e); err != nil {
		return err
	}
	store := p.session.Submodule(e).Store(gitcmd.FormatOf(dir.ID))
	dir.repo = &Repo{
		Want:   repos.Want{Store: store, Commit: dir.ID, Ref: dir.ID, AllFiles: true, WithHistory: parent.WithHistory},
		Parent: parent, SubmoduleName: entry.name, root: dir, nesting: parent.nesting + 1,
	}
	p.Repos = append(p.Repos, dir.repo)
	return nil
}

// submodulesByPath reads .gitmodules. Of several values for a key, the last counts.
func submodulesByPath(settings []gitcmd.Setting) map[string]submodule {
	values := map[string]string{}
	for _, setting := range settings {
		values[setting.Key] = setting.Value
	}
	submodules := map[string]submodule{}
	for _, setting := range settings {
		section, isPath := strings.CutSuffix(setting.Key, ".path")
		name, isSubmodule := strings.CutPrefix(section, "submodule.")
		if isPath && isSubmodule {
			submodules[path.Clean(values[setting.Key])] = submodule{name, values[section+".url"], values[section+".update"] == "none"}
		}
	}
	return submodules
}
