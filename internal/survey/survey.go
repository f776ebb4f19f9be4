// Package survey carries what the walks of packages terraform and terragrunt have read to
// package inventory, which imports them both.
package survey

import (
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/modfetch/modfetch"
	"github.com/modfetch/modfetch/internal/provider"
	"github.com/modfetch/modfetch/lock"
	"github.com/modfetch/modfetch/source"
)

// A Survey makes the Requests function of either package fill in Dirs, instead of
// returning requests.
type Survey struct {
	// ToLock chooses pins as an install would, and sets each directory's Next.
	ToLock bool
	// Providers sets each directory's Providers.
	Providers bool
	// Unplaced are the absolute destinations of manifests that do not exist yet.
	Unplaced []string

	Dirs []*Dir
}

// IsUnplaced reports whether an absolute slash path lies in one of Unplaced.
func (s *Survey) IsUnplaced(dir string) bool {
	return slices.ContainsFunc(s.Unplaced, func(dest string) bool { return strings.HasPrefix(dir+"/", filepath.ToSlash(dest)+"/") })
}

// A Kind says what a directory was read as.
type Kind string

// The kinds of directory.
const (
	Manifest Kind = "manifest"
	Root     Kind = "root"
	Unit     Kind = "unit"
	Stack    Kind = "stack"
)

// A Dir is one manifest, root, unit or stack. A directory that is two of them has two.
type Dir struct {
	// Path is as the caller spelled it. That of a stack's unit need not exist.
	Path string
	Kind Kind
	// Stack is set in a unit whose lock file is that of a stack.
	Stack *Dir
	// From is the call of that stack whose package has the unit's files, if there is one.
	From *Call

	// Lock is the lock file in LockDir. It is empty if there is none, and nil if it is unreadable.
	Lock *lock.File
	// Next is what an install would turn Lock into. It is nil if that would write nothing.
	Next *lock.File
	// Providers are those of .terraform.lock.hcl, if they were asked for.
	Providers []provider.Locked

	// Calls are those at every depth, each after its parent.
	Calls    []*Call
	Warnings []string
	// Err is a failure of the directory as a whole, apart from any in Calls. They are
	// then as many as could be read.
	Err error
}

// LockDir returns the directory that has the lock file.
func (d *Dir) LockDir() string {
	if d.Stack != nil {
		return d.Stack.Path
	}
	return d.Path
}

// A Call is a module block of a manifest or a module, the source of a unit, or a block of
// a stack that needs a download.
type Call struct {
	// Name is the block's label, and Key joins the names that lead to it with dots.
	Name, Key string
	// Parent is the call whose module has the block. It is nil at the top of the directory.
	Parent *Call
	// File is a slash path from the directory. In a package it is where an install puts the file.
	File string
	Line int

	// Address is the source without its secrets, or "" if it could not be evaluated.
	Address string
	// Request holds secrets, and must never be printed. It is nil for a call that has no
	// package of its own, such as one by relative path. The fields below are then zero.
	Request *modfetch.Request
	// Source is the request's address, with its constraint. It is zero if that is invalid.
	Source source.Source
	// Entry is the lock file's entry if Locked is set. Otherwise it is what the source
	// resolved to, and zero if it did not.
	Entry  lock.Entry
	Locked bool
	// Unread says that the package was not at hand, so the calls in it are unknown.
	Unread   bool
	Warnings []string
	// Err says why the package could not be had.
	Err error
}

// SetPosition takes FILE:LINE.
func (c *Call) SetPosition(position string) {
	c.File = position
	if colon := strings.LastIndex(position, ":"); colon >= 0 {
		if line, err := strconv.Atoi(position[colon+1:]); err == nil {
			c.File, c.Line = position[:colon], line
		}
	}
}

// SetResult records what became of the call's request.
func (c *Call) SetResult(request *modfetch.Request, result modfetch.Result) {
	c.Request, c.Source, c.Entry, c.Warnings, c.Err = request, result.Source, result.Entry, result.Warnings, result.Err
	key := result.Entry.Key()
	if key.Source == "" {
		key, _ = request.LockKey() // If the address is invalid, the result says so.
	}
	// The request's own lock also has the entries of the other tool's registry.
	if entry, found := request.Lock.Find(key); found && !request.Update && entry.Digest != "" {
		c.Locked = true
		if c.Entry.Digest == "" {
			c.Entry = entry
		}
	}
}

// Chain returns the calls that lead from the top of the directory to c, which is the last.
func (c *Call) Chain() (chain []*Call) {
	for ; c != nil; c = c.Parent {
		chain = append(chain, c)
	}
	slices.Reverse(chain)
	return chain
}
