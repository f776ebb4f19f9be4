// Package mirror opens, seeds and verifies mirrors. A mirror is one reproducible
// archive for each digest, and an index. Any directory, web server or bucket can
// host it.
//
// A mirror is never trusted: every archive is checked against its digest.
// Archives are written before the index that names them, and each file appears
// whole, so a mirror can be read, and seeded by others, while it is seeded.
//
// Directories and HTTP are built in. Packages mirror/gcs and mirror/s3 add
// buckets, so that a program without them links no cloud SDK.
package mirror

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/modfetch/modfetch/dedup"
	"github.com/modfetch/modfetch/getter"
	"github.com/modfetch/modfetch/internal/environ"
	"github.com/modfetch/modfetch/internal/hidden"
	"github.com/modfetch/modfetch/internal/mirrorformat"
	"github.com/modfetch/modfetch/internal/pace"
	"github.com/modfetch/modfetch/lock"
	"github.com/modfetch/modfetch/source"
)

// A Store holds a mirror's files, under slash paths. It is safe for concurrent
// use, and its errors hold no secret. One that is an [io.Closer] is closed with
// its mirror.
type Store interface {
	// Open reads a file. If there is none, it fails with getter.ErrNotFound.
	Open(ctx context.Context, name string) (io.ReadCloser, error)
}

// A WritableStore is a store that can be seeded.
type WritableStore interface {
	Store

	// Put replaces a file, all at once, with what write produces. If write
	// fails, the file stays as it was.
	Put(ctx context.Context, name string, write func(io.Writer) error) error
	// Swap replaces a file with what edit makes of it, with no other Swap
	// between the reading and the writing. It may call edit several times, and
	// edit may call Put. old is nil if there is no file. A nil result leaves the file
	// alone, and any other is valid only until edit is called again.
	Swap(ctx context.Context, name string, edit func(old io.Reader) ([]byte, error)) error
}

// An Opener returns the store at an address, without doing I/O. Of env, only
// Logger, Progress, Limits, StallTimeout, Insecure, Transport and Environ are set.
type Opener func(address source.Source, env getter.Env) (Store, error)

// Options configure a [Mirror]. Every zero value is a sound default.
type Options struct {
	// Stores adds kinds of address, by the name of their getter, as in
	// {"gcs": gcs.Open, "s3": s3.Open}.
	Stores map[string]Opener
	// Git makes [Seed] and [Verify] cover the commit of each git source too, and those of
	// its submodules, so that a server can give them to git. It needs the git program.
	Git bool
	// Limits bound each archive that [Seed] and [Verify] read.
	Limits getter.Limits
	// Jobs is how many archives they read or write at once. The default is 4.
	Jobs int
	// Attempts is how often they try after a transient failure. The default is 4,
	// and for a host that throttles as often as RetryTimeout allows.
	Attempts int
	// RetryTimeout is how long they try a host that throttles. The default is a minute.
	RetryTimeout time.Duration
	// StallTimeout is how long a transfer may make no progress.
	StallTimeout time.Duration
	// Insecure turns off the checking of TLS certificates.
	Insecure bool
	// Transport and Environ are as in [modfetch.Options]. A client that reads the mirror
	// supplies its own where these are nil.
	Transport http.RoundTripper
	Environ   []string
	// Logger receives diagnostics. The default discards them.
	Logger hclog.Logger
}

// A Mirror is one mirror. It implements modfetch.Mirror, and is safe for
// concurrent use.
type Mirror struct {
	lentReader
	lentMethods
	address string
	name    string
	options Options
	reader  mirrorformat.Reader
	// hosts paces the requests that no client paces.
	hosts pace.Hosts

	mu sync.Mutex
	// copies were made for clients with a transport or an environment. They are closed with it.
	copies []*Mirror
}

// lentReader lends the files of a mirror to the installer of providers, and to the server.
type lentReader = hidden.Field[*mirrorformat.Reader]

// Open returns the mirror at address: a directory, a file, http or https URL,
// or a kind in [Options.Stores]. It does no I/O. The address may hold secrets.
func Open(address string, options Options) (*Mirror, error) {
	if strings.TrimSpace(address) == "" {
		return nil, getter.Errorf(getter.ErrInvalid, "the mirror's address is empty")
	}
	m := &Mirror{address: address, name: address, options: options.withDefaults()}
	m.lentReader, m.lentMethods = hidden.NewField(&m.reader), hidden.NewMethods(forClient{m})
	if isPath(address) {
		m.reader.Store = mirrorformat.Directory(address)
		return m, nil
	}
	src, err := source.Parse(address)
	if err != nil {
		return nil, fmt.Errorf("the mirror's address: %w", err)
	}
	if src.Subdir() != "" {
		return nil, getter.WithHint(getter.Errorf(getter.ErrInvalid, "a mirror's address cannot have a //subdirectory"), "use a single slash")
	}
	m.name = displayName(src)
	env := getter.Env{
		Logger: m.options.Logger, Progress: func(int64) {},
		Limits: m.options.Limits, StallTimeout: m.options.StallTimeout, Insecure: options.Insecure,
		Transport: environ.Comparable(options.Transport), Environ: slices.Clone(options.Environ),
	}
	open := options.Stores[src.Getter()]
	switch {
	case open != nil:
		m.reader.Store, err = open(src, env)
	case src.Getter() == "file":
		m.name, m.reader.Store = src.LocalPath(), mirrorformat.Directory(src.LocalPath())
	case src.Getter() == "http":
		m.reader.Store = mirrorformat.NewWeb(src, env)
	default:
		return nil, getter.WithHint(getter.Errorf(getter.ErrInvalid, "this program cannot use a %q address as a mirror", src.Getter()),
			"a mirror is a directory, an http(s):// URL or, where the program supports them, gs://BUCKET/PREFIX or s3::https://HOST/BUCKET/PREFIX")
	}
	if err != nil {
		return nil, m.wrap(err)
	}
	return m, nil
}

// withDefaults takes a negative number for zero.
func (o Options) withDefaults() Options {
	o.Jobs, o.Attempts = cmp.Or(max(o.Jobs, 0), 4), max(o.Attempts, 0)
	o.RetryTimeout = max(o.RetryTimeout, 0)
	o.StallTimeout = cmp.Or(max(o.StallTimeout, 0), getter.DefaultStallTimeout)
	o.Limits.MaxSize = cmp.Or(max(o.Limits.MaxSize, 0), getter.DefaultMaxSize)
	o.Limits.MaxEntries = cmp.Or(max(o.Limits.MaxEntries, 0), getter.DefaultMaxEntries)
	if o.Logger == nil {
		o.Logger = hclog.NewNullLogger()
	}
	return o
}

// isPath tells a directory from a URL. Unlike a source, a directory needs no
// "./", and "?" and "//" mean nothing in it. A colon in the first part, other
// than a drive's, marks a URL even if it is mistyped: as a directory's name,
// its password would be printed.
func isPath(address string) bool {
	first := address[:strings.IndexAny(address+"/", `/\`)]
	return strings.LastIndexByte(first, ':') <= 1 && !strings.HasSuffix(first, ".amazonaws.com") && !strings.HasSuffix(first, ".googleapis.com")
}

// displayName leaves out a web server's path too: some services put a token
// there.
func displayName(src source.Source) string {
	if u := src.URL(); src.Getter() == "http" {
		return u.Scheme + "://" + u.Host
	}
	name, _, _ := strings.Cut(src.String(), "?")
	return strings.Replace(name, "gcs::https://www.googleapis.com/storage/v1/", "gs://", 1)
}

// String names the mirror, without secrets.
func (m *Mirror) String() string { return m.name }

// Close releases the mirror's connections.
func (m *Mirror) Close() (err error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, copied := range m.copies {
		err = errors.Join(err, copied.Close())
	}
	m.copies = nil
	if closer, ok := m.reader.Store.(io.Closer); ok {
		err = errors.Join(err, closer.Close())
	}
	return err
}

func (m *Mirror) wrap(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("mirror %s: %w", m.name, err)
}

// Index returns the entries that the mirror was seeded with. Of those with one
// source, the one that was seeded last comes first. Those with a [lock.Entry.Unpack]
// are left out: they have an index of their own, which clients read too.
func (m *Mirror) Index(ctx context.Context) ([]lock.Entry, error) {
	return m.reader.Index(m.paced(ctx))
}

// Fetch writes the snapshot with the given digest to tree. It fails with
// getter.ErrNotFound if the mirror has no such archive, and with
// getter.ErrIntegrity if it is malformed. The caller checks the digest.
func (m *Mirror) Fetch(ctx context.Context, digest dedup.Digest, tree getter.Tree) error {
	return m.reader.Fetch(m.paced(ctx), digest, tree)
}
