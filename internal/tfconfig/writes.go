package tfconfig

import (
	"slices"

	"github.com/hashicorp/hcl/v2"
)

// writerWords are what a file must hold for findWrites to find anything.
func writerWords() []string {
	return []string{"output_path", "local_file", "local_sensitive_file", "local-exec", `"external"`}
}

// findWrites returns the expressions that name a file to write, or that a
// program is run with, which may write anywhere near what it is given. It
// skips blocks that are malformed: the tool will refuse those.
func findWrites(body hcl.Body) []hcl.Expression {
	var found []hcl.Expression
	collect := func(body hcl.Body, names ...string) {
		attrs := attributes(body)
		for _, name := range names {
			if attr := attrs[name]; attr != nil {
				found = append(found, attr.Expr)
			}
		}
	}
	for _, mode := range []string{"resource", "data", "ephemeral"} {
		resources, _ := blocks(body, mode, "type", "name")
		for _, block := range resources {
			before := len(found)
			// That is archive_file's argument, and other providers follow it.
			collect(block.Body, "output_path")
			switch mode + "." + block.Labels[0] {
			case "resource.local_file", "resource.local_sensitive_file":
				collect(block.Body, "filename")
			case "data.external":
				collect(block.Body, "program", "working_dir", "query")
			}
			provisioners, _ := blocks(block.Body, "provisioner", "type")
			for _, provisioner := range provisioners {
				if provisioner.Labels[0] == "local-exec" {
					collect(provisioner.Body, "command", "working_dir", "environment", "interpreter")
					// A provisioner reaches these through self.
					collect(block.Body, "triggers", "triggers_replace", "input")
				}
			}
			if slices.ContainsFunc(found[before:], usesEach) {
				collect(block.Body, "for_each")
			}
		}
	}
	return found
}

func usesEach(expr hcl.Expression) bool {
	return slices.ContainsFunc(expr.Variables(), func(use hcl.Traversal) bool { return use.RootName() == "each" })
}
