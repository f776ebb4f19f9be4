// Package terragrunt installs the units and stacks of Terragrunt configurations, so
// that the run that follows downloads nothing and uses exactly the locked code.
//
// A unit is a directory with a terragrunt.hcl. Its source, and every module below
// that, is locked in modfetch.lock.hcl beside the file, and is installed in the working
// directory that Terragrunt would have made. A stack is a directory with a
// terragrunt.stack.hcl. Its units are generated, and share the lock file beside it.
//
// The configurations are read as they are, and nothing in them is run. Apart from
// that, a unit's working directory is a root, and all that package terraform says
// of roots holds for it.
package terragrunt

import (
	"context"

	"github.com/modfetch/modfetch"
	"github.com/modfetch/modfetch/internal/hidden"
	"github.com/modfetch/modfetch/internal/workdir"
	"github.com/modfetch/modfetch/terraform"
)

// Options are those of package terraform, and apply to the working directory of each
// unit. In Only and Private, the key "source" stands for a unit's own source.
type Options terraform.Options

// A Report tells what became of one unit or stack. If a unit has a source, that is its
// only call, with the key "source", and the calls of the module are below it.
type Report = terraform.Report

// Install installs the unit or the stack in each directory, and brings its lock file up
// to date. The default is the working directory. All of them share their fetches and their
// repeated packages. The units that stacks generate have reports too, after all others.
//
// An error means that the options or the directories were bad. Other failures are in
// the reports, and stop no other unit.
func Install(ctx context.Context, client *modfetch.Client, options Options, dirs ...string) ([]Report, error) {
	run, err := client.Begin(ctx)
	if err != nil {
		return nil, err
	}
	defer run.Close()
	ctx, withUnits, err := newJob(client, run, options, toInstall).read(ctx, dirs)
	if err != nil {
		return nil, err
	}
	return terraform.Install(ctx, client, withUnits)
}

// Verify compares what is installed for each unit or stack with its configuration and its
// lock file, as [terraform.Verify] does. It also fails a unit that Terragrunt has downloaded
// by itself since, or would download. Providers are checked wherever they are installed.
func Verify(ctx context.Context, client *modfetch.Client, options Options, dirs ...string) ([]Report, error) {
	ctx, withUnits, err := newJob(client, nil, options, toVerify).read(ctx, dirs)
	if err != nil {
		return nil, err
	}
	return terraform.Verify(ctx, client, withUnits)
}

// Requests returns a request for each package that the units and stacks need, as
// [terraform.Requests] does for roots. It places nothing.
func Requests(ctx context.Context, client *modfetch.Client, options Options, dirs ...string) (_ []modfetch.Request, err error) {
	j := newJob(client, nil, options, toInspect)
	if given, _ := hidden.Get[*workdir.Batch](options); given != nil {
		j.run, j.survey = given.Run, given.Survey
		if j.survey.ToLock {
			j.purpose = toLock
		}
	} else {
		if j.run, err = client.Begin(ctx); err != nil {
			return nil, err
		}
		defer j.run.Close()
	}
	ctx, withUnits, err := j.read(ctx, dirs)
	if err != nil {
		return nil, err
	}
	return terraform.Requests(ctx, client, withUnits)
}
