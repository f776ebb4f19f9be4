// Package reflist lets a caller of Client.Versions have a git repository's branches too,
// from the one listing that gives its tags. The getter then spells each name in full.
package reflist

import "context"

// The name of the default branch, and the prefixes of the other names.
const (
	Head     = "HEAD"
	Branches = "refs/heads/"
	Tags     = "refs/tags/"
)

// A Scope says which names are wanted.
type Scope int

// The scopes. The zero value stands for the tags alone, by their short names.
const (
	BranchesAndTags Scope = iota + 1
	// All adds HEAD. A server then also sends every pull request's refs.
	All
)

type scopeKey struct{}

// With returns a context in which the git getter lists the names of scope.
func With(ctx context.Context, scope Scope) context.Context {
	return context.WithValue(ctx, scopeKey{}, scope)
}

// Of returns the scope that was given to [With], or zero.
func Of(ctx context.Context) Scope {
	scope, _ := ctx.Value(scopeKey{}).(Scope)
	return scope
}
