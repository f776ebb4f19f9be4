package mirror

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"slices"

	"github.com/modfetch/modfetch/getter"
	"github.com/modfetch/modfetch/getter/registry"
	"github.com/modfetch/modfetch/internal/batch"
	"github.com/modfetch/modfetch/internal/cliconfig"
	"github.com/modfetch/modfetch/internal/provider"
)

// ProviderOptions configure [SeedProviders] and [VerifyProviders].
type ProviderOptions struct {
	// Platforms are each OS_ARCH, such as linux_amd64. The default is this program's.
	Platforms []string
	// Tool is "terraform" or "tofu". It says whose CLI configuration is obeyed, and whose
	// commands the hints name. By default a root that locks a provider of OpenTofu's
	// registry is for tofu, and the others obey the configuration of both tools.
	Tool string
	// Locks has the text of .terraform.lock.hcl for roots that do not have it in their
	// directory, such as the units of a stack. A nil text changes nothing.
	Locks map[string][]byte
}

// A Provider is the zip file of one version of a provider for one platform.
type Provider struct {
	// Address is HOST/NAMESPACE/TYPE, and Platform is OS_ARCH.
	Address, Version, Platform string
	// Roots are the given directories that lock it.
	Roots []string
	State State
	// Size is that of the zip file, if it is sound.
	Size int64
	// Err is nil if it is sound, listed, and matches the lock file of each of Roots.
	// [getter.Hints] finds its hints.
	Err error
}

// A providerJob is one zip file that is seeded or verified.
type providerJob struct {
	provider.Package
	// requests has one for each root that locks it.
	requests []provider.Request

	state State
	// hashes and size are those of the mirror's zip file, if that is sound.
	hashes   []string
	size     int64
	err      error
	warnings []string
}

// providerJobs has one job for each package.
type providerJobs map[provider.Package]*providerJob

func (jobs providerJobs) add(pkg provider.Package) *providerJob {
	if jobs[pkg] == nil {
		jobs[pkg] = &providerJob{Package: pkg}
	}
	return jobs[pkg]
}

func (jobs providerJobs) sorted() []*providerJob {
	return slices.SortedFunc(maps.Values(jobs), func(a, b *providerJob) int { return a.Listed(nil).Compare(b.Listed(nil)) })
}

// report tells how the jobs have ended.
func (jobs providerJobs) report(warnings []string) Report {
	report := Report{Providers: []Provider{}, Warnings: warnings}
	for _, job := range jobs.sorted() {
		report.Providers = append(report.Providers, Provider{
			Address: job.Address(), Version: job.Version, Platform: job.Platform.String(),
			Roots: batch.Map(job.requests, func(request provider.Request) string { return request.Root }),
			State: job.state, Size: job.size, Err: job.err,
		})
		for _, warning := range job.warnings {
			report.Warnings = append(report.Warnings, job.String()+": "+warning)
		}
	}
	return report
}

// isWantedBy reports whether the lock file of a request has a hash of the mirror's zip file.
func (j *providerJob) isWantedBy(request provider.Request) bool { return request.Has(j.hashes...) }

// checkLocks fails the job for each root whose lock file has no hash of the sound zip file.
func (j *providerJob) checkLocks() {
	for _, request := range j.requests {
		if err := request.Check(j.hashes); err != nil {
			j.state, j.err = Failed, errors.Join(j.err, inRoot(request.Root, err))
		}
	}
}

func inRoot(root string, err error) error { return fmt.Errorf("root %s: %w", root, err) }

func (o ProviderOptions) platforms() ([]provider.Platform, error) {
	var platforms []provider.Platform
	for _, text := range o.Platforms {
		platform, err := provider.ParsePlatform(text)
		if err != nil {
			return nil, err
		}
		if !slices.Contains(platforms, platform) {
			platforms = append(platforms, platform)
		}
	}
	if len(platforms) == 0 {
		platforms = append(platforms, provider.CurrentPlatform())
	}
	return platforms, nil
}

// readRoots returns a job for each provider that the roots lock, on each platform.
func (o ProviderOptions) readRoots(roots []string) (jobs providerJobs, warnings []string, err error) {
	platforms, err := o.platforms()
	if err != nil {
		return nil, nil, err
	}
	chosen := cliconfig.Tool(o.Tool)
	if chosen != "" && chosen != cliconfig.Terraform && chosen != cliconfig.OpenTofu {
		return nil, nil, getter.Errorf(getter.ErrInvalid, "%.80q is not a tool: want terraform or tofu", o.Tool)
	}
	jobs = providerJobs{}
	var problems []error
	for _, root := range slices.Compact(slices.Sorted(slices.Values(roots))) {
		locks, err := o.readLock(root)
		tool := cmp.Or(chosen, toolOf(locks))
		advice := "if it needs providers, run " + provider.LockCommand(tool, platforms[0]) + " there and commit the file"
		switch {
		case errors.Is(err, fs.ErrNotExist):
			warnings = append(warnings, fmt.Sprintf("root %s has no %s; %s", root, provider.LockName, advice))
		case err != nil:
			problems = append(problems, inRoot(root, err))
		case len(locks) == 0:
			warnings = append(warnings, fmt.Sprintf("root %s has a %s that names nothing; %s", root, provider.LockName, advice))
		}
		for _, locked := range locks {
			for _, platform := range platforms {
				request := provider.Request{Locked: locked, Platform: platform, Tool: tool, Root: root}
				job := jobs.add(request.Package())
				job.requests = append(job.requests, request)
			}
		}
	}
	return jobs, warnings, errors.Join(problems...)
}

func (o ProviderOptions) readLock(root string) ([]provider.Locked, error) {
	if text := o.Locks[root]; text != nil {
		return provider.ParseLock(text)
	}
	return provider.ReadLock(root)
}

func toolOf(locks []provider.Locked) cliconfig.Tool {
	if slices.ContainsFunc(locks, func(locked provider.Locked) bool { return locked.Host == registry.OpenTofuHost }) {
		return cliconfig.OpenTofu
	}
	return ""
}
