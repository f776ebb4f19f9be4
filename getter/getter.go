// Package getter defines the contract between the pipeline and the code that
// speaks one protocol.
//
// A getter does two things: it resolves sources to pins, and it fetches pins
// into staging trees. It knows nothing of destinations, links or lock files.
// Validation, limits, hashing, retries and atomic publishing happen outside it.
// Package gettertest checks a getter against this contract.
package getter

import (
	"context"
	"io"

	"github.com/modfetch/modfetch/internal/warnkind"
	"github.com/modfetch/modfetch/source"
)

// A Pin names one immutable version of a package: a commit id, an object
// generation, the hash of a download. Pins are stored in lock files, so a pin
// is one line of printable text with no secret in it, and a getter must keep
// accepting the pins that it has ever given.
type Pin string

// A Getter fetches the sources of one protocol.
//
// Each call carries everything that a batch wants from one remote (see
// [source.Source.Remote]), with one set of credentials. Calls for different
// remotes run concurrently. A failure of one item goes in its Err field; a
// returned error fails every item that has no Err of its own. Items that fail
// with a [TransientError] are passed again, after a pause.
type Getter interface {
	// Resolve asks the remote what each source stands for now.
	Resolve(ctx context.Context, env Env, queries []*Query) error

	// Fetch writes each job's files to its Tree. It must work without an
	// earlier Resolve, since a lock file supplies pins too.
	Fetch(ctx context.Context, env Env, jobs []*Job) error
}

// Mode says what the caller takes a source for, where the address alone does
// not tell. It matters to protocols in which a name may be either.
type Mode int

const (
	// ModeAny lets the getter decide. A single file becomes a tree of one file.
	ModeAny Mode = iota
	// ModeDir wants a directory.
	ModeDir
	// ModeFile wants one file, which the getter writes as a tree of one file.
	ModeFile
)

// A Query asks what one source stands for. The getter sets Pin, Redirect or
// Err. It may also set none of them, if it learns the pin only by fetching.
type Query struct {
	// Source has no subdirectory.
	Source source.Source
	Mode   Mode
	// Dest is the absolute path that the files are wanted in, if that is known. A
	// getter never writes there: it serves settings that depend on the directory,
	// such as git's includeIf. Of several destinations it is the first.
	Dest string
	// Tool is "terraform" or "tofu" if a [Registry] is to read the CLI
	// configuration of that program alone.
	Tool string

	// Pin is the version that Source names now.
	Pin Pin
	// Branch is the branch that Source follows, if any, or "HEAD" for the default.
	Branch string
	// Redirect is another source to fetch instead. It is never a local one.
	Redirect source.Source
	// Version is the version that a [Registry] chose. When it is already set,
	// the registry must answer for that version.
	Version string
	// Warnings are shown to the user. The method Warn adds them with a kind.
	Warnings []string
	Err      error

	kinds warnkind.Map
}

// A Job asks for the files of one pin.
type Job struct {
	// Source has no subdirectory.
	Source source.Source
	Mode   Mode
	// Dest is as in [Query].
	Dest string
	// Pin is the version to fetch, or empty if Resolve gave none. The getter
	// leaves here the pin of what it delivered. If the remote no longer has
	// Pin, the getter either fails with ErrNotFound, or delivers what the remote
	// has now and says so here.
	Pin Pin
	// Branch is as in [Query], for a getter that learns the pin only by fetching.
	Branch string
	// Version is the one that Pin was resolved to, if Source has a version constraint.
	Version string
	// Paths lists the only parts of the package that are needed, as slash paths
	// that may hold glob patterns. It is empty when everything is needed. A
	// getter may ignore it. One that does not must also deliver whatever links
	// inside those parts lead to.
	Paths []string
	// Tree is empty, and takes the files under their paths in the package.
	Tree Tree
	// Inspect is nil unless a request has a [Hook]. A getter that downloads one file then
	// passes all of it here before it writes to Tree, and fails the job with any error.
	// If it does not, that request fails.
	Inspect func(ctx context.Context, content *io.SectionReader) error

	// Warnings are shown to the user. The method Warn adds them with a kind.
	Warnings []string
	Err      error

	kinds warnkind.Map
}

// A Checker is a getter that can judge an address before anything is fetched.
type Checker interface {
	Getter

	// Check returns what is wrong with src as it is written. It does no I/O.
	Check(src source.Source, mode Mode) error
}

// A Registry is a getter whose sources carry a version constraint, in their
// "version" parameter. It resolves each to a version, and to a redirect or a pin.
type Registry interface {
	Getter

	// Best returns the one of versions that src's constraint prefers, or "" if
	// it admits none. It does no I/O.
	Best(src source.Source, versions []string) string
}

// A VersionLister is a getter that can list the versions of a source.
type VersionLister interface {
	Getter

	// ListVersions returns every version that the remote of the query's source has,
	// whichever the source itself names. It downloads no package.
	ListVersions(ctx context.Context, env Env, query Query) ([]Version, error)
}

// A Version is one version of a package: a tag, or a version in a registry.
type Version struct {
	// Name is spelled as an address would have it.
	Name string
	// Pin is empty if the remote does not list it.
	Pin Pin
}

// A FileReplacer is a getter that changes no file of [Env.Dir] in place: it only adds,
// replaces and removes files. Its copy of the directory can then be made of hard links,
// which takes no time however large the files are.
type FileReplacer interface {
	Getter

	// ReplacesFiles does nothing but mark the getter.
	ReplacesFiles()
}

// A Cloner is a getter that can leave a working copy with its history.
type Cloner interface {
	Getter

	// Clone makes dir a working copy of src at pin. If dir is one already, it
	// is updated.
	Clone(ctx context.Context, env Env, src source.Source, pin Pin, dir string) error
}
