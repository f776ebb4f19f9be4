package main

import (
	"context"
	"errors"
	"slices"

	"github.com/modfetch/modfetch"
	"github.com/modfetch/modfetch/getter"
	"github.com/modfetch/modfetch/lock"
	"github.com/modfetch/modfetch/mirror"
)

func (a *app) mirrorSeed(ctx context.Context, operands []string) error {
	if len(operands) == 0 {
		return a.usageError("say where the mirror is to be: a directory, or a prefix of a GCS or S3 bucket")
	}
	if err := a.checkPlatforms(); err != nil {
		return err
	}
	to, err := a.openMirror(operands[0])
	if err != nil {
		return err
	}
	client, dirs, err := a.prepare(operands[1:], a.mirroredDirs())
	if err != nil {
		return err
	}
	var report mirror.Report
	if needing := a.needingLocks(ctx, a.withModules(ctx, dirs)); len(needing) > 0 {
		report, err = a.seedModules(ctx, client, to, needing)
	} else if !a.flags.terraform.Providers { // Seed says what the directories lack.
		report, err = a.seedModules(ctx, client, to, dirs)
	}
	if err == nil && a.flags.terraform.Providers {
		options, roots := a.providerRoots(ctx, client, dirs)
		var providers mirror.Report
		providers, err = mirror.SeedProviders(ctx, client, to, options, roots...)
		report = withProviders(report, providers)
	}
	a.report.Mirror(report, err)
	return nil
}

func (a *app) seedModules(ctx context.Context, client *modfetch.Client, to *mirror.Mirror, dirs []string) (mirror.Report, error) {
	findRequests := func(ctx context.Context, roots []string) ([]modfetch.Request, error) {
		return a.requestsOf(ctx, client, roots)
	}
	options := mirror.SeedOptions{Requests: a.requestsOnDisk(ctx, dirs), FindRequests: findRequests}
	return mirror.Seed(ctx, client, to, options, dirs...)
}

// requestsOnDisk returns the calls of roots and units that can be read without any
// download. The user's git rules match their addresses as written, and may miss the
// normal forms in the lock file.
func (a *app) requestsOnDisk(ctx context.Context, dirs []string) []modfetch.Request {
	roots := slices.DeleteFunc(slices.Clone(dirs), func(dir string) bool { return !isConfiguration(dir) })
	if len(roots) == 0 {
		return nil
	}
	client, err := a.offlineClient()
	if err != nil {
		return nil
	}
	// A package that the cache lacks is an error here, and seeding goes on to fetch it.
	requests, _ := a.requestsOf(ctx, client, roots)
	return requests
}

func (a *app) mirrorVerify(ctx context.Context, operands []string) error {
	if len(operands) == 0 {
		return a.usageError("say which mirror to verify")
	}
	if err := a.checkPlatforms(); err != nil {
		return err
	}
	m, err := a.openMirror(operands[0])
	if err != nil {
		return err
	}
	var dirs []string
	var locks []*lock.File
	if len(operands) > 1 || a.flags.recursive {
		if dirs, err = a.dirs(operands[1:], a.mirroredDirs()); err != nil {
			return err
		}
		if locks, err = a.locksIn(ctx, a.withModules(ctx, dirs)); err != nil {
			return err
		}
	}
	report, err := mirror.Verify(ctx, m, locks...)
	// After any other failure of the mirror as a whole, the providers would only repeat it.
	if a.flags.terraform.Providers && (err == nil || errors.Is(err, getter.ErrIntegrity)) {
		providers, providersErr := a.verifyProviders(ctx, m, operands[0], dirs)
		report, err = withProviders(report, providers), errors.Join(err, providersErr)
	}
	a.report.Mirror(report, err)
	return nil
}
