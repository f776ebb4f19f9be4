package http_test

import (
	"bytes"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/hashicorp/go-hclog"

	"github.com/modfetch/modfetch/getter"
	"github.com/modfetch/modfetch/getter/gettertest"
	httpgetter "github.com/modfetch/modfetch/getter/http"
	"github.com/modfetch/modfetch/internal/fault"
	"github.com/modfetch/modfetch/internal/stage"
	"github.com/modfetch/modfetch/internal/testing/testserver"
	"github.com/modfetch/modfetch/source"
)

// getConcealed resolves and fetches address as a location that a server named.
func getConcealed(t *testing.T, g getter.Getter, env getter.Env, address string) (*getter.Query, *getter.Job) {
	t.Helper()
	src, err := source.Parse(address)
	must(t, err)
	query := &getter.Query{Source: src.Concealed()}
	must(t, g.Resolve(t.Context(), env, []*getter.Query{query}))
	job := &getter.Job{Source: query.Source, Pin: query.Pin, Tree: stage.New(nil, stage.Limits{})}
	must(t, g.Fetch(t.Context(), env, []*getter.Job{job}))
	return query, job
}

func TestConcealedSourcesAreToldApart(t *testing.T) {
	server := testserver.NewServer(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if w.Header().Set("ETag", `"same"`); r.Header.Get("If-None-Match") != "" {
			w.WriteHeader(http.StatusNotModified)
			return
		}
		_, _ = w.Write(tgz(t, one("main.tf", r.URL.RawQuery)))
	}), testserver.Options{})
	g, env := httpgetter.New(httpgetter.Options{}), gettertest.NewEnv(t)
	_, first := getConcealed(t, g, env, server.URL+"/m.tgz?id=1")
	query, second := getConcealed(t, g, env, server.URL+"/m.tgz?id=2")
	if first.Err != nil || second.Err != nil || query.Pin != "" || first.Pin == second.Pin {
		t.Errorf("got %s, %v and then %q, %s, %v", first.Pin, first.Err, query.Pin, second.Pin, second.Err)
	}
}

func TestConcealedSourceIsNeverQuoted(t *testing.T) {
	server := testserver.NewFileServer(t, testserver.Files{"grant.zip": "damaged", "grant/SUMS": "no sums"}, testserver.Options{})
	for _, rest := range []string{
		"/grant.zip", "/grant/absent.zip?grant", "/a?archive=grant", "/a?filename=../grant", "/a.zip?checksum=grant",
		"/grant.zip?checksum=file:" + server.URL + "/grant/SUMS", "/grant.zip?checksum=file:" + server.URL + "/grant/absent",
	} {
		var log bytes.Buffer
		env := gettertest.NewEnv(t)
		env.Logger = hclog.New(&hclog.LoggerOptions{Level: hclog.Trace, Output: &log})
		query, job := getConcealed(t, httpgetter.New(httpgetter.Options{}), env, server.URL+rest)
		err := errors.Join(query.Err, job.Err)
		if text := fmt.Sprint(err, getter.Hints(err), query.Warnings, job.Warnings, &log); job.Err == nil || strings.Contains(text, "grant") {
			t.Errorf("%s: got %s", rest, text)
		}
	}
}

// locate asks a server whose answer has that X-Terraform-Get.
func locate(t *testing.T, location string) *getter.Query {
	t.Helper()
	server := testserver.NewServer(t, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("X-Terraform-Get", location)
	}), testserver.Options{})
	src, err := source.Parse(server.URL + "/")
	must(t, err)
	query := &getter.Query{Source: src}
	must(t, httpgetter.New(httpgetter.Options{}).Resolve(t.Context(), gettertest.NewEnv(t), []*getter.Query{query}))
	return query
}

func TestRefusedLocationIsNeverQuoted(t *testing.T) {
	for _, location := range []string{
		"file:///grant", "grant::grant::grant", "/grant%zz", "git::https://h.test/a?depth=grant", "/grant.zip?checksum=file:/grant", "/grant\x01",
	} {
		err := locate(t, location).Err
		if text := fmt.Sprint(err, getter.Hints(err)); err == nil || strings.Contains(text, "grant") {
			t.Errorf("%q: got %s", location, text)
		}
	}
}

func TestServerCannotAskForTerragruntsToken(t *testing.T) {
	query := locate(t, "tfr://h.test/a/b/c//sub?version=1.0.0")
	if query.Redirect.String() != "h.test/a/b/c//sub?version=1.0.0" || query.Redirect.IsTerragrunt() {
		t.Errorf("got %v, %v", query.Redirect, query.Err)
	}
}

func TestOnlyA404MayBeHidden(t *testing.T) {
	for status, hidden := range map[int]bool{http.StatusNotFound: true, http.StatusGone: false} {
		server := testserver.NewServer(t, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(status) }), testserver.Options{})
		for _, path := range []string{"/m.zip", "/dir/", "/m.zip?checksum=file:" + server.URL + "/SUMS"} {
			_, err := gettertest.Get(t, httpgetter.New(httpgetter.Options{}), gettertest.Request{Address: server.URL + path})
			mentionsAccess := strings.Contains(fmt.Sprint(getter.Hints(err)), "access")
			if !errors.Is(err, getter.ErrNotFound) || errors.Is(err, fault.ErrMaybeHidden) != hidden || mentionsAccess != hidden {
				t.Errorf("%d for %s: got %v %q", status, path, err, getter.Hints(err))
			}
		}
	}
}
