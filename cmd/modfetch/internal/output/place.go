package output

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/modfetch/modfetch/internal/batch"
	"github.com/modfetch/modfetch/manifest"
	"github.com/modfetch/modfetch/terraform"
)

// A Block is a module block, in a manifest or a Terraform configuration.
type Block struct {
	Name string `json:"name"`
	// Position is FILE:LINE, from the manifest's directory or the root.
	Position string `json:"position"`
}

// label is for the one block without a name too: that of a Terragrunt unit's source.
func (b Block) label() string {
	if b.Name == "" {
		return "the unit's source"
	}
	return fmt.Sprintf("module %q", b.Name)
}

// blocksOf returns the chain of calls that err is about, if any.
func blocksOf(err error) []Block {
	failure, ok := errors.AsType[*terraform.CallError](err)
	if !ok {
		return nil
	}
	return batch.Map(failure.Chain, func(call terraform.Call) Block { return Block{call.Name, call.Position} })
}

// causeOf is err without the chain of calls.
func causeOf(err error) error {
	if failure, ok := errors.AsType[*terraform.CallError](err); ok {
		return failure.Err
	}
	return err
}

// messagesByCause returns the distinct messages that each cause appears in.
func messagesByCause(problems []Problem) map[string]map[string]bool {
	messages := map[string]map[string]bool{}
	for _, p := range problems {
		cause := causeOf(p.err).Error()
		if messages[cause] == nil {
			messages[cause] = map[string]bool{}
		}
		messages[cause][p.Message] = true
	}
	return messages
}

// AddManifest is AddDir, and also tells where each module that failed is written.
func (r *Report) AddManifest(report manifest.Report) {
	before := len(r.Errors)
	r.AddDir(report.Dir, slices.Concat(report.Removed, report.Results), report.Err)
	if len(r.Errors) == before {
		return
	}
	file, err := manifest.Load(report.Dir)
	if err != nil {
		return // It was changed during the run. The errors are reported without line numbers.
	}
	lines := map[string]int{}
	for _, module := range file.Modules {
		lines[module.Name] = module.Line
	}
	for i := before; i < len(r.Errors); i++ {
		problem := &r.Errors[i]
		if line, found := lines[problem.Name]; found {
			problem.Calls = []Block{{problem.Name, fmt.Sprintf("%s:%d", manifest.FileName, line)}}
		}
	}
}

// A callSite is the chain of module blocks that asks for a source which failed.
type callSite struct {
	dir   string
	chain []Block
}

// maxListed is how many subjects or call sites of one message get lines of their own.
const maxListed = 10

// describeCallSites gives a line for each call of the first sites, innermost
// first. Of the other sites it names only the directories.
func describeCallSites(sites []callSite) []string {
	var lines []string
	for _, site := range sites[:min(len(sites), maxListed)] {
		lead := "at"
		for _, block := range slices.Backward(site.chain) {
			position := filepath.FromSlash(block.Position)
			if !filepath.IsAbs(position) {
				position = filepath.Join(shortPath(site.dir), position)
			}
			lines = append(lines, fmt.Sprintf("%s %s: %s", lead, position, block.label()))
			lead = "   called from"
		}
	}
	if len(sites) > maxListed {
		dirs := batch.Map(sites[maxListed:], func(site callSite) string { return shortPath(site.dir) })
		lines = append(lines, fmt.Sprintf("and at %d more, which --json lists, in %s", len(dirs), strings.Join(slices.Compact(dirs), ", ")))
	}
	return lines
}
