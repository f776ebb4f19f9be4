package gcsclient

import (
	"cmp"
	"encoding/json"
	"encoding/xml"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"unicode"

	"cloud.google.com/go/storage"
	"google.golang.org/api/googleapi"

	"github.com/modfetch/modfetch/getter"
	"github.com/modfetch/modfetch/internal/httpx"
)

// An Access is what a request does. Its value is the permission that it needs.
type Access string

// The kinds of access.
const (
	Read  Access = "storage.objects.get"
	List  Access = "storage.objects.list"
	Write Access = "storage.objects.create"
)

// IsConflict reports whether a write failed its precondition, such as
// DoesNotExist or GenerationMatch. It takes errors classified or not.
func IsConflict(err error) bool {
	answer, ok := errors.AsType[*googleapi.Error](err)
	return ok && answer.Code == http.StatusPreconditionFailed
}

// Classify gives a kind and a hint to the SDK's error from an access to the
// object or prefix of that name. A nil error stays nil.
func (b *Bucket) Classify(err error, access Access, name string) error {
	if err == nil {
		return nil
	}
	what := "gs://" + b.BucketName() + "/" + name
	answer, answered := errors.AsType[*googleapi.Error](err)
	missing := answered && answer.Code == http.StatusNotFound
	switch {
	case httpx.IsCancelled(err):
		return httpx.Classify(err)
	case errors.Is(err, storage.ErrBucketNotExist), missing && access == Write:
		return getter.WithHint(getter.Errorf(getter.ErrNotFound, "there is no bucket named %q", b.BucketName()),
			"check its spelling; `gcloud storage buckets list` shows a project's buckets")
	case errors.Is(err, storage.ErrObjectNotExist):
		return getter.Errorf(getter.ErrNotFound, "there is no object %s", what)
	// The SDK exports neither error.
	case strings.Contains(err.Error(), "bad CRC on read"), strings.Contains(err.Error(), "may contain corrupted object"):
		return &getter.TransientError{Err: getter.WithHint(getter.Errorf(getter.ErrIntegrity, "%s does not match its CRC32C", what),
			"it was damaged on the way; if that goes on, check any proxy between here and the service")}
	case !answered:
		return fmt.Errorf("%s: %w", what, httpx.Classify(err))
	}
	message := cmp.Or(answer.Message, xmlMessage(answer.Body))
	err = fmt.Errorf("%s: %w", what, statusError(answer.Code, answer.Header, message))
	if IsConflict(answer) {
		return conflict{err, answer}
	}
	return getter.WithHint(err, b.hint(answer.Code, message, access))
}

// A conflict keeps the SDK's error behind our text.
type conflict struct {
	error
	answer *googleapi.Error
}

func (c conflict) Unwrap() error { return c.answer }

func (b *Bucket) hint(status int, message string, access Access) string {
	role := "roles/storage.objectViewer"
	if access == Write {
		role = "roles/storage.objectUser"
	}
	switch {
	case strings.Contains(strings.ToLower(message), "requester pays"):
		return "set GOOGLE_CLOUD_QUOTA_PROJECT to the project that pays for the download"
	case status == http.StatusUnauthorized, status == http.StatusForbidden && (b.origin == anonymous || b.origin == withheld):
		return b.origin.renewalHint()
	case status == http.StatusForbidden:
		return fmt.Sprintf("the identity from %s needs the permission %s on the bucket %q, which %s grants", b.origin, access, b.BucketName(), role)
	}
	return ""
}

// statusError has the kind of an HTTP status, and adds the server's message as
// one short, printable line.
func statusError(status int, header http.Header, message string) error {
	err := httpx.Check(&http.Response{StatusCode: status, Header: header})
	if err == nil {
		err = errors.New("the server's answer cannot be read")
	}
	words := strings.FieldsFunc(message, func(r rune) bool { return r == ' ' || !unicode.IsPrint(r) })
	if len(words) == 0 {
		return err
	}
	return fmt.Errorf("%w: %.400s", err, strings.Join(words, " "))
}

// xmlMessage reads an error of the XML API, which serves downloads.
func xmlMessage(body string) string {
	var problem struct{ Message, Details string }
	_ = xml.Unmarshal([]byte(body), &problem) // The status says enough without it.
	return problem.Message + " " + problem.Details
}

// oauthMessage reads an error of a token server.
func oauthMessage(body []byte) string {
	var problem struct {
		Error       string `json:"error"`
		Description string `json:"error_description"`
	}
	_ = json.Unmarshal(body, &problem) // The status says enough without it.
	return problem.Error + " " + problem.Description
}
