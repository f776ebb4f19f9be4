package mirror

import (
	"cmp"
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"

	"github.com/modfetch/modfetch/getter"
	"github.com/modfetch/modfetch/hint"
	"github.com/modfetch/modfetch/internal/batch"
	"github.com/modfetch/modfetch/internal/fault"
	"github.com/modfetch/modfetch/internal/gitexport"
	"github.com/modfetch/modfetch/internal/gitmirror"
	"github.com/modfetch/modfetch/internal/hidden"
	"github.com/modfetch/modfetch/internal/parallel"
	"github.com/modfetch/modfetch/internal/plan"
	"github.com/modfetch/modfetch/internal/remote"
)

// export has the git getter pack the jobs' commits, and writes the packs that the mirror
// lacks. It sets parts or err in each job.
func (s *seeder) export(ctx context.Context, packs *packSet, jobs []*commitJob) error {
	if len(jobs) == 0 {
		return nil
	}
	run, err := s.client.Begin(ctx)
	if err != nil {
		return err
	}
	session, _ := hidden.Get[remote.Session](run)
	remotes := session.Visitor
	ctx = session.WaitingContext(ctx)
	for _, job := range jobs {
		if job.policy, err = policyOf(session, job.pinned.request); err != nil {
			return errors.Join(err, run.Close())
		}
	}
	byRemote := batch.GroupBy(jobs, func(job *commitJob) string { return remote.Name(job.source()) + job.policy.ID() })
	parallel.Each(s.mirror.options.Jobs, byRemote, func(jobs []*commitJob) {
		e := &exporter{store: s.store, packs: packs, files: map[string]string{}}
		for i, err := range e.export(jobs[0].policy.Guard(ctx, nil), remotes, jobs) {
			jobs[i].err = err
		}
	})
	return run.Close()
}

// An exporter works on the jobs of one remote. The packs wait on the local disk until the
// getter has finished, so that a slow mirror keeps no other run from the remote.
type exporter struct {
	store WritableStore
	packs *packSet
	// files has the path of each commit's pack, once that has been checked.
	files map[string]string
}

// export returns an error or nil for each job.
func (e *exporter) export(ctx context.Context, remotes *remote.Visitor, jobs []*commitJob) []error {
	src := plan.PackageOf(jobs[0].source())
	if !remotes.CanReach(src) {
		err := getter.Errorf(fault.ErrOffline, "a commit comes from its origin, which an offline run does not ask")
		return slices.Repeat([]error{hint.With(err, "leave out {} or {}", hint.Offline, hint.Git)}, len(jobs))
	}
	visit, err := remotes.Visit(src)
	if err != nil {
		return slices.Repeat([]error{err}, len(jobs))
	}
	defer visit.End()
	errs := visit.Each(ctx, len(jobs), func(ctx context.Context, indexes []int) []error {
		return e.fetch(ctx, visit, batch.Pick(jobs, indexes))
	})
	for i, job := range jobs {
		if lacksSecrets := job.pinned.request.Source == job.Source; lacksSecrets && errors.Is(errs[i], getter.ErrAuth) {
			errs[i] = hint.With(errs[i], "a lock file holds no secrets; seed the directory whose manifest or configuration has this address")
		}
		for _, part := range job.parts {
			if errs[i] == nil {
				errs[i] = e.upload(ctx, part.Commit)
			}
		}
	}
	return errs
}

// fetch is one attempt at some jobs.
func (e *exporter) fetch(ctx context.Context, visit *remote.Visit, jobs []*commitJob) []error {
	var env getter.Env
	_, err := visit.TakeTurn(ctx)
	if err == nil {
		visit.Begin(remote.EventFetch)
		env, err = visit.Env()
	}
	if err != nil {
		return slices.Repeat([]error{err}, len(jobs))
	}
	savePack := func(commit string, write func(*os.File) error) error { return e.save(ctx, env.TempDir, commit, write) }
	trees, calls := make([]gitexport.Tree, len(jobs)), make([]*getter.Job, len(jobs))
	for i, job := range jobs {
		trees[i].SavePack = savePack
		calls[i] = &getter.Job{Source: plan.PackageOf(job.source()), Mode: getter.ModeDir, Pin: getter.Pin(job.Commit), Tree: &trees[i]}
	}
	err = visit.Getter.Fetch(ctx, env, calls)
	errs := make([]error, len(jobs))
	for i, job := range jobs {
		job.parts, errs[i] = trees[i].Parts, cmp.Or(calls[i].Err, err, trees[i].Check())
		errs[i] = fault.Rewrite(errs[i], job.source().Scrub)
	}
	return errs
}

// save keeps a commit's pack in dir, unless the mirror is known to have it.
func (e *exporter) save(ctx context.Context, dir, commit string, write func(*os.File) error) error {
	if e.files[commit] != "" || e.packs.isKnownToBeSound(commit) {
		return nil
	}
	file, err := os.Create(filepath.Join(dir, commit+gitmirror.PackExt))
	if err != nil {
		return fault.Disk(err)
	}
	defer file.Close()
	if err := write(file); err != nil {
		return err
	}
	// git believes its cached packs, so only this check finds damage in them.
	maxSize := e.packs.mirror.options.Limits.MaxSize
	if _, err := gitmirror.CheckPack(ctx, io.NewSectionReader(file, 0, maxSize), commit, dir, maxSize); err != nil {
		return err
	}
	e.files[commit] = file.Name()
	return nil
}

// isKnownToBeSound does not wait for a pack that is being read or written.
func (s *packSet) isKnownToBeSound(id string) bool {
	pack := s.get(id)
	if !pack.mu.TryLock() {
		return false
	}
	defer pack.mu.Unlock()
	return pack.state != "" && pack.err == nil
}

// upload writes a commit's pack, if the mirror's is missing or damaged.
func (e *exporter) upload(ctx context.Context, commit string) error {
	_ = e.packs.inspect(ctx, commit) // The state below has the error.
	pack, m := e.packs.get(commit), e.packs.mirror
	pack.mu.Lock()
	defer pack.mu.Unlock()
	written := map[State]State{Missing: Added, Damaged: Repaired}[pack.state]
	if written == "" {
		return pack.err
	}
	err := m.put(ctx, e.store, gitmirror.PackName(commit), func(w io.Writer) error {
		file, err := os.Open(e.files[commit])
		if err != nil {
			return err
		}
		defer file.Close()
		pack.size, err = io.Copy(w, file)
		return err
	})
	pack.state, pack.err = written, nil
	if err != nil {
		pack.state, pack.size, pack.err = Failed, 0, err
	}
	return pack.err
}
