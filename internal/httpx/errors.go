package httpx

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/modfetch/modfetch/getter"
	"github.com/modfetch/modfetch/hint"
	"github.com/modfetch/modfetch/internal/fault"
	"github.com/modfetch/modfetch/internal/pace"
)

func transient(err error) error { return &getter.TransientError{Err: err} }

// IsTransient reports whether err is worth another attempt.
func IsTransient(err error) bool {
	_, ok := errors.AsType[*getter.TransientError](err)
	return ok
}

// IsCancelled reports whether err is that of a context which has ended.
func IsCancelled(err error) bool {
	return errors.Is(err, context.Canceled) || errors.Is(err, context.DeadlineExceeded)
}

// Check returns nil for a 2xx response, and otherwise an error of the status's
// kind. It neither reads nor closes the body.
func Check(resp *http.Response) error {
	code := resp.StatusCode
	if code/100 == 2 {
		return nil
	}
	who := "the server"
	if req := resp.Request; req != nil && req.Response != nil {
		who = req.URL.Host + ", where the request was redirected,"
	}
	// The status text is ours: the server's could be anything.
	text := strings.TrimSpace(fmt.Sprintf("%s answered %d %s", who, code, http.StatusText(code)))
	switch {
	case code == http.StatusProxyAuthRequired:
		return proxyAuthError()
	case code == http.StatusUnauthorized, code == http.StatusForbidden:
		return getter.Errorf(getter.ErrAuth, "%s", text)
	case code == http.StatusNotFound:
		return fault.MaybeHidden(getter.Errorf(getter.ErrNotFound, "%s", text))
	case code == http.StatusGone:
		return getter.Errorf(getter.ErrNotFound, "%s", text)
	case isThrottled(resp):
		return pace.Throttled(errors.New(text), RetryAfter(resp.Header))
	case code == http.StatusRequestTimeout, code == http.StatusTooEarly,
		code/100 == 5 && code != http.StatusNotImplemented && code != http.StatusHTTPVersionNotSupported:
		return &getter.TransientError{Err: errors.New(text), RetryAfter: RetryAfter(resp.Header)}
	}
	return errors.New(text)
}

// isThrottled reports whether the server asks for fewer requests. The proxy Squid also
// answers 503 for a host that it cannot find or reach.
func isThrottled(resp *http.Response) bool {
	return resp.StatusCode == http.StatusTooManyRequests ||
		resp.StatusCode == http.StatusServiceUnavailable && resp.Header.Get("X-Squid-Error") == ""
}

func proxyAuthError() error {
	return getter.WithHint(getter.Errorf(getter.ErrAuth, "the proxy answered 407 Proxy Authentication Required"),
		"give its login in HTTPS_PROXY or HTTP_PROXY, as http://USER:PASSWORD@HOST:PORT")
}

// RetryAfter reads a number of seconds or a date. A date is measured by the
// server's own clock where it tells the time.
func RetryAfter(header http.Header) time.Duration {
	value := header.Get("Retry-After")
	seconds, err := strconv.ParseUint(value, 10, 32) // A larger number is capped, so it cannot overflow.
	if err == nil || errors.Is(err, strconv.ErrRange) {
		return time.Duration(seconds) * time.Second
	}
	then, err := http.ParseTime(value)
	if err != nil {
		return 0
	}
	now, err := http.ParseTime(header.Get("Date"))
	if err != nil {
		now = time.Now()
	}
	return max(0, then.Sub(now))
}

// Classify turns an error from a request into a TransientError, or gives it a
// hint, and drops the URL, which may hold secrets. It returns an error that is
// not the network's as it is.
func Classify(err error) error {
	request, fromRequest := errors.AsType[*url.Error](err)
	if fromRequest {
		err = request.Err
	}
	if err == nil || isClassified(err) {
		return err
	}
	operation, fromNetwork := errors.AsType[*net.OpError](err)
	lookup, fromLookup := errors.AsType[*net.DNSError](err)
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	_, notTLS := errors.AsType[tls.RecordHeaderError](err)
	text := err.Error()
	switch {
	case untrusted:
		return hint.With(err, "for a private certificate authority, set SSL_CERT_FILE to its PEM file; {} turns the check off", hint.Insecure)
	case notTLS || errors.Is(err, http.ErrSchemeMismatch):
		return getter.WithHint(err, "that port does not speak TLS; check the port, or use http://")
	case fromNetwork && operation.Op == "remote error":
		return getter.WithHint(err, "the server refused the TLS connection; it may want a client certificate")
	case fromLookup && lookup.IsNotFound:
		// Not ErrNotFound: off its network, a machine gets this answer for a host
		// that is there, and callers would report a locked version as removed.
		return transient(getter.WithHint(err, "check the spelling of the host, and the network or VPN"))
	case fromNetwork && operation.Op == "proxyconnect":
		return transient(getter.WithHint(err, "the proxy cannot be reached; check HTTPS_PROXY, HTTP_PROXY and NO_PROXY"))
	case fromNetwork && operation.Op == "dial":
		return transient(getter.WithHint(err, "check the host and port, and whether this network needs HTTPS_PROXY"))
	// net/http has no types for the rest. Of a refused CONNECT it keeps only the
	// status text, and it quotes a bad Location or header line whole.
	case text == http.StatusText(http.StatusProxyAuthRequired):
		return proxyAuthError()
	case text == http.StatusText(http.StatusForbidden):
		return getter.WithHint(getter.Errorf(getter.ErrAuth, "the proxy answered 403 Forbidden"), "ask for the host to be allowed, or list it in NO_PROXY")
	case strings.HasPrefix(text, "failed to parse Location"):
		return errors.New("the server redirected to an address that is not valid")
	case strings.Contains(text, "malformed MIME header"):
		return transient(errors.New("the server's answer has a header that is not valid"))
	case strings.HasPrefix(text, "unsupported protocol scheme"), strings.HasPrefix(text, "net/http: invalid header"), fromRequest && request.Op == "parse":
		return getter.Errorf(getter.ErrInvalid, "%w", err)
	case fromRequest && errors.Is(err, io.EOF):
		return transient(errors.New("the server closed the connection without an answer"))
	case fromRequest || fromNetwork || errors.Is(err, io.ErrUnexpectedEOF):
		return transient(err)
	}
	return err
}

// isClassified reports whether err has a kind already.
func isClassified(err error) bool {
	kinds := []error{getter.ErrInvalid, getter.ErrNotFound, getter.ErrAuth, getter.ErrIntegrity, getter.ErrLimit, getter.ErrPolicy}
	return IsCancelled(err) || IsTransient(err) || slices.ContainsFunc(kinds, func(kind error) bool { return errors.Is(err, kind) })
}
