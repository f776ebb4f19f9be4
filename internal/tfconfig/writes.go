package tfconfig

import (
	"bytes"
	"slices"

	"github.com/hashicorp/hcl/v2"
)

// mayHoldWrite is false only if findWrites would find nothing in text.
func mayHoldWrite(text []byte) bool {
	words := []string{
		"output_path", "local_file", "local_sensitive_file", "local-exec", `"external"`,
		// A string can spell a word's letters, "_" and "-" with escapes.
		`\u005`, `\u006`, `\u007`, `\u002d`, `\u002D`,
	}
	has := func(word string) bool { return bytes.Contains(text, []byte(word)) }
	return slices.ContainsFunc(words, has) || hasUnquotedExternal(text)
}

// hasUnquotedExternal reports whether text may have a data block whose type is external,
// without quotes. The word alone says too little, since many descriptions have it.
func hasUnquotedExternal(text []byte) bool {
	for at := range offsets(text, "external") {
		before := bytes.TrimRight(text[:at], " \t")
		if bytes.HasSuffix(before, []byte("data")) || bytes.HasSuffix(before, []byte("*/")) {
			return true
		}
	}
	return false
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
