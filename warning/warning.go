// Package warning gives the warnings of a request a kind, so that a program can
// tell them apart without reading their text.
package warning

// A Warning is something that the user should know of a request, and no failure.
type Warning struct {
	Kind Kind
	// Text is for people, and may change from release to release.
	Text string
}

func (w Warning) String() string { return w.Text }

// A Kind says what a [Warning] is about. More kinds may be added.
type Kind string

// Other is the kind of a warning that its getter gave as a plain string.
const Other Kind = "other"

// Warnings about the address and the configuration.
const (
	// AmbiguousAddress is an address, or a ref, that could have meant something else.
	AmbiguousAddress Kind = "ambiguous-address"
	// IgnoredParameter is a parameter of the address that has no effect.
	IgnoredParameter Kind = "ignored-parameter"
	// IgnoredConfig is a file of settings, or a credentials helper, that could not be used.
	IgnoredConfig Kind = "ignored-config"
	// IgnoredRedirect is a download that names another source, and was saved as a file.
	IgnoredRedirect Kind = "ignored-redirect"
)

// Warnings about where the files came from.
const (
	// CacheDamaged is a snapshot in the cache that could not be used.
	CacheDamaged Kind = "cache-damaged"
	// MirrorFailed is a mirror that could not be read.
	MirrorFailed Kind = "mirror-failed"
	// OriginNotAsked is a source without a lock entry that a mirror or the cache resolved.
	OriginNotAsked Kind = "origin-not-asked"
	// FallbackUsed says that the source failed, and that one of its fallbacks served.
	FallbackUsed Kind = "fallback-used"
	// LockedLocationUsed says that a registry was down, and that the lock's location served.
	LockedLocationUsed Kind = "locked-location-used"
	// SourceChanged says that the locked files are used, although the source now has others.
	SourceChanged Kind = "source-changed"
	// StaleLockEntry is a lock entry that was made for another address, and was not used.
	StaleLockEntry Kind = "stale-lock-entry"
)

// Warnings about what was placed.
const (
	// LeftOut is a link, a special file or a submodule that the destination lacks.
	LeftOut Kind = "left-out"
	// ModeWidened is a private file that others can read in the destination.
	ModeWidened Kind = "mode-widened"
	// NotCloned is a destination that lacks the history that was asked for.
	NotCloned Kind = "not-cloned"
	// NotShared is a destination that is a copy, where a link was meant.
	NotShared Kind = "not-shared"
	// AccessChanged is a destination that could not keep its owner or mode.
	AccessChanged Kind = "access-changed"
	// NotRemoved is a destination that a removal did not find, or left for the user's files.
	NotRemoved Kind = "not-removed"
	// FilesRestored names files that were deleted from a destination, and are back.
	FilesRestored Kind = "files-restored"
	// SourceReplaced is a merged source without a name that was taken for an upgrade of another.
	SourceReplaced Kind = "source-replaced"
	// FilesRemoved names files that were added to a destination, and went with its old version.
	FilesRemoved Kind = "files-removed"
)
