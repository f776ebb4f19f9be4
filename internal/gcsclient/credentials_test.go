package gcsclient

import (
	"context"
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/base64"
	"encoding/pem"
	"fmt"
	"net/http"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/modfetch/modfetch/getter"
	"github.com/modfetch/modfetch/internal/httpx"
	"github.com/modfetch/modfetch/internal/testing/testgcs"
	"github.com/modfetch/modfetch/internal/testing/testserver"
)

// issuer starts a token server. It gives the token that its path names.
func issuer(t *testing.T) *testserver.Server {
	return testserver.NewServer(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		if r.URL.Path == "/revoked" {
			w.WriteHeader(http.StatusBadRequest)
			fmt.Fprint(w, `{"error": "invalid_grant", "error_description": "Invalid JWT Signature."}`)
			return
		}
		fmt.Fprintf(w, `{"access_token": %q, "token_type": "Bearer", "expires_in": 3600}`, filepath.Base(r.URL.Path))
	}), testserver.Options{})
}

// accounts returns a maker of service account keys that lead to an issuer.
func accounts(t *testing.T, tokens *testserver.Server) func(token string) string {
	key, err := rsa.GenerateKey(rand.Reader, 1024)
	if err != nil {
		t.Fatal(err)
	}
	text := pem.EncodeToMemory(&pem.Block{Type: "RSA PRIVATE KEY", Bytes: x509.MarshalPKCS1PrivateKey(key)})
	return func(token string) string {
		return fmt.Sprintf("{\n\"type\": \"service_account\",\n\"client_email\": \"ci@example.test\",\n\"private_key\": %q,\n\"token_uri\": %q\n}\n",
			text, tokens.URL+"/"+token)
	}
}

// openServer takes any token or none, and is no emulator.
func openServer(t *testing.T) *testgcs.Server {
	srv := testgcs.New(t, testgcs.Options{})
	srv.Put("b", "o", content)
	t.Setenv(endpointVar, srv.Endpoint)
	return srv
}

func saved(t *testing.T, text string) string {
	return filepath.Join(testserver.Files{"key.json": text}.Write(t, t.TempDir()), "key.json")
}

func TestOrderOfCredentials(t *testing.T) {
	home, srv, tokens := testserver.Isolate(t), openServer(t), issuer(t)
	account := accounts(t, tokens)
	step := func(c *Connector, want string) {
		t.Helper()
		expect(t, read(t, c, getter.Env{}, ""), nil)
		if got := lastHeader(srv.Server, "Authorization"); got != want {
			t.Errorf("sent %q, want %q", got, want)
		}
	}
	elsewhere := New(Options{})
	elsewhere.onGCE = func(context.Context) bool { return false }
	step(elsewhere, "")
	step(New(Options{}), "") // The Home's metadata server knows no service account.

	t.Setenv("GCE_METADATA_HOST", tokens.Host)
	step(New(Options{}), "Bearer token")
	testserver.Files{".config/gcloud/application_default_credentials.json": account("gcloud")}.Write(t, home.Dir)
	step(New(Options{}), "Bearer gcloud")
	t.Setenv("GOOGLE_APPLICATION_CREDENTIALS", saved(t, account("application")))
	step(New(Options{}), "Bearer application")

	t.Setenv("GOOGLE_CREDENTIALS", account("inline"))
	tokens.Reset()
	c := New(Options{})
	step(c, "Bearer inline")
	if step(c, "Bearer inline"); len(tokens.Requests()) != 1 {
		t.Errorf("two reads cost %d tokens", len(tokens.Requests()))
	}

	t.Setenv("GOOGLE_OAUTH_ACCESS_TOKEN", "fixed\r\n")
	t.Setenv("GOOGLE_CLOUD_QUOTA_PROJECT", "payer")
	if step(New(Options{}), "Bearer fixed"); lastHeader(srv.Server, "X-Goog-User-Project") != "payer" {
		t.Error("the quota project was not sent")
	}
}

func TestCredentialsAsSaved(t *testing.T) {
	home, srv := testserver.Isolate(t), openServer(t)
	key := accounts(t, issuer(t))("mine")
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(key)
	expect(t, err, nil)
	testserver.Files{"key.json": key}.Write(t, home.Dir)
	windows := "\ufeff" + strings.ReplaceAll(key, "\n", "\r\n")
	for _, value := range []string{"\n  " + key, windows, saved(t, key), saved(t, windows), saved(t, utf16), "~/key.json"} {
		t.Setenv("GOOGLE_CREDENTIALS", value)
		if expect(t, readDefault(t), nil); lastHeader(srv.Server, "Authorization") != "Bearer mine" {
			t.Errorf("%.30q gave no token", value)
		}
	}
}

func TestBadCredentials(t *testing.T) {
	srv, tokens := openServer(t), issuer(t)
	account := accounts(t, tokens)
	const secret = "c2VjcmV0IQ"
	for value, want := range map[string]string{
		base64.StdEncoding.EncodeToString([]byte(account("x"))): "neither JSON nor",
		secret:                      "neither JSON nor",
		`{"private_key": ` + secret: "not valid, at byte",
		`{"key": "` + secret + `"}`: `no "type"`,
		`{"type": "no_such_kind"}`:  "no_such_kind",
		account("revoked"):          "invalid_grant Invalid JWT Signature.",
		strings.Replace(account("x"), "-----BEGIN", secret, 1): "not a key in PEM",
	} {
		t.Setenv("GOOGLE_CREDENTIALS", value)
		err := readDefault(t)
		if expect(t, err, getter.ErrAuth, "GOOGLE_CREDENTIALS", want); strings.Contains(err.Error(), secret) || len(err.Error()) > 400 || httpx.IsTransient(err) {
			t.Errorf("the error is transient or quotes the key: %v", err)
		}
	}
	t.Setenv("GOOGLE_CREDENTIALS", account("x"))
	tokens.Inject(testserver.Fault{Status: http.StatusServiceUnavailable})
	if err := readDefault(t); !httpx.IsTransient(err) {
		t.Errorf("a token server that is down: got %v", err)
	}
	t.Setenv("GOOGLE_OAUTH_ACCESS_TOKEN", "Bearer "+secret)
	if expect(t, readDefault(t), getter.ErrAuth, "the token alone"); len(srv.Requests()) != 0 {
		t.Errorf("%d requests went out without the credentials", len(srv.Requests()))
	}
}

func TestAnonymousIsRefused(t *testing.T) {
	serve(t, testgcs.Options{Token: "a-token"})
	t.Setenv("GOOGLE_OAUTH_ACCESS_TOKEN", "")
	expect(t, readDefault(t), getter.ErrAuth, "no credentials were found", "application-default login")
}

func TestGivenEnvironmentIsTheOnlyOne(t *testing.T) {
	testserver.Isolate(t)
	srv, tokens := openServer(t), issuer(t)
	account := accounts(t, tokens)
	t.Setenv("GCE_METADATA_HOST", tokens.Host)
	t.Setenv("GOOGLE_APPLICATION_CREDENTIALS", saved(t, account("process")))
	t.Setenv("GOOGLE_CLOUD_QUOTA_PROJECT", "payer")
	c := New(Options{})
	for variable, want := range map[string]string{"GOOGLE_CREDENTIALS=" + account("given"): "Bearer given", "OTHER=": "Bearer token"} {
		expect(t, read(t, c, getter.Env{Environ: []string{endpointVar + "=" + srv.Endpoint, variable}}, ""), nil)
		if got := lastHeader(srv.Server, "Authorization") + lastHeader(srv.Server, "X-Goog-User-Project"); got != want {
			t.Errorf("sent %q, want %q", got, want)
		}
	}
}
