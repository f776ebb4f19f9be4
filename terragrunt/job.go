package terragrunt

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/modfetch/modfetch"
	"github.com/modfetch/modfetch/getter"
	"github.com/modfetch/modfetch/hint"
	"github.com/modfetch/modfetch/internal/batch"
	"github.com/modfetch/modfetch/internal/disk"
	"github.com/modfetch/modfetch/internal/hidden"
	"github.com/modfetch/modfetch/internal/parallel"
	"github.com/modfetch/modfetch/internal/survey"
	"github.com/modfetch/modfetch/internal/workdir"
	"github.com/modfetch/modfetch/terraform"
	"github.com/modfetch/modfetch/terragrunt/internal/config"
	"github.com/modfetch/modfetch/terragrunt/internal/stackdir"
)

// A purpose says why units are read.
type purpose int

const (
	toInstall purpose = iota
	// toInspect fetches what is locked, moves no pin and writes nothing.
	toInspect
	// toVerify reads only what is installed.
	toVerify
	// toLock chooses pins as toInstall does, and writes nothing.
	toLock
)

// A job reads the units of one call. Package terraform then walks, locks and places them.
type job struct {
	client *modfetch.Client
	// run is nil for toVerify.
	run     *modfetch.Run
	options Options
	purpose purpose
	reader  *config.Reader
	// survey is nil unless the call takes an inventory.
	survey *survey.Survey
}

func newJob(client *modfetch.Client, run *modfetch.Run, options Options, why purpose) *job {
	return &job{client: client, run: run, options: options, purpose: why, reader: config.NewReader()}
}

// read returns the context and the options with which package terraform works on the units and
// stacks in dirs.
func (j *job) read(ctx context.Context, dirs []string) (context.Context, terraform.Options, error) {
	options := terraform.Options(j.options)
	units, err := j.list(dirs)
	if err != nil {
		return ctx, options, err
	}
	stacks := batch.Filter(units, func(u *workdir.Unit) bool { return u.IsStack })
	j.reader.RunAll = len(units) > 1 || len(stacks) > 0
	units = append(units, j.generate(ctx, stacks)...)
	parallel.Each(disk.Workers(), units, func(u *workdir.Unit) {
		if !u.IsStack && u.Err == nil {
			u.Err = j.readUnit(u)
		}
	})
	hidden.Set(&options, &workdir.Batch{Run: j.run, Units: units, Survey: j.survey})
	return withGeneratedArchives(ctx, units), options, nil
}

// list returns what each distinct directory holds, not yet read.
func (j *job) list(dirs []string) (units []*workdir.Unit, err error) {
	if len(dirs) == 0 {
		dirs = []string{"."}
	}
	var seen disk.FileMap[string]
	for _, dir := range dirs {
		info, err := os.Stat(dir)
		if err != nil || !info.IsDir() {
			return nil, getter.Errorf(getter.ErrInvalid, "there is no directory %s", dir)
		}
		absolute, err := disk.Abs(dir)
		if err != nil {
			return nil, err
		}
		if isNew := seen.Add(info, dir); isNew {
			units = append(units, j.listDir(dir, absolute)...)
		}
	}
	return units, nil
}

func (j *job) listDir(dir, absolute string) []*workdir.Unit {
	isGenerated := func(name string) bool { return name == config.StackDir || name == config.CacheDir }
	if slices.ContainsFunc(strings.Split(filepath.ToSlash(absolute), "/"), isGenerated) {
		err := getter.Errorf(getter.ErrInvalid, "Terragrunt generates this directory, so a lock file in it would be lost")
		return []*workdir.Unit{{Dir: dir, Err: hint.With(err, "name the directory of the stack or the unit that it comes from")}}
	}
	if stackdir.IsGenerated(absolute) {
		err := getter.Errorf(getter.ErrInvalid, "a stack has generated this directory, and has its lock file")
		return []*workdir.Unit{{Dir: dir, Err: hint.With(err, "name the stack; if that no longer generates it, remove the directory, or its .terragrunt-stack-manifest to keep it")}}
	}
	_, isUnit := j.reader.UnitIn(absolute)
	_, noStack := os.Stat(filepath.Join(absolute, config.StackFile))
	stack := &workdir.Unit{Dir: dir, IsStack: true}
	switch {
	case noStack == nil && isUnit:
		return []*workdir.Unit{stack, {Dir: dir, Stack: stack}} // They have one lock file.
	case noStack == nil:
		return []*workdir.Unit{stack}
	case isUnit:
		return []*workdir.Unit{{Dir: dir}}
	}
	err := getter.Errorf(getter.ErrInvalid, "there is neither %s nor %s", config.UnitFile, config.StackFile)
	return []*workdir.Unit{{Dir: dir, Err: hint.With(err, "{} finds the units and stacks in subdirectories", hint.FindRoots)}}
}
