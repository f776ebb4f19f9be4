package gcsclient

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"runtime"
	"strings"

	"cloud.google.com/go/auth"
	"cloud.google.com/go/auth/credentials"
	"cloud.google.com/go/compute/metadata"
	"cloud.google.com/go/storage"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/modfetch/modfetch/getter"
	"github.com/modfetch/modfetch/internal/environ"
	"github.com/modfetch/modfetch/internal/httpx"
)

// An origin says where credentials came from, in words fit for a message.
type origin string

// The origins, in the order in which they are tried.
const (
	fromCaller      origin = "the caller's client"
	fromToken       origin = "GOOGLE_OAUTH_ACCESS_TOKEN"
	fromCredentials origin = "GOOGLE_CREDENTIALS"
	fromApplication origin = "GOOGLE_APPLICATION_CREDENTIALS"
	fromGcloud      origin = "gcloud's application default credentials"
	fromMachine     origin = "this machine's service account"
	anonymous       origin = ""
	// withheld is anonymous because the server is not trusted with credentials.
	withheld origin = "no credentials"
)

// A login is a way to get tokens. The zero login is anonymous.
type login struct {
	origin       origin
	tokens       auth.TokenProvider
	quotaProject string
}

type fixedToken string

func (t fixedToken) Token(context.Context) (*auth.Token, error) {
	return &auth.Token{Value: string(t)}, nil
}

// findLogin returns the first credentials that are set. Ones that are set but
// unusable are an error: going on would act under another identity.
func (c *Connector) findLogin(ctx context.Context, vars environ.Vars, web *http.Client) (login, error) {
	if token := fromToken.value(vars); token != "" {
		if strings.ContainsFunc(token, func(r rune) bool { return r <= ' ' || r > '~' }) {
			return login{}, getter.WithHint(getter.Errorf(getter.ErrAuth, "%s holds a space or another character that no token has", fromToken),
				"set it to the token alone, as `gcloud auth print-access-token` prints it")
		}
		return login{fromToken, fixedToken(token), vars.Get("GOOGLE_CLOUD_QUOTA_PROJECT")}, nil
	}
	opts := &credentials.DetectOptions{
		Scopes: []string{storage.ScopeFullControl, "https://www.googleapis.com/auth/cloud-platform"},
		Client: web,
	}
	for _, from := range []origin{fromCredentials, fromApplication} {
		if value := from.value(vars); value != "" {
			return from.load(ctx, vars, value, opts)
		}
	}
	if path := gcloudFile(vars); path != "" {
		return fromGcloud.load(ctx, vars, path, opts)
	}
	if !c.onGCE(ctx) {
		return login{}, ctx.Err()
	}
	var err error
	creds := auth.NewCredentials(&auth.CredentialsOptions{TokenProvider: auth.NewCachedTokenProvider(machineTokens{}, nil)})
	if vars == nil {
		creds, err = credentials.DetectDefault(opts)
	}
	if err == nil {
		_, err = creds.Token(ctx)
	}
	if _, none := errors.AsType[metadata.NotDefinedError](err); none {
		return login{}, nil // The machine has no service account.
	}
	if err != nil {
		return login{}, fromMachine.tokenError(err)
	}
	return fromMachine.login(vars, creds), nil
}

// value returns the variable that o names.
func (o origin) value(vars environ.Vars) string {
	return strings.TrimSpace(strings.TrimPrefix(vars.Get(string(o)), "\ufeff"))
}

// gcloudFile returns the file that `gcloud auth application-default login`
// wrote, or "".
func gcloudFile(vars environ.Vars) string {
	dir := vars.Get("CLOUDSDK_CONFIG")
	home, _ := vars.Home() // Without a home there is no file.
	if dir == "" && runtime.GOOS == "windows" {
		dir = filepath.Join(vars.Get("APPDATA"), "gcloud")
	} else if dir == "" && home != "" {
		dir = filepath.Join(home, ".config", "gcloud")
	}
	path := filepath.Join(dir, "application_default_credentials.json")
	if _, err := os.Stat(path); dir == "" || err != nil {
		return ""
	}
	return path
}

// load reads credentials from value, which is JSON or a path. Its errors quote
// neither: what looks like a path may be a key in base64.
func (o origin) load(ctx context.Context, vars environ.Vars, value string, opts *credentials.DetectOptions) (login, error) {
	data, err := readValue(vars, value)
	if err != nil {
		if failed, ok := errors.AsType[*fs.PathError](err); ok {
			err = failed.Err
		}
		return login{}, o.unusable("it is neither JSON nor the path of a readable file: %w", err)
	}
	var head struct {
		Type credentials.CredType `json:"type"`
	}
	err = json.Unmarshal(data, &head)
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		return login{}, o.unusable("its JSON is not valid, at byte %d", syntax.Offset)
	}
	if err != nil || head.Type == "" {
		return login{}, o.unusable(`its JSON has no "type", such as "service_account"`)
	}
	creds, err := credentials.NewCredentialsFromJSON(head.Type, data, opts)
	if err != nil {
		return login{}, o.unusable("%w", err)
	}
	return o.login(vars, creds), nil
}

func readValue(vars environ.Vars, value string) ([]byte, error) {
	if strings.HasPrefix(value, "{") {
		return []byte(value), nil
	}
	if rest, ok := strings.CutPrefix(value, "~/"); ok {
		home, err := vars.Home()
		if err != nil {
			return nil, err
		}
		value = filepath.Join(home, rest)
	}
	data, err := os.ReadFile(value) //nolint:gosec // The user names it.
	if err != nil {
		return nil, err
	}
	data, _, err = transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	return data, err
}

// login does not ask creds for the project, which would read the process's variable.
func (o origin) login(vars environ.Vars, creds *auth.Credentials) login {
	var file struct {
		Project string `json:"quota_project_id"`
	}
	_ = json.Unmarshal(creds.JSON(), &file) // A machine's account has no file.
	return login{o, creds, cmp.Or(vars.Get("GOOGLE_CLOUD_QUOTA_PROJECT"), file.Project)}
}

func (o origin) unusable(format string, args ...any) error {
	hint := "set it to a credentials file as Google issued it, or to that file's path; unset it to use the default credentials"
	if o == fromGcloud {
		hint = o.renewalHint()
	}
	return getter.WithHint(getter.Errorf(getter.ErrAuth, "%s cannot be used: %w", o, fmt.Errorf(format, args...)), hint)
}

// tokenError explains why credentials gave no token.
func (o origin) tokenError(err error) error {
	cause := httpx.Classify(err)
	if answer, ok := errors.AsType[*auth.Error](err); ok && answer.Response != nil {
		cause = statusError(answer.Response.StatusCode, answer.Response.Header, oauthMessage(answer.Body))
	} else if answer, ok := errors.AsType[*metadata.Error](err); ok {
		cause = statusError(answer.Code, nil, "")
	}
	if strings.HasPrefix(err.Error(), "failed to parse private key") { // The rest is a page of ASN.1.
		return o.unusable(`its "private_key" is not a key in PEM`)
	}
	if httpx.IsTransient(cause) || httpx.IsCancelled(cause) {
		return fmt.Errorf("getting a token with %s: %w", o, cause)
	}
	// The cause is flattened, so that a token server's 404 is no missing object.
	err = getter.Errorf(getter.ErrAuth, "getting a token with %s: %s", o, cause.Error())
	return getter.WithHint(err, strings.Join(append(getter.Hints(cause), o.renewalHint()), "; "))
}

// renewalHint is the next step when the credentials are not accepted.
func (o origin) renewalHint() string {
	switch o {
	case anonymous:
		return "no credentials were found; run `gcloud auth application-default login`, or set GOOGLE_OAUTH_ACCESS_TOKEN or GOOGLE_CREDENTIALS"
	case withheld:
		return "credentials go to a server other than Google's only if " + endpointVar + " names it"
	case fromToken:
		return "the token in GOOGLE_OAUTH_ACCESS_TOKEN has probably expired, as tokens do within an hour; get a new one with `gcloud auth print-access-token`"
	case fromGcloud:
		return "sign in again with `gcloud auth application-default login`"
	default:
		return fmt.Sprintf("check that the credentials from %s have not expired or been revoked, and that this machine's clock is right", o)
	}
}
