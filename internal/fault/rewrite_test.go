package fault_test

import (
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/modfetch/modfetch/dedup"
	"github.com/modfetch/modfetch/getter"
	"github.com/modfetch/modfetch/internal/fault"
)

func scrub(text string) string { return strings.ReplaceAll(text, "s3cret", "redacted") }

// opaqueError keeps its text where no copy can edit it.
type opaqueError struct {
	text  string
	cause error
}

func (e *opaqueError) Error() string { return e.text }
func (e *opaqueError) Unwrap() error { return e.cause }

// find returns the error of type T in err, after checking all that it leads to.
func find[T error](t *testing.T, err error) T {
	t.Helper()
	found, ok := errors.AsType[T](err)
	if !ok {
		t.Fatalf("there is no %T in %v", found, err)
	}
	for inner := error(found); inner != nil; inner = errors.Unwrap(inner) {
		if text := fmt.Sprintf("%v %#v %q", inner, inner, fault.Hints(inner)); strings.Contains(text, "s3cret") {
			t.Errorf("a %T leads to %s", found, text)
		}
	}
	return found
}

func TestRewriteLeavesNoWayBack(t *testing.T) {
	path := &fs.PathError{Op: "open", Path: "/s3cret", Err: syscall.ENOENT}
	request := &url.Error{Op: "Get", URL: "https://h.test/?sig=s3cret", Err: &opaqueError{"s3cret", path}}
	original := fmt.Errorf("s3cret: %w", errors.Join(
		&getter.TransientError{Err: getter.WithHint(fault.Errorf(fault.ErrAuth, "%w", request), "try s3cret"), RetryAfter: time.Second},
		&dedup.Drift{Extra: []string{"a", "b", "c", "s3cret"}},
	))
	unchanged := func(text string) string { return text }
	for name, err := range map[string]error{
		"once":         fault.Rewrite(original, scrub),
		"first of two": fault.Rewrite(fault.Rewrite(original, scrub), unchanged),
		"last of two":  fault.Rewrite(fault.Rewrite(original, unchanged), scrub),
	} {
		t.Run(name, func(t *testing.T) {
			_ = find[error](t, err)
			transient := find[*getter.TransientError](t, err)
			if transient.RetryAfter != time.Second || !errors.Is(transient, fault.ErrAuth) || fmt.Sprint(fault.Hints(transient)) != "[try redacted]" {
				t.Errorf("got %+v with hints %q", transient, fault.Hints(transient))
			}
			if got := find[*url.Error](t, err); got.URL != "https://h.test/?sig=redacted" {
				t.Errorf("got %v", got)
			}
			if got := find[*fs.PathError](t, transient); got.Path != "/redacted" || !os.IsNotExist(got) {
				t.Errorf("got %v", got)
			}
			if got := find[*dedup.Drift](t, err); len(got.Extra) != 4 {
				t.Errorf("got %v", got.Extra)
			}
			if _, reached := errors.AsType[*opaqueError](err); reached || find[syscall.Errno](t, err) != syscall.ENOENT || !errors.Is(err, path) {
				t.Errorf("an error that cannot be edited was reached (%t), or one behind it was lost", reached)
			}
		})
	}
	if path.Path != "/s3cret" {
		t.Error("the original was changed")
	}
}

func TestRewriteEditsWhatTheTextDoesNotShow(t *testing.T) {
	exit := &exec.ExitError{Stderr: []byte("s3cret")}
	if got := find[*exec.ExitError](t, fault.Rewrite(exit, scrub)); string(got.Stderr) != "redacted" {
		t.Errorf("got %q", got.Stderr)
	}
	if _, reached := errors.AsType[*opaqueError](fault.Rewrite(&opaqueError{"harmless", errors.New("s3cret")}, scrub)); reached {
		t.Error("an error was handed out whose Unwrap gives the secret")
	}
}

func TestRewriteKeepsAnErrorWithoutSecrets(t *testing.T) {
	harmless := &opaqueError{text: "harmless"}
	if got := find[*opaqueError](t, fault.Rewrite(fmt.Errorf("s3cret: %w", harmless), scrub)); got != harmless {
		t.Errorf("got the copy %v", got)
	}
}
