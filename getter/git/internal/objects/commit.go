package objects

import (
	"context"
	"errors"
	"strconv"
	"strings"

	"github.com/modfetch/modfetch/getter"
	"github.com/modfetch/modfetch/getter/git/internal/gitcmd"
	"github.com/modfetch/modfetch/getter/git/internal/refs"
	"github.com/modfetch/modfetch/hint"
)

// ErrAmbiguous marks a short id that several objects have.
var ErrAmbiguous = errors.New("the ids of several objects begin with")

// A commit is a place in the history. The zero value is none.
type commit struct {
	id      string
	parents []string
}

// Follow returns the id of the commit that a choice leads to, or "" if there is
// none. shallow lists the commits at which the history of a shallow remote ends.
func (r *Reader) Follow(ctx context.Context, choice refs.Choice, shallow string) (string, error) {
	current, err := r.findCommit(ctx, choice.Start, choice.Name != "")
	if current.id != "" && choice.Name == "" && !refs.IsSearch(choice.Start) {
		if isName, err := r.isTakenForName(ctx, choice.Start); isName || err != nil {
			return "", err
		}
	}
	if current.id != "" && strings.HasPrefix(choice.Steps, "^{") {
		current.id = choice.Start // "^{tag}" needs the tag itself.
	}
	for steps := choice.Steps; steps != "" && current.id != "" && err == nil; {
		if strings.HasPrefix(steps, "^{") {
			current, err = r.findCommit(ctx, current.id+steps, false)
			break
		}
		parent, generations, rest, ok := cutStep(steps)
		if !ok {
			return "", nil
		}
		for ; generations > 0 && err == nil; generations-- {
			if parent > len(current.parents) {
				return "", nil
			}
			if strings.Contains(shallow, current.id) {
				return "", hint.With(getter.Errorf(getter.ErrNotFound, "the remote is a shallow clone, and %s leads past its oldest commit", choice.Steps),
					"run `git fetch --unshallow` there")
			}
			current, err = r.findCommit(ctx, current.parents[parent-1], true)
		}
		steps = rest
	}
	return current.id, err
}

// isTakenForName reports whether git reads an id as the name of a branch or tag. It does so
// for any that is not a full id of the repository's format, as 64 digits are not for SHA-1.
func (r *Reader) isTakenForName(ctx context.Context, id string) (isName bool, err error) {
	err = r.Each(ctx, []string{id + "^{object}"}, func(_ int, answer Object) error {
		isName = answer.Kind != Missing && answer.Kind != Ambiguous && !strings.HasPrefix(answer.ID, id)
		return nil
	})
	return isName, err
}

// cutStep reads the "~N" or "^N" that begins steps, as which parent to go to and
// how often.
func cutStep(steps string) (parent, generations int, rest string, ok bool) {
	rest = strings.TrimLeft(steps[1:], "0123456789")
	n := 1
	if digits := steps[1 : len(steps)-len(rest)]; digits != "" {
		var err error
		if n, err = strconv.Atoi(digits); err != nil {
			return 0, 0, "", false
		}
	}
	if steps[0] == '^' {
		return n, min(n, 1), rest, true
	}
	return 1, n, rest, steps[0] == '~'
}

// findCommit returns the commit that revision names, through any tags. If mustExist
// is set, revision is the id of an object that only a damaged repository can lack.
func (r *Reader) findCommit(ctx context.Context, revision string, mustExist bool) (commit, error) {
	name := revision
	if !mustExist && !refs.IsSearch(revision) {
		name += "^{commit}" // It also rules out other objects whose ids begin alike.
	}
	obj, data, err := r.read(ctx, name)
	isShortID := refs.IsHex(revision) && !refs.IsID(revision)
	if err == nil && obj.Kind == Missing && isShortID {
		// With a suffix, git calls an ambiguous id missing, so ask again without it.
		err = r.Each(ctx, []string{revision}, func(_ int, answer Object) error {
			if answer.Kind == Ambiguous {
				obj = answer
			}
			return nil
		})
	}
	text := string(data)
	switch {
	case err != nil:
		return commit{}, err
	case obj.Kind == Missing && mustExist:
		return commit{}, gitcmd.Damaged("the repository lacks the object %s", revision)
	case obj.Kind == Missing:
		return commit{}, nil
	case obj.Kind == Ambiguous:
		return commit{}, hint.With(getter.Errorf(getter.ErrInvalid, "%w %s", ErrAmbiguous, revision), "give more digits")
	case obj.Kind == Tag && FirstField(text, "object") != "":
		return r.findCommit(ctx, FirstField(text, "object"), true)
	case obj.Kind != Commit:
		return commit{}, getter.Errorf(getter.ErrInvalid, "the ref names a %s, not a commit", obj.Kind)
	}
	found := commit{id: obj.ID}
	header, _, _ := strings.Cut(text, "\nauthor ")
	for line := range strings.Lines(header) {
		if parent := FirstField(line, "parent"); parent != "" {
			found.parents = append(found.parents, parent)
		}
	}
	return found, nil
}

// FirstField returns the id on the first line of a commit or tag, if the line
// has that name, or "".
func FirstField(text, name string) string {
	line, _, _ := strings.Cut(text, "\n")
	if id, ok := strings.CutPrefix(line, name+" "); ok && refs.IsID(id) {
		return id
	}
	return ""
}
