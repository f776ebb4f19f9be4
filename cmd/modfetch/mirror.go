package main

import (
	"context"
	"slices"

	"github.com/modfetch/modfetch"
	"github.com/modfetch/modfetch/lock"
	"github.com/modfetch/modfetch/mirror"
	"github.com/modfetch/modfetch/terraform"
)

func (a *app) mirrorSeed(ctx context.Context, operands []string) error {
	if len(operands) == 0 {
		return a.usageError("say where the mirror is to be: a directory, or a prefix of a GCS or S3 bucket")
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
	options := mirror.SeedOptions{Requests: a.requestsOnDisk(ctx, dirs), FindRequests: findRequests}
	report, err := mirror.Seed(ctx, client, to, options, dirs...)
	a.report.Mirror(report, err)
	return nil
}

// requestsOnDisk returns the calls of Terraform roots that can be read without any
// download. The user's git rules match their addresses as written, and may miss the
// normal forms in the lock file.
func (a *app) requestsOnDisk(ctx context.Context, dirs []string) []modfetch.Request {
	roots := slices.DeleteFunc(slices.Clone(dirs), func(dir string) bool { return !terraform.IsModule(dir) })
	if len(roots) == 0 {
		return nil
	}
	offline := *a
	offline.flags.client.Offline, offline.flags.mirrors = true, nil
	client, err := offline.client()
	if err != nil {
		return nil
	}
	// A package that the cache lacks is an error here, and seeding goes on to fetch it.
	requests, _ := terraform.Requests(ctx, client, a.terraformOptions(), roots...)
	return requests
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
