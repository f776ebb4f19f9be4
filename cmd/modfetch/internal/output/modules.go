package output

import (
	"cmp"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/modfetch/modfetch/getter"
	"github.com/modfetch/modfetch/internal/batch"
	"github.com/modfetch/modfetch/internal/inventory"
	"github.com/modfetch/modfetch/internal/pick"
)

// A Module is a source without its version.
type Module struct {
	Source   string          `json:"source"`
	Versions []ModuleVersion `json:"versions"`
}

// A ModuleVersion is one state of a module, with the calls that get it.
type ModuleVersion struct {
	Version string     `json:"version,omitempty"`
	Pin     getter.Pin `json:"pin,omitempty"`
	// Branch is set if the version floats.
	Branch string `json:"branch,omitempty"`
	Uses   []Use  `json:"uses"`
}

// A Use is one call.
type Use struct {
	Dir  string `json:"dir"`
	Key  string `json:"key"`
	File string `json:"file"`
	Line int    `json:"line"`
	// Source is set only in a chain.
	Source string `json:"source,omitempty"`
	Wants  string `json:"wants,omitempty"`
	Locked bool   `json:"locked"`

	use inventory.Use
}

// A Chain is the calls that lead to one that was asked for, which is the last.
type Chain struct {
	Calls []Use `json:"calls"`
}

// uses converts calls, and makes the path of each directory absolute only once.
type uses map[*inventory.Dir]string

func (dirs uses) of(u inventory.Use) Use {
	if dirs[u.Dir] == "" {
		dirs[u.Dir] = absolute(u.Dir.Path)
	}
	call := u.Call
	return Use{Dir: dirs[u.Dir], Key: call.Key, File: call.File, Line: call.Line, Wants: pick.VersionOf(call.Source), Locked: call.Locked, use: u}
}

// AddModules adds the modules that were found in so many directories, and the summary of list.
func (r *Report) AddModules(modules []inventory.Module, dirs int) {
	r.Modules = []Module{}
	var versions, floating int
	converter := uses{}
	for _, module := range modules {
		listed := Module{Source: module.Source}
		for _, v := range module.Versions {
			pin := cmp.Or(v.Entry.Pin, getter.Pin(v.Entry.Digest))
			listed.Versions = append(listed.Versions, ModuleVersion{v.Name, pin, v.Entry.Branch, batch.Map(v.Uses, converter.of)})
			if versions++; v.Entry.Branch != "" {
				floating++
			}
		}
		r.Modules = append(r.Modules, listed)
	}
	r.setSummaryLine("%s in %s%s; read %s in %s", count(len(modules), "module"), count(versions, "version"),
		optionalCount(floating, "floating"), countDirs(dirs), r.elapsed())
}

// AddChains adds the chain that leads to each use. They are printed in place of the modules.
func (r *Report) AddChains(picked []inventory.Use) {
	r.Chains = []Chain{}
	converter := uses{}
	for _, last := range picked {
		calls := batch.Map(last.Chain(), converter.of)
		for i, call := range calls {
			calls[i].Source = cmp.Or(call.use.Call.Source.String(), call.use.Call.Address)
		}
		r.Chains = append(r.Chains, Chain{calls})
	}
}

// WarnOfCalls adds each distinct warning about a source once.
func (r *Report) WarnOfCalls(dirs []*inventory.Dir) {
	seen := map[string]bool{}
	for _, use := range inventory.Uses(dirs) {
		for _, warning := range use.Call.Warnings {
			if text := use.Call.Source.String() + ": " + warning; !seen[text] && use.Call.Err == nil {
				seen[text] = true
				r.Warn(text)
			}
		}
	}
}

func writeModules(out *strings.Builder, r *Report) {
	if r.Chains != nil {
		writeChains(out, r.Chains)
		return
	}
	for _, module := range r.Modules {
		fmt.Fprintln(out, printable(module.Source))
		for _, version := range module.Versions {
			fmt.Fprintf(out, "  %s\n", printable(version.heading()))
			writeTable(out, version.rows())
		}
	}
}

func (v ModuleVersion) heading() string {
	var notes []string
	if v.Pin == "" {
		notes = append(notes, "not resolved")
	} else if string(v.Pin) != v.Version {
		notes = append(notes, abbreviate(v.Pin))
	}
	if v.Branch != "" {
		notes = append(notes, "floats on "+strings.Replace(v.Branch, "HEAD", "the default branch", 1))
	}
	if v.Version == "" || len(notes) == 0 {
		return v.Version + strings.Join(notes, ", ")
	}
	return fmt.Sprintf("%s (%s)", v.Version, strings.Join(notes, ", "))
}

// rows gives one row to the calls that a directory makes in the same way. One root may
// make dozens.
func (v ModuleVersion) rows() [][]string {
	type way struct {
		dir, wants string
		locked     bool
	}
	wayOf := func(u Use) way { return way{u.Dir, u.Wants, u.Locked} }
	var firsts []Use
	keys := map[way][]string{}
	for _, use := range v.Uses {
		if keys[wayOf(use)] == nil {
			firsts = append(firsts, use)
		}
		keys[wayOf(use)] = append(keys[wayOf(use)], use.Key)
	}
	return batch.Map(firsts, func(use Use) []string { return use.row(v, keys[wayOf(use)]) })
}

func (u Use) row(version ModuleVersion, keys []string) []string {
	row := []string{"    " + u.use.Dir.Path, firstFew(keys, asIs)}
	if u.Wants != "" && u.Wants != version.Version {
		row = append(row, u.Wants)
	}
	if !u.Locked {
		row = append(row, "not locked")
	}
	return row
}

func writeChains(out *strings.Builder, chains []Chain) {
	for _, chain := range chains {
		last := chain.Calls[len(chain.Calls)-1]
		fmt.Fprintf(out, "%s: %s\n", printable(last.use.Dir.Path), printable(last.Key))
		writeTable(out, batch.Map(chain.Calls, Use.chainRow))
	}
}

func (u Use) chainRow() []string {
	file := filepath.FromSlash(u.File)
	if !filepath.IsAbs(file) {
		file = filepath.Join(u.use.Dir.Path, file)
	}
	return []string{fmt.Sprintf("  %s:%d", file, u.Line), u.use.Call.Name, withPin(u.Source, entryOf(u.use.Call.Entry))}
}

// withPin adds an entry's version and pin to an address, unless that names the commit itself.
func withPin(address string, entry Entry) string {
	pin := entry.shortPin()
	if pin == "" || entry.Pin != "" && strings.HasSuffix(address, "ref="+string(entry.Pin)) {
		return address
	}
	return address + " (" + pin + ")"
}
