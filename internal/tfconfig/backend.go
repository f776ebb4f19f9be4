package tfconfig

import "github.com/hashicorp/hcl/v2"

// A Backend is a backend block or a cloud block. It says where the state is
// kept, which only a root does.
type Backend struct {
	// Type is the backend block's label, or "cloud".
	Type string
	At   hcl.Range
	// Hostname is nil if the block has none.
	Hostname hcl.Expression
}

// Backend returns the module's backend, or nil. A block in an override file
// replaces the earlier one as a whole, whatever their types.
func (m *Module) Backend() (*Backend, error) {
	var last *Backend
	for _, f := range m.files {
		if !f.mayHaveBackend {
			continue
		}
		body, err := f.body()
		if err != nil {
			return nil, err
		}
		// The tool refuses malformed blocks, so their errors need no report here.
		settings, _ := blocks(body, "terraform")
		for _, setting := range settings {
			backends, _ := blocks(setting.Body, "backend", "type")
			for _, block := range backends {
				last = &Backend{block.Labels[0], block.DefRange, hostnameIn(block.Body)}
			}
			clouds, _ := blocks(setting.Body, "cloud")
			for _, block := range clouds {
				last = &Backend{"cloud", block.DefRange, hostnameIn(block.Body)}
			}
		}
	}
	return last, nil
}

// ReadHostname returns the hostname in a file for -backend-config, or nil.
func ReadHostname(root Dir, name string) (hcl.Expression, error) {
	body, err := parseFile(root, name)
	if err != nil {
		return nil, Within(root, err)
	}
	return hostnameIn(body), nil
}

func hostnameIn(body hcl.Body) hcl.Expression { return expressionOf(attributes(body)["hostname"]) }
