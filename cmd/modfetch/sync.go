package main

import (
	"context"
	"slices"

	"github.com/modfetch/modfetch"
	"github.com/modfetch/modfetch/internal/provider"
	"github.com/modfetch/modfetch/internal/workdir"
	"github.com/modfetch/modfetch/lock"
	"github.com/modfetch/modfetch/manifest"
	"github.com/modfetch/modfetch/terraform"
)

func (a *app) sync(ctx context.Context, operands []string) error {
	client, dirs, err := a.prepare(operands, manifestSearch())
	if err != nil {
		return err
	}
	reports, err := manifest.Sync(ctx, client, manifest.Options{Update: a.flags.update, Only: a.flags.only}, dirs...)
	if err != nil {
		return err
	}
	for _, report := range reports {
		a.report.AddManifest(report)
		a.report.AddLock(report.Dir, report.Changes, report.LockWritten)
		a.report.WarnIn(report.Dir, report.Warnings)
	}
	a.report.SummarizePlacing(a.flags.update)
	return nil
}

func (a *app) tf(ctx context.Context, operands []string) error {
	client, roots, err := a.prepare(operands, rootSearch())
	if err != nil {
		return err
	}
	reports, err := terraform.Install(ctx, client, a.terraformOptions(), roots...)
	if err != nil {
		return err
	}
	a.reportInstalled(reports)
	return nil
}

func (a *app) reportInstalled(reports []terraform.Report) {
	for _, report := range reports {
		a.report.AddDir(report.Dir, report.Results, report.Err)
		a.report.AddLock(report.Dir, report.Changes, report.LockWritten)
		a.report.AddTree(report)
	}
	a.report.ShowTrees = a.flags.tree
	a.report.SummarizePlacing(a.flags.update)
}

func (a *app) verify(ctx context.Context, operands []string) error {
	hasProviders := func(dir string) bool {
		isChecked := terraform.IsModule(dir) || isTerragrunt(dir) && (!a.flags.recursive || !lacks(dir, lock.FileName))
		return provider.IsInstalled(dir) || a.flags.terraform.Providers && isChecked
	}
	client, dirs, err := a.prepare(operands, dirsWithAnyLock(func(dir string) bool { return hasProviders(dir) || workdir.IsPrepared(dir) }))
	if err != nil {
		return err
	}
	manifests, roots, err := splitByKind(dirs)
	if err != nil {
		return err
	}
	// Given no directory, either Verify function would use the working directory.
	if len(manifests) > 0 {
		reports, err := manifest.Verify(ctx, client, manifests...)
		if err != nil {
			return err
		}
		for _, report := range reports {
			a.report.AddManifest(report)
		}
	}
	options := a.terraformOptions()
	for _, options.Providers = range []bool{false, true} {
		group := slices.DeleteFunc(slices.Clone(roots), func(dir string) bool { return hasProviders(dir) != options.Providers })
		reports, err := verifyTrees(ctx, client, options, group...)
		if err != nil {
			return err
		}
		for _, report := range reports {
			a.report.AddDir(report.Dir, report.Results, report.Err)
			a.report.AddProviders(report)
			a.report.WarnIn(report.Dir, report.Warnings)
		}
	}
	a.report.SummarizeVerifying()
	return nil
}

// prepare returns a client, and the directories to work on.
func (a *app) prepare(operands []string, find search) (*modfetch.Client, []string, error) {
	if a.flags.update && a.flags.client.Frozen {
		return nil, nil, invalid("--update changes the lock file, and --frozen forbids that",
			"drop one of them; if MODFETCH_FROZEN is set, add --frozen=false")
	}
	dirs, err := a.dirs(operands, find)
	if err != nil {
		return nil, nil, err
	}
	client, err := a.client()
	return client, dirs, err
}

func (a *app) terraformOptions() terraform.Options {
	options := a.flags.terraform
	options.Update, options.Only, options.Force = a.flags.update, a.flags.only, a.flags.client.Force
	return options
}
