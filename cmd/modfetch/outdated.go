package main

import (
	"cmp"
	"context"
	"slices"

	"github.com/spf13/cobra"

	"github.com/modfetch/modfetch/cmd/modfetch/internal/cli"
	"github.com/modfetch/modfetch/internal/inventory"
	"github.com/modfetch/modfetch/internal/outdated"
)

// outdatedSettings are the values of the flags of outdated.
type outdatedSettings struct {
	markdown bool
	fail     string
}

func (a *app) outdatedCommand() *cobra.Command {
	s := &a.flags
	var own outdatedSettings
	fail := cli.Choice(&own.fail, "any|tags", "any", "tags")
	fail.Implied = "any"
	// A mirror would only supply packages, and the cache is left as it is.
	fetching := s.fetching()
	fetching.Flags = slices.DeleteFunc(fetching.Flags, func(flag cli.Flag) bool { return flag.Name == "mirror" || flag.Name == "cache-max-size" })

	return cli.Command(&cobra.Command{
		Use:   "outdated [DIR]...",
		RunE:  withContext(func(ctx context.Context, operands []string) error { return a.outdated(ctx, own, operands) }),
		Short: "Show newer versions, and tags and branches that have moved",
		Long: `
For each module at any depth, shows the locked version, the newest that its
constraint allows, and the newest of all. Each remote is asked once, and no
package is downloaded. Findings are no failure unless --fail is given.`,
		Example: `
modfetch outdated --recursive
modfetch outdated --recursive --markdown > comment.md
modfetch outdated --recursive --fail=tags # in CI`,
	}, ownFlags(
		s.recursiveFlag(estateKinds),
		cli.Flag{Name: "markdown", Usage: "Print Markdown, for a pull request", Value: cli.Switch(&own.markdown)},
		cli.Flag{Name: "fail", Usage: "Exit with 3 if a tag or version has moved or is gone; unless =tags, with 4 for any other finding", Value: fail},
	), s.terraformFlags(), fetching)
}

func (a *app) outdated(ctx context.Context, own outdatedSettings, operands []string) error {
	if own.markdown && a.flags.style.JSON {
		return a.usageError("--markdown and --json exclude each other")
	}
	client, estate, err := a.prepareEstate(operands)
	if err != nil {
		return err
	}
	dirs, err := inventory.Take(ctx, client, inventory.Options{Terraform: a.terraformOptions(), CachedOnly: true}, estate)
	if err != nil {
		return err
	}
	a.reportUnread(dirs)
	const defaultJobs = 8
	a.report.AddOutdated(outdated.Check(ctx, client, cmp.Or(a.flags.client.Jobs, defaultJobs), dirs), own.markdown)
	if own.fail != "" {
		a.report.FailOnFindings(own.fail == "tags")
	}
	return nil
}
