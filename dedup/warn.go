package dedup

import "github.com/modfetch/modfetch/warning"

func (p *Placement) warn(kind warning.Kind, text string) {
	p.Warnings = p.kinds.Append(p.Warnings, kind, text)
}

// TypedWarnings returns [Placement.Warnings] with their kinds.
func (p *Placement) TypedWarnings() []warning.Warning { return p.kinds.Typed(p.Warnings) }
