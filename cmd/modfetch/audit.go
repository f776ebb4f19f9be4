package main

import (
	"context"
	"slices"

	"github.com/spf13/cobra"

	"github.com/modfetch/modfetch/cmd/modfetch/internal/cli"
	"github.com/modfetch/modfetch/internal/audit"
)

func (a *app) auditCommand() *cobra.Command {
	s := &a.flags
	fetching := s.fetching()
	fetching.Flags = slices.DeleteFunc(fetching.Flags, func(flag cli.Flag) bool {
		return slices.Contains([]string{"offline", "mirror", "cache-max-size"}, flag.Name)
	})
	return cli.Command(&cobra.Command{
		Use: "audit [DIR]...", RunE: withContext(a.audit),
		Short: "Check lock files against their origins and the policy",
		Long: `
Checks that each locked pin belongs to its repository and its tag, branch or
version, and yields the locked digest. It downloads each package again, trusts
neither the cache nor a mirror, and writes nothing.

Exits with 3 if an entry is wrong, 5 if modfetch.policy.hcl forbids a source,
4 if one is not locked, and 1 if an entry could not be checked.`,
		Example: `
modfetch audit
modfetch audit --recursive envs --policy /etc/modfetch.policy.hcl`,
	}, ownFlags(s.recursiveFlag(estateKinds)), s.terraformFlags(), fetching)
}

func (a *app) audit(ctx context.Context, operands []string) error {
	dirs, err := a.estateDirs(operands)
	if err != nil {
		return err
	}
	report, err := audit.Run(ctx, a.clientOptions(), a.terraformOptions(), dirs)
	if err != nil {
		return err
	}
	a.report.Audit(report)
	return nil
}
