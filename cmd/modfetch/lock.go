package main

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/modfetch/modfetch/cmd/modfetch/internal/cli"
	"github.com/modfetch/modfetch/internal/inventory"
	"github.com/modfetch/modfetch/internal/relock"
)

func (a *app) lockCommand() *cobra.Command {
	s := &a.flags
	return cli.Command(&cobra.Command{
		Use: "lock [DIR]...", RunE: withContext(a.lock),
		Short: "Create or repair lock files, and place nothing",
		Long: `
Writes what sync, tf or tg would write to modfetch.lock.hcl. DIR holds a manifest,
a Terraform root, or a Terragrunt unit or stack, and defaults to the working
directory. Pins that are locked stay, unless --update names them.`,
		Example: `
modfetch lock -r # after a version has been changed
modfetch lock -r --update=github.com/org/infra//modules/vpc --dry-run
modfetch lock -r --update='terraform-aws-modules/*'`,
	}, ownFlags(
		s.recursiveFlag(estateKinds), s.updateFlag(),
		cli.Flag{Name: "dry-run", Short: "n", Usage: "Show what would change, and write no lock file", Value: cli.Switch(&s.dryRun)},
	), s.terraformFlags(), s.fetching())
}

func (a *app) lock(ctx context.Context, operands []string) error {
	client, estate, err := a.prepareEstate(operands)
	if err != nil {
		return err
	}
	dirs, steps, err := inventory.PlanLocks(ctx, client, a.terraformOptions(), estate)
	if err != nil {
		return err
	}
	a.reportUnread(dirs)
	a.report.WarnOfCalls(dirs)
	a.report.DryRun = a.flags.dryRun
	for _, step := range steps {
		if a.flags.dryRun {
			a.report.AddPlannedLock(step.Dir, step.Old, step.Next)
			continue
		}
		outcome, err := relock.Write(ctx, step.Dir, step.Old, step.Next)
		a.report.AddFailures(step.Dir, nil, err)
		a.report.AddLock(step.Dir, outcome.Changes, outcome.Written)
		a.report.WarnIn(step.Dir, outcome.Warnings)
	}
	a.report.SummarizeLocking(a.flags.update)
	return nil
}
