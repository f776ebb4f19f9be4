package modfetch

import (
	"github.com/modfetch/modfetch/dedup"
	"github.com/modfetch/modfetch/getter"
	"github.com/modfetch/modfetch/internal/plan"
	"github.com/modfetch/modfetch/lock"
)

// A Request asks for one source in one destination. Only Source and Dest are
// required.
type Request struct {
	// Source is an address, as users write it. It may hold secrets.
	Source string
	// Dest is the directory to make. [Run.Acquire] does not need it.
	Dest string
	// Name labels the request in results. With Merge it is stored in Dest.
	Name string
	// Version is the version constraint of a registry or git address. For git it
	// chooses among the tags.
	Version string
	// TagPrefix is what stands before the version in those tags, such as "vpc/".
	TagPrefix string
	// Checksum, Archive (the format) and Subdir stand for checksum=, archive= and //SUBDIR
	// in the address, and need no escaping. The address may not have another value.
	Checksum string
	Archive  string
	Subdir   string
	// Fallbacks, if set, are tried when Source fails. The lock entry is still that of Source.
	Fallbacks *getter.Fallbacks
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
	// Unpack selects files, and keeps their modes and times. Nil wants all files, plainly.
	Unpack *getter.Unpack
	// Hook, if set, sees the download before it is unpacked, and may refuse it. The
	// source must be one archive or file. It is downloaded even if the cache, a mirror
	// or Dest has its files, since none of them keeps the download.
	Hook *getter.Hook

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
	// Keep names what belongs to the user in Dest. That is no edit, and survives upgrades
	// and [Client.Remove]. The default is what the last request for Dest named.
	Keep *dedup.Keep
	// Merge adds the files to Dest, which may hold other things. It replaces what was
	// merged there under the same Name, or without one, from the same address in any version.
	// That is a guess, which gets a warning and can need Force, so prefer a Name.
	Merge bool
	// Force replaces Dest although modfetch did not make it, or it was edited.
	Force bool
	// Group ties requests together: if one of a group fails before destinations
	// are replaced, none of the group is placed. The empty name is no group.
	Group string
}

// LockKey returns the key of the request's entry in a lock file. It fails if the
// address is invalid.
func (r Request) LockKey() (lock.Key, error) {
	task := plan.Parse(plan.Request(r))
	return task.LockKey(), task.Err
}
