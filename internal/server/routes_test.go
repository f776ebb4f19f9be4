package server

import (
	"encoding/base64"
	"encoding/json"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/modfetch/modfetch/getter"
	"github.com/modfetch/modfetch/internal/mirrorformat"
	"github.com/modfetch/modfetch/internal/testing/testserver"
	"github.com/modfetch/modfetch/lock"
	"github.com/modfetch/modfetch/mirror"
)

const (
	nullDir = "providers/registry.example.com/acme/null/"
	nullZip = "terraform-provider-null_1.0.0_linux_amd64.zip"
)

var nullProvider = files{
	nullDir + "index.json": `{"versions":{"1.0.0":{}}}`,
	nullDir + "1.0.0.json": `{"archives":{"linux_amd64":{"url":"` + nullZip + `","hashes":["h1:x"]},"odd_one":{"url":"../other/a.zip"}}}`,
	nullDir + nullZip:      "0123456789",
}

func TestFilesOfADirectoryTakeRangesAndConditions(t *testing.T) {
	s := newSite(t).start(Options{})
	nullProvider.Write(t, s.dir)
	zip := "/" + nullDir + nullZip
	if got := s.want(206, zip, "", "Range", "bytes=3-5"); got.body != "345" {
		t.Errorf("the range is %q", got.body)
	}
	head := s.ask(http.MethodHead, zip)
	if head.header.Get("Content-Length") != "10" || head.header.Get("Content-Type") != "application/zip" {
		t.Errorf("HEAD gives %v", head)
	}
	s.want(304, zip, "", "If-None-Match", head.header.Get("ETag"))
	files{nullDir + nullZip: "repaired"}.Write(t, s.dir)
	s.want(200, zip, "repaired", "If-None-Match", head.header.Get("ETag"))

	s.want(404, "/providers/registry.example.com/acme/other/index.json", "the provider registry.example.com/acme/other; to add it, run `modfetch mirror seed MIRROR --providers`")
	s.want(404, "/"+nullDir+"2.0.0.json", "version 2.0.0 of the provider")
	s.want(404, "/"+nullDir+"terraform-provider-null_1.0.0_darwin_arm64.zip", "--platform")
}

func TestPagesOfTheIndexAreServed(t *testing.T) {
	s := newSite(t)
	// One such entry nearly fills a file, so the second moves the module to a page.
	for _, name := range []string{"a", "b"} {
		s.seed(lock.Entry{Source: "./" + name, Pin: getter.Pin(strings.Repeat("0", mirrorformat.MaxIndexSize*2/3))}, files{"a": ""})
	}
	s.start(Options{})
	if strings.Contains(s.want(200, "/"+mirrorformat.IndexName, `"pages"`).body, labelSource) {
		t.Fatal("the module is still in the head")
	}
	s.want(200, labelPath+"/versions", "1.0.0")
	served, err := mirror.Open(s.base, mirror.Options{})
	s.must(err)
	defer served.Close()
	if entries, err := served.Index(t.Context()); err != nil || len(entries) != 3 {
		t.Errorf("modfetch reads %d entries: %v", len(entries), err)
	}
}

func TestNoRequestLeavesTheMirrorOrChangesIt(t *testing.T) {
	s := newSite(t)
	const private = "not for clients"
	outside := files{"file": private, "acme/null/index.json": private}.Write(t, t.TempDir())
	toOutside := "../" + filepath.Base(outside)
	files{
		"notes.txt": private, "snapshots/.unfinished.tmp": private, "snapshots/dir/file": private,
		"snapshots/absolute": testserver.Link(filepath.Join(outside, "file")),
		"snapshots/relative": testserver.Link("../" + toOutside + "/file"),
		"providers/linked":   testserver.Link("../" + toOutside),
	}.Write(t, s.dir)
	if content, _ := os.ReadFile(filepath.Join(s.dir, "snapshots", "relative")); string(content) != private {
		t.Fatal("the test's own link leads nowhere")
	}
	before := testserver.ReadFiles(t, s.dir)
	s.start(Options{})

	for _, target := range []string{
		"/notes.txt", "/snapshots/", "/snapshots/dir", "/snapshots/dir/file", "/snapshots/.unfinished.tmp",
		"/snapshots/absolute", "/snapshots/relative", "/providers/linked/acme/null/index.json",
		"/" + toOutside + "/file", "/snapshots/../notes.txt", "/snapshots/%2e%2e/notes.txt", "/snapshots/..%2fnotes.txt",
		"/snapshots/..%5cnotes.txt", "/snapshots/%252e%252e%252fnotes.txt", "/snapshots/dir%2Ffile", "/snapshots//dir", "/snapshots/a%00",
		"/providers/%2e%2e/%2e%2e/" + filepath.Base(outside) + "/file", "/git/commits/..%2f..%2fnotes.txt", "/git/../notes.txt",
		"/packages/..%2fnotes.txt", "/snapshots/" + strings.Repeat("n", 5000), "/./", "/snapshots/%ff",
	} {
		got := s.ask(http.MethodGet, target)
		if got.status < 400 || strings.Contains(got.body, private) || strings.Contains(got.body, s.dir) {
			t.Errorf("GET %.100s: %d %.200q", target, got.status, got.body)
		}
	}
	for _, method := range []string{http.MethodPut, http.MethodPost, http.MethodDelete, http.MethodPatch} {
		if got := s.ask(method, "/"+mirrorformat.IndexName); got.status != http.StatusMethodNotAllowed {
			t.Errorf("%s: %v", method, got)
		}
	}
	if got := s.ask(http.MethodPost, "/git/example.com/infra.git/git-receive-pack"); got.status != http.StatusForbidden {
		t.Errorf("a push: %v", got)
	}
	s.want(http.StatusRequestHeaderFieldsTooLarge, "/", "", "Filler", strings.Repeat("x", 2*maxHeaderSize))
	if diff := before.Diff(testserver.ReadFiles(t, s.dir)); diff != "" {
		t.Error(diff)
	}
}

func TestTokenGuardsAllButTheHealthCheck(t *testing.T) {
	s := newSite(t).start(Options{Token: testToken})
	nullProvider.Write(t, s.dir)
	bearer := []string{"Authorization", "Bearer " + testToken}
	basic := []string{"Authorization", "Basic " + base64.StdEncoding.EncodeToString([]byte("anyone:"+testToken))}
	signed := s.locate(labelPath+"/1.0.0/download", bearer...)
	path, query, _ := strings.Cut(signed, "?")

	for _, target := range []string{"/", "/metrics", "/" + mirrorformat.IndexName, labelPath + "/versions", path, "/" + nullDir + nullZip} {
		s.want(401, target, "token")
		s.want(401, target, "token", "Authorization", "Bearer "+testToken[1:])
		if got := s.want(200, target, "", bearer...); strings.Contains(got.body, testToken) {
			t.Errorf("%s shows the token", target)
		}
		s.want(200, target, "", basic...)
	}
	s.want(401, "/git/example.com/infra.git/info/refs?service=git-upload-pack", "token")
	s.want(401, "/snapshots/"+testToken, "token")
	s.want(200, "/healthz", "ok")

	// A signature holds for its own path and time, on any server with the token.
	s.start(Options{Token: testToken})
	s.want(200, signed, "")
	s.want(401, "/"+mirrorformat.IndexName+"?"+query, "")
	s.want(401, strings.Replace(signed, "expires=", "expires=1", 1), "")
	s.want(401, path+s.server.signedQuery(path, time.Now().Add(-2*signatureLife-time.Minute)), "")
	s.want(200, path+s.server.signedQuery(path, time.Now().Add(-signatureLife+time.Minute)), "")

	var list struct {
		Archives map[string]struct{ URL string }
	}
	s.must(json.Unmarshal([]byte(s.want(200, "/"+nullDir+"1.0.0.json", "h1:x", bearer...).body), &list))
	s.want(200, "/"+nullDir+list.Archives["linux_amd64"].URL, "0123456789")
	if other := list.Archives["odd_one"].URL; other != "../other/a.zip" {
		t.Errorf("a path outside the provider became %s", other)
	}
	s.want(200, "/"+nullDir+"1.0.0.json", nullProvider[nullDir+"1.0.0.json"], basic...)

	s.start(Options{Token: "another-" + testToken}).want(401, signed, "")
	s.stop()
	if log := s.log.String(); strings.Contains(log+signed, testToken) || strings.Contains(log, "signature") {
		t.Errorf("the token or a signature is in %s or in the log:\n%s", signed, log)
	}
}

func TestPrefixMayBeStrippedOrNot(t *testing.T) {
	s := newSite(t)
	for _, prefix := range []string{"/tools/mirror", "/modules"} {
		public, err := ParseURL("https://example.com" + prefix + "/")
		s.must(err)
		s.start(Options{URL: public})
		for _, kept := range []string{prefix, ""} {
			s.want(200, kept+"/", "https://example.com"+prefix+"/modules/registry.example.com/")
			location := s.locate(kept + labelPath + "/1.0.0/download")
			if !strings.HasPrefix(location, kept+"/packages/") || s.unpack(location)["main.tf"] != "# 1.0.0" {
				t.Errorf("under %q, the location is %s", kept, location)
			}
		}
	}
}

func TestClientsAddNoSeriesToTheMetrics(t *testing.T) {
	s := newSite(t).start(Options{})
	s.want(200, labelPath+"/versions", "")
	s.want(404, "/modules/walrus/walrus/walrus/walrus/versions", "")
	s.want(404, "/walrus", "")
	s.ask("walrus", "/")
	got := s.want(200, "/metrics", "go_goroutines").body
	for _, series := range []string{`"200",route="registry"} 1`, `"404",route="registry"} 1`, `"404",route="other"} 1`, `"405",route="other"} 1`} {
		if !strings.Contains(got, "modfetch_requests_total{code="+series) {
			t.Errorf("the metrics lack %s", series)
		}
	}
	if strings.Contains(got, "walrus") {
		t.Errorf("a client's text is in the metrics:\n%s", got)
	}
}

func TestFrontPageKeepsNamesText(t *testing.T) {
	s := newSite(t)
	s.seed(lock.Entry{Source: "gs://bucket/<script>alert(1)</script>"}, files{"a": ""})
	s.seed(lock.Entry{Source: `https://<img src=x onerror="alert(1)">`}, files{"a": ""})
	page := s.start(Options{}).want(200, "/", "<td>"+labelSource+"</td><td><div>1.0.0</div>")
	if strings.Contains(page.body, "<script") || strings.Contains(page.body, "<img") || strings.Count(page.body, "alert(1)") != 2 {
		t.Errorf("the names are missing, or are not text:\n%s", page.body)
	}
}
