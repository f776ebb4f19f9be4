package main

import (
	"context"

	"github.com/modfetch/modfetch"
	"github.com/modfetch/modfetch/lock"
	"github.com/modfetch/modfetch/mirror"
	"github.com/modfetch/modfetch/terraform"
)

func (a *app) mirrorSeed(ctx context.Context, operands []string) error {
	if len(operands) == 0 {
		return a.usageError("say where the mirror is to be: a directory or a gs:// prefix")
	}
	to, err := a.openMirror(operands[0])
	if err != nil {
		return err
	}
	client, dirs, err := a.prepare(operands[1:], dirsWith(lock.FileName))
	if err != nil {
		return err
	}
	// Given no directory, Seed would take the working directory.
	if needing := a.needingLocks(ctx, dirs); len(needing) > 0 {
		dirs = needing
	}
	findRequests := func(ctx context.Context, roots []string) ([]modfetch.Request, error) {
		return terraform.Requests(ctx, client, a.terraformOptions(), roots...)
	}
	report, err := mirror.Seed(ctx, client, to, mirror.SeedOptions{FindRequests: findRequests}, dirs...)
	a.report.Mirror(report, err)
	return nil
}

func (a *app) mirrorVerify(ctx context.Context, operands []string) error {
	if len(operands) == 0 {
		return a.usageError("say which mirror to verify")
	}
	m, err := a.openMirror(operands[0])
	if err != nil {
		return err
	}
	var locks []*lock.File
	if len(operands) > 1 || a.flags.recursive {
		if locks, err = a.locks(ctx, operands[1:]); err != nil {
			return err
		}
	}
	report, err := mirror.Verify(ctx, m, locks...)
	a.report.Mirror(report, err)
	return nil
}
