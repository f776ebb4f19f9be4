package git

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/modfetch/modfetch/getter"
	"github.com/modfetch/modfetch/getter/git/internal/checkout"
	"github.com/modfetch/modfetch/getter/git/internal/gitcmd"
	"github.com/modfetch/modfetch/getter/git/internal/objects"
	"github.com/modfetch/modfetch/getter/git/internal/refs"
	"github.com/modfetch/modfetch/getter/git/internal/repos"
	"github.com/modfetch/modfetch/hint"
	"github.com/modfetch/modfetch/warning"
)

// resolve sets Pin or Err in each job. If any of them needs the history, the history's
// refs serve all the others too.
func (b batch) resolve(ctx context.Context, jobs []*checkout.Job) error {
	session := b.openCache()
	defer session.Close()
	remote := session.Origin
	needsHistory := func(job *checkout.Job) bool {
		return job.Depth == 0 && (!remote.Env.ResolveOnly || refs.NeedsHistory(job.Ref))
	}
	var err error
	if !slices.ContainsFunc(jobs, needsHistory) {
		jobs, err = resolveFromList(ctx, remote, jobs)
		if err != nil || len(jobs) == 0 {
			return err
		}
	}
	err = resolveInHistory(ctx, remote, jobs)
	if remote.DiscardIfDamaged(err) {
		err = resolveInHistory(ctx, remote, jobs)
	}
	return err
}

func setPin(job *checkout.Job, commit string, choice refs.Choice) {
	job.Pin, job.Branch, job.Warnings = getter.Pin(commit), choice.Branch(), nil
	job.Warn(warning.AmbiguousAddress, choice.Warnings()...)
}

func setNotFound(job *checkout.Job, table refs.Table) {
	job.Pin = ""
	job.Err = refs.NotFound(job.Ref, job.Depth, table, job.Source.WithParam("depth", "").String())
}

func lacksTag(job *checkout.Job) bool { return job.Versions != nil && job.Ref == "" }

// chooseTags makes the best tag the ref of each job that has only a version constraint.
// It returns the jobs that have not failed.
func chooseTags(jobs []*checkout.Job, table refs.Table) (chosen []*checkout.Job) {
	for _, job := range jobs {
		if lacksTag(job) {
			job.Version, job.Err = job.Versions.Choose(table)
			if job.Err != nil {
				continue
			}
			job.Ref = refs.Tags + job.Version
		}
		chosen = append(chosen, job)
	}
	return chosen
}

// resolveFromList asks only for the remote's list of refs. It returns the jobs whose ref
// is not in the list but may be a short commit id, which only the history can tell.
func resolveFromList(ctx context.Context, remote *repos.Remote, jobs []*checkout.Job) (unresolved []*checkout.Job, err error) {
	listAll := slices.ContainsFunc(jobs, func(job *checkout.Job) bool { return extraName(job) != "" })
	table, _, err := remote.ListRefs(ctx, listAll)
	if err != nil {
		return nil, err
	}
	for _, job := range chooseTags(jobs, table) {
		choice, found := refs.Choose(job.Ref, job.Depth, table)
		switch {
		case !found:
			setNotFound(job, table)
		case choice.Name == "":
			unresolved = append(unresolved, job)
		default:
			setPin(job, choice.Start, choice)
		}
	}
	return unresolved, nil
}

// extraName is [refs.ExtraName], except that with a depth only HEAD is allowed, and that
// a version constraint needs none.
func extraName(job *checkout.Job) string {
	name := refs.ExtraName(job.Ref)
	if job.Depth > 0 && name != refs.Head || lacksTag(job) {
		return ""
	}
	return name
}

// resolveInHistory updates the remote's history, and resolves the jobs in it.
func resolveInHistory(ctx context.Context, remote *repos.Remote, jobs []*checkout.Job) error {
	// A merge base "a...b" is resolved as one job for each side.
	var plain, sides []*checkout.Job
	sidesOf := map[*checkout.Job][]*checkout.Job{}
	var extraNames []string
	for _, job := range jobs {
		job.Pin, job.Err = "", nil // An earlier try may have set them.
		if job.Depth == 0 && !lacksTag(job) {
			extraNames = append(extraNames, refs.ExtraHistory(job.Ref)...)
		} else if extraName(job) != "" {
			extraNames = append(extraNames, refs.Head)
		}
		sideRefs := refs.MergeBaseSides(job.Ref)
		if len(sideRefs) == 1 || job.Depth > 0 {
			plain = append(plain, job)
			continue
		}
		for _, ref := range sideRefs {
			side := &checkout.Job{Job: &getter.Job{Source: job.Source}}
			side.Ref = ref
			sides, sidesOf[job] = append(sides, side), append(sidesOf[job], side)
		}
	}
	history, err := remote.UpdateHistory(ctx, remote.Env.WillClone, extraNames)
	if err != nil {
		return err
	}
	withoutName, err := followRefs(ctx, remote, history, slices.Concat(chooseTags(plain, history.Refs), sides))
	if err != nil {
		return err
	}
	outside, err := outsideHistory(ctx, remote, history, withoutName)
	if err != nil {
		return err
	}
	for _, job := range outside {
		setNotFound(job, history.Refs)
		if !slices.Contains(sides, job) { // A merge base needs the history of both sides.
			if err := resolveByFullID(ctx, remote.Store(history.Format), job); err != nil {
				return err
			}
		}
	}
	for job, sides := range sidesOf {
		if err := resolveMergeBase(ctx, remote, history, job, sides[0], sides[1]); err != nil {
			return err
		}
	}
	return nil
}

// followRefs finds the commit of each job in the history. It returns the jobs whose ref
// starts from an id or a search and not from a name, since those are not certain yet.
func followRefs(ctx context.Context, remote *repos.Remote, history repos.History, jobs []*checkout.Job) (withoutName []*checkout.Job, err error) {
	gitDir, shallow := history.Dir, history.Shallow()
	if slices.ContainsFunc(jobs, func(job *checkout.Job) bool { return refs.IsSearch(job.Ref) }) {
		// A search starts from every ref, and the history has more of them than a clone.
		if gitDir, err = remote.TempClone(history.Dir, history.Format, history.Refs, shallow); err != nil {
			return nil, err
		}
	}
	reader := remote.Reader(gitDir)
	defer reader.Close()
	for _, job := range jobs {
		choice, found := refs.Choose(job.Ref, job.Depth, history.Refs)
		if !found {
			setNotFound(job, history.Refs)
			continue
		}
		commit, err := reader.Follow(ctx, choice, shallow)
		switch {
		case errors.Is(err, objects.ErrAmbiguous) && remote.HasOldData:
			return nil, gitcmd.MaybeDamaged(err) // The remote may have dropped all but one of them.
		case errors.Is(err, getter.ErrInvalid), errors.Is(err, getter.ErrNotFound):
			job.Err = err
		case err != nil:
			return nil, err
		case choice.Name == "":
			setPin(job, commit, choice)
			withoutName = append(withoutName, job)
		case commit == "":
			setNotFound(job, history.Refs)
		default:
			setPin(job, commit, choice)
		}
	}
	return withoutName, nil
}

// outsideHistory returns the jobs whose commit a fresh clone would not have, so that the
// result does not depend on the cache. A cached history may also hold commits that the
// remote has dropped, or that only a pull request has.
func outsideHistory(ctx context.Context, remote *repos.Remote, history repos.History, jobs []*checkout.Job) ([]*checkout.Job, error) {
	if len(jobs) == 0 {
		return nil, nil
	}
	var revisions []string
	for name, id := range history.Refs {
		if name == refs.Head || refs.IsBranchOrTag(name) {
			revisions = append(revisions, "^"+id)
		}
	}
	for _, job := range jobs {
		if job.Pin != "" {
			revisions = append(revisions, string(job.Pin))
		}
	}
	unreachable, err := remote.Run(ctx, gitcmd.Command{GitDir: history.Dir, Args: []string{"rev-list", "--stdin"}, Stdin: gitcmd.Lines(revisions)})
	outside := slices.DeleteFunc(jobs, func(job *checkout.Job) bool { return job.Pin != "" && !strings.Contains(unreachable, string(job.Pin)) })
	if err == nil && len(outside) > 0 && remote.HasOldData {
		// A damaged history may lack commits too. Walking all of it shows that.
		_, err = remote.Git(ctx, history.Dir, "rev-list", "--quiet", "--branches", "--tags")
	}
	return outside, err
}

// resolveByFullID gives a job that has failed a second chance if its ref is a full
// commit id. Such an id needs no history to mean something, so the server decides.
func resolveByFullID(ctx context.Context, store *repos.Store, job *checkout.Job) error {
	id := strings.ToLower(job.Ref)
	if !refs.IsID(id) || gitcmd.FormatOf(id) != store.Format {
		return nil
	}
	err := store.Probe(ctx, id)
	switch {
	case err == nil:
		job.Pin, job.Err = getter.Pin(id), nil
	case errors.Is(err, gitcmd.ErrMaybeDamaged):
		return err
	case !gitcmd.MaybeRefused(err):
		job.Err = err
	}
	return nil
}

// resolveMergeBase resolves a job whose sides have been resolved. Like git checkout, it
// wants exactly one merge base.
func resolveMergeBase(ctx context.Context, remote *repos.Remote, history repos.History, job, left, right *checkout.Job) error {
	job.Err = cmp.Or(left.Err, right.Err)
	if job.Err != nil {
		return nil
	}
	out, err := remote.Search(ctx, history.Dir, "merge-base", "--all", string(left.Pin), string(right.Pin))
	if err != nil {
		return err
	}
	bases := strings.Fields(out)
	switch len(bases) {
	case 0:
		job.Err = getter.Errorf(getter.ErrNotFound, "%q and %q have no commit in common", left.Ref, right.Ref)
	case 1:
		job.Pin, job.Branch, job.Warnings = getter.Pin(bases[0]), cmp.Or(left.Branch, right.Branch), nil
		job.Warn(warning.AmbiguousAddress, slices.Concat(left.Warnings, right.Warnings)...)
	default:
		job.Err = hint.With(getter.Errorf(getter.ErrInvalid, "%q and %q have %d merge bases", left.Ref, right.Ref, len(bases)),
			"name one of them by its id: "+strings.Join(bases[:min(len(bases), 5)], ", "))
	}
	return nil
}
