package terragrunt

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/modfetch/modfetch"
	"github.com/modfetch/modfetch/dedup"
	"github.com/modfetch/modfetch/getter"
	"github.com/modfetch/modfetch/hint"
	"github.com/modfetch/modfetch/internal/batch"
	"github.com/modfetch/modfetch/internal/workdir"
	"github.com/modfetch/modfetch/terragrunt/internal/config"
	"github.com/modfetch/modfetch/terragrunt/internal/stackdir"
)

// writeStack generates the parts whose units can be installed. The others keep their files.
func (j *job) writeStack(ctx context.Context, s *stack, hasFailed func(*workdir.Unit) bool, fail func(*workdir.Unit, error)) {
	giveUp := func(p *part, err error) {
		p.Err = err
		if len(p.units) == 0 && !errors.Is(err, dedup.ErrSkipped) {
			fail(s.Unit, err)
		}
		for _, u := range p.units {
			if !hasFailed(u) {
				fail(u, err)
			}
		}
	}
	for _, p := range s.parts {
		if p.Err == nil && (slices.ContainsFunc(p.units, hasFailed) || p.parent != nil && p.parent.Err != nil) {
			giveUp(p, dedup.ErrSkipped)
		}
	}
	j.placeDefinitions(ctx, s, giveUp)

	abandoned := s.abandoned()
	if len(abandoned) > 0 || slices.ContainsFunc(s.parts, func(p *part) bool { return p.Err == nil && !p.difference.IsEmpty() }) {
		fail(s.Unit, s.writeParts(ctx, abandoned, giveUp))
	}
	for _, p := range s.parts {
		// The lock file goes on describing the files that the part keeps.
		if p.Err != nil && p.definition >= 0 && s.Definitions[p.definition].Result.Err == nil {
			s.Definitions[p.definition].Result.Err = dedup.ErrSkipped
		}
	}
	s.removeUnusedDefinitions(ctx)
}

// placeDefinitions also checks each package against its digest, before anything is generated from it.
func (j *job) placeDefinitions(ctx context.Context, s *stack, giveUp func(*part, error)) {
	parts := batch.Filter(s.parts, func(p *part) bool { return p.Err == nil && p.definition >= 0 })
	requests := batch.Map(parts, func(p *part) modfetch.Request { return s.Definitions[p.definition].Request })
	results := oncePerDest(requests, func(distinct []modfetch.Request) []modfetch.Result { return j.run.Place(ctx, distinct...) })
	for i, p := range parts {
		if s.Definitions[p.definition].Result = results[i]; results[i].Err != nil {
			giveUp(p, dedup.ErrSkipped)
		}
	}
}

// writeParts empties the abandoned directories first, since a part may now lie in one.
func (s *stack) writeParts(ctx context.Context, abandoned []string, giveUp func(*part, error)) (problems error) {
	writer, err := stackdir.NewWriter(ctx, s.dir)
	if err != nil {
		for _, p := range batch.Filter(s.parts, func(p *part) bool { return p.Err == nil }) {
			giveUp(p, dedup.ErrSkipped)
		}
		return err
	}
	defer writer.Close()
	for _, dir := range abandoned {
		problems = errors.Join(problems, writer.Write(dir, nil))
		if _, err := os.Stat(dir); err == nil {
			s.Warnings = append(s.Warnings, s.name(dir)+" is no longer in the stack; its configuration was removed, and its other files were kept")
		}
	}
	for _, p := range s.parts {
		switch {
		case p.Err != nil:
		case p.parent != nil && p.parent.Err != nil:
			giveUp(p, dedup.ErrSkipped)
		case !p.difference.IsEmpty() || len(abandoned) > 0:
			if err := writer.Write(p.Dir, p.files); err != nil {
				giveUp(p, p.wrap(fmt.Errorf("writing %s: %w", s.name(p.Dir), err)))
			}
		}
	}
	return problems
}

// abandoned returns the units and stacks that were generated once, and no longer are. Terragrunt
// would still run them. Of what lies under a part that failed, that is not known.
func (s *stack) abandoned() (dirs []string) {
	wanted, unknown := map[string]bool{}, map[string]bool{}
	for _, dir := range s.unread {
		unknown[dir] = true
	}
	for _, p := range s.parts {
		unknown[p.Dir] = unknown[p.Dir] || p.Err != nil
		for name := range p.files {
			wanted[filepath.Join(p.Dir, name)] = true
		}
		// Its own generation removes these.
		for _, name := range p.difference.Stale {
			wanted[filepath.Join(p.Dir, name)] = true
		}
	}
	for _, dir := range s.read {
		if !unknown[dir] {
			dirs = append(dirs, stackdir.Abandoned(filepath.Join(dir, config.StackDir),
				func(file string) bool { return wanted[file] }, func(dir string) bool { return unknown[dir] })...)
		}
	}
	slices.Sort(dirs)
	return slices.Compact(dirs)
}

func (s *stack) checkAbandoned() {
	if dirs := s.abandoned(); len(dirs) > 0 {
		err := getter.Errorf(getter.ErrIntegrity, "the stack does not generate %s, which Terragrunt would run", someOf(batch.Map(dirs, s.name)))
		s.Err = errors.Join(s.Err, hint.With(err, "{} removes the configuration there", hint.InstallUnits))
	}
}

func (s *stack) removeUnusedDefinitions(ctx context.Context) {
	if len(s.unread) > 0 || slices.ContainsFunc(s.parts, func(p *part) bool { return p.Err != nil }) {
		return
	}
	entries, _ := os.ReadDir(filepath.Join(s.dir, definitionsDir)) // It need not exist.
	var unused []*dedup.Removal
	for _, entry := range entries {
		dest := filepath.Join(s.dir, definitionsDir, entry.Name())
		if dedup.Placed(dest) && !slices.ContainsFunc(s.Definitions, func(d workdir.Definition) bool { return d.Request.Dest == dest }) {
			unused = append(unused, &dedup.Removal{Dest: dest, Force: true})
		}
	}
	dedup.Remove(ctx, unused...) // The stack is correct even if this fails.
}
