package gitcmd

import (
	"errors"
	"syscall"
	"testing"

	"github.com/modfetch/modfetch/getter"
	"github.com/modfetch/modfetch/internal/pace"
)

func TestClassify(t *testing.T) {
	errTransient, errOther := errors.New("transient"), errors.New("other")
	const unread = "fatal: Could not read from remote repository."
	const access = "fatal: unable to access 'https://example.com/a.git/': "
	for _, test := range []struct {
		stderr string
		want   error
	}{
		{access + "The requested URL returned error: 403", getter.ErrAuth},
		{access + "The requested URL returned error: 400", errOther},
		{access + "The requested URL returned error: 429", pace.ErrThrottled},
		{access + "The requested URL returned error: 503", pace.ErrThrottled},
		{access + "The requested URL returned error: 502", errTransient},
		{access + "CONNECT tunnel failed, response 503", errTransient},
		{"kex_exchange_identification: read: Connection reset by peer\r\n" + unread, pace.ErrThrottled},
		{"Connection closed by 192.0.2.1 port 22\r\n" + unread, pace.ErrThrottled},
		{"stdio forwarding failed\r\nkex_exchange_identification: Connection closed by remote host\r\n" + unread, errTransient},
		{"ssh: connect to host example.com port 22: Connection refused\r\n" + unread, errTransient},
		{unread, ErrSilent},
		{"debug1: Connection established.\r\nAuthenticated to example.com\r\n" + unread, errOther},
		{access + "Could not resolve host: example.com", errTransient},
		{access + "SSL certificate problem: unable to get local issuer certificate", errOther},
		{access + "Maximum (20) redirects followed", errOther},
		{"fatal: could not read Username for 'https://example.com': terminal prompts disabled", getter.ErrAuth},
		{"git@example.com: Permission denied (publickey).\r\nfatal: Could not read from remote repository.", getter.ErrAuth},
		{"fatal: repository 'https://example.com/a.git/' not found", getter.ErrNotFound},
		{"ERROR: Repository not found.\nfatal: Could not read from remote repository.", getter.ErrNotFound},
		{"error: 4031 bytes of body are still expected\nfatal: early EOF", errTransient},
		{"fatal: protocol error: bad pack header", errTransient},
		{"error: 2 bytes of length header were received", errTransient},
		{"fatal: error reading section header 'shallow-info'", errTransient},
		{"12:00:00.000001 http.c:724 <= Recv header: Keep-Alive: timeout=5\nfatal: something new", ErrMaybeDamaged},
		{"fatal: remote error: upload-pack: not our ref 1234\nfatal: the remote end hung up unexpectedly", ErrRefused},
		{"fatal: remote error: want 1234 not valid\nfatal: the remote end hung up unexpectedly", ErrRefused},
		{"fatal: want 1234 not valid\nfatal: Could not read from remote repository.", ErrRefused},
		{"fatal: write error: No space left on device\nfatal: early EOF", syscall.ENOSPC},
		{"fatal: pack has 2 unresolved deltas\nfatal: the remote end hung up unexpectedly", ErrMaybeDamaged},
		{" * [new branch] timeout -> timeout\nfatal: something new", ErrMaybeDamaged},
	} {
		err := classify("fetch", test.stderr, errors.New("exit status 128"))
		got := errOther
		for _, kind := range []error{getter.ErrAuth, getter.ErrNotFound, ErrRefused, ErrMaybeDamaged, ErrSilent, pace.ErrThrottled, syscall.ENOSPC} {
			if errors.Is(err, kind) {
				got = kind
			}
		}
		if _, ok := errors.AsType[*getter.TransientError](err); ok && !errors.Is(got, pace.ErrThrottled) {
			got = errTransient
		}
		if !errors.Is(got, test.want) {
			t.Errorf("%q is %q, want %q", test.stderr, got, test.want)
		}
	}
}

func TestASilentDeathOfABrokenPipeIsTransient(t *testing.T) {
	for _, exit := range []string{"signal: broken pipe", "exit status 141"} {
		err := classify("fetch", "Receiving objects:  10% (1/10)\n", errors.New(exit))
		if _, ok := errors.AsType[*getter.TransientError](err); !ok {
			t.Errorf("%v is not transient", err)
		}
	}
}

func TestMessagesLoseProgressAndControlCharacters(t *testing.T) {
	var said stderrTail
	for range 2000 {
		_, _ = said.Write([]byte("Receiving objects:  10% (1/10)\r"))
	}
	_, _ = said.Write([]byte("remote: \x1b[2Jsorry\r\nfatal: early EOF\n"))
	if got, want := classify("fetch", string(said.text), nil).Error(), "git fetch: remote: [2Jsorry; early EOF"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestCheckVersion(t *testing.T) {
	for version, ok := range map[string]bool{"2.31.0": true, "2.39.5 (Apple Git-154)": true, "2.45.1.windows.1": true, "3.0.0": true, "2.30.9": false, "1.8.3.1": false} {
		if err := CheckVersion("git version " + version + "\n"); (err == nil) != ok {
			t.Errorf("%s: %v", version, err)
		}
	}
}
