package mirror

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/modfetch/modfetch/internal/atomicfile"
	"github.com/modfetch/modfetch/internal/batch"
	"github.com/modfetch/modfetch/internal/gitexport"
	"github.com/modfetch/modfetch/internal/gitmirror"
	"github.com/modfetch/modfetch/internal/mirrorformat"
	"github.com/modfetch/modfetch/internal/policy"
	"github.com/modfetch/modfetch/source"
)

// A commitJob is one lock entry of a git source, on its way into the mirror.
type commitJob struct {
	gitmirror.Pin
	// pinned has the address as it is written.
	pinned *pinned
	policy *policy.Rules
	// parts are set once the getter has supplied them, and the mirror has their packs.
	parts []gitexport.Part
	err   error
}

// source returns the job's address, with the secrets that are known.
func (j *commitJob) source() source.Source {
	src, _ := source.Parse(j.pinned.request.Source) // It has the key of an entry that parsed.
	return src
}

// seedCommits adds the commits of the git sources. Packs are written before the index
// that lists them.
func (s *seeder) seedCommits(ctx context.Context, options SeedOptions) error {
	index, err := s.mirror.gitIndex(ctx)
	if err != nil && !errors.Is(err, gitmirror.ErrDamagedIndex) {
		return err
	}
	if dir, ok := s.store.(mirrorformat.Directory); ok {
		atomicfile.Tidy(filepath.Join(string(dir), filepath.FromSlash(gitmirror.IndexName)))
		atomicfile.TidyAll(filepath.Join(string(dir), filepath.FromSlash(gitmirror.PackDir)), gitmirror.PackExt)
	}
	var pins []gitmirror.Pin
	var jobs []*commitJob
	for i := range s.pins {
		pin, isGit := gitmirror.PinOf(s.pins[i].entry)
		if isGit {
			pins = append(pins, pin)
		}
		if pin.Commit != "" {
			jobs = append(jobs, &commitJob{Pin: pin, pinned: &s.pins[i]})
		}
	}
	packs := s.mirror.newPackSet()
	packs.inspectAll(ctx, commitsOf(index, pins))
	lacking := batch.Filter(jobs, func(job *commitJob) bool { return !packs.hasCheckout(index, job.Pin) })
	if err := s.exportWithRequests(ctx, options, packs, lacking); err != nil {
		return err
	}

	seeded := indexOf(jobs, index)
	s.report.Commits = packs.describe(commitsOf(seeded, pins))
	for _, job := range jobs {
		s.reportJob(job)
	}
	s.report.Warnings = append(s.report.Warnings, unservedWarnings(seeded, pins)...)
	return s.writeGitIndex(ctx, seeded)
}

// hasCheckout reports whether the mirror has a pin's commit and those of its submodules,
// under whatever name.
func (s *packSet) hasCheckout(index gitmirror.Index, pin gitmirror.Pin) bool {
	pin.Name = ""
	isUnsound := func(commit Commit) bool { return s.get(commit.ID).err != nil }
	return index.Lists(pin) && !slices.ContainsFunc(commitsOf(index, []gitmirror.Pin{pin}), isUnsound)
}

// exportWithRequests is export, and again for what fails with the addresses that
// FindRequests knows.
func (s *seeder) exportWithRequests(ctx context.Context, options SeedOptions, packs *packSet, jobs []*commitJob) error {
	err := s.export(ctx, packs, jobs)
	failed := batch.Filter(jobs, func(job *commitJob) bool { return job.err != nil })
	if err != nil || len(failed) == 0 || options.FindRequests == nil {
		return err
	}
	before := map[*commitJob]string{}
	for _, job := range failed {
		before[job] = job.pinned.request.Source
	}
	_, _ = s.findRequests(ctx, options) // What it cannot read keeps its own error.
	return s.export(ctx, packs, batch.Filter(failed, func(job *commitJob) bool { return job.pinned.request.Source != before[job] }))
}

// indexOf returns an index of the jobs that have not failed. What the getter was not
// asked for comes from old.
func indexOf(jobs []*commitJob, old gitmirror.Index) gitmirror.Index {
	index := gitmirror.Index{}
	// If the lock files disagree on a name, the least id wins, as in the mirror's own index.
	jobs = slices.SortedFunc(slices.Values(jobs), func(a, b *commitJob) int { return cmp.Compare(b.Commit, a.Commit) })
	for _, job := range jobs {
		if job.err != nil {
			continue
		}
		if job.parts != nil {
			addParts(index, job.Address, job.parts, 0)
		} else {
			copyCheckout(index, old, job.Pin)
		}
		if job.Name != "" {
			index[job.Path].Names[job.Name] = job.Commit
		}
	}
	return index
}

// addParts lists parts[i] at an address, and its submodules at theirs.
func addParts(index gitmirror.Index, address gitmirror.Address, parts []gitexport.Part, i int) {
	commit := gitmirror.Commit{UsesLFS: parts[i].UsesLFS}
	for _, child := range parts[i].Submodules {
		// An address that has no path is listed as such.
		childAddress, err := gitmirror.ParseAddress(parts[child].URL)
		if err == nil {
			addParts(index, childAddress, parts, child)
		}
		commit.Submodules = append(commit.Submodules, gitmirror.Submodule{Repository: childAddress.Path, Commit: parts[child].Commit})
	}
	index.AddCommit(address, parts[i].Commit, commit)
}

// copyCheckout lists in index what old lists of a pin.
func copyCheckout(index, old gitmirror.Index, pin gitmirror.Pin) {
	for _, part := range old.Checkout(pin.Path, pin.Commit) {
		address := gitmirror.Address{Path: part.Repository}
		if address.Path == pin.Path {
			address = pin.Address
		}
		if commit, isListed := old.Commit(part.Repository, part.Commit); isListed {
			index.AddCommit(address, part.Commit, commit)
		}
	}
}

// reportJob puts a job's failure in the report, or a warning if no rewrite matches its address.
func (s *seeder) reportJob(job *commitJob) {
	if job.err != nil {
		i := slices.IndexFunc(s.report.Commits, func(c Commit) bool { return c.Repository == job.Path && c.ID == job.Commit })
		s.report.Commits[i].State, s.report.Commits[i].Size, s.report.Commits[i].Err = Failed, 0, job.err
		return
	}
	warning := "the git configuration for a mirror's server does not match " + job.Source + " as it is written, " +
		"since a mirror stores neither logins nor capitals in host names; change the address, or add an insteadOf line for it"
	if !job.IsRewritten(job.source().GitSpellings()[0]) && !slices.Contains(s.report.Warnings, warning) {
		s.report.Warnings = append(s.report.Warnings, warning)
	}
}

func (s *seeder) writeGitIndex(ctx context.Context, seeded gitmirror.Index) error {
	if len(seeded) == 0 {
		return nil
	}
	var wasDamaged bool
	err := s.mirror.retry(ctx, func() (err error) {
		wasDamaged, err = gitmirror.UpdateIndex(ctx, s.store, seeded)
		return err
	})
	if err != nil {
		return s.mirror.wrap(fmt.Errorf("writing the index of commits: %w", err))
	}
	if wasDamaged {
		s.report.Warnings = append(s.report.Warnings, gitmirror.IndexName+
			" was damaged, and now lists only the commits that were seeded this time; seed the mirror's other lock files again to list theirs")
	}
	return nil
}
