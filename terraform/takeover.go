package terraform

import (
	"context"
	"errors"
	"path/filepath"
	"strings"

	"github.com/hashicorp/go-version"

	"github.com/modfetch/modfetch"
	"github.com/modfetch/modfetch/dedup"
	"github.com/modfetch/modfetch/getter/registry"
	"github.com/modfetch/modfetch/lock"
	"github.com/modfetch/modfetch/source"
)

// toolsEntry returns an entry that asks for the version of c that the tool installed.
// Its init would keep that version, so the first run of modfetch does too. It reports
// false if the tree does not tell the version of src, which is c's package.
func (t *installedTree) toolsEntry(c *moduleCall, src source.Source) (lock.Entry, bool) {
	entry := lock.Entry{Source: src.String(), Package: true}
	call, _ := t.manifest.find(c.key)
	switch {
	case !t.manifest.byTool:
	case src.Getter() == "git":
		entry.Pin, entry.Branch = t.commitOf(record{Source: c.address.Recorded}, src.Param("ref"))
	case src.Getter() == "registry" && withoutPublicHost(call.Source) == withoutPublicHost(c.address.Recorded):
		// It may have been either tool: the two public registries list the same modules.
		entry.Version = registry.New(registry.Options{}).Best(src, []string{call.Version})
	}
	return entry, entry.Version != "" || entry.Pin != ""
}

func withoutPublicHost(address string) string {
	return strings.TrimPrefix(strings.TrimPrefix(address, registry.TerraformHost+"/"), registry.OpenTofuHost+"/")
}

// unifyInstalledVersions gives calls that share a lock entry one version, if the tool's
// tree led them to several: the newest that is installed. It reports whether it did.
func (r *root) unifyInstalledVersions() (changed bool) {
	newest := map[lock.Key]lock.Entry{}
	for _, c := range r.packages() {
		entry := c.result.Entry
		if r.pins.fromTool[c.key] && !isOlder(entry.Version, newest[entry.Key()].Version) {
			newest[entry.Key()] = entry
		}
	}
	for _, c := range r.packages() {
		key := c.result.Entry.Key()
		chosen, wasInstalled := newest[key]
		_, overridden := r.pins.overrides[key]
		if wasInstalled && !overridden && c.result.Entry != chosen {
			r.pins.overrides[key], changed = chosen, true
		}
	}
	return changed
}

// isOlder is false unless both are versions.
func isOlder(a, b string) bool {
	first, firstErr := version.NewVersion(a)
	second, secondErr := version.NewVersion(b)
	return firstErr == nil && secondErr == nil && first.LessThan(second)
}

// warnOfTakeover names the packages that the tool installed, and that are about to
// change although no lock entry and no update asks for that.
func (r *root) warnOfTakeover(ctx context.Context, client *modfetch.Client) {
	var toCompare []modfetch.Request
	for _, c := range r.packages() {
		installed, _ := r.installed.manifest.find(c.key)
		isTools := r.installed.manifest.byTool && installed.Source == c.address.Recorded && exists(filepath.Join(r.modulesDir, c.key))
		_, locked := r.locked.Find(c.result.Entry.Key())
		switch {
		case !isTools || locked || c.request.Update:
		case installed.Version != "" && !r.pins.fromTool[c.key]:
			// Its constraint has changed, so the tool would replace it too.
		case installed.Version != "" && installed.Version != c.result.Entry.Version:
			r.warnf("%s: module %q moves from the installed %s to %s: calls with the same address and constraint share one version, "+
				"and offline only a known one can be had", c.position(), c.key, installed.Version, c.result.Entry.Version)
		default:
			request := *c.request
			request.Lock = lock.New(c.result.Entry)
			toCompare = append(toCompare, request)
		}
	}
	for _, result := range client.Verify(ctx, toCompare...) {
		if drift, differs := errors.AsType[*dedup.Drift](result.Err); differs {
			r.warnf("%s: module %q was installed with other files than it gets now, because they were edited or its origin has changed: %v",
				r.byKey[result.Name].position(), result.Name, drift)
		}
	}
}
