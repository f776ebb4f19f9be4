package getter

import (
	"fmt"
	"strings"
	"time"

	"github.com/modfetch/modfetch/hint"
	"github.com/modfetch/modfetch/internal/fault"
	"github.com/modfetch/modfetch/source"
)

// The kinds of failure, for errors.Is.
var (
	// ErrInvalid marks an address, option or file that is wrong as written.
	ErrInvalid = fault.ErrInvalid
	// ErrNotFound marks a remote, ref, object or subdirectory that is not there.
	ErrNotFound = fault.ErrNotFound
	// ErrAuth marks credentials that are missing or were refused.
	ErrAuth = fault.ErrAuth
	// ErrIntegrity marks content that is damaged, unsafe, or not what a checksum
	// or a lock file says.
	ErrIntegrity = fault.ErrIntegrity
	// ErrLimit marks content that is past one of the [Limits].
	ErrLimit = fault.ErrLimit
	// ErrPolicy marks what a policy file forbids. The error holds a [*PolicyError].
	ErrPolicy = fault.ErrPolicy
)

// Errorf formats like fmt.Errorf. The result also matches kind in errors.Is,
// without kind's text appearing in its own.
func Errorf(kind error, format string, args ...any) error {
	return fault.Errorf(kind, format, args...)
}

// WithHint attaches a next step for the user to err. The hint is not part of
// the error's text; [Hints] finds it. If it has several lines and the last is an
// address, that becomes its [hint.Hint.Address].
func WithHint(err error, text string) error {
	if i := strings.LastIndexByte(text, '\n'); i > 0 {
		if src, parseErr := source.Parse(text[i+1:]); parseErr == nil && src.String() == text[i+1:] {
			return hint.Attach(err, hint.Hint{Text: text[:i], Address: text[i+1:]})
		}
	}
	return hint.With(err, text)
}

// Hints returns the hints attached anywhere in err, as text. [hint.Of] returns them
// as values.
func Hints(err error) []string { return fault.Hints(err) }

// A ChecksumError says that a download is not what its checksum says. It matches
// [ErrIntegrity].
type ChecksumError struct {
	// Name is what messages call the download.
	Name string
	// Algorithm is "md5", "sha1", "sha256" or "sha512".
	Algorithm string
	// Wanted and Actual are hexadecimal, in lower case.
	Wanted, Actual string
}

func (e *ChecksumError) Error() string {
	return fmt.Sprintf("%s has the checksum %s:%s, not the expected %[2]s:%[4]s", e.Name, e.Algorithm, e.Actual, e.Wanted)
}

// Is serves errors.Is.
func (*ChecksumError) Is(target error) bool { return target == ErrIntegrity }

// A PolicyError says which rule of a policy file forbids a source. It matches [ErrPolicy].
type PolicyError struct {
	// File and Line are those of the rule, and Rule is the name of its setting, such as "deny".
	File string
	Line int
	Rule string
	// Address is the one that was judged, without secrets: the source, or where it led. It is
	// empty if the rule cannot be checked.
	Address string
	// Problem says what is wrong with it.
	Problem string
}

func (e *PolicyError) Error() string {
	return fmt.Sprintf("%s\nthe rule is %s, at %s:%d", e.Problem, e.Rule, e.File, e.Line)
}

// Is serves errors.Is.
func (*PolicyError) Is(target error) bool { return target == ErrPolicy }

// A TransientError is a transient failure, after which the pipeline tries again.
type TransientError struct {
	Err error
	// RetryAfter is the least time to wait, if the server named one.
	RetryAfter time.Duration
}

func (e *TransientError) Error() string { return e.Err.Error() }
func (e *TransientError) Unwrap() error { return e.Err }
