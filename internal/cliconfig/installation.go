package cliconfig

import (
	"errors"
	"slices"
	"strings"

	"github.com/hashicorp/hcl"
	"github.com/hashicorp/hcl/hcl/ast"
)

// A MethodKind is the type of a block in provider_installation.
type MethodKind string

// The kinds of method.
const (
	Direct           MethodKind = "direct"
	FilesystemMirror MethodKind = "filesystem_mirror"
	NetworkMirror    MethodKind = "network_mirror"
	OCIMirror        MethodKind = "oci_mirror"
)

// An Installation is a provider_installation block.
type Installation struct {
	// File is the file that has the block.
	File    string
	Methods []Method
}

// A Method is one way to get providers. Its kind says which of Path, URL and Template is set.
type Method struct {
	Kind     MethodKind `hcl:"-"`
	Path     string     `hcl:"path"`
	URL      string     `hcl:"url"`
	Template string     `hcl:"repository_template"`
	Include  []string   `hcl:"include"`
	Exclude  []string   `hcl:"exclude"`
}

// Handles reports whether the method is for the provider with the address HOST/NAMESPACE/TYPE.
// A pattern without a host stands for any of defaultHosts.
func (m Method) Handles(address string, defaultHosts []string) bool {
	matches := func(pattern string) bool {
		if strings.Count(pattern, "/") != 1 {
			return matchesPattern(pattern, address)
		}
		return slices.ContainsFunc(defaultHosts, func(host string) bool { return matchesPattern(host+"/"+pattern, address) })
	}
	isIncluded := len(m.Include) == 0 || slices.ContainsFunc(m.Include, matches)
	return isIncluded && !slices.ContainsFunc(m.Exclude, matches)
}

func matchesPattern(pattern, address string) bool {
	split := func(text string) []string {
		parts := strings.Split(strings.ToLower(text), "/")
		parts[0] = CanonicalHost(parts[0])
		return parts
	}
	return slices.EqualFunc(split(pattern), split(address), func(wanted, part string) bool { return wanted == "*" || wanted == part })
}

// readInstallation returns the first provider_installation block of a file, or nil. The
// order of its methods matters, so the syntax tree is read and not decoded.
func readInstallation(name string, parsed *ast.File) (*Installation, error) {
	var installation *Installation
	top, _ := parsed.Node.(*ast.ObjectList)
	for _, block := range top.Filter("provider_installation").Items {
		// In JSON a key may stand for a block with one method, or for each of several.
		if installation != nil && len(block.Keys) == 0 {
			break
		}
		if installation == nil {
			installation = &Installation{File: name}
		}
		items := []*ast.ObjectItem{block}
		if len(block.Keys) == 0 {
			body, isBlock := block.Val.(*ast.ObjectType)
			if !isBlock {
				return nil, syntaxError(name, errors.ErrUnsupported)
			}
			items = body.List.Items
		}
		for _, item := range items {
			kind, _ := item.Keys[0].Token.Value().(string)
			if !slices.Contains([]MethodKind{Direct, FilesystemMirror, NetworkMirror, OCIMirror}, MethodKind(kind)) {
				continue // dev_overrides changes what plan runs, not what init installs.
			}
			var method Method
			if err := hcl.DecodeObject(&method, item.Val); err != nil {
				return nil, syntaxError(name, err)
			}
			method.Kind = MethodKind(kind)
			installation.Methods = append(installation.Methods, method)
		}
	}
	return installation, nil
}
