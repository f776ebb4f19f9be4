package modfetch

import (
	"errors"
	"fmt"
	"slices"

	"github.com/modfetch/modfetch/dedup"
	"github.com/modfetch/modfetch/getter"
	"github.com/modfetch/modfetch/internal/checksum"
	"github.com/modfetch/modfetch/internal/fault"
	"github.com/modfetch/modfetch/internal/listing"
	"github.com/modfetch/modfetch/internal/location"
	"github.com/modfetch/modfetch/lock"
	"github.com/modfetch/modfetch/source"
)

// maxRedirects is how many times one source may lead to another.
const maxRedirects = 10

// A want is one snapshot that a run needs, for any number of tasks.
type want struct {
	// asked has no subdirectory if the whole package is wanted.
	asked  source.Source
	mode   getter.Mode
	whole  bool
	update bool
	tool   string
	// dests may hold the snapshot already.
	dests []string
	// locked is what a lock file says, and zero if none does. Without a digest, it
	// only names a version or a pin to keep.
	locked lock.Entry
	// unbound says that locked may have been made for another address.
	unbound bool

	// known is what a lock file, a mirror's index or the cache says.
	known lock.Entry
	// indexed says that known is from a mirror's index.
	indexed bool
	trail
	// visited holds every source on the way, whose secrets errors must lack.
	visited []source.Source
	// mirrorErr says why a mirror could not supply the snapshot.
	mirrorErr error

	entry    lock.Entry
	snapshot *dedup.Snapshot
	from     From
	escaping []string
	warnings []string
	err      error
	done     chan struct{}
}

// A trail is how far a want has got on its way to an origin.
type trail struct {
	// at is the package to ask for next.
	at source.Source
	// prefix is the subdirectory of it that redirects have named. focus is the one
	// that a registry has named in a package that is wanted whole.
	prefix, focus string
	redirects     int
	version       string
	pin           getter.Pin
	branch        string
	// pinned says that the locked pin is fetched, whatever the source names now.
	pinned bool
	// outage is set if at is the lock's location. It says why the server that names
	// the location could not be asked.
	outage error
}

// An identity is equal for the sources that one answer of a getter serves.
type identity struct {
	address, credentials, dir string
	mode                      getter.Mode
}

func identify(src source.Source, mode getter.Mode) identity {
	id := identity{address: src.String(), credentials: src.Credentials(), mode: mode}
	if src.IsLocal() || src.Param("checksum") != "" {
		id.dir = src.Dir() // A checksum may be in a local file.
	}
	return id
}

type wantKey struct {
	identity
	whole, update bool
	tool          string
	locked        lock.Entry
}

func (w *want) key() wantKey {
	return wantKey{identify(w.asked, w.mode), w.whole, w.update, w.tool, w.locked}
}

// firstDest returns a destination of w, or "" if it is only acquired.
func (w *want) firstDest() string {
	if len(w.dests) == 0 {
		return ""
	}
	return w.dests[0]
}

func (w *want) lockKey() lock.Key { return lock.Key{Source: w.asked.String(), Package: w.whole} }

func (w *want) isLocked() bool { return w.locked.Digest != "" }

func pending(wants []*want) []*want {
	return slices.DeleteFunc(slices.Clone(wants), func(w *want) bool { return w.snapshot != nil || w.err != nil })
}

// subdir returns the part of the package at the trail's end that is wanted.
func (w *want) subdir() string { return listing.Join(w.prefix, w.asked.Subdir()) }

// getterMode returns what the package at the trail's end is taken for. What a
// redirect names is a directory, as in go-getter.
func (w *want) getterMode() getter.Mode {
	if w.subdir() != "" || w.whole || w.mode == getter.ModeAny && w.redirects > 0 {
		return getter.ModeDir
	}
	return w.mode
}

// start puts w at the beginning of its trail.
func (w *want) start() { w.restart(w.isLocked() || w.locked.Pin != "") }

func (w *want) restart(pinned bool) {
	w.trail = trail{at: packageOf(w.asked), version: w.locked.Version, pinned: pinned}
	if pinned && !w.lockedByRedirect() {
		w.pin, w.branch = w.locked.Pin, w.locked.Branch
	}
}

// lockedByRedirect reports whether the locked pin is that of another source, which
// a server names. That server is asked again, so that an edited lock file cannot
// put other code under its name.
func (w *want) lockedByRedirect() bool { return w.locked.Version != "" || w.locked.Location != "" }

// atLockedLocation reports whether redirects have led to where the locked pin is.
func (w *want) atLockedLocation() bool {
	return w.pinned && w.redirects > 0 && w.location() == w.locked.Location
}

// isDownload reports whether at may be a URL that was made for one download.
func (w *want) isDownload() bool { return w.redirects > 0 && location.IsDownload(w.at) }

// remoteLocation returns the repository that an entry's source led to. A stored
// file never leads to this machine's files.
func remoteLocation(entry lock.Entry) (source.Source, bool) {
	src, err := source.Parse(entry.Location)
	return src, err == nil && !location.IsDownload(src) && !reachesLocalFiles(src) && !src.UsesRemoteHelper()
}

func reachesLocalFiles(src source.Source) bool { return src.IsLocal() || checksum.NamesLocalList(src) }

// answer moves w on by what its getter has said. It reports whether w stays at
// the same remote, to be fetched.
func (w *want) answer(query getter.Query, registry bool) bool {
	w.warnings = append(w.warnings, query.Warnings...)
	if registry && query.Err == nil {
		w.version = query.Version
	}
	next := query.Redirect
	if location.IsDownload(next) {
		next = next.Concealed()
	}
	switch {
	case query.Err != nil && w.canFallBack(query.Err):
		w.fallBack(query.Err)
	case query.Err != nil:
		w.fail(query.Err)
	case next.IsZero():
		w.pin, w.branch = query.Pin, query.Branch
		if w.atLockedLocation() {
			w.pin = w.locked.Pin
		}
		return true
	case reachesLocalFiles(next):
		w.err = getter.Errorf(getter.ErrInvalid, "the server named a path on this machine as the source, which is never followed")
	case next.UsesRemoteHelper():
		w.err = getter.WithHint(getter.Errorf(getter.ErrInvalid, "the server named %s, which needs a remote helper, and only you may start one", next),
			"if you trust it, give that address as the source")
	case w.redirects == maxRedirects:
		w.err = getter.Errorf(getter.ErrLimit, "the source leads to another more often than the limit of %d times; the last was %s", maxRedirects, next)
	default:
		if registry && w.whole && w.redirects == 0 {
			w.focus = next.Subdir()
		} else {
			w.prefix = listing.Join(next.Subdir(), w.prefix)
		}
		w.at = packageOf(next)
		w.visited = append(w.visited, next)
		w.redirects++
		if w.atLockedLocation() && !w.isDownload() {
			w.pin = w.locked.Pin // Its ref may be gone, and is not needed.
		}
	}
	return false
}

// canFallBack reports whether the lock's location may stand in for the server that
// failed to name one. A server that answered, if only with a refusal, is not down.
func (w *want) canFallBack(err error) bool {
	_, hasLocation := remoteLocation(w.locked)
	namesLocations := w.redirects == 0 || w.isDownload()
	if !hasLocation || !w.pinned || !namesLocations {
		return false
	}
	answers := []error{getter.ErrNotFound, getter.ErrAuth, getter.ErrInvalid, getter.ErrIntegrity, getter.ErrLimit}
	return !slices.ContainsFunc(answers, func(kind error) bool { return errors.Is(err, kind) })
}

func (w *want) fallBack(outage error) {
	stored, _ := remoteLocation(w.locked)
	w.at, w.prefix, w.focus = packageOf(stored), stored.Subdir(), w.locked.Subdir
	w.pin, w.outage = w.locked.Pin, outage
	w.redirects++
	w.warnings = append(w.warnings, fmt.Sprintf("using the location in the lock file, %s, since its server cannot be asked: %v", stored, outage))
}

// location returns what may be stored of where redirects have led, or "" if there
// were none.
func (w *want) location() string {
	if w.redirects == 0 {
		return ""
	}
	end, _ := w.at.WithSubdir(w.prefix) // Each part of it came from a source.
	return location.Note(end, w.version)
}

// fail ends w, unless the origin lacks only the locked pin. Then it is asked for
// the pin that it has now, which may have the same files.
func (w *want) fail(err error) {
	notFound := errors.Is(err, getter.ErrNotFound)
	// A download may have moved to another kind of host, which has other pins.
	pinRefused := w.isDownload() && errors.Is(err, getter.ErrInvalid)
	switch {
	case w.outage != nil:
		w.err = fmt.Errorf("%w\nthe location in the lock file failed too: %w", w.outage, err)
	case w.pinned && w.pin != "" && (notFound || pinRefused):
		w.restart(false)
	case w.isLocked() && errors.Is(err, fault.ErrMaybeHidden):
		w.err = errNoAccess(err)
	case w.isLocked() && notFound:
		w.err = errGone(w.locked, err)
	default:
		w.err = err
	}
}

// reached returns the entry for a snapshot at the trail's end.
func (w *want) reached(digest dedup.Digest) lock.Entry {
	return lock.Entry{
		Source: w.asked.String(), Package: w.whole,
		Version: w.version, Location: w.location(), Subdir: w.focus, Branch: w.branch, Pin: w.pin, Digest: digest,
	}
}

// deliver ends w with a snapshot of its origin, if the lock agrees.
func (w *want) deliver(snapshot *dedup.Snapshot, escaping []string, from From) {
	entry := w.reached(snapshot.Digest())
	if w.isLocked() {
		if entry.Digest != w.locked.Digest {
			w.fail(errChanged(w.locked, entry))
			return
		}
		entry = w.locked
	}
	w.entry, w.snapshot, w.escaping, w.from, w.indexed = entry, snapshot, escaping, from, false
}
