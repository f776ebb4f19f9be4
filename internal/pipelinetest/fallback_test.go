package pipelinetest

import (
	"archive/zip"
	"bytes"
	"compress/gzip"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/modfetch/modfetch"
	"github.com/modfetch/modfetch/getter"
	"github.com/modfetch/modfetch/getter/http"
	"github.com/modfetch/modfetch/internal/testing/testserver"
	"github.com/modfetch/modfetch/lock"
	"github.com/modfetch/modfetch/warning"
)

func withFallbacks(request modfetch.Request, addresses ...string) modfetch.Request {
	request.Fallbacks = &getter.Fallbacks{Sources: addresses}
	return request
}

// webServer starts a server, and gives the fixture the HTTP getter.
func (f *fixture) webServer(options testserver.Options) *testserver.FileServer {
	f.opts.Getters["http"] = http.New(http.Options{})
	return testserver.NewFileServer(f, nil, options)
}

func (f *fixture) zipOf(content files) []byte {
	var packed bytes.Buffer
	w := zip.NewWriter(&packed)
	for name, text := range content {
		file, err := w.Create(name)
		f.must(err)
		_, err = file.Write([]byte(text))
		f.must(err)
	}
	f.must(w.Close())
	return packed.Bytes()
}

func kindsOf(result modfetch.Result) (kinds []warning.Kind) {
	for _, w := range result.TypedWarnings {
		kinds = append(kinds, w.Kind)
	}
	return kinds
}

func TestFallbacksAreTriedInOrderAndOnlyAfterAFailure(t *testing.T) {
	f := newFixture(t)
	f.publish("c/m", "p1", one)
	f.publish("d/m", "p2", two)
	request := withFallbacks(from("mem://a/m"), "mem://b/m", "mem://c/m", "mem://d/m")
	got := f.get(request, one)
	f.called("resolve a 1", "resolve b 1", "resolve c 1", "fetch c 1")
	// Nothing says that this getter's pins mean anything at another address.
	if got.Entry.Source != "mem://a/m" || got.Entry.Pin != "" || got.Source.String() != "mem://a/m" {
		t.Errorf("the entry is %+v", got.Entry)
	}
	if !slices.Equal(kindsOf(got), []warning.Kind{warning.FallbackUsed}) || !strings.Contains(got.Warnings[0], "mem://c/m") {
		t.Errorf("the warnings are %q", got.Warnings)
	}

	// That entry serves once the source is back.
	f.newMachine()
	f.publish("a/m", "p3", one)
	request.Lock = lock.New(got.Entry)
	f.get(request, one)
	f.called("resolve a 1", "fetch a 1")
}

func TestSourcesThatFallBackOnEachOtherBothFail(t *testing.T) {
	f := newFixture(t)
	results, _ := f.run(withFallbacks(from("mem://a/m"), "mem://b/m"), withFallbacks(from("mem://b/m"), "mem://a/m"))
	f.called("resolve a 1", "resolve b 1")
	for _, result := range results {
		if text := fmt.Sprint(result.Err); !errors.Is(result.Err, getter.ErrNotFound) || strings.Count(text, "nothing at") != 2 {
			t.Errorf("got %s", text)
		}
	}
}

func TestAFallbackGivesOnlyTheLockedFiles(t *testing.T) {
	f := newFixture(t)
	f.publish("a/m", "p1", one)
	first := f.get(from("mem://a/m"), one)
	delete(f.heads, "a/m")
	delete(f.dirs, "p1")
	f.publish("b/m", "p2", two)
	f.publish("c/m", "p3", one)

	f.newMachine()
	f.opts.Frozen = true
	f.fails(withFallbacks(lockedTo("mem://a/m", first), "mem://b/m"), getter.ErrIntegrity, "the fallback mem://b/m failed too: the origin does not supply the locked files")
	if got := f.get(withFallbacks(lockedTo("mem://a/m", first), "mem://b/m", "mem://c/m"), one); got.Entry != first.Entry {
		t.Errorf("the entry became %+v", got.Entry)
	}
}

func TestAFallbackThatCannotKeepToALockedPinIsNotUsed(t *testing.T) {
	f := newFixture(t)
	f.publish("a/m", "p1", one)
	f.publish("b/m", "p2", two)
	request := withFallbacks(lockedTo("mem://a/m", f.get(from("mem://a/m"), one)), "mem://b/m")
	request.Unpack = &getter.Unpack{Include: []string{"*.tf"}} // The lock has no digest for these.
	f.newMachine()
	f.get(request, one)

	f.newMachine()
	delete(f.heads, "a/m")
	delete(f.dirs, "p1")
	f.fails(request, getter.ErrIntegrity, "the fallback mem://b/m failed too: the lock has only the source's pin")
}

func TestAChecksumHoldsWhereAFallbackRedirects(t *testing.T) {
	f := newFixture(t)
	server := f.webServer(testserver.Options{})
	forged := server.Put("forged.zip", f.zipOf(two))
	server.Inject(testserver.Fault{Match: "/redirect", Status: 200, Header: map[string][]string{"X-Terraform-Get": {forged}}})
	request := withFallbacks(from(server.URL+"/m/"), server.URL+"/redirect", server.URL+"/redirect/")
	request.Mode = getter.ModeDir
	f.get(request, two)

	request.Checksum = fmt.Sprintf("%x", sha256.Sum256(f.zipOf(one)))
	for _, name := range []string{"/m.zip", "/m", "/m/"} {
		for _, mode := range []getter.Mode{getter.ModeAny, getter.ModeDir} {
			request.Source, request.Mode = server.URL+name, mode
			if _, err := f.run(request); err == nil {
				t.Errorf("%s in mode %d got files that no checksum covers", name, mode)
			}
		}
	}
}

func TestAFallbackGivesWhatItsSourceWould(t *testing.T) {
	f := newFixture(t)
	server := f.webServer(testserver.Options{})
	packed := f.zipOf(files{"top/main.tf": "one"})
	sum := fmt.Sprintf("%x", sha256.Sum256(packed))
	forged, genuine := server.Put("forged/m.zip", f.zipOf(files{"top/main.tf": "two"})), server.Put("assets/101", packed)
	for name, test := range map[string]struct {
		request   modfetch.Request
		fallbacks []string
		want      files
	}{
		"checked.zip":  {modfetch.Request{Checksum: sum, Subdir: "top"}, []string{forged, genuine}, one},
		"plain.zip":    {modfetch.Request{Subdir: "*"}, []string{genuine}, one},
		"stripped.zip": {modfetch.Request{Unpack: &getter.Unpack{StripComponents: 1}}, []string{genuine}, one},
		"packed.zip":   {modfetch.Request{Archive: "false"}, []string{genuine}, files{"packed.zip": string(packed)}},
		"binary":       {modfetch.Request{Checksum: sum}, []string{server.Put("other.zip", packed)}, files{"binary": string(packed)}},
	} {
		f.newMachine()
		test.request.Source = server.URL + "/" + name
		got := f.get(withFallbacks(test.request, test.fallbacks...), test.want)
		f.newMachine()
		server.Put(name, packed)
		if want := f.get(test.request, test.want); got.Entry != want.Entry {
			t.Errorf("%s: the fallback's entry is %+v, and the source's %+v", name, got.Entry, want.Entry)
		}
	}
}

func TestAFallbackOfOneFileGivesTheEntryOfItsSource(t *testing.T) {
	f := newFixture(t)
	server := f.webServer(testserver.Options{})
	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	_, err := w.Write([]byte("program"))
	f.must(errors.Join(err, w.Close()))
	local := files{"dir/a": "a", "dir/b": "b"}.Write(f, f.TempDir())
	for name, content := range map[string][]byte{"tool": []byte("program"), "tool.gz": packed.Bytes()} {
		request := modfetch.Request{Source: server.URL + "/" + name, Dest: "bin", Mode: getter.ModeFile}
		request = withFallbacks(request, filepath.Join(local, "dir"), server.Put("assets/101", content))
		install := func() lock.Entry {
			f.newMachine()
			results, err := f.run(request)
			f.must(err)
			if got, _ := os.ReadFile(results[0].Dest); string(got) != "program" {
				t.Fatalf("%s: got %q", name, got)
			}
			return results[0].Entry
		}
		request.Lock = lock.New(install())
		install()
		server.Put(name, content)
		locked := request.Lock.Entries()[0]
		request.Lock = nil
		if entry := install(); entry != locked {
			t.Errorf("%s: the fallback's entry is %+v, and the source's %+v", name, locked, entry)
		}
	}
}

func TestAFallbackWaitsForNoOtherRemote(t *testing.T) {
	f := newFixture(t)
	f.publish("slow/m", "p1", one)
	f.publish("b/m", "p2", two)
	fellBack := make(chan struct{})
	f.before = func(_ context.Context, call string) error {
		switch call {
		case "fetch b 1":
			close(fellBack)
		case "fetch slow 1":
			<-fellBack
		}
		return nil
	}
	_, err := f.run(from("mem://slow/m"), withFallbacks(from("mem://a/m"), "mem://b/m"))
	f.must(err)
}

func TestFallbacksShareNoCredential(t *testing.T) {
	f := newFixture(t)
	origin, refusing, open := f.webServer(testserver.Options{}), f.webServer(testserver.Options{User: "other", Password: "word"}), f.webServer(testserver.Options{})
	request := withFallbacks(from(testserver.WithAuth(origin.URL, "me", "s3cret-one")+"/m.zip?access_token=s3cret-two"),
		testserver.WithAuth(refusing.URL, "me", "s3cret-three")+"/m.zip?sig=s3cret-four", open.URL+"/m.zip")
	results, err := f.run(request)
	if text := fmt.Sprint(err, getter.Hints(err), results[0].Warnings); !errors.Is(err, getter.ErrAuth) || strings.Contains(text, "s3cret") {
		t.Errorf("got %s", text)
	}
	open.Put("m.zip", f.zipOf(one))
	if got := f.get(request, one); strings.Contains(fmt.Sprint(got), "s3cret") {
		t.Errorf("got %v", got)
	}
	for server, want := range map[*testserver.FileServer]string{
		origin: "/m.zip?access_token=s3cret-two Basic bWU6czNjcmV0LW9uZQ==", refusing: "/m.zip?sig=s3cret-four Basic bWU6czNjcmV0LXRocmVl", open: "/m.zip ",
	} {
		for _, sent := range server.Requests() {
			if got := sent.URI + " " + sent.Header.Get("Authorization"); got != want {
				t.Errorf("a server got %q, want %q", got, want)
			}
		}
	}
}

func TestBadFallbacksAreRefusedBeforeAnyRequest(t *testing.T) {
	f := newFixture(t)
	server := f.webServer(testserver.Options{})
	address, sum := server.URL+"/m.zip", "?checksum=md5:"+strings.Repeat("0", 32)
	f.fails(withFallbacks(from(address), address, ""), getter.ErrInvalid, "fallback 2: the address is empty")
	f.fails(withFallbacks(from(address), "other://a/m"), getter.ErrInvalid, "fallback 1: there is no getter")
	f.fails(withFallbacks(from(address+sum), address+strings.ReplaceAll(sum, "0", "1")), getter.ErrInvalid, "another checksum")
	f.fails(withFallbacks(from(address+sum), "git::"+server.URL+"/m.git"), getter.ErrInvalid, "cannot be checked")
	f.fails(withFallbacks(from(address+"?checksum=file:"+server.URL+"/SUMS"), server.URL+"/n.zip"), getter.ErrInvalid, "another name")
	f.fails(withFallbacks(from("registry::a/b/c"), address), getter.ErrInvalid, "cannot choose a version")
	f.fails(withFallbacks(from(address), slices.Repeat([]string{address}, 17)...), getter.ErrLimit, "limit of 16")
	if sent := server.Requests(); len(sent) > 0 {
		t.Errorf("the server got %v", sent)
	}
}

func TestResolveUsesFallbacks(t *testing.T) {
	f := newFixture(t)
	f.publish("b/m", "p1", one)
	results, err := f.client().Resolve(t.Context(), withFallbacks(from("mem://a/m"), "mem://b/m"))
	f.must(err)
	if entry := results[0].Entry; entry.Source != "mem://a/m" || entry.Digest == "" {
		t.Errorf("the entry is %+v", entry)
	}
}
