package git

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/modfetch/modfetch/getter"
)

// A question is a query with its address understood.
type question struct {
	*getter.Query
	address
	// isSide is set for one side of a merge base, which needs its history.
	isSide bool
}

func (q *question) answer(id string, c choice) {
	q.Pin, q.Branch, q.Err, q.Warnings = getter.Pin(id), c.branch(), nil, nil
	if c.shadows {
		q.Warnings = []string{shadowWarning(q.ref)}
	}
}

// resolve answers questions. If any needs the history, its refs serve those with
// a depth too.
func (g *Getter) resolve(ctx context.Context, env getter.Env, questions []*question) error {
	if len(questions) == 0 {
		return nil
	}
	s, err := g.begin(env)
	if err != nil {
		return err
	}
	defer s.close()
	r := s.top(questions[0].address)
	if !slices.ContainsFunc(questions, func(q *question) bool { return q.depth == 0 }) {
		return r.resolveNames(ctx, questions)
	}
	if err = r.resolveInHistory(ctx, questions); r.rebuild(err) {
		err = r.resolveInHistory(ctx, questions)
	}
	return err
}

// resolveNames needs only the remote's list of refs.
func (r *remote) resolveNames(ctx context.Context, questions []*question) error {
	withHead := slices.ContainsFunc(questions, func(q *question) bool { return slices.Contains(fullNames(q.ref), head) })
	refs, _, err := r.list(ctx, withHead)
	if err != nil {
		return err
	}
	for _, q := range questions {
		if c, ok := choose(q.ref, q.depth, refs); ok {
			q.answer(c.start, c)
		} else {
			q.Err = missingRef(q.address, refs)
		}
	}
	return nil
}

func (r *remote) resolveInHistory(ctx context.Context, questions []*question) error {
	questions, merges := splitMerges(questions)
	var others []string
	for _, q := range questions {
		q.Err = nil
		name := extraRef(q.ref)
		if name == "" && q.depth == 0 && mayBeNameless(q.ref) {
			name = head // A clone also has the commits of a detached HEAD.
		}
		if name != "" && (q.depth == 0 || name == head) && !slices.Contains(others, name) {
			others = append(others, name)
		}
	}
	h, err := r.updateHistory(ctx, r.env.WillClone, others)
	if err != nil {
		return err
	}
	gitDir := h.dir
	if slices.ContainsFunc(questions, func(q *question) bool { return strings.HasPrefix(q.ref, ":/") }) {
		// A search starts from every ref, and the history has more than a clone.
		if gitDir, err = r.likeClone(h); err != nil {
			return err
		}
	}
	objects := r.reader(gitDir, "--batch")
	defer objects.close()

	var byID []*question
	boundary := h.boundary()
	for _, q := range questions {
		c, ok := choose(q.ref, q.depth, h.refs)
		if !ok {
			q.Err = missingRef(q.address, h.refs)
			continue
		}
		id, err := evaluate(ctx, objects, c, boundary)
		switch {
		case errors.Is(err, errAmbiguous) && r.inherited:
			return suspect(err) // The remote may have dropped all but one of them.
		case errors.Is(err, getter.ErrInvalid), errors.Is(err, getter.ErrNotFound):
			q.Err = err
		case err != nil:
			return err
		case c.name == "":
			q.answer(id, c)
			byID = append(byID, q)
		case id == "":
			q.Err = missingRef(q.address, h.refs)
		default:
			q.answer(id, c)
		}
	}
	if err := r.confirm(ctx, h, byID); err != nil {
		return err
	}
	return r.resolveMerges(ctx, h, merges)
}

// confirm settles the questions that named a commit and no ref, so that they fare
// as they would alone and with an empty cache. The history may also hold commits
// that the remote has dropped, or that only a pull request has; and a damaged one
// may lack some.
func (r *remote) confirm(ctx context.Context, h history, questions []*question) error {
	if len(questions) == 0 {
		return nil
	}
	var revisions []string
	for name, id := range h.refs {
		if name == head || isBranchOrTag(name) {
			revisions = append(revisions, "^"+id)
		}
	}
	for _, q := range questions {
		if q.Pin != "" {
			revisions = append(revisions, string(q.Pin))
		}
	}
	unreachable, err := r.run(ctx, command{gitDir: h.dir, args: []string{"rev-list", "--stdin"}, stdin: lines(revisions)})
	questions = slices.DeleteFunc(questions, func(q *question) bool { return q.Pin != "" && !strings.Contains(unreachable, string(q.Pin)) })
	if err == nil && len(questions) > 0 && r.inherited {
		_, err = r.run(ctx, command{gitDir: h.dir, args: []string{"rev-list", "--quiet", "--branches", "--tags"}})
	}
	if err != nil {
		return err
	}
	for _, q := range questions {
		q.Pin, q.Err = "", missingRef(q.address, h.refs)
		if id := strings.ToLower(q.ref); isID(id) && formatOf(id) == h.format && !q.isSide {
			// A full id needs no history to mean something, so the server decides.
			switch err := r.store(h.format).probe(ctx, id); {
			case err == nil:
				q.answer(id, choice{})
			case errors.Is(err, errSuspect):
				return err
			case !wasRefused(err):
				q.Err = err
			}
		}
	}
	return nil
}
