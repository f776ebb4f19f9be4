package output

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/modfetch/modfetch/terraform"
)

// A Tree is the calls of one Terraform root.
type Tree struct {
	Dir     string         `json:"dir"`
	Tool    terraform.Tool `json:"tool,omitempty"`
	Calls   []Call         `json:"calls"`
	Removed []string       `json:"removed,omitempty"`

	RemovedProviders []string `json:"removed_providers,omitempty"`
}

// A Call is a module block. Its fields are those of terraform.Call.
type Call struct {
	Name     string `json:"name"`
	Key      string `json:"key"`
	Position string `json:"position"`
	Dir      string `json:"dir,omitempty"`
	Entry
	Constraint string `json:"constraint,omitempty"`
	Local      bool   `json:"local"`
	Shared     bool   `json:"shared"`
	Private    bool   `json:"private"`
	Floating   bool   `json:"floating"`
	Calls      []Call `json:"calls"`
}

// AddTree adds what only a Terraform root has to report.
func (r *Report) AddTree(root terraform.Report) {
	r.Trees = append(r.Trees, Tree{absolute(root.Dir), root.Tool, callsOf(root.Calls), root.Removed, root.RemovedProviders})
	r.AddProviders(root)
	r.WarnIn(root.Dir, root.Warnings)
}

func callsOf(calls []terraform.Call) []Call {
	out := make([]Call, len(calls))
	for i, c := range calls {
		out[i] = Call{
			Name: c.Name, Key: c.Key, Position: c.Position, Dir: c.Dir,
			Entry:      Entry{Source: c.Source, Version: c.Version, Branch: c.Branch, Pin: c.Pin, Digest: c.Digest},
			Constraint: c.Constraint, Local: c.Local, Shared: c.Shared, Private: c.Private, Floating: c.Branch != "",
			Calls: callsOf(c.Calls),
		}
	}
	return out
}

func writeTrees(out *strings.Builder, trees []Tree) {
	for _, tree := range trees {
		fmt.Fprintln(out, printable(shortPath(tree.Dir)))
		writeCalls(out, "", tree.Calls)
	}
}

func writeCalls(out *strings.Builder, indent string, calls []Call) {
	for i, call := range calls {
		branch, below := "├── ", "│   "
		if i == len(calls)-1 {
			branch, below = "└── ", "    "
		}
		fmt.Fprintln(out, indent+branch+printable(call.line()))
		writeCalls(out, indent+below, call.Calls)
	}
}

func (c Call) line() string {
	line := c.Name + "  " + cmp.Or(c.Source, "?")
	if brief := c.shortPin(); brief != "" {
		line += " (" + brief + ")"
	}
	for _, mark := range []struct {
		applies bool
		text    string
	}{{c.Shared, "shared"}, {c.Private, "private"}, {c.Floating, "floats"}, {c.Dir == "", "failed"}} {
		if mark.applies {
			line += " [" + mark.text + "]"
		}
	}
	return line
}
