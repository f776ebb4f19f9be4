package terraform

import (
	"net/url"
	"path/filepath"
	"slices"
	"strings"

	"github.com/modfetch/modfetch/internal/disk"
	"github.com/modfetch/modfetch/internal/relock"
	"github.com/modfetch/modfetch/lock"
	"github.com/modfetch/modfetch/terraform/internal/eval"
)

// environment says which of the root's packages its variables chose, and names
// the set of variables.
func (r *root) environment() relock.Environment {
	tracer := eval.NewInputTracer()
	chosenCalls := map[*node]bool{}
	chosen := map[lock.Key]bool{}
	for n := range r.top.below {
		bySource := tracer.Trace(n.parent.scope, n.call.Source)
		byVersion := tracer.Trace(n.parent.scope, n.call.Version)
		chosenCalls[n] = bySource || byVersion || chosenCalls[n.parent]
		if chosenCalls[n] && n.request != nil {
			chosen[n.result.Entry.Key()] = true
		}
	}
	return relock.Environment{Name: r.environmentName(tracer), Chosen: chosen}
}

// environmentName is made of the names of the variable files that chose packages.
// Values cannot name an environment: they change with each new version, and may be
// secret. Nor can terraform.tfvars, which many jobs write for each environment.
func (r *root) environmentName(tracer *eval.InputTracer) string {
	if tracer.Elsewhere {
		return relock.Unnamed
	}
	var names []string
	for file := range tracer.Files {
		name, ok := r.portableName(filepath.FromSlash(file))
		if !ok {
			return relock.Unnamed
		}
		names = append(names, name)
	}
	if len(names) == 0 {
		return "default"
	}
	slices.Sort(names)
	return strings.Join(names, "+")
}

// portableName returns a file's path from the root, without spaces. It reports
// false for one that may have another path on the next machine.
func (r *root) portableName(file string) (string, bool) {
	absolute, err := disk.Abs(file)
	if err != nil {
		return "", false
	}
	relative, err := filepath.Rel(r.dir, absolute)
	if err != nil || filepath.IsAbs(file) && !filepath.IsLocal(relative) {
		return "", false
	}
	return (&url.URL{Path: filepath.ToSlash(relative)}).EscapedPath(), true
}
