package e2e

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/modfetch/modfetch/internal/testing/testserver"
)

// A placedTree is a destination as its user sees it, through all links.
type placedTree struct {
	files      testserver.Files
	cache      string
	cacheLinks []string // the names that lead into the cache; "" is the whole tree
}

// read adds the file or directory at location under a name.
func (p *placedTree) read(location, name string, inCache bool) error {
	if target, err := os.Readlink(location); err == nil {
		if !filepath.IsAbs(target) {
			target = filepath.Dir(location) + "/" + target
		}
		if p.leadsIntoCache(target) {
			p.cacheLinks, inCache = append(p.cacheLinks, name), true
		}
		return p.read(target, name, inCache)
	}
	content, err := os.ReadFile(location)
	if err == nil {
		p.files[name] = string(content)
		return nil
	}
	entries, err := os.ReadDir(location)
	if inCache && errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	for _, entry := range entries {
		err = errors.Join(err, p.read(location+"/"+entry.Name(), path.Join(name, entry.Name()), inCache))
	}
	return err
}

// leadsIntoCache reports whether a link's target is in the cache, or is reached
// through a link that leads there.
func (p *placedTree) leadsIntoCache(target string) bool {
	for dir := target; dir != ""; dir = dir[:strings.LastIndex(dir, "/")] {
		next, _ := os.Readlink(dir) // Most are no links.
		if dir == p.cache || strings.HasPrefix(next, p.cache) {
			return true
		}
	}
	return false
}

// lostInCache reports whether a file is missing, and belongs behind a link into the cache.
func (p *placedTree) lostInCache(name string) bool {
	_, found := p.files[name]
	return !found && slices.ContainsFunc(p.cacheLinks, func(link string) bool {
		return link == "" || strings.HasPrefix(name+"/", link+"/")
	})
}

func (p *placedTree) String() string {
	var text strings.Builder
	for _, name := range slices.Sorted(maps.Keys(p.files)) {
		fmt.Fprintf(&text, "  %s: %d bytes, %.50q\n", name, len(p.files[name]), p.files[name])
	}
	return text.String()
}
