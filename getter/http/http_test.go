package http_test

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"crypto/md5"
	"crypto/sha256"
	"crypto/sha512"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/modfetch/modfetch/getter"
	"github.com/modfetch/modfetch/getter/gettertest"
	httpgetter "github.com/modfetch/modfetch/getter/http"
	"github.com/modfetch/modfetch/internal/testing/testserver"
	"github.com/modfetch/modfetch/source"
)

func TestMain(m *testing.M) {
	if address := os.Getenv(victimAddress); address != "" {
		os.Exit(fetchAsVictim(address))
	}
	os.Exit(testserver.Main(m))
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func gzipOf(t testing.TB, data []byte) []byte {
	var out bytes.Buffer
	w := gzip.NewWriter(&out)
	_, err := w.Write(data)
	must(t, errors.Join(err, w.Close()))
	return out.Bytes()
}

func tgz(t testing.TB, files gettertest.Files) []byte {
	var out bytes.Buffer
	w := tar.NewWriter(&out)
	for _, name := range slices.Sorted(maps.Keys(files)) {
		file := files[name]
		header := &tar.Header{Name: name, Mode: 0o644, Size: int64(len(file.Content)), Linkname: file.Link}
		if file.Link != "" {
			header.Typeflag = tar.TypeSymlink
		} else if file.Executable {
			header.Mode = 0o755
		}
		must(t, w.WriteHeader(header))
		_, err := w.Write([]byte(file.Content))
		must(t, err)
	}
	must(t, w.Close())
	return gzipOf(t, out.Bytes())
}

func one(name, content string) gettertest.Files { return gettertest.Files{name: {Content: content}} }

// A site is a server, and one machine that fetches from it.
type site struct {
	*testserver.Server
	t      *testing.T
	routes sync.Map
	getter *httpgetter.Getter
	env    getter.Env
	mode   getter.Mode
}

func newSite(t *testing.T) *site {
	s := &site{t: t, getter: httpgetter.New(httpgetter.Options{}), env: gettertest.NewEnv(t)}
	s.Server = testserver.NewServer(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		route, _ := s.routes.Load(r.URL.Path)
		if handler, ok := route.(http.HandlerFunc); ok {
			handler(w, r)
		} else {
			http.NotFound(w, r)
		}
	}), testserver.Options{})
	return s
}

func (s *site) route(path string, handler http.HandlerFunc) string {
	s.routes.Store(path, handler)
	return s.URL + path
}

// put serves data with ranges and an ETag, and with pairs of header and value.
func (s *site) put(path string, data []byte, headers ...string) string {
	return s.route(path, func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("ETag", fmt.Sprintf(`"%x"`, md5.Sum(data)))
		for pair := range slices.Chunk(headers, 2) {
			w.Header().Set(pair[0], pair[1])
		}
		modified, _ := http.ParseTime(w.Header().Get("Last-Modified"))
		http.ServeContent(w, r, "", modified, bytes.NewReader(data))
	})
}

func (s *site) get(address string) (gettertest.Result, error) {
	return gettertest.Get(s.t, s.getter, gettertest.Request{Address: address, Env: &s.env, Mode: s.mode})
}

func (s *site) gives(address string, want gettertest.Files) gettertest.Result {
	s.t.Helper()
	got, err := s.get(address)
	if err != nil || !maps.Equal(got.Files, want) {
		s.t.Fatalf("%s: got %.40v, %v; want %.40v", address, got.Files, err, want)
	}
	return got
}

func (s *site) refuses(address string, kind error, saying string) {
	s.t.Helper()
	_, err := s.get(address)
	if text := fmt.Sprint(err, getter.Hints(err)); !errors.Is(err, kind) || !strings.Contains(text, saying) {
		s.t.Fatalf("%s: got %s, want %q saying %q", address, text, kind, saying)
	}
}

func (s *site) resolve(address string) *getter.Query {
	s.t.Helper()
	src, err := source.Parse(address)
	must(s.t, err)
	query := &getter.Query{Source: src, Mode: s.mode}
	must(s.t, errors.Join(s.getter.Resolve(s.t.Context(), s.env, []*getter.Query{query}), query.Err))
	return query
}

// answered checks the statuses of the requests since the last call.
func (s *site) answered(want ...int) {
	s.t.Helper()
	var got []int
	for _, request := range s.Requests() {
		got = append(got, request.Status)
	}
	if s.Reset(); !slices.Equal(got, want) {
		s.t.Fatalf("the server answered %v, want %v", got, want)
	}
}

func TestConformance(t *testing.T) {
	s := newSite(t)
	s.SetAuth("robin", "plum-kettle-4417")
	base := testserver.WithAuth(s.URL, "robin", "plum-kettle-4417")
	for name, suffix := range map[string]string{"archive": ".tar.gz", "X-Terraform-Get": "/"} {
		t.Run(name, func(t *testing.T) {
			gettertest.Run(t, gettertest.Suite{
				New:     func() getter.Getter { return httpgetter.New(httpgetter.Options{}) },
				Address: func(name string) string { return base + "/" + name + suffix },
				Publish: func(t testing.TB, name string, files gettertest.Files) {
					s.put("/"+name+".tar.gz", tgz(t, files))
					s.put("/"+name+"/", nil, "X-Terraform-Get", "../"+name+".tar.gz")
				},
				Links: true, Executables: true,
			})
		})
	}
}

func TestParameters(t *testing.T) {
	s, module := newSite(t), one("main.tf", "main")
	packed := tgz(t, module)
	s.gives(s.put("/a b.tf", []byte("text")), one("a b.tf", "text"))
	s.gives(s.URL+"/a%20b.tf?filename=sub/c.tf", one("sub/c.tf", "text"))
	s.gives(s.put("/1", packed)+"?archive=tar.gz", module)
	s.gives(s.put("/m.tgz", packed)+"?archive=false", one("m.tgz", string(packed)))
	s.gives(s.put("/a.tf.gz", gzipOf(t, []byte("text"))), one("a.tf", "text"))
	s.gives(s.URL+"/a.tf.gz?filename=b.gz", one("b.gz", "text"))
	s.Reset()
	s.refuses(s.URL+"/1?filename=../a", getter.ErrInvalid, "filename")
	s.refuses(s.URL+"/1?archive=rar", getter.ErrInvalid, "archive")
	s.refuses(s.URL+"/1?checksum=12", getter.ErrInvalid, "checksum")
	s.refuses(s.URL+"/dir/?checksum="+strings.Repeat("0", 64), getter.ErrInvalid, "directory")
	s.answered()

	if got := s.gives(s.URL+"/m.tgz?checksum=", module).Warnings; len(got) != 1 {
		t.Errorf("an empty checksum: the warnings are %q", got)
	}
	s.Reset()

	const query = "Signature=q%2fZ~w%3D&Name=my%20module+x&flag"
	s.gives(s.put("/a/b", packed)[:len(s.URL)]+"/a%2Fb?archive=tgz&"+query+"&filename=x", module)
	if got := s.Requests()[0].URI; got != "/a%2Fb?"+query+"&filename=x" {
		t.Errorf("the server got %s", got)
	}
}

// go-getter takes filename= for itself only where it names the result, so
// addresses like download.php?filename=vpc.zip&archive=zip work.
func TestWhoseFilenameItIs(t *testing.T) {
	s, module := newSite(t), one("main.tf", "main")
	s.put("/m.tgz", tgz(t, module))
	s.put("/dir/", []byte("text"), "X-Terraform-Get", "/m.tgz")
	s.put("/a", []byte("text"))
	for _, c := range []struct {
		mode          getter.Mode
		address, sent string
		want          gettertest.Files
	}{
		{getter.ModeAny, "/a?filename=b&x=1", "/a?x=1", one("b", "text")},
		{getter.ModeFile, "/a?filename=b&x=1", "/a?filename=b&x=1", one("a", "text")},
		{getter.ModeAny, "/m.tgz?filename=/srv/m.tgz&x=1", "/m.tgz?filename=/srv/m.tgz&x=1", module},
		{getter.ModeAny, "/dir/?filename=b", "/dir/?filename=b&terraform-get=1", module},
		{getter.ModeFile, "/dir/", "/dir/", one("file", "text")},
	} {
		s.Reset()
		s.mode = c.mode
		s.gives(s.URL+c.address, c.want)
		if first := s.Requests()[0]; first.URI != c.sent || first.Status != http.StatusOK {
			t.Errorf("%s: the server got %s and answered %d, want %s", c.address, first.URI, first.Status, c.sent)
		}
	}
}

func TestContentEncoding(t *testing.T) {
	s, module := newSite(t), one("main.tf", "main")
	packed := tgz(t, module)
	sum := fmt.Sprintf("?checksum=%x", sha256.Sum256(packed))
	s.gives(s.put("/labelled.tgz", packed, "Content-Encoding", "gzip")+sum, module)
	s.gives(s.put("/twice.tgz", gzipOf(t, packed), "Content-Encoding", "gzip")+sum, module)
	s.gives(s.URL+"/labelled.tgz?archive=false", one("labelled.tgz", string(packed)))
	text := gzipOf(t, []byte("main"))
	s.gives(s.put("/main.tf", text, "Content-Encoding", "gzip"), module)
	s.refuses(s.put("/cut.tf", text[:len(text)-4], "Content-Encoding", "gzip"), getter.ErrIntegrity, "encoding")
}

func TestChecksums(t *testing.T) {
	s, module := newSite(t), one("main.tf", "main")
	packed := tgz(t, module)
	address, sum := s.put("/v1/m.tgz", packed)+"?checksum=", fmt.Sprintf("%x", sha256.Sum256(packed))
	if pin := s.resolve(address + strings.ToUpper(sum)).Pin; string(pin) != "sha256:"+sum {
		t.Errorf("the pin is %q", pin)
	}
	s.answered()
	local := filepath.Join(testserver.Files{"SUMS": sum + "  m.tgz\n"}.Write(t, t.TempDir()), "SUMS")
	for _, checksum := range []string{
		sum, fmt.Sprintf("md5:%x", md5.Sum(packed)), fmt.Sprintf("%x", sha512.Sum512(packed)),
		"file:" + s.put("/SHA256SUMS", []byte(sum+"  v1/m.tgz\r\n")),
		"file:" + s.put("/MD5SUMS", fmt.Appendf(nil, "MD5 (m.tgz) = %x", md5.Sum(packed))),
		"file:" + url.PathEscape(local),
	} {
		if pin := s.gives(address+checksum, module).Pin; string(pin) != "sha256:"+sum {
			t.Errorf("%s: the pin is %q", checksum, pin)
		}
	}
	s.refuses(address+strings.Repeat("0", 64), getter.ErrIntegrity, sum)
	s.refuses(address+strings.Repeat("0", 32), getter.ErrIntegrity, "md5:")
	s.refuses(address+"file:"+s.URL+"/absent", getter.ErrNotFound, "/absent")
	s.refuses(address+"file:"+s.put("/page", []byte("<html>Sign in")), getter.ErrIntegrity, "web page")
	// The file is unchanged, but what is remembered was checked against another list.
	s.refuses(address+"file:"+s.put("/MD5SUMS", []byte(strings.Repeat("0", 32))), getter.ErrIntegrity, "md5:")
	if pin := s.resolve(address + "file:" + s.URL + "/MD5SUMS").Pin; pin != "" {
		t.Errorf("a file that fails its checksum resolves to %s", pin)
	}
}

func TestSecrets(t *testing.T) {
	const secret = "walnut7731lantern"
	s, other, module := newSite(t), newSite(t), one("main.tf", "main")
	packed := tgz(t, module)
	list := fmt.Appendf(nil, "%x", md5.Sum(packed))
	s.SetAuth("robin", secret)
	address := testserver.WithAuth(s.put("/m.tgz", packed), "robin", secret) + "?Signature=" + secret
	s.gives(address+"&checksum=file:"+s.put("/sums", list), module)
	s.gives(address+"&checksum=file:"+other.put("/sums", list), module)
	if header := other.Requests()[0].Header; header.Get("Authorization") != "" {
		t.Errorf("the list's server got %v", header)
	}
	_, err := s.get(address + "&checksum=file:" + url.QueryEscape(other.URL+"/absent?token="+secret))
	stored := testserver.ReadFiles(t, s.env.Dir)
	if err == nil || len(stored) == 0 || strings.Contains(fmt.Sprint(err, stored), secret) {
		t.Errorf("got %v, and stored %v", err, stored)
	}
}

func TestHeaderOption(t *testing.T) {
	s := newSite(t)
	s.getter = httpgetter.New(httpgetter.Options{Header: func(u *url.URL) http.Header {
		return http.Header{"authorization": {"Bearer for " + u.Host}}
	}})
	s.gives(testserver.WithAuth(s.put("/a", nil), "robin", "unused"), one("a", ""))
	if got := s.Requests()[0].Header.Get("Authorization"); got != "Bearer for "+s.Host {
		t.Errorf("the server got %q", got)
	}
}

func TestRefusals(t *testing.T) {
	s := newSite(t)
	address := s.put("/m.tgz", tgz(t, nil))
	for status, kind := range map[int]error{401: getter.ErrAuth, 403: getter.ErrAuth, 404: getter.ErrNotFound} {
		s.Inject(testserver.Fault{Status: status})
		s.refuses(address, kind, fmt.Sprint(status))
		s.answered(status)
	}
	s.Inject(testserver.Fault{Status: 429, Header: http.Header{"Retry-After": {"3"}}})
	if _, err := s.get(address); transient(t, err).RetryAfter != 3*time.Second {
		t.Errorf("got %#v", err)
	}
	s.Reset()
	huge := s.route("/huge.zip", func(w http.ResponseWriter, _ *http.Request) { w.Header().Set("Content-Length", "9000000000") })
	s.refuses(huge, getter.ErrLimit, "Limits.MaxSize")
}

func transient(t *testing.T, err error) *getter.TransientError {
	t.Helper()
	found, ok := errors.AsType[*getter.TransientError](err)
	if !ok {
		t.Fatalf("got %v, want a TransientError", err)
	}
	return found
}
