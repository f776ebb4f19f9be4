package main

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/modfetch/modfetch/cmd/modfetch/internal/cli"
	"github.com/modfetch/modfetch/internal/inventory"
	"github.com/modfetch/modfetch/internal/sbom"
)

func (a *app) sbomCommand() *cobra.Command {
	s := &a.flags
	name := "estate"
	return cli.Command(&cobra.Command{
		Use:   "sbom [DIR]...",
		RunE:  withContext(func(ctx context.Context, operands []string) error { return a.sbom(ctx, name, operands) }),
		Short: "Print a CycloneDX list of modules and providers",
		Long: `
Lists what the lock files pin, at any depth, with package URLs, commit ids,
hashes and who depends on what. The same files always give the same bytes.
If a module is not locked or cannot be read, nothing is printed.`,
		Example: `
modfetch sbom --recursive --name platform > platform.cdx.json`,
	}, ownFlags(
		s.recursiveFlag(estateKinds),
		cli.Flag{Name: "name", Usage: "What the document calls the directories as a whole (default: estate)", Value: cli.Text(&name, "NAME", checkPath)},
	), s.terraformFlags(), s.fetching())
}

func (a *app) sbom(ctx context.Context, name string, operands []string) error {
	client, estate, err := a.prepareEstate(operands)
	if err != nil {
		return err
	}
	options := inventory.Options{Terraform: a.terraformOptions()}
	options.Terraform.Providers = true
	dirs, err := inventory.Take(ctx, client.WithFrozen(true), options, estate)
	if err != nil {
		return err
	}
	a.reportUnread(dirs)
	if len(a.report.Errors) > 0 {
		a.report.AdviseLocking()
		return nil
	}
	document, err := sbom.Write(name, orWorkingDir(operands), dirs)
	if err != nil {
		return err
	}
	a.report.AddSBOM(document, sbom.WithoutProviderLock(dirs))
	return nil
}
