package getter

import (
	"net/http"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/modfetch/modfetch/internal/hidden"
	"github.com/modfetch/modfetch/source"
)

// Env is what the pipeline lends a getter for one call.
type Env struct {
	// Dir is for this remote alone, and no other call uses it meanwhile. It is a copy
	// of a directory of the cache, so its path differs from call to call. What is left
	// in it outlasts the run, but may be lost, damaged or restored from another
	// machine: trust nothing in it, and store no secret and no absolute path.
	Dir string
	// TempDir is a private directory that is removed after the call.
	TempDir string
	// Logger is never nil.
	Logger hclog.Logger
	// Progress reports n more bytes received, or with zero that the work advances in
	// another way. Runs that wait for this one go by it. It is never nil, and is safe
	// for concurrent use.
	Progress func(n int64)
	// Limits are enforced by each job's Tree. They are here for what a getter
	// stores on the way, such as a zip file.
	Limits Limits
	// StallTimeout is how long a transfer may make no progress.
	StallTimeout time.Duration
	// Insecure turns off the checking of TLS certificates.
	Insecure bool
	// Transport, if set, must send the getter's HTTP requests.
	Transport http.RoundTripper
	// Environ, unless nil, must be read in place of the process's environment, and be
	// given to the programs that the getter runs. It has the form of os.Environ.
	Environ []string
	// Offline forbids the network. Only local sources are dispatched then.
	Offline bool
	// ResolveOnly says that no Fetch may follow. Resolve then gives every pin that
	// it can, with as little transfer as it can.
	ResolveOnly bool
	// WillClone tells a [Cloner] that calls to Clone will follow.
	WillClone bool
	// CloneDest is where the directory of a call to Clone will be moved to, if it
	// will be. It serves as [Query.Dest] does.
	CloneDest string
	// CloneVersion serves a call to Clone as [Job.Version] does a fetch.
	CloneVersion string

	onTransfer //nolint:unused // Package hidden reads and sets it.
}

// onTransfer is how the pipeline hears of [Env.Transfer]. It returns the new Progress.
type onTransfer = hidden.Field[func(src source.Source, start, total int64) func(n int64)] //nolint:unused // Env embeds it.

// Transfer reports that the download of src begins, or begins again. It has total bytes,
// or -1 if that is unknown, and the first start of them are there already. Report the
// rest to the Progress of the Env that it returns: then no byte counts twice, however many
// attempts it takes.
func (e Env) Transfer(src source.Source, start, total int64) Env {
	if report, _ := hidden.Get[func(source.Source, int64, int64) func(int64)](e); report != nil {
		e.Progress = report(src, start, total)
	}
	return e
}

// Limits bound one package. A zero field means the default.
type Limits struct {
	// MaxSize is the most bytes that a package may unpack to.
	MaxSize int64
	// MaxEntries is the most files, links and directories in a package.
	MaxEntries int
	// MaxWindow is the most bytes of history that decompressing an xz or zstd file
	// may keep in memory.
	MaxWindow int64
}

// The defaults of [Limits] and of [Env.StallTimeout].
const (
	DefaultMaxSize      = 2 << 30
	DefaultMaxEntries   = 200_000
	DefaultMaxWindow    = 128 << 20
	DefaultStallTimeout = time.Minute
)
