package modfetch

import (
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/modfetch/modfetch/dedup"
	"github.com/modfetch/modfetch/getter"
	"github.com/modfetch/modfetch/internal/disk"
	"github.com/modfetch/modfetch/lock"
	"github.com/modfetch/modfetch/source"
)

// A task is a request on its way to being a result.
type task struct {
	Result
	request Request
	want    *want
}

// plan parses requests, and finds what their locks say of them.
func (c *Client) plan(requests []Request) []*task {
	tasks := make([]*task, len(requests))
	for i, request := range requests {
		tasks[i] = &task{Result: Result{Name: request.Name}, request: request}
		tasks[i].Err = c.planTask(tasks[i])
	}
	return tasks
}

func (c *Client) planTask(t *task) (err error) {
	request := &t.request
	if request.Dir, err = disk.Abs(request.Dir); err != nil {
		return err
	}
	t.Dest, request.Workspace = absolute(request.Dir, request.Dest), absolute(request.Dir, request.Workspace)
	if t.Source, t.Warnings, err = parse(*request); err != nil {
		return err
	}
	g, err := c.getterOf(t.Source)
	if err != nil {
		return err
	}
	w := &want{asked: t.Source, mode: request.Mode, whole: request.Package, update: request.Update, done: make(chan struct{})}
	if _, isRegistry := g.(getter.Registry); isRegistry {
		w.tool = request.Tool
	}
	if w.whole {
		if w.mode == getter.ModeFile {
			return getter.Errorf(getter.ErrInvalid, "a request cannot be for both one file and a whole package")
		}
		w.asked = packageOf(t.Source)
	}
	if checker, ok := g.(getter.Checker); ok {
		if err := checker.Check(packageOf(t.Source), w.getterMode()); err != nil {
			return err
		}
	}
	entry, locked := request.Lock.Find(w.lockKey())
	entry.Environments = "" // They are the business of whoever keeps the lock.
	switch {
	case c.opts.Frozen && request.Update:
		return getter.Errorf(getter.ErrInvalid, "--frozen forbids what --update asks for; leave one out")
	case c.opts.Frozen && entry.Digest == "":
		return errMissingEntry(request.Lock, w.lockKey())
	case !locked:
		entry = c.admitted(request.Lock, w)
	}
	if !request.Update {
		w.locked, w.unbound = entry, request.Lock.Repairs().OldFormat
	}
	if _, err := dedup.ParseDigest(string(w.locked.Digest)); err != nil && w.isLocked() {
		return errLaterDigest(w.locked.Digest)
	}
	t.want = w
	return nil
}

func absolute(dir, name string) string {
	if name == "" {
		return ""
	}
	return disk.Join(dir, name)
}

// parse reads a request's address, with what the rest of the request adds to it.
func parse(request Request) (src source.Source, warnings []string, err error) {
	src, err = source.Parse(request.Source)
	if err != nil {
		return src, nil, err
	}
	registry := src.Getter() == "registry"
	switch {
	case request.Version != "" && !registry:
		return src, nil, getter.WithHint(getter.Errorf(getter.ErrInvalid, "a version constraint needs a registry address"),
			"choose the version in the address itself, for instance with ?ref=")
	case request.Version != "" && src.Param("version") != "":
		return src, nil, getter.Errorf(getter.ErrInvalid, "the version is given twice: in the address, and beside it")
	case request.Version != "":
		src = src.WithParam("version", request.Version)
	case registry && isPath(request):
		// go-getter takes "a/b/c" for a path, and Terraform for a module.
		src, err = source.Parse("./" + strings.TrimSpace(request.Source))
		warnings = []string{"the address is taken for a path, since one exists; put ./ before it to say so, or registry:: for the module"}
	case request.Mode == getter.ModeFile && src.Subdir() == "" && (src.Getter() == "git" || src.Getter() == "hg"):
		src, err = splitFile(src)
	}
	return src.In(disk.Anchor(request.Dir, src.LocalPath())), warnings, err
}

func isPath(request Request) bool {
	name, _, _ := strings.Cut(strings.TrimSpace(request.Source), "//")
	local := filepath.Join(request.Dir, name)
	_, err := os.Stat(local)
	return err == nil && strings.Count(name, "/") == 2 && !dedup.Placed(local)
}

// splitFile takes the end of a repository's address for a file in it, as
// go-getter does.
func splitFile(src source.Source) (source.Source, error) {
	location := src.URL()
	repository, file := path.Split(location.Path)
	location.Path, location.RawPath = strings.TrimSuffix(repository, "/"), ""
	split, err := source.Parse(src.Getter() + "::" + location.String())
	if err != nil {
		return src, err
	}
	return split.WithSubdir(file)
}

// packageOf returns src without its subdirectory.
func packageOf(src source.Source) source.Source {
	whole, _ := src.WithSubdir("") // The top is always valid.
	return whole
}

func (c *Client) getterOf(src source.Source) (getter.Getter, error) {
	if g := c.opts.Getters[src.Getter()]; g != nil {
		return g, nil
	}
	hint := "register one in Options.Getters"
	if len(c.opts.Getters) > 0 {
		hint = "this program has getters for: " + strings.Join(slices.Sorted(maps.Keys(c.opts.Getters)), ", ")
	}
	return nil, getter.WithHint(getter.Errorf(getter.ErrInvalid, "there is no getter for %q sources", src.Getter()), hint)
}

// admitted returns an entry that was made for another constraint on the same
// registry module, if w's constraint admits its version. So loosening a
// constraint does not move a module.
func (c *Client) admitted(file *lock.File, w *want) lock.Entry {
	registry, ok := c.opts.Getters[w.asked.Getter()].(getter.Registry)
	if !ok {
		return lock.Entry{}
	}
	module := w.asked.WithParam("version", "").String()
	byVersion := map[string]lock.Entry{}
	for _, entry := range file.Entries() {
		if entry.Package == w.whole && entry.Version != "" && (entry.Source == module || strings.HasPrefix(entry.Source, module+"?version=")) {
			entry.Source, entry.Environments = w.asked.String(), ""
			byVersion[entry.Version] = entry
		}
	}
	if len(byVersion) == 0 {
		return lock.Entry{}
	}
	return byVersion[registry.Best(w.asked, slices.Sorted(maps.Keys(byVersion)))]
}

func pendingTasks(tasks []*task) []*task {
	return slices.DeleteFunc(slices.Clone(tasks), func(t *task) bool { return t.Err != nil })
}
