package terragrunt

import (
	"bytes"
	"context"
	"fmt"
	"maps"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"testing/fstest"

	"github.com/modfetch/modfetch/getter"
	"github.com/modfetch/modfetch/hint"
	"github.com/modfetch/modfetch/internal/batch"
	"github.com/modfetch/modfetch/internal/disk"
	"github.com/modfetch/modfetch/internal/download"
	"github.com/modfetch/modfetch/internal/parallel"
	"github.com/modfetch/modfetch/internal/relock"
	"github.com/modfetch/modfetch/internal/workdir"
	"github.com/modfetch/modfetch/lock"
	"github.com/modfetch/modfetch/terragrunt/internal/config"
	"github.com/modfetch/modfetch/terragrunt/internal/stackdir"
)

const (
	// maxNesting bounds how deep stacks may lie in one another.
	maxNesting = 20
	// maxParts bounds the units and stacks that one stack generates, at all depths.
	maxParts = 10_000
)

// A stack is one that the user wrote, with all that it generates.
type stack struct {
	*workdir.Unit
	// dir is absolute.
	dir    string
	locked *lock.File
	// updated has the entries that must move, since one of the parts that share them does.
	updated map[lock.Key]bool

	// parts has each before those that it leads to.
	parts []*part
	// read has the directories of the stack files that were read, and unread those that failed.
	read, unread []string
}

// A part is a unit block or a stack block, and the directory that is generated for it.
type part struct {
	config.Component
	stack *stack
	// parent generated the file that has the block. It is nil for the stack's own file.
	parent *part
	// key joins the names of the blocks that lead to it with dots.
	key string
	// from is the absolute directory of that file.
	from string

	origin origin
	// definition is the index of the part's download in the stack's Definitions, or -1.
	definition int
	files      stackdir.Files
	difference stackdir.Difference
	units      []*workdir.Unit
}

// generate sets the Definitions or the Err of each stack, and returns the units of all of
// them. It writes nothing: the reader is shown the directories as they will be.
func (j *job) generate(ctx context.Context, tops []*workdir.Unit) (units []*workdir.Unit) {
	var stacks []*stack
	for _, top := range tops {
		s := &stack{Unit: top, updated: map[lock.Key]bool{}}
		var err error
		// The report says so if the lock file cannot be read.
		if s.dir, top.Err = disk.Abs(top.Dir); top.Err == nil {
			if s.locked, err = relock.Load(top.Dir); err == nil {
				stacks = append(stacks, s)
			}
		}
	}
	for j.plan(ctx, stacks); len(batch.Filter(stacks, (*stack).widenUpdate)) > 0; j.plan(ctx, stacks) {
		// The reader remembers the files of the versions that are now given up.
		runAll := j.reader.RunAll
		j.reader = config.NewReader()
		j.reader.RunAll = runAll
	}
	for _, s := range stacks {
		for _, p := range s.parts {
			units = append(units, p.units...)
		}
		switch j.purpose {
		case toInstall:
			s.Generate = func(ctx context.Context, hasFailed func(*workdir.Unit) bool, fail func(*workdir.Unit, error)) {
				j.writeStack(ctx, s, hasFailed, fail)
			}
		case toVerify:
			s.checkAbandoned()
		}
	}
	return units
}

// plan reads the stacks one level of nesting at a time, so that all their downloads go together.
func (j *job) plan(ctx context.Context, stacks []*stack) {
	for _, s := range stacks {
		s.Err, s.Definitions, s.parts, s.read, s.unread = nil, nil, nil, nil, nil
	}
	levels := parallel.Map(disk.Workers(), stacks, func(s *stack) []*part {
		parts, err := j.readStack(s, nil, s.dir)
		s.Err = err
		return parts
	})
	var origins originFiles
	for level := slices.Concat(levels...); len(level) > 0; {
		j.findOrigins(ctx, level)
		parallel.Each(disk.Workers(), level, func(p *part) {
			if p.Err == nil {
				p.Err = j.prepare(p, &origins)
			}
		})
		var next []*part
		for _, p := range level {
			next = append(next, j.enter(p)...)
		}
		level = next
	}
}

// readStack returns the parts of the stack file in dir, which parent generates unless it is nil.
func (j *job) readStack(s *stack, parent *part, dir string) (parts []*part, err error) {
	file := filepath.Join(dir, config.StackFile)
	read, err := j.reader.Stack(file)
	if err == nil && len(s.parts)+len(read.Components) > maxParts {
		err = getter.Errorf(getter.ErrLimit, "%s: the stack generates more than %d units and stacks", j.reader.Name(file), maxParts)
	}
	if err != nil {
		s.unread = append(s.unread, dir)
		return nil, err
	}
	for _, component := range read.Components {
		p := &part{Component: component, stack: s, parent: parent, key: component.Name, from: dir, definition: -1}
		if parent != nil {
			p.key = parent.key + "." + p.key
		}
		parts = append(parts, p)
	}
	s.read, s.parts = append(s.read, dir), append(s.parts, parts...)
	return parts, nil
}

// prepare works out the files of a part whose origin is known, and how the disk differs.
func (j *job) prepare(p *part, origins *originFiles) (err error) {
	if p.files, err = p.origin.read(origins); err != nil {
		return p.wrap(err)
	}
	for name, text := range p.Files {
		p.files[name] = &fstest.MapFile{Data: text}
	}
	if err := p.checkFiles(); err != nil {
		return p.wrap(err)
	}
	p.difference = stackdir.Compare(p.Dir, p.files)
	switch name := j.reader.Name(p.Dir); {
	case j.purpose == toVerify && len(p.difference.Code()) > 0:
		err := getter.Errorf(getter.ErrIntegrity, "%s is not as the stack generates it: %s differs", name, someOf(p.difference.Code()))
		return hint.With(err, "generate it again with {}, and run Terragrunt with --no-stack-generate", hint.InstallUnits)
	case j.purpose == toInstall && len(p.difference.Foreign) > 0 && !j.options.Force:
		err := getter.Errorf(getter.ErrInvalid, "%s has %s, which the stack is not known to have generated", name, someOf(p.difference.Foreign))
		return hint.With(p.wrap(err), "move that away, or overwrite it with {}", hint.Force)
	}
	return nil
}

func someOf(names []string) string {
	const limit = 5
	if len(names) > limit {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:limit], ", "), len(names)-limit)
	}
	return strings.Join(names, ", ")
}

func (p *part) wrap(err error) error { return fmt.Errorf("%s: %s %q: %w", p.At, p.Kind, p.Name, err) }

func (p *part) checkFiles() error {
	isUnit, isStack := p.files[config.UnitFile] != nil || p.files[config.JSONUnitFile] != nil, p.files[config.StackFile] != nil
	switch {
	case p.Validate && p.Kind == "unit" && !isUnit, p.Validate && p.Kind == "stack" && !isStack:
		wanted := map[string]string{"unit": config.UnitFile, "stack": config.StackFile}[p.Kind]
		return hint.With(getter.Errorf(getter.ErrInvalid, "its source has no %s", wanted),
			"name the directory that has it after a double slash, or set no_validation = true")
	case p.Dir == p.from && (isUnit || isStack):
		return getter.Errorf(getter.ErrInvalid, "it would be generated over the stack itself")
	}
	depth := 0
	for above := p.parent; above != nil; above = above.parent {
		depth++
		if maps.EqualFunc(p.files, above.files, func(a, b *fstest.MapFile) bool { return bytes.Equal(a.Data, b.Data) }) {
			return getter.Errorf(getter.ErrInvalid, "it is the stack %q again, with the same values, so it would never end", above.Name)
		}
	}
	if depth >= maxNesting {
		return getter.Errorf(getter.ErrLimit, "stacks lie more than %d deep in one another", maxNesting)
	}
	return nil
}

// enter lists the units among a part's files, and returns the parts of the stacks among them.
// Like Terragrunt, it goes by the files and not by the kind of block.
func (j *job) enter(p *part) (nested []*part) {
	if p.Err != nil {
		// A download that failed is in the stack's own report.
		if p.definition < 0 || p.stack.Definitions[p.definition].Result.Err == nil {
			p.addUnit(p.Dir, p.Err)
		}
		return nil
	}
	if !p.difference.IsEmpty() && j.purpose != toVerify {
		j.reader.Mount(p.Dir, workdir.Regenerated(p.Dir, p.files, p.difference.Stale))
	}
	for _, name := range slices.Sorted(maps.Keys(p.files)) {
		dir := filepath.Join(p.Dir, path.Dir(name))
		switch path.Base(name) {
		case config.UnitFile:
			if p.files[name+".json"] == nil {
				p.addUnit(dir, nil)
			}
		case config.JSONUnitFile:
			p.addUnit(dir, nil)
		case config.StackFile:
			parts, err := j.readStack(p.stack, p, dir)
			if nested = append(nested, parts...); err != nil {
				p.addUnit(dir, err)
			}
		}
	}
	return nested
}

func (p *part) addUnit(dir string, err error) {
	p.units = append(p.units, &workdir.Unit{Dir: p.stack.name(dir), Stack: p.stack.Unit, Block: p.key, StackFile: p.stack.file, Err: err})
}

// file returns what the stack generates at an absolute path. Of two parts, the later one counts.
func (s *stack) file(name string) (content []byte, found bool) {
	for _, p := range slices.Backward(s.parts) {
		rest, hasPrefix := strings.CutPrefix(name, p.Dir)
		if !hasPrefix {
			continue
		}
		inside, isInside := strings.CutPrefix(filepath.ToSlash(rest), "/")
		if file := p.files[inside]; isInside && file != nil {
			return file.Data, true
		}
	}
	return nil, false
}

// withGeneratedArchives lets the pipeline read those sources of units that their stacks generate.
// The disk may lack them, or have another version.
func withGeneratedArchives(ctx context.Context, units []*workdir.Unit) context.Context {
	archives := map[string][]byte{}
	for _, u := range units {
		if u.StackFile == nil || u.Err != nil {
			continue
		}
		// Package terraform reports a source that is invalid.
		if location, err := u.Locate(); err == nil && location.StackArchive != nil {
			archives[location.StackArchive.Path] = location.StackArchive.Content
		}
	}
	return download.WithGivenFiles(ctx, archives)
}

// name spells an absolute directory in the stack as the user spelled the stack's.
func (s *stack) name(dir string) string { return filepath.Join(s.Dir, strings.TrimPrefix(dir, s.dir)) }
