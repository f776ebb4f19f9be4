package config

import "github.com/zclconf/go-cty/cty"

// Overwritten returns the paths, from the working directory, at which generate blocks and
// remote_state replace or remove a file that is there. It leaves out what cannot be evaluated.
func (u *Unit) Overwritten() (paths []string) {
	u.mu.Lock()
	defer u.mu.Unlock()
	at := u.scope.file.at
	add := func(setting func(name string) result) {
		rule, wanted := "if_exists", "overwrite"
		if disable, err := setting("disable").as(cty.Bool, at); err == nil && disable.RawEquals(cty.True) {
			rule, wanted = "if_disabled", "remove"
		}
		action, _ := setting(rule).text(at)
		if path, err := setting("path").text(at); err == nil && path != "" && action == wanted {
			paths = append(paths, path)
		}
	}
	generators, _ := allGenerators(u.layers) // Generated reports it.
	for _, g := range generators {
		add(g.setting)
	}
	for _, layer := range u.layers {
		for _, b := range layer.file.all("remote_state") {
			add(func(name string) result { return placedBlock{layer.scope, b}.get("generate", name) })
		}
		if layer.file.expr("remote_state") != nil {
			add(func(name string) result {
				return placedBlock{layer.scope, &layer.file.block}.get("remote_state", "generate", name)
			})
		}
	}
	return paths
}
