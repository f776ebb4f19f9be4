package inventory

import (
	"context"
	"path/filepath"

	"github.com/modfetch/modfetch"
	"github.com/modfetch/modfetch/internal/pick"
	"github.com/modfetch/modfetch/internal/relock"
	"github.com/modfetch/modfetch/internal/survey"
	"github.com/modfetch/modfetch/lock"
	"github.com/modfetch/modfetch/terraform"
)

// A Relock is the step from one lock file to what it should be.
type Relock struct {
	Dir       string
	Old, Next *lock.File
}

// PlanLocks works out what installing the directories would write to their lock files, and
// writes nothing. The options' Update and Only move pins. All that one directory holds
// shares one step.
//
// An error means that the options were bad, or that a pattern picks nothing.
func PlanLocks(ctx context.Context, client *modfetch.Client, options terraform.Options, dirs Dirs) ([]*Dir, []*Relock, error) {
	only, err := pick.Parse(options.Only...)
	if err != nil {
		return nil, nil, err
	}
	found, err := read(ctx, client, options, dirs, &survey.Survey{ToLock: true})
	if err == nil {
		err = CheckPatterns(found, only)
	}
	if err != nil {
		return nil, nil, err
	}
	var steps []*Relock
	byDir := map[string]*Relock{}
	for _, dir := range found {
		if dir.Next == nil {
			continue
		}
		if step := byDir[filepath.Clean(dir.Path)]; step != nil {
			step.Next = relock.Apply(step.Next, lock.Diff(dir.Lock, dir.Next))
			continue
		}
		step := &Relock{Dir: dir.Path, Old: dir.Lock, Next: dir.Next}
		steps, byDir[filepath.Clean(dir.Path)] = append(steps, step), step
	}
	return found, steps, nil
}
