package oci_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/modfetch/modfetch/getter"
	"github.com/modfetch/modfetch/getter/gettertest"
	"github.com/modfetch/modfetch/getter/oci"
	"github.com/modfetch/modfetch/internal/testing/gettercheck"
	"github.com/modfetch/modfetch/internal/testing/testserver"
)

func TestInspectWithOwnTransportAndEnvironment(t *testing.T) {
	srv, g := serve(t, nil), oci.New(oci.Options{})
	srv.push(t, "vpc", "latest", module())
	srv.SetAuth("me", "a-password")
	dir := testserver.Files{"config.json": fmt.Sprintf(`{"auths": {%q: {"username": "me", "password": "a-password"}}}`, srv.Host)}.Write(t, t.TempDir())
	env := gettertest.NewEnv(t)
	env.Transport, env.Environ = gettercheck.Marking(t), []string{"DOCKER_CONFIG=" + dir}
	request := gettertest.Request{Address: srv.address("vpc"), Env: &env}
	if !strings.HasPrefix(gettercheck.Inspects(t, g, request, module()), "PK") {
		t.Error("no zip file was shown")
	}
	gettercheck.AllMarked(t, srv.Server)

	t.Setenv("DOCKER_CONFIG", dir)
	env.Environ = []string{}
	gettercheck.Refuses(t, g, request, getter.ErrAuth, "")
}
