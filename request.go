package modfetch

import (
	"io/fs"

	"github.com/modfetch/modfetch/dedup"
	"github.com/modfetch/modfetch/getter"
	"github.com/modfetch/modfetch/lock"
	"github.com/modfetch/modfetch/source"
)

// A Request asks for one source in one destination. Only Source and Dest are
// required.
type Request struct {
	// Source is an address, as users write it. It may hold secrets.
	Source string
	// Dest is the directory to make. [Run.Acquire] does not need it.
	Dest string
	// Name labels the request in results.
	Name string
	// Version is the version constraint of a registry address.
	Version string
	// Tool is "terraform" or "tofu" to reach a registry with the CLI configuration
	// of that program alone. The default is to read those of both.
	Tool string
	// Dir is what a relative Source or Dest is relative to. The default is the
	// working directory.
	Dir string
	// Workspace is the directory whose .modfetch holds the copy that repeats
	// link to. Repeats with different workspaces use their common parent. The
	// default is the parent of Dest.
	Workspace string
	// Mode says whether Source is a file or a directory. With getter.ModeFile,
	// Dest becomes the file itself.
	Mode getter.Mode

	// Lock supplies the pin and digest, if it has an entry for the source. The
	// pipeline only reads it.
	Lock *lock.File
	// Update resolves the source again although Lock has it.
	Update bool

	// Package places the whole package, as Terraform does, instead of the
	// address's subdirectory. [Result.Subdir] then says where the module is.
	Package bool
	// Private asks for a writable copy that is never shared, and in which files
	// that were added since do not count as edits.
	Private bool
	// Module says how a Terraform configuration uses the package. What it uses is
	// then never behind a link.
	Module *dedup.ModuleUse
	// Downloaded tells [Client.Verify] that Terraform or OpenTofu made Dest. That is
	// assumed for a Package that modfetch has no record of.
	Downloaded bool
	// Force replaces Dest although modfetch did not make it, or it was edited.
	Force bool
	// Group ties requests together: if one of a group fails before destinations
	// are replaced, none of the group is placed. The empty name is no group.
	Group string
}

// A Result tells what became of one request.
type Result struct {
	// Name is the request's.
	Name string
	// Source is the parsed address. It is zero if the address is invalid.
	Source source.Source
	// Dest is the absolute path of the destination.
	Dest string
	// Entry is what a lock file should record: the version, pin and digest.
	Entry lock.Entry
	// Subdir is where the module lies in the package, for [Request.Package]. It
	// is a slash path with globs expanded, or empty for the top.
	Subdir string
	// From says where the snapshot came from.
	From From
	// Placed says how the destination got it.
	Placed dedup.Outcome
	// Shared says that the destination is a link to a shared copy, or holds links
	// into one.
	Shared bool
	// Warnings are things that the user should know of a request that worked.
	Warnings []string
	// Err is nil if the request worked. [getter.Hints] finds its hints.
	Err error

	snapshot *dedup.Snapshot
}

// Files returns the snapshot's files, or nil if there is no snapshot. They can
// be read until the [Run] is closed. The file system implements
// [fs.ReadLinkFS], and Open follows links.
func (r Result) Files() fs.FS {
	if r.snapshot == nil {
		return nil
	}
	return r.snapshot
}

// From names the supplier of a snapshot.
type From string

// The suppliers.
const (
	FromOrigin From = "origin"
	FromMirror From = "mirror"
	FromCache  From = "cache"
	// FromDest is a destination that still held what the lock pins, after the
	// cache had lost it.
	FromDest From = "destination"
)
