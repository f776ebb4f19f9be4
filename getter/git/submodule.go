package git

import (
	"context"
	"errors"
	"path"
	"path/filepath"
	"strings"

	"github.com/modfetch/modfetch/getter"
)

// maxNesting bounds how deep submodules may lie in one another.
const maxNesting = 10

// A module is one entry of .gitmodules.
type module struct {
	name, url string
	// off is set by "update = none", which keeps git from checking it out.
	off bool
}

// mountSubmodule makes dir the top of a mount of its own. It leaves alone a
// commit that .gitmodules does not list, which a checkout shows as an empty
// directory, and one that must wait for .gitmodules to be fetched.
func (p *plan) mountSubmodule(ctx context.Context, dir *node) error {
	parent := dir.mount
	if file := parent.top.child(".gitmodules"); parent.modules == nil && file != nil && file.isFile() {
		data, found, err := parent.store.read(ctx, kindBlob, file.id)
		if err != nil || !found {
			parent.blobs = append(parent.blobs, file.id)
			return err
		}
		if parent.modules, err = p.readModules(ctx, data); err != nil {
			return err
		}
	}
	entry, listed := parent.modules[parent.relative(dir)]
	if !listed {
		p.strays = append(p.strays, dir.path)
	}
	if !listed || entry.off {
		return nil
	}
	if parent.nesting == maxNesting {
		return getter.Errorf(getter.ErrLimit, "submodules are nested deeper than the limit of %d", maxNesting)
	}
	e, err := parent.store.locate(entry.url)
	if err != nil {
		return err
	}
	if above := parent.store.cloneGitDir; above != "" {
		e.cloneGitDir = filepath.Join(above, "modules", filepath.FromSlash(path.Clean("/"+entry.name)))
	}
	if e.route, err = p.findRoute(ctx, e); err != nil {
		return err
	}
	dir.mount = &mount{
		store:   p.submodule(e).store(formatOf(dir.id)),
		need:    need{commit: dir.id, ref: dir.id, whole: true, history: parent.history},
		top:     dir,
		nesting: parent.nesting + 1,
		module:  entry,
	}
	p.mounts = append(p.mounts, dir.mount)
	return nil
}

// readConfig parses a file of the repository that has git's own syntax. Of
// several values for a key, the last counts.
func (s *session) readConfig(ctx context.Context, name string, data []byte) ([]setting, error) {
	out, err := s.run(ctx, command{
		gitDir: s.temp,
		args:   []string{"config", "--file=-", "--no-includes", "--null", "--list"},
		stdin:  strings.NewReader(strings.NewReplacer("\uFEFF", "", "\r\n", "\n", "\r", "\n").Replace(string(data))),
	})
	if errors.Is(err, getter.ErrInvalid) {
		// The hint for that kind of failure is about the user's own files.
		cause := strings.TrimSuffix(strings.TrimPrefix(err.Error(), "git config: "), " in standard input")
		return nil, getter.WithHint(getter.Errorf(getter.ErrInvalid, "the repository's %s is malformed: %s", name, cause),
			"ask its publisher to mend it")
	}
	var settings []setting
	for entry := range strings.SplitSeq(out, "\x00") {
		if key, value, ok := strings.Cut(entry, "\n"); ok {
			settings = append(settings, setting{key, value})
		}
	}
	return settings, err
}

// readModules returns the submodules that .gitmodules lists, by their paths.
func (s *session) readModules(ctx context.Context, data []byte) (map[string]module, error) {
	settings, err := s.readConfig(ctx, ".gitmodules", data)
	values := map[string]string{}
	for _, entry := range settings {
		values[entry.key] = entry.value
	}
	modules := map[string]module{}
	for _, entry := range settings {
		section, isPath := strings.CutSuffix(entry.key, ".path")
		name, isModule := strings.CutPrefix(section, "submodule.")
		if isPath && isModule {
			modules[path.Clean(values[entry.key])] = module{name, values[section+".url"], values[section+".update"] == "none"}
		}
	}
	return modules, err
}
