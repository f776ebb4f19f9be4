package s3

import (
	"crypto/sha256"
	"fmt"
	"net/http"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/johannesboyne/gofakes3"
	"github.com/johannesboyne/gofakes3/backend/s3mem"

	"github.com/modfetch/modfetch/getter"
	"github.com/modfetch/modfetch/getter/gettertest"
	"github.com/modfetch/modfetch/internal/testing/gettercheck"
	"github.com/modfetch/modfetch/internal/testing/testserver"
)

// A fakeS3 is gofakes3 with one bucket, "modules". Requests for AWS's own host
// names reach it too, and the environment holds an access key.
type fakeS3 struct {
	*testserver.Server
	backend *s3mem.Backend
	// bucket is the address of the bucket.
	bucket string
}

// newFakeS3 passes each request to intercept, if any, which may answer it.
func newFakeS3(t *testing.T, opts testserver.Options, intercept func(http.ResponseWriter, *http.Request) bool) *fakeS3 {
	f := &fakeS3{backend: s3mem.New()}
	if err := f.backend.CreateBucket("modules"); err != nil {
		t.Fatal(err)
	}
	handler := gofakes3.New(f.backend).Server()
	f.Server = testserver.NewServer(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if intercept == nil || !intercept(w, r) {
			handler.ServeHTTP(w, r)
		}
	}), opts)
	f.bucket = "s3::" + f.URL + "/modules"
	t.Setenv("AWS_EC2_METADATA_DISABLED", "true")
	t.Setenv("AWS_ENDPOINT_URL_S3", f.URL)
	t.Setenv("AWS_ACCESS_KEY_ID", "ENVIRONMENT")
	t.Setenv("AWS_SECRET_ACCESS_KEY", "not-a-real-secret")
	return f
}

func (f *fakeS3) put(t testing.TB, pairs ...string) {
	for key, file := range gettercheck.Plain(pairs...) {
		if _, err := f.backend.PutObject("modules", key, map[string]string{}, strings.NewReader(file.Content), int64(len(file.Content)), nil); err != nil {
			t.Error(err)
		}
	}
}

// signedWith returns the last request's "KEY/DATE/REGION/...", or "".
func (f *fakeS3) signedWith() string {
	requests := f.Requests()
	_, scope, _ := strings.Cut(requests[len(requests)-1].Header.Get("Authorization"), "Credential=")
	return scope
}

func s3Refusal(w http.ResponseWriter, status int, code string) bool {
	w.WriteHeader(status)
	_, _ = fmt.Fprintf(w, "<Error><Code>%s</Code><Message>no</Message></Error>", code)
	return true
}

func TestPrefixConforms(t *testing.T) {
	f := newFakeS3(t, testserver.Options{}, nil)
	published := map[string]gettertest.Files{}
	gettertest.Run(t, gettertest.Suite{
		New:     func() getter.Getter { return New() },
		Address: func(name string) string { return f.bucket + "/" + name },
		Publish: func(t testing.TB, name string, files gettertest.Files) {
			for old := range published[name] {
				if _, err := f.backend.DeleteObject("modules", name+"/"+old); err != nil {
					t.Fatal(err)
				}
			}
			published[name] = files
			for path, file := range files {
				f.put(t, name+"/"+path, file.Content)
			}
		},
	})
}

func TestVersionedArchiveConforms(t *testing.T) {
	f := newFakeS3(t, testserver.Options{}, nil)
	if err := f.backend.SetVersioningConfiguration("modules", gofakes3.VersioningConfiguration{Status: gofakes3.VersioningEnabled}); err != nil {
		t.Fatal(err)
	}
	gettertest.Run(t, gettertest.Suite{
		New:     func() getter.Getter { return New() },
		Address: func(name string) string { return f.bucket + "/" + name + ".tgz" },
		Publish: func(t testing.TB, name string, files gettertest.Files) {
			f.put(t, name+".tgz", gettercheck.Tgz(t, files))
		},
		Links: true, Executables: true, OldVersions: true,
	})

	f.put(t, "a.txt", "old")
	_, version := parseObjectPin(gettercheck.Gives(t, New(), request{Address: f.bucket + "/a.txt"}, gettercheck.Plain("a.txt", "old")))
	f.put(t, "a.txt", "new")
	gettercheck.Gives(t, New(), request{Address: f.bucket + "/a.txt?version=" + strings.ReplaceAll(version, "+", "%2B")}, gettercheck.Plain("a.txt", "old"))
}

func TestSpellings(t *testing.T) {
	f := newFakeS3(t, testserver.Options{}, nil)
	f.put(t, "vpc/main.tf", "vpc")
	t.Setenv("AWS_REGION", "ap-south-1")
	for address, region := range map[string]string{
		"s3.amazonaws.com/modules/vpc":                           "ap-south-1",
		"modules.s3.amazonaws.com/vpc":                           "ap-south-1",
		"s3://modules/vpc?region=eu-north-1":                     "eu-north-1",
		"s3-eu-west-1.amazonaws.com/modules/vpc":                 "eu-west-1",
		"s3.eu-west-1.amazonaws.com/modules/vpc/":                "eu-west-1",
		"modules.s3-eu-west-2.amazonaws.com/vpc":                 "eu-west-2",
		"s3::https://modules.s3.eu-west-3.amazonaws.com/vpc":     "eu-west-3",
		"s3::https://modules.s3.cn-north-1.amazonaws.com.cn/vpc": "cn-north-1",
		f.bucket + "/vpc":                                        "us-east-1",
		f.bucket + "/vpc?region=garage":                          "garage",
	} {
		gettercheck.Gives(t, New(), request{Address: address}, gettercheck.Plain("main.tf", "vpc"))
		if scope := f.signedWith(); !strings.Contains(scope, "/"+region+"/s3/") {
			t.Errorf("%s: signed for %s, want %s", address, scope, region)
		}
	}
}

func TestFollowsTheBucketsRegion(t *testing.T) {
	f := newFakeS3(t, testserver.Options{}, func(w http.ResponseWriter, r *http.Request) bool {
		w.Header().Set("X-Amz-Bucket-Region", "eu-west-1")
		return !strings.Contains(r.Header.Get("Authorization"), "/eu-west-1/") && s3Refusal(w, http.StatusMovedPermanently, "PermanentRedirect")
	})
	f.put(t, "vpc/main.tf", "vpc")
	gettercheck.Gives(t, New(), request{Address: "s3://modules/vpc"}, gettercheck.Plain("main.tf", "vpc"))
}

func TestPrefixes(t *testing.T) {
	f := newFakeS3(t, testserver.Options{}, func(_ http.ResponseWriter, r *http.Request) bool {
		if r.URL.Query().Has("list-type") {
			r.URL.RawQuery += "&max-keys=2"
		}
		return false
	})
	f.put(t, "vpc/", "", "vpc/a.tf", "a", "vpc/empty/", "", "vpc/sub", "", "vpc/sub/b.tf", "b", "vpc/z.tf", "z", "vpc-old/a.tf", "old", "vpc.tf", "x",
		"both", "object", "both/a.tf", "a", "up/../x", "x", "clash/a", "1", "clash/a/b", "2")
	gettercheck.Gives(t, New(), request{Address: f.bucket + "/vpc"}, gettercheck.Plain("a.tf", "a", "sub/b.tf", "b", "z.tf", "z"))
	f.Reset()
	gettercheck.Gives(t, New(), request{Address: f.bucket + "/vpc//s*"}, gettercheck.Plain("b.tf", "b"))
	for _, r := range f.Requests() {
		if strings.HasPrefix(r.URI, "/modules/vpc/") && !strings.HasPrefix(r.URI, "/modules/vpc/sub/") {
			t.Errorf("%s is outside the subdirectory", r.URI)
		}
	}
	f.put(t, "glob/README", "r", "glob/top/sub/a.tf", "a")
	gettercheck.Refuses(t, New(), request{Address: f.bucket + "/glob//*/sub"}, getter.ErrNotFound, "matches 2 entries")
	gettercheck.Gives(t, New(), request{Address: f.bucket + "/both"}, gettercheck.Plain("both", "object"))
	gettercheck.Gives(t, New(), request{Address: f.bucket + "/both/"}, gettercheck.Plain("a.tf", "a"))
	gettercheck.Gives(t, New(), request{Address: f.bucket + "/both", Mode: getter.ModeDir}, gettercheck.Plain("a.tf", "a"))
	gettercheck.Refuses(t, New(), request{Address: f.bucket + "/vp"}, getter.ErrNotFound, `no object or prefix "vp"`)
	gettercheck.Refuses(t, New(), request{Address: f.bucket + "/vpc", Mode: getter.ModeFile}, getter.ErrNotFound, "no such object")
	gettercheck.Refuses(t, New(), request{Address: f.bucket + "/vpc.tf", Mode: getter.ModeDir}, getter.ErrInvalid, "single file")
	gettercheck.Refuses(t, New(), request{Address: f.bucket + "/vpc/?version=1"}, getter.ErrInvalid, "one object")
	gettercheck.Refuses(t, New(), request{Address: f.bucket + "/up"}, getter.ErrIntegrity, "up/../x")
	gettercheck.Refuses(t, New(), request{Address: f.bucket + "/clash"}, getter.ErrIntegrity, "same path")
	gettercheck.Refuses(t, New(), request{Address: f.bucket + "-absent/vpc"}, getter.ErrNotFound, "no bucket named modules-absent")
}

func TestPrefixThatChangesIsNotMixed(t *testing.T) {
	var f *fakeS3
	var once sync.Once
	f = newFakeS3(t, testserver.Options{}, func(_ http.ResponseWriter, r *http.Request) bool {
		if strings.HasSuffix(r.URL.Path, "/b.tf") {
			once.Do(func() { f.put(t, "vpc/a.tf", "2", "vpc/b.tf", "2") })
		}
		return false
	})
	f.put(t, "vpc/a.tf", "1", "vpc/b.tf", "1")
	gettercheck.Refuses(t, New(), request{Address: f.bucket + "/vpc"}, gettercheck.ErrTransient, "changed while")
	gettercheck.Gives(t, New(), request{Address: f.bucket + "/vpc"}, gettercheck.Plain("a.tf", "2", "b.tf", "2"))
}

func TestObjects(t *testing.T) {
	f := newFakeS3(t, testserver.Options{}, func(w http.ResponseWriter, r *http.Request) bool {
		return r.URL.Query().Has("list-type") && s3Refusal(w, http.StatusForbidden, "AccessDenied")
	})
	packed := gettercheck.Tgz(t, gettercheck.Plain("main.tf", "packed"))
	sum := fmt.Sprintf("%x", sha256.Sum256([]byte(packed)))
	f.put(t, "m.tgz", packed, "blob", packed, "a b+c.txt", "text", "SUMS", sum+"  m.tgz\n")

	pin := gettercheck.Gives(t, New(), request{Address: f.bucket + "/m.tgz"}, gettercheck.Plain("main.tf", "packed"))
	if r := f.Requests(); len(r) != 2 || r[0].Method != http.MethodHead {
		t.Errorf("resolving and fetching took %v, want a HEAD and a GET", r)
	}
	gettercheck.Gives(t, New(), request{Address: f.bucket + "/blob?archive=tar.gz&checksum=sha256:" + sum}, gettercheck.Plain("main.tf", "packed"))
	gettercheck.Gives(t, New(), request{Address: f.bucket + "/m.tgz?checksum=file:" + f.bucket + "/SUMS"}, gettercheck.Plain("main.tf", "packed"))
	gettercheck.Gives(t, New(), request{Address: f.bucket + "/m.tgz?archive=false"}, gettercheck.Plain("m.tgz", packed))
	gettercheck.Gives(t, New(), request{Address: f.bucket + "/a%20b+c.txt?filename=d.txt"}, gettercheck.Plain("d.txt", "text"))
	gettercheck.Refuses(t, New(), request{Address: f.bucket + "/a b+c.txt?checksum=" + sum}, getter.ErrIntegrity, sum)
	gettercheck.Refuses(t, New(), request{Address: f.bucket + "/vpc"}, getter.ErrAuth, "s3:ListBucket")

	f.put(t, "m.tgz", gettercheck.Tgz(t, gettercheck.Plain("main.tf", "replaced")))
	if now := gettercheck.Gives(t, New(), request{Address: f.bucket + "/m.tgz", Pin: pin}, gettercheck.Plain("main.tf", "replaced")); now == pin {
		t.Errorf("the object was replaced, but its pin is still %s", pin)
	}
}

func TestCredentials(t *testing.T) {
	f := newFakeS3(t, testserver.Options{}, nil)
	f.put(t, "a.txt", "a")
	home := testserver.Files{"credentials": "[ci]\naws_access_key_id = PROFILE\naws_secret_access_key = not-a-real-secret\n"}.Write(t, t.TempDir())
	t.Setenv("AWS_SHARED_CREDENTIALS_FILE", filepath.Join(home, "credentials"))
	g := New() // It keeps clients, and must not mix them up.
	for query, key := range map[string]string{
		"": "ENVIRONMENT", "?aws_profile=ci": "PROFILE",
		"?aws_access_key_id=OTHER&aws_access_key_secret=plum+kettle&aws_access_token=to+ken":   "OTHER",
		"?aws_access_key_id=ADDRESS&aws_access_key_secret=plum+kettle&aws_access_token=to+ken": "ADDRESS",
	} {
		gettercheck.Gives(t, g, request{Address: f.bucket + "/a.txt" + query}, gettercheck.Plain("a.txt", "a"))
		last := f.Requests()[len(f.Requests())-1]
		if !strings.HasPrefix(f.signedWith(), key+"/") || strings.Contains(last.URI, "aws_") ||
			key == "ADDRESS" && last.Header.Get("X-Amz-Security-Token") != "to+ken" {
			t.Errorf("%q: sent %s with %v", query, last.URI, last.Header)
		}
	}
	gettercheck.Refuses(t, New(), request{Address: f.bucket + "/a.txt?aws_profile=absent"}, getter.ErrInvalid, "absent")
	gettercheck.Refuses(t, New(), request{Address: f.bucket + "/a.txt?aws_access_key_id=ADDRESS"}, getter.ErrInvalid, "aws_access_key_secret")

	t.Setenv("AWS_ACCESS_KEY_ID", "")
	t.Setenv("AWS_SECRET_ACCESS_KEY", "")
	if gettercheck.Gives(t, New(), request{Address: f.bucket + "/a.txt"}, gettercheck.Plain("a.txt", "a")); f.signedWith() != "" {
		t.Errorf("with no credentials, signed with %s", f.signedWith())
	}
	f.Inject(testserver.Fault{Status: http.StatusForbidden})
	gettercheck.Refuses(t, New(), request{Address: f.bucket + "/a.txt"}, getter.ErrAuth, "anonymous")
}

func TestHidesWhatACredentialProcessPrints(t *testing.T) {
	testserver.Require(t, "cat")
	f := newFakeS3(t, testserver.Options{}, nil)
	const secret = "plum-kettle-4417"
	dir := t.TempDir()
	testserver.Files{
		"output": `{"Version": 1, "AccessKeyId": "ID", "SecretAccessKey": "` + secret + `", "Expiration": "tomorrow"}`,
		"config": "[profile ci]\ncredential_process = cat " + filepath.Join(dir, "output") + "\n",
	}.Write(t, dir)
	t.Setenv("AWS_CONFIG_FILE", filepath.Join(dir, "config"))
	if text := gettercheck.Refuses(t, New(), request{Address: f.bucket + "/a.txt?aws_profile=ci"}, getter.ErrAuth, "credential_process"); strings.Contains(text, secret) {
		t.Error(text)
	}
}

func TestFailures(t *testing.T) {
	f := newFakeS3(t, testserver.Options{}, func(w http.ResponseWriter, r *http.Request) bool {
		code, ok := strings.CutPrefix(r.URL.Path, "/modules/refuse/")
		return ok && s3Refusal(w, http.StatusForbidden, code)
	})
	for code, saying := range map[string]string{
		"ExpiredToken": "aws sso login", "SignatureDoesNotMatch": "access key", "RequestTimeTooSkewed": "clock", "AccessDenied": "s3:GetObject",
	} {
		gettercheck.Refuses(t, New(), request{Address: f.bucket + "/refuse/" + code}, getter.ErrAuth, saying)
	}

	f.put(t, "big.txt", strings.Repeat("x", 64<<10), "vpc/a.tf", "a")
	f.Reset()
	f.Inject(testserver.Fault{Status: http.StatusServiceUnavailable})
	if gettercheck.Refuses(t, New(), request{Address: f.bucket + "/big.txt"}, gettercheck.ErrTransient, "503"); len(f.Requests()) != 1 {
		t.Errorf("%d requests, although the pipeline does the retrying", len(f.Requests()))
	}
	f.Reset()
	f.Inject(testserver.Fault{Match: "vpc/a.tf", Status: http.StatusServiceUnavailable, Times: 4})
	gettercheck.Refuses(t, New(), request{Address: f.bucket + "/vpc"}, gettercheck.ErrTransient, "503")
	gettercheck.Gives(t, New(), request{Address: f.bucket + "/vpc"}, gettercheck.Plain("a.tf", "a"))
	f.Reset()
	f.Inject(testserver.Fault{Match: "GET", Reset: true, After: 1000})
	gettercheck.Refuses(t, New(), request{Address: f.bucket + "/big.txt"}, gettercheck.ErrTransient, "broke")
	f.Close()
	gettercheck.Refuses(t, New(), request{Address: f.bucket + "/big.txt"}, gettercheck.ErrTransient, "check the host and port")
}

func TestWithPrivateAuthority(t *testing.T) {
	ca := testserver.NewCA(t)
	f := newFakeS3(t, testserver.Options{CA: ca}, nil)
	want := gettercheck.Plain("big.txt", strings.Repeat("x", 64<<10))
	f.put(t, "big.txt", want["big.txt"].Content)
	env := gettertest.NewEnv(t)
	r := request{Address: f.bucket + "/big.txt", Env: &env}
	gettercheck.Refuses(t, New(), r, nil, "certificate")
	env.Insecure = true
	gettercheck.Gives(t, New(), r, want)

	env.Insecure = false
	t.Setenv("AWS_CA_BUNDLE", ca.File)
	gettercheck.Gives(t, New(), r, want)
	env.StallTimeout = 500 * time.Millisecond
	f.Inject(testserver.Fault{Match: "GET", Stall: true, After: 1000})
	gettercheck.Refuses(t, New(), r, gettercheck.ErrTransient, "")
}
