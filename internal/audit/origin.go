package audit

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/modfetch/modfetch"
	"github.com/modfetch/modfetch/getter"
	"github.com/modfetch/modfetch/hint"
	"github.com/modfetch/modfetch/internal/acquire"
	"github.com/modfetch/modfetch/internal/batch"
	"github.com/modfetch/modfetch/internal/cache"
	"github.com/modfetch/modfetch/internal/fault"
	"github.com/modfetch/modfetch/internal/gitname"
	"github.com/modfetch/modfetch/internal/hidden"
	"github.com/modfetch/modfetch/internal/kind"
	"github.com/modfetch/modfetch/internal/location"
	"github.com/modfetch/modfetch/internal/plan"
	"github.com/modfetch/modfetch/internal/policy"
	"github.com/modfetch/modfetch/internal/records"
	"github.com/modfetch/modfetch/internal/remote"
	"github.com/modfetch/modfetch/internal/resolve"
	"github.com/modfetch/modfetch/internal/store"
	"github.com/modfetch/modfetch/lock"
	"github.com/modfetch/modfetch/source"
)

// A claim is that a request stands for an entry.
type claim struct {
	request modfetch.Request
	entry   lock.Entry
	*inquiry
}

// An inquiry is the work on all the claims that say the same under one policy.
type inquiry struct {
	// task has the locked version, and nothing else of the entry. So no supplier is asked
	// for the locked digest.
	task  plan.Task
	entry lock.Entry
	// policy has all the rules. The task has only those on servers.
	policy *policy.Rules
	// target is where the entry's files should be.
	target resolve.Target
	// violation is that of the policy. problem says why the entry is wrong or could not be
	// checked. An inquiry with a problem, or with a host that is forbidden, has ended.
	violation, problem error
	ended              bool
}

// checkClaims sets the inquiry of each claim. The client's cache must hold nothing but what
// origins have supplied during this audit.
func checkClaims(ctx context.Context, client *modfetch.Client, claims []*claim) error {
	run, err := client.Begin(ctx)
	if err != nil {
		return err
	}
	defer run.Close()
	session, _ := hidden.Get[remote.Session](run)
	book := records.Book{Cache: session.Cache, Logger: session.Env.Logger}
	resolver := resolve.New(session.Visitor, book)
	acquirer := acquire.New(store.Store(cache.Dir(client.CacheDir())), session.Cache, session.Visitor, resolver, book)
	defer acquirer.Close()
	ctx = session.WaitingContext(ctx)

	open := batch.Filter(begin(session, claims), (*inquiry).isOpen)
	tasks := batch.Map(open, func(q *inquiry) plan.Task { return q.task })
	current, reached := resolver.CurrentWithRef(ctx, tasks, func(i int, repository resolve.Target) string {
		return refThatReaches(open[i].entry, repository)
	})
	for i, q := range open {
		q.target = current[i]
		q.checkBranch()
		q.endWith(q.comparePin(reached[i]))
	}

	open = batch.Filter(open, (*inquiry).isOpen)
	resolutions := batch.Map(open, func(q *inquiry) resolve.Resolution {
		return resolve.Resolution{Task: q.task, ResolvedBy: resolve.FromOrigin, Target: q.target, Entry: q.target.Entry(q.task)}
	})
	for i, snapshot := range acquirer.Acquire(ctx, resolutions) {
		open[i].endWith(open[i].compareFiles(snapshot))
	}
	return nil
}

func (q *inquiry) isOpen() bool { return !q.ended }

// begin gives each claim its inquiry, and checks what needs no server.
func begin(session remote.Session, claims []*claim) (distinct []*inquiry) {
	type key struct {
		task  plan.Key
		entry lock.Entry
	}
	planner := plan.Planner{Getters: session.Getters, Policies: session.Policies, Environ: session.Env.Environ}
	inquiries := map[key]*inquiry{}
	for _, c := range claims {
		request := plan.Request(c.request)
		task := planner.WithPolicy(plan.Parse(request), request)
		entry := c.entry
		entry.Environments = ""
		if c.inquiry = inquiries[key{task.Key(), entry}]; c.inquiry != nil && task.Err == nil {
			continue
		}
		q := &inquiry{task: task, entry: entry, policy: task.Policy}
		c.inquiry, inquiries[key{task.Key(), entry}], distinct = q, q, append(distinct, q)
		if task.Err != nil {
			q.endWith(task.Err)
			continue
		}
		q.violation = cmp.Or(task.CheckRevision(), task.CheckEntry(entry))
		// An entry on a forbidden branch may be forged too.
		q.task.Policy, q.task.Locked = task.Policy.OfServers(), lock.Entry{Version: entry.Version}
		q.endWith(q.checkVersion(session.Getters))
	}
	return distinct
}

// endWith ends the inquiry unless err is nil, and tells what err proves.
func (q *inquiry) endWith(err error) {
	if err == nil {
		return
	}
	q.ended = true
	err = fault.Rewrite(err, resolve.Resolution{Task: q.task, Target: q.target}.Scrub)
	switch {
	case errors.Is(err, getter.ErrPolicy):
		q.violation = cmp.Or(q.violation, err)
	case errors.Is(err, getter.ErrIntegrity):
		q.problem = err
	case isProvedMissing(err):
		q.problem = wrong("the origin does not have what the entry pins: %w", err)
	default:
		q.problem = fmt.Errorf("the entry could not be checked: %w", err)
	}
}

// isProvedMissing is false for the answer that hosts also give to credentials without access.
func isProvedMissing(err error) bool {
	return errors.Is(err, getter.ErrNotFound) && !errors.Is(err, fault.ErrMaybeHidden)
}

func wrong(format string, args ...any) error {
	return hint.With(getter.Errorf(getter.ErrIntegrity, format, args...),
		"find out whether "+lock.FileName+" or the origin was changed, and by whom; {} takes what the origin has now", hint.Update)
}

func (q *inquiry) checkVersion(getters remote.Getters) error {
	src, version := q.task.Wanted, q.entry.Version
	registry, canChoose := getters[src.Getter()].(getter.Registry)
	hasConstraint := canChoose && (!kind.IsGit(src) || src.Param("version") != "")
	switch {
	case hasConstraint && registry.Best(src, []string{version}) == "":
		return wrong("the entry has the version %.80q, which the source's constraint does not admit", version)
	case !hasConstraint && version != "":
		return wrong("the entry has the version %.80q, but the source has no versions", version)
	}
	return nil
}

// checkBranch applies the policy to the branch that the origin names, whatever the entry says.
func (q *inquiry) checkBranch() {
	if q.violation == nil && q.target.Err == nil {
		judged := q.task
		judged.Policy = q.policy
		q.violation = judged.CheckEntry(q.target.Entry(q.task))
	}
}

// refThatReaches returns a ref that resolves to the entry's pin only if that belongs where it
// should, or "" if the address itself tells. Unlike a plain id, which a host may serve for
// any fork or pull request, these refs are looked for in the history of branches and tags.
func refThatReaches(entry lock.Entry, repository resolve.Target) string {
	pin := string(entry.Pin)
	switch {
	case namedCommit(repository) != "":
		return namedCommit(repository) + "~0"
	case !gitname.IsID(pin):
		return ""
	case entry.Branch == "HEAD":
		return pin + "...HEAD" // Their merge base.
	case entry.Branch != "" && gitname.IsValid("refs/heads/"+entry.Branch):
		return pin + "...refs/heads/" + entry.Branch
	}
	return ""
}

// namedCommit returns the full commit id that a target's address has as its ref, or "".
func namedCommit(target resolve.Target) string {
	id := strings.ToLower(target.Package.Param("ref"))
	if !kind.IsGit(target.Package) || !gitname.IsID(id) {
		return ""
	}
	return id
}

// comparePin compares the entry with what the origin names now. It leaves in the target the
// pin whose files are to be compared. reached is the answer to refThatReaches.
func (q *inquiry) comparePin(reached resolve.Target) error {
	locked, now := q.entry, q.target.Entry(q.task)
	if q.target.Err != nil {
		return q.target.Err
	}
	commit := namedCommit(q.target)
	switch {
	case commit != "" && isProvedMissing(reached.Err):
		return wrong("the commit %s is on no branch or tag of the repository; its host may serve it from a fork or a pull request", commit)
	case commit != "" && reached.Err != nil:
		return reached.Err
	case !hasLocationOf(locked, now):
		return wrong("the origin names another location\nlocked: %s\norigin: %s", describeLocation(locked), describeLocation(now))
	case locked.Pin == "": // A fallback of another kind, or the other tool's registry, has supplied the files.
		return nil
	case !kind.IsPinnedByID(q.target.Package) || now.Pin == "": // Only the files can tell.
		return nil
	case locked.Branch != now.Branch:
		return wrong("the entry says that the source follows %s, but it follows %s", describeBranch(locked.Branch), describeBranch(now.Branch))
	case locked.Pin == now.Pin:
		return nil
	case kind.IsGit(q.target.Package) && locked.Branch != "":
		q.target.Pin = locked.Pin
		return q.checkAncestor(reached)
	case kind.IsRepository(q.target.Package) && !kind.IsGit(q.target.Package) && gitname.IsID(string(locked.Pin)):
		return q.askMercurial()
	}
	return wrong("the tag has moved, or the pin was never its own\nlocked: %s\norigin: %s", locked.Pin, now.Pin)
}

// hasLocationOf reports whether an entry leads to the repository and the directory that the
// origin names now. One without a pin need not name a repository.
func hasLocationOf(locked, now lock.Entry) bool {
	namesNone := locked.Pin == "" && locked.Location == ""
	return locked.Subdir == now.Subdir && (namesNone || withoutRef(locked.Location) == withoutRef(now.Location))
}

// withoutRef leaves it to the pins to compare a git location's ref. A registry that once
// named a tag may now name its commit.
func withoutRef(stored string) string {
	src, err := source.Parse(location.Stated(stored))
	if err != nil || !kind.IsGit(src) {
		return location.Stated(stored)
	}
	return src.WithParam("ref", "").WithParam("depth", "").String()
}

func (q *inquiry) checkAncestor(mergeBase resolve.Target) error {
	hasSeveralBases := errors.Is(mergeBase.Err, getter.ErrInvalid) // Then the pin is none of them.
	switch {
	case mergeBase.Err == nil && mergeBase.Pin == q.entry.Pin:
		return nil
	case mergeBase.Err != nil && !isProvedMissing(mergeBase.Err) && !hasSeveralBases:
		return mergeBase.Err
	}
	return wrong("the commit %s is not in the history of %s", q.entry.Pin, describeBranch(q.entry.Branch))
}

// askMercurial has the download look for the pin among the ancestors of a branch that has moved.
func (q *inquiry) askMercurial() error {
	if q.entry.Branch == "" {
		return fmt.Errorf("its rev now names %s, and Mercurial does not tell whether that is a branch that has moved on", q.target.Pin)
	}
	q.target.Package = q.target.Package.WithParam("rev", fmt.Sprintf("id(%s) and ancestors(%s)", q.entry.Pin, q.target.Branch))
	q.target.Pin = ""
	return nil
}

func (q *inquiry) compareFiles(got acquire.Snapshot) error {
	locked := q.entry
	switch {
	case got.Err != nil:
		return got.Err
	case got.Entry.Digest == locked.Digest && (got.Entry.Pin == locked.Pin || locked.Pin == "" || !kind.IsPinnedByID(q.target.Package)):
		return nil // An archive that was packed again has the same files under another pin.
	case locked.Pin == "" && got.Entry.Branch != "":
		return errors.New("it has no pin, and its branch has other files now")
	case got.Entry.Pin == locked.Pin:
		return wrong("the pin %s yields other files\nlocked: %s\norigin: %s", locked.Pin, locked.Digest, got.Entry.Digest)
	}
	return wrong("the origin has other files\nlocked: %s (pin %s)\norigin: %s (pin %s)", locked.Digest, locked.Pin, got.Entry.Digest, got.Entry.Pin)
}

func describeLocation(entry lock.Entry) string {
	text := cmp.Or(location.Stated(entry.Location), "no repository")
	if entry.Subdir != "" {
		text += ", in " + entry.Subdir
	}
	return text
}

func describeBranch(branch string) string {
	switch branch {
	case "":
		return "no branch"
	case "HEAD":
		return "the default branch"
	}
	return fmt.Sprintf("the branch %.80q", branch)
}
