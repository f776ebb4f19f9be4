package gcs_test

import (
	"net/http"
	"strings"
	"testing"

	"github.com/modfetch/modfetch/getter/gcs"
	"github.com/modfetch/modfetch/getter/gettertest"
	"github.com/modfetch/modfetch/internal/testing/gettercheck"
	"github.com/modfetch/modfetch/internal/testing/testgcs"
	"github.com/modfetch/modfetch/internal/testing/testserver"
)

func TestLaterCallResumes(t *testing.T) {
	srv, env := serve(t, testgcs.Options{}), gettertest.NewEnv(t)
	r := request{Address: "gs://b/big", Env: &env}
	breakOff := func() {
		srv.Inject(testserver.Fault{Match: "GET /b/big", Reset: true, After: 200_000, Times: 1})
		srv.Inject(testserver.Fault{Match: "GET /b/big", Status: http.StatusBadGateway, Header: http.Header{"Retry-After": {"1"}}})
		gettercheck.Refuses(t, gcs.New(gcs.Options{}), r, gettercheck.ErrTransient, "502")
		srv.Reset()
	}
	old, fresh := strings.Repeat("old", 100_000), strings.Repeat("new", 100_000)
	srv.Put("b", "big", old)
	breakOff()
	expectFiles(t, r, files{"big": {Content: old}})
	if sent := srv.Bytes(); sent > 110_000 {
		t.Errorf("%d bytes were sent", sent)
	}

	breakOff()
	srv.Put("b", "big", fresh)
	expectFiles(t, r, files{"big": {Content: fresh}})
}

func TestInspectWithOwnTransportAndEnvironment(t *testing.T) {
	srv, want := testgcs.New(t, testgcs.Options{Token: "given"}), gettercheck.Plain("tool", "v1")
	packed := gettercheck.Tgz(t, want)
	srv.Put("b", "m.tgz", packed)
	other := serve(t, testgcs.Options{})
	env := gettertest.NewEnv(t)
	env.Environ, env.Transport = srv.Vars(), gettercheck.Marking(t)
	if gettercheck.Inspects(t, gcs.New(gcs.Options{}), request{Address: "gs://b/m.tgz", Env: &env}, want) != packed || len(other.Requests()) > 0 {
		t.Error("other bytes were shown, or the process's server was asked")
	}
	gettercheck.AllMarked(t, srv.Server)
}
