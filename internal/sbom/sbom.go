// Package sbom writes an inventory as a CycloneDX document.
//
// The bytes depend only on the configurations and their lock files: not on the machine, the
// time, or where the directories are. They hold no secret and no absolute path.
package sbom

import (
	"bytes"
	"cmp"
	"errors"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	cdx "github.com/CycloneDX/cyclonedx-go"
	"github.com/google/uuid"

	"github.com/modfetch/modfetch"
	"github.com/modfetch/modfetch/getter"
	"github.com/modfetch/modfetch/internal/disk"
	"github.com/modfetch/modfetch/internal/inventory"
	"github.com/modfetch/modfetch/internal/kind"
	"github.com/modfetch/modfetch/internal/survey"
)

// subjectRef is the reference of the component that stands for all directories.
const subjectRef = "subject"

// A graph is the components and what each depends on, by their references.
type graph struct {
	components map[string]cdx.Component
	edges      map[string][]string
}

// Write returns the document for dirs, which were found in or under tops. name is what it
// calls them as a whole. Directories are named from the nearest one that holds all tops.
// It fails unless every directory was read whole, and every package is locked.
func Write(name string, tops []string, dirs []*inventory.Dir) ([]byte, error) {
	base, err := commonDir(tops)
	if err != nil {
		return nil, err
	}
	g := graph{components: map[string]cdx.Component{}, edges: map[string][]string{}}
	for _, dir := range dirs {
		if err := g.addDir(base, dir); err != nil {
			return nil, err
		}
	}
	bom := g.document(name)
	content, err := encode(bom)
	if err != nil {
		return nil, err
	}
	// Some readers demand a serial number. One that follows from the content is reproducible.
	bom.SerialNumber = uuid.NewSHA1(uuid.NameSpaceOID, content).URN()
	return encode(bom)
}

// WithoutProviderLock returns the roots and units whose providers are unknown.
func WithoutProviderLock(dirs []*inventory.Dir) (paths []string) {
	for _, dir := range dirs {
		if len(dir.Providers) == 0 && (dir.Kind == survey.Root || dir.Kind == survey.Unit) {
			paths = append(paths, dir.Path)
		}
	}
	return paths
}

func (g graph) addDir(base string, dir *inventory.Dir) error {
	if dir.Err != nil {
		return dir.Err
	}
	component, err := dirComponent(base, dir)
	if err != nil {
		return err
	}
	parent := subjectRef
	if dir.Stack != nil {
		stack, err := dirComponent(base, dir.Stack)
		if err != nil {
			return err
		}
		parent = stack.BOMRef
	}
	g.add(parent, component)
	for _, locked := range dir.Providers {
		g.add(component.BOMRef, providerComponent(locked))
	}

	// A call without a package of its own is part of what calls it.
	refs := map[*inventory.Call]string{nil: component.BOMRef}
	for _, call := range dir.Calls {
		refs[call] = refs[call.Parent]
		switch {
		case call.Err != nil:
			return call.Err
		case call.Request == nil, !call.Locked && kind.IsLocalFiles(call.Source):
			continue
		case call.Unread || !call.Locked:
			return getter.WithHint(getter.Errorf(modfetch.ErrFrozen, "%s: %s is not locked, or could not be read", dir.Path, call.Key), "run `modfetch lock`")
		}
		module, err := moduleComponent(call.Entry, call.Source.Subdir())
		if err != nil {
			return err
		}
		g.add(refs[call.Parent], module)
		refs[call] = module.BOMRef
	}
	return nil
}

func dirComponent(base string, dir *inventory.Dir) (cdx.Component, error) {
	abs, absErr := disk.Abs(dir.Path)
	name, relErr := filepath.Rel(base, abs)
	name = filepath.ToSlash(name)
	component := cdx.Component{BOMRef: "dir:" + name, Type: cdx.ComponentTypeApplication, Name: name}
	addProperty(&component, "kind", string(dir.Kind))
	return component, errors.Join(absErr, relErr)
}

// add merges a component with what other lock files have said of it.
func (g graph) add(parent string, component cdx.Component) {
	known := g.components[component.BOMRef]
	component.Properties = union(known.Properties, component.Properties, func(p cdx.Property) string { return p.Name + " " + p.Value })
	component.Hashes = union(known.Hashes, component.Hashes, func(h cdx.Hash) string { return h.Value })
	g.components[component.BOMRef] = component
	if parent != component.BOMRef {
		g.edges[parent] = append(g.edges[parent], component.BOMRef)
	}
}

// union returns the items of both lists once, sorted by their keys, or nil if there are none.
func union[T comparable](a, b *[]T, key func(T) string) *[]T {
	all := slices.Concat(*cmp.Or(a, new([]T)), *cmp.Or(b, new([]T)))
	if len(all) == 0 {
		return nil
	}
	slices.SortFunc(all, func(x, y T) int { return strings.Compare(key(x), key(y)) })
	return new(slices.Compact(all))
}

func (g graph) document(name string) *cdx.BOM {
	components := []cdx.Component{}
	dependencies := []cdx.Dependency{g.dependency(subjectRef)}
	for _, ref := range slices.Sorted(maps.Keys(g.components)) {
		components = append(components, g.components[ref])
		dependencies = append(dependencies, g.dependency(ref))
	}
	bom := cdx.NewBOM()
	bom.Metadata = &cdx.Metadata{
		Tools:     &cdx.ToolsChoice{Components: &[]cdx.Component{{Type: cdx.ComponentTypeApplication, Name: "modfetch"}}},
		Component: &cdx.Component{BOMRef: subjectRef, Type: cdx.ComponentTypeApplication, Name: name},
	}
	bom.Components, bom.Dependencies = &components, &dependencies
	return bom
}

func (g graph) dependency(ref string) cdx.Dependency {
	return cdx.Dependency{Ref: ref, Dependencies: union(new(g.edges[ref]), nil, func(ref string) string { return ref })}
}

// encode writes version 1.6, which more tools read than the newest.
func encode(bom *cdx.BOM) ([]byte, error) {
	var out bytes.Buffer
	err := cdx.NewBOMEncoder(&out, cdx.BOMFileFormatJSON).SetPretty(true).SetEscapeHTML(false).EncodeVersion(bom, cdx.SpecVersion1_6)
	return out.Bytes(), err
}

// commonDir returns the absolute path of the nearest directory that holds all of dirs.
func commonDir(dirs []string) (common string, err error) {
	for _, dir := range dirs {
		if dir, err = disk.Abs(dir); err != nil {
			return "", err
		}
		common = cmp.Or(common, dir)
		for !holds(common, dir) && common != filepath.Dir(common) {
			common = filepath.Dir(common)
		}
	}
	return common, nil
}

func holds(outer, inner string) bool {
	relative, err := filepath.Rel(outer, inner)
	return err == nil && filepath.IsLocal(relative)
}
