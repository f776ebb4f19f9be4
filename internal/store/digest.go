package store

import (
	"strings"

	"github.com/modfetch/modfetch/internal/fault"
	"github.com/modfetch/modfetch/internal/listing"
)

// A Digest names the content of a snapshot. See [listing.Listing.Digest].
type Digest string

// ParseDigest checks that text is a digest.
func ParseDigest(text string) (Digest, error) {
	hex, ok := strings.CutPrefix(text, listing.DigestPrefix)
	if !ok || len(hex) != 64 || strings.Trim(hex, "0123456789abcdef") != "" {
		return "", fault.Errorf(fault.ErrInvalid, "%.80q is not a digest: want %q and 64 lower-case hex digits", text, listing.DigestPrefix)
	}
	return Digest(text), nil
}

// Hex returns the digest without its prefix, which suits a file name.
func (d Digest) Hex() string { return strings.TrimPrefix(string(d), listing.DigestPrefix) }
