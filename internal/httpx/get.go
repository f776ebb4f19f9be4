package httpx

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"

	"github.com/modfetch/modfetch/getter"
	"github.com/modfetch/modfetch/internal/environ"
	"github.com/modfetch/modfetch/internal/fault"
)

// Get requests u with the given headers. Unless they hold an Authorization, it
// logs in with u's user information, or else from the netrc file. It returns a
// response of any status; see [CheckLogin].
func Get(ctx context.Context, client *http.Client, u *url.URL, header http.Header) (*http.Response, error) {
	bare := *u
	bare.User, bare.Fragment = nil, ""
	bare.RawQuery = strings.ReplaceAll(bare.RawQuery, " ", "%20") // A space would end the request line.
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, bare.String(), nil)
	if err != nil {
		return nil, Classify(err)
	}
	// Without this, a server may choose any encoding.
	req.Header.Set("Accept-Encoding", "identity")
	for name, values := range header {
		req.Header[http.CanonicalHeaderKey(name)] = values
	}
	if req.Header.Get("Authorization") == "" {
		user := u.User
		if user.String() == "" {
			if user, err = netrcLogin(varsOf(client), u); err != nil {
				return nil, err
			}
		}
		if user != nil {
			password, _ := user.Password()
			req.SetBasicAuth(user.Username(), password)
		}
	}
	resp, err := client.Do(req)
	return resp, Classify(err)
}

// varsOf returns the environment that [NewClient] has made client with.
func varsOf(client *http.Client) environ.Vars {
	if t, ok := client.Transport.(*transport); ok {
		return t.vars
	}
	return environ.Vars{}
}

// CheckLogin is [Check] for a response from [Get], with hints on logging in.
func CheckLogin(resp *http.Response) error {
	err := Check(resp)
	first := resp.Request
	for first.Response != nil {
		first = first.Response.Request
	}
	sent := resp.Request.Header.Get("Authorization") != ""
	denied := errors.Is(err, getter.ErrAuth) && resp.StatusCode != http.StatusProxyAuthRequired
	switch {
	case errors.Is(err, fault.ErrMaybeHidden) && !sent:
		return getter.WithHint(err, "check the address; some servers give the same answer when credentials are missing, and access needs them")
	case errors.Is(err, fault.ErrMaybeHidden):
		return getter.WithHint(err, "check the address, and that these credentials have access to it")
	case !denied:
		return err
	case sent:
		return getter.WithHint(err, "the credentials were refused; check that they are current and may read this address")
	case first.Header.Get("Authorization") != "":
		return getter.WithHint(err, "credentials never follow a redirect to another origin; use the address that it leads to")
	case resp.StatusCode == http.StatusForbidden && first.URL.RawQuery != "":
		return getter.WithHint(err, "if this is a signed address it may have expired; get a new one")
	}
	return getter.WithHint(err, fmt.Sprintf("add `machine %s login USER password SECRET` to ~/.netrc, or put USER:SECRET@ before the host", first.URL.Hostname()))
}

// Open returns the body of a [Get] that passes [CheckLogin], as a [SizedBody].
func Open(ctx context.Context, client *http.Client, u *url.URL, header http.Header) (io.ReadCloser, error) {
	resp, err := Get(ctx, client, u, header)
	if err != nil {
		return nil, err
	}
	if err := CheckLogin(resp); err != nil {
		_ = resp.Body.Close()
		return nil, err
	}
	return SizedBody{resp.Body, resp.ContentLength}, nil
}
