package eval

import "github.com/hashicorp/hcl/v2"

// TraceWrites follows the places that the module writes to back through locals
// and arguments, and marks each scope whose path.module they may start from.
// That can be a caller's: one module hands its own path to another.
func (s *Scope) TraceWrites() {
	type use struct {
		scope *Scope
		expr  hcl.Expression
	}
	var pending []use
	for _, expr := range s.module.Writes {
		pending = append(pending, use{s, expr})
	}
	for ; len(pending) > 0; pending = pending[1:] {
		scope := pending[0].scope
		for _, traversal := range pending[0].expr.Variables() {
			ref := referenceOf(traversal)
			if scope.traced[ref] {
				continue
			}
			if scope.traced == nil {
				scope.traced = map[reference]bool{}
			}
			scope.traced[ref] = true

			switch {
			case ref == reference{"path", "module"}:
				scope.written = true
			case ref.kind == "var" && scope.arguments[ref.name] != nil:
				pending = append(pending, use{scope.caller, scope.arguments[ref.name].Expr})
			case ref.kind == "local":
				values, err := scope.module.Values()
				if err != nil {
					// In doubt, a copy costs only space.
					scope.written = true
				} else if local := values.Locals[ref.name]; local != nil {
					pending = append(pending, use{scope, local.Expr})
				}
			}
		}
	}
}

// Written reports whether TraceWrites, of this scope or of one below it, found
// a write under this scope's path.module.
func (s *Scope) Written() bool { return s.written }
