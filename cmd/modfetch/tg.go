package main

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/spf13/cobra"

	"github.com/modfetch/modfetch"
	"github.com/modfetch/modfetch/cmd/modfetch/internal/cli"
	"github.com/modfetch/modfetch/internal/batch"
	"github.com/modfetch/modfetch/internal/provider"
	"github.com/modfetch/modfetch/internal/workdir"
	"github.com/modfetch/modfetch/terraform"
	"github.com/modfetch/modfetch/terragrunt"
)

func (a *app) tgCommand() *cobra.Command {
	s := &a.flags
	return cli.Command(&cobra.Command{
		Use: "tg [DIR]...", RunE: withContext(a.tg),
		Short: "Install Terragrunt units and stacks",
		Long: `
Reads the configuration as it is and fills each unit's working directory with
its source and all modules below that, so that Terragrunt downloads nothing. They
are pinned in modfetch.lock.hcl, beside terragrunt.hcl or terragrunt.stack.hcl.
DIR defaults to the working directory.

For --update and --private, a unit's own source has the name "source".`,
		Example: `
modfetch tg -r && terragrunt run --all plan
modfetch tg -r --frozen --providers live
modfetch tg --update=source --tree live/prod/vpc
modfetch tg && terragrunt run --all --no-stack-generate plan # a stack`,
	}, s.tfFlags("unit and stack"), s.terraformFlags(), s.locking(), s.placing(), s.fetching())
}

func (a *app) tg(ctx context.Context, operands []string) error {
	client, dirs, err := a.prepare(operands, unitSearch())
	if err != nil {
		return err
	}
	reports, err := terragrunt.Install(ctx, client, terragrunt.Options(a.terraformOptions()), dirs...)
	if err != nil {
		return err
	}
	a.reportInstalled(reports)
	return nil
}

const (
	stackFile = "terragrunt.stack.hcl"
	stackDir  = ".terragrunt-stack"
)

// isTerragrunt reports whether dir counts as a unit or a stack. A unit whose own files
// were installed with tf, and never with tg, stays a root.
func isTerragrunt(dir string) bool {
	if !lacks(dir, stackFile) {
		return true
	}
	if lacks(dir, "terragrunt.hcl") && lacks(dir, "terragrunt.hcl.json") {
		return false
	}
	isRoot := !lacks(dir, ".terraform/modules/modules.json") || provider.IsInstalled(dir)
	return !isRoot || workdir.IsPrepared(dir)
}

// isConfiguration reports whether dir is a root, a unit or a stack.
func isConfiguration(dir string) bool { return isTerragrunt(dir) || terraform.IsModule(dir) }

func splitTerragrunt(dirs []string) (roots, units []string) {
	return slices.DeleteFunc(slices.Clone(dirs), isTerragrunt), batch.Filter(dirs, isTerragrunt)
}

// verifyTrees verifies roots, units and stacks.
func verifyTrees(ctx context.Context, client *modfetch.Client, options terraform.Options, dirs ...string) (reports []terraform.Report, err error) {
	// Given no directory, either function would use the working directory.
	roots, units := splitTerragrunt(dirs)
	if len(roots) > 0 {
		reports, err = terraform.Verify(ctx, client, options, roots...)
	}
	if err != nil || len(units) == 0 {
		return reports, err
	}
	more, err := terragrunt.Verify(ctx, client, terragrunt.Options(options), units...)
	return append(reports, more...), err
}

// requestsOf returns the requests of roots, units and stacks.
func (a *app) requestsOf(ctx context.Context, client *modfetch.Client, dirs []string) (requests []modfetch.Request, err error) {
	roots, units := splitTerragrunt(dirs)
	if len(roots) > 0 {
		requests, err = terraform.Requests(ctx, client, a.terraformOptions(), roots...)
	}
	if len(units) == 0 {
		return requests, err
	}
	more, unitsErr := terragrunt.Requests(ctx, client, terragrunt.Options(a.terraformOptions()), units...)
	return append(requests, more...), errors.Join(err, unitsErr)
}

// generatedUnits returns the directories with a lock file of providers that the stacks
// among dirs have generated.
func generatedUnits(dirs []string) (units []string) {
	for _, dir := range dirs {
		top := filepath.Join(dir, stackDir)
		// A stack that has not been generated has none.
		_ = fs.WalkDir(os.DirFS(top), ".", func(name string, entry fs.DirEntry, err error) error {
			switch {
			case err != nil:
				return err
			case entry.IsDir() && slices.Contains([]string{".terragrunt-cache", ".terraform", ".modfetch"}, entry.Name()):
				return fs.SkipDir
			case entry.Name() == provider.LockName:
				units = append(units, filepath.Join(top, filepath.Dir(name)))
			}
			return nil
		})
	}
	return units
}
