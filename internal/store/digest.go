package store

import (
	"strings"

	"github.com/modfetch/modfetch/internal/fault"
	"github.com/modfetch/modfetch/internal/listing"
)

// A Digest names the content of a snapshot. See [listing.Contents.Digest].
type Digest string

// ParseDigest checks that text is a digest.
func ParseDigest(text string) (Digest, error) {
	hex := Digest(text).Hex()
	hasPrefix := strings.HasPrefix(text, listing.DigestPrefix) || Digest(text).IsDetailed()
	if !hasPrefix || len(hex) != 64 || strings.Trim(hex, "0123456789abcdef") != "" {
		return "", fault.Errorf(fault.ErrInvalid, "%.80q is not a digest: want %q or %q, and 64 lower-case hex digits",
			text, listing.DigestPrefix, listing.DetailedPrefix)
	}
	return Digest(text), nil
}

// IsDetailed reports whether the snapshot has [listing.Details].
func (d Digest) IsDetailed() bool { return strings.HasPrefix(string(d), listing.DetailedPrefix) }

// Hex returns the digest without its prefix.
func (d Digest) Hex() string {
	if d.IsDetailed() {
		return string(d[len(listing.DetailedPrefix):])
	}
	return strings.TrimPrefix(string(d), listing.DigestPrefix)
}

// detailedName starts the file name of a detailed snapshot. The first release passes over
// such a name, and would take a bare one for that of a damaged snapshot.
const detailedName = "mf2-"

// FileName returns the name under which the cache and mirrors hold the snapshot.
func (d Digest) FileName() string {
	if d.IsDetailed() {
		return detailedName + d.Hex()
	}
	return d.Hex()
}

// ParseFileName is the inverse of [Digest.FileName].
func ParseFileName(name string) (Digest, bool) {
	text := listing.DigestPrefix + name
	if hex, isDetailed := strings.CutPrefix(name, detailedName); isDetailed {
		text = listing.DetailedPrefix + hex
	}
	digest, err := ParseDigest(text)
	return digest, err == nil
}
