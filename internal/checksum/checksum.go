// Package checksum reads the checksums that addresses carry, and the lists that
// sha256sum and similar programs write. It does no I/O.
package checksum

import (
	"crypto/md5"  // Publishers still give these.
	"crypto/sha1" // Publishers still give these.
	"crypto/sha256"
	"crypto/sha512"
	"encoding/hex"
	"hash"
	"strings"

	"github.com/modfetch/modfetch/getter"
)

// An Algorithm is a hash function, named as in an address.
type Algorithm string

// The algorithms.
const (
	MD5    Algorithm = "md5"
	SHA1   Algorithm = "sha1"
	SHA256 Algorithm = "sha256"
	SHA512 Algorithm = "sha512"
)

// New returns a hash, or nil if a is no algorithm.
func (a Algorithm) New() hash.Hash {
	switch a {
	case MD5:
		return md5.New()
	case SHA1:
		return sha1.New()
	case SHA256:
		return sha256.New()
	case SHA512:
		return sha512.New()
	}
	return nil
}

// Sum returns what h, which a made, has hashed.
func (a Algorithm) Sum(h hash.Hash) Sum { return Sum{a, hex.EncodeToString(h.Sum(nil))} }

// A Sum is a checksum. Sums compare with ==, and the zero one is none.
type Sum struct {
	Algorithm Algorithm
	// Hex is in lower case.
	Hex string
}

// String returns "ALGORITHM:HEX".
func (s Sum) String() string { return string(s.Algorithm) + ":" + s.Hex }

// Parse reads "ALGORITHM:HEX", or hex digits whose number tells the algorithm.
func Parse(text string) (Sum, error) {
	name, digits, named := strings.Cut(strings.ToLower(strings.TrimSpace(text)), ":")
	if !named {
		name, digits = "", name
	}
	// OpenSSL 3 writes SHA2-256.
	algorithm := Algorithm(strings.ReplaceAll(strings.Replace(name, "sha2-", "sha", 1), "-", ""))
	if named && algorithm.New() == nil {
		return Sum{}, invalid("the checksum type %.20q is not supported", name)
	}
	if strings.Trim(digits, "0123456789abcdef") != "" {
		return Sum{}, invalid("the checksum is not hexadecimal")
	}
	byLength := algorithmOfLength(len(digits))
	switch {
	case named && algorithm != byLength:
		return Sum{}, invalid("a %s checksum has %d digits, not %d", algorithm, 2*algorithm.New().Size(), len(digits))
	case byLength == "":
		return Sum{}, invalid("no supported checksum has %d digits", len(digits))
	}
	return Sum{byLength, digits}, nil
}

func algorithmOfLength(digits int) Algorithm {
	return map[int]Algorithm{md5.Size * 2: MD5, sha1.Size * 2: SHA1, sha256.Size * 2: SHA256, sha512.Size * 2: SHA512}[digits]
}

func invalid(format string, args ...any) error {
	return getter.WithHint(getter.Errorf(getter.ErrInvalid, format, args...),
		"write checksum=sha256:HEX (or md5, sha1, sha512), or checksum=file:URL for a list")
}
