// Package plan is the first stage of the pipeline. It turns requests into tasks:
// it parses their addresses and finds their lock entries. It asks no server, and
// writes nothing.
package plan

import (
	"cmp"
	"strings"

	"github.com/modfetch/modfetch/dedup"
	"github.com/modfetch/modfetch/getter"
	"github.com/modfetch/modfetch/internal/batch"
	"github.com/modfetch/modfetch/internal/policy"
	"github.com/modfetch/modfetch/internal/remote"
	"github.com/modfetch/modfetch/internal/unpack"
	"github.com/modfetch/modfetch/lock"
	"github.com/modfetch/modfetch/source"
	"github.com/modfetch/modfetch/warning"
)

// A Request is a modfetch.Request, which documents its fields.
type Request struct {
	Source     string
	Dest       string
	Name       string
	Version    string
	TagPrefix  string
	Checksum   string
	Archive    string
	Subdir     string
	Fallbacks  *getter.Fallbacks
	Tool       string
	Dir        string
	Workspace  string
	Mode       getter.Mode
	Unpack     *getter.Unpack
	Hook       *getter.Hook
	Lock       *lock.File
	Update     bool
	Package    bool
	Private    bool
	Module     *dedup.ModuleUse
	Downloaded bool
	Keep       *dedup.Keep
	Merge      bool
	Force      bool
	Group      string
}

// WithAddressOf returns r with all the fields that make up other's address.
func (r Request) WithAddressOf(other Request) Request {
	r.Source, r.Version, r.TagPrefix = other.Source, other.Version, other.TagPrefix
	r.Checksum, r.Archive, r.Subdir, r.Fallbacks = other.Checksum, other.Archive, other.Subdir, other.Fallbacks
	return r
}

// A Task is a request that has been understood. If Err is set, no later stage works
// on it.
type Task struct {
	// Request has absolute paths.
	Request Request
	// Source is the parsed address.
	Source source.Source
	// Wanted is the source of the snapshot: Source, or its whole package.
	Wanted source.Source
	// Unpack is the request's, checked.
	Unpack unpack.Options
	// Locked is the lock's entry. It is zero if there is none, or if the request is
	// for an update. Without a digest, it only names a version or a pin to keep.
	Locked lock.Entry
	// Frozen says that the lock may not change.
	Frozen bool
	// Policy is nil if there is none for the request.
	Policy *policy.Rules
	// Copies are the destinations, of the whole batch, that may already hold the
	// locked snapshot.
	Copies []string
	// Fallbacks are the tasks to turn to if this one fails.
	Fallbacks []Task
	// For is the requests that events of the task's work name.
	For *remote.Requests

	Warnings []warning.Warning
	Err      error

	key Key
}

// Name returns what events call the task's request.
func (t Task) Name() string {
	if name := cmp.Or(t.Request.Name, t.Request.Dest); name != "" {
		return name
	}
	return t.Source.String()
}

// RequestsOf returns the requests that the tasks' work is for.
func RequestsOf(tasks []Task) []*remote.Requests {
	return batch.Map(tasks, func(task Task) *remote.Requests { return task.For })
}

// A Key is equal for the tasks that one snapshot serves, with the same steps.
type Key struct {
	source    Identity
	isPackage bool
	update    bool
	oldFormat bool
	keepsPin  bool
	unpack    string
	tool      string
	hook      *getter.Hook
	locked    lock.Entry
	policy    *policy.Rules
}

// Key returns the task's key.
func (t Task) Key() Key { return t.key }

// IsLocked reports whether a lock names the task's files.
func (t Task) IsLocked() bool { return t.Locked.Digest != "" }

// HasOldFormatLock reports whether the task is locked by a version 1 lock file. Its
// entry may then have been made for another address, and edited.
func (t Task) HasOldFormatLock() bool { return t.IsLocked() && t.key.oldFormat }

// LockKey returns the key of the task's lock entry.
func (t Task) LockKey() lock.Key {
	return lock.Key{Source: t.key.source.address, Package: t.Request.Package, Unpack: t.key.unpack}
}

// Mode returns what the task's own package is taken for.
func (t Task) Mode() getter.Mode {
	if t.Wanted.Subdir() != "" || t.Request.Package {
		return getter.ModeDir
	}
	return t.Request.Mode
}

// An Identity is equal for the sources that one answer of a getter serves.
type Identity struct {
	address, credentials, dir string
	// spelling is how a repository was written, on which git's settings may depend.
	spelling string
	// terragrunt says that Terragrunt's variables choose the registry and its token.
	terragrunt bool
	mode       getter.Mode
}

// Identify returns the identity of src, taken for what mode says.
func Identify(src source.Source, mode getter.Mode) Identity {
	identity := Identity{address: src.String(), credentials: src.Credentials(), terragrunt: src.IsTerragrunt(), mode: mode}
	identity.spelling = strings.Join(src.GitSpellings(), "\n")
	if src.IsLocal() || src.Param("checksum") != "" {
		identity.dir = src.Dir() // A checksum may be in a local file.
	}
	return identity
}

// PackageOf returns src without its subdirectory.
func PackageOf(src source.Source) source.Source {
	whole, _ := src.WithSubdir("") // The top is always valid.
	return whole
}
