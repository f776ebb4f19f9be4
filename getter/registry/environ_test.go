package registry_test

import (
	"os"
	"strings"
	"testing"

	"github.com/modfetch/modfetch/getter"
	"github.com/modfetch/modfetch/getter/gettertest"
	"github.com/modfetch/modfetch/getter/registry"
	"github.com/modfetch/modfetch/internal/testing/gettercheck"
)

func TestOwnEnvironment(t *testing.T) {
	server, g := serveNothing(t), registry.New(registry.Options{})
	variable := "TF_TOKEN_" + strings.ReplaceAll(server.Host, ".", "_")
	t.Setenv(variable, "process")
	trust := "SSL_CERT_FILE=" + os.Getenv("SSL_CERT_FILE")
	for want, environ := range map[string][]string{"process": nil, "given": {trust, variable + "=given"}, "": {trust}} {
		env := gettertest.NewEnv(t)
		env.Environ = environ
		gettercheck.Refuses(t, g, gettertest.Request{Address: server.Host + "/acme/vpc/aws", Env: &env}, getter.ErrNotFound, "")
		if got := lastToken(t, server); got != want {
			t.Errorf("with %q the token was %q", environ, got)
		}
	}
}
