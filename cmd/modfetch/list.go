package main

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/modfetch/modfetch/cmd/modfetch/internal/cli"
	"github.com/modfetch/modfetch/internal/inventory"
	"github.com/modfetch/modfetch/internal/pick"
)

func (a *app) listCommand() *cobra.Command {
	s := &a.flags
	why := cli.Value{Placeholder: "PATTERN", Store: func(text string) error { return addPatterns(&s.why, text) }}
	return cli.Command(&cobra.Command{
		Use: "list [DIR]...", RunE: withContext(a.list),
		Short: "Show each module, its versions and who uses it",
		Long: `
Lists modules at every depth, and marks those that float on a branch. DIR holds a
manifest, a Terraform root, or a Terragrunt unit or stack, and defaults to the
working directory. What is locked and in the cache needs no network.`,
		Example: `
modfetch list -r
modfetch list -r --why terraform-aws-modules/kms/aws
modfetch list -r --why 'github.com/org/*?ref=main' --json`,
	}, ownFlags(
		s.recursiveFlag(estateKinds),
		cli.Flag{Name: "why", Usage: "Show each chain of calls that leads to this name or source; may be repeated", Value: why},
	), s.terraformFlags(), s.fetching())
}

func (a *app) list(ctx context.Context, operands []string) error {
	why, err := pick.Parse(a.flags.why...)
	if err != nil {
		return err
	}
	client, estate, err := a.prepareEstate(operands)
	if err != nil {
		return err
	}
	dirs, err := inventory.Take(ctx, client, inventory.Options{Terraform: a.terraformOptions()}, estate)
	if err == nil {
		err = inventory.CheckPatterns(dirs, why)
	}
	if err != nil {
		return err
	}
	a.reportUnread(dirs)
	a.report.WarnOfCalls(dirs)
	uses := inventory.Uses(dirs, why...)
	a.report.AddModules(inventory.Modules(uses), len(dirs))
	if len(why) > 0 {
		a.report.AddChains(uses)
	}
	return nil
}
