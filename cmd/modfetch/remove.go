package main

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/modfetch/modfetch"
	"github.com/modfetch/modfetch/cmd/modfetch/internal/cli"
)

func (a *app) removeCommand() *cobra.Command {
	s := &a.flags
	return cli.Command(&cobra.Command{
		Use: "remove DEST...", RunE: withContext(a.remove),
		Short: "Uninstall what get or sync has placed",
		Long: `
Removes only what modfetch placed, with its record. What --keep named at the
install stays, and so do the other files of a directory that was merged into.
If several sources are merged there, choose one with --name or --source.`,
		Example: `
modfetch remove /opt/tool
modfetch remove ~/.local --name tool`,
	}, ownFlags(
		s.nameFlag("The name of the merged source to remove"),
		cli.Flag{Name: "source", Usage: "The address of a source that was merged without a name", Value: cli.Text(&s.living.source, "SOURCE", checkNotEmpty)},
		cli.Flag{Name: "force", Usage: "Remove it although it was edited", Value: cli.Switch(&s.client.Force)},
	))
}

func (a *app) remove(ctx context.Context, dests []string) error {
	if len(dests) == 0 {
		return a.usageError("remove takes at least one DEST")
	}
	living := a.flags.living
	var requests []modfetch.Request
	for i, dest := range dests {
		if err := checkPath(dest); err != nil {
			return a.usageError("DEST %d: %w", i+1, err)
		}
		requests = append(requests, modfetch.Request{Dest: dest, Name: living.name, Source: living.source, Merge: living.name+living.source != ""})
	}
	client, err := a.client()
	if err != nil {
		return err
	}
	results, _ := client.Remove(ctx, requests...) // The error repeats those of the results.
	a.report.AddDir("", results, nil)
	a.report.SummarizeRemoving()
	return nil
}
