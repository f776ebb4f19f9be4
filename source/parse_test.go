package source_test

import (
	"errors"
	"path/filepath"
	"strings"
	"testing"

	"github.com/modfetch/modfetch/internal/fault"
	"github.com/modfetch/modfetch/source"
)

func parse(t testing.TB, address string) source.Source {
	t.Helper()
	s, err := source.Parse(address)
	if err != nil {
		t.Fatalf("Parse(%q): %v", address, err)
	}
	return s
}

const (
	volume = `\\?\Volume{26a21bda-a627-11d7-9931-806e6f6e6963}`
	md5sum = "d41d8cd98f00b204e9800998ecf8427e"
)

// Each row is a getter, a normal form, and other spellings of the same source.
var spellings = [][]string{
	{"git", "git::https://github.com/o/r.git", "github.com/o/r", "github.com/o/r.git", "GitHub.com/o/r/", "git::github.com/o/r",
		"GIT::HTTPS://GITHUB.COM:443/o/r.git/", "github.com/o/r//.", "github.com/o/r?depth=0", "github.com/o/r?depth=-1&ref=",
		" github.com/o/r\r\n", "\ufeffgithub.com/o/r", "github.com/o/r?"},
	{"git", "git::https://github.com/o/r.git//a/b?ref=feature/x&depth=1", "github.com/o/r/a/b?depth=1&ref=feature/x",
		"github.com/o/r/a//b/?ref=feature%2Fx&depth=01", "github.com/o/r///./a/c/../b?ref=feature/x&depth=1&ref=other",
		`github.com/o/r//a\b?ref=feature/x&&depth=1`, "github.com/o/r?depth=1&ref=feature/x//a/b"},
	{"git", "git::https://gitlab.com/g/sub/r.git//m", "gitlab.com/g/sub/r.git//m", "gitlab.com/g/sub/r.git/m"},
	{"git", "git::https://gitlab.com/g/r.git//m", "gitlab.com/g/r//m", "git::gitlab.com/g/r/m", "gitlab.com/g/r.git/m"},
	{"git", "git::https://bitbucket.org/o/r.git//m", "bitbucket.org/o/r/m"},
	{"git", "git::https://example.com/r?ref=v1.0+build", "git::https://example.com/r?ref=v1.0%2bbuild"},
	{"git", "git::https://example.com/r?ref=fix%2312"},
	{"git", "git::https://example.com/r?ref=v1~2^{commit}", "git::https://example.com/r?ref=v1%7E2%5E%7Bcommit%7D"},
	{"git", "git::https://dev.azure.com/o/My%20Project/_git/r", "git::https://dev.azure.com/o/My Project/_git/r"},
	{"git", "git::ssh://git@example.com/o/r.git//m?ref=v1", "git@example.com:o/r.git//m?ref=v1",
		"git::git@example.com:/o/r.git//m?ref=v1", "ssh://git@example.com/o/r.git//m?ref=v1"},
	{"git", "git::ssh://git@example.com/~/r.git", "git@example.com:~/r.git"},
	{"git", "git::ssh://git@example.com:22/r.git"},
	{"git", "git::ssh://git@[::1]/r.git", "git@[::1]:r.git"},
	{"git", "git::deploy@example.com:repos/r.git//m", "deploy@example.com:repos/r.git//m"},
	{"git", "git::ssh://deploy@example.com/srv/r.git", "deploy@example.com:/srv/r.git"},
	{"git", "git::Work:o/r.git"},
	{"git", "git::git://example.com/r.git", "git://example.com/r.git"},
	{"git", "git::file:///srv/r.git//m?ref=v1", "git::/srv/r.git//m?ref=v1", "git::file://localhost/srv/r.git//m?ref=v1"},
	{"git", "git::./a/b/c", "git::a/b/c"},
	{"hg", "hg::https://example.com/r?rev=stable", "hg::https://example.com/r#stable"},
	{"http", "https://example.com/r.git", "http::https://example.com/r.git", "https::https://example.com/r.git#top"},
	{"http", "http://example.com/", "http://example.com", "http://example.com:80"},
	{"http", "https://example.com/dir/"},
	{"http", "https://example.com/a%2Fb.zip//*/m"},
	{"http", "https://example.com/get?z=%2f&flag&a=b+c&archive=zip&checksum=md5:" + md5sum,
		"https://example.com/get?checksum=" + strings.ToUpper(md5sum) + "&z=%2f&archive=zip&flag&a=b+c"},
	{"http", "https://example.com/m.zip?checksum=file:https://example.com/SUMS",
		"https://example.com/m.zip?checksum=file%3Ahttps%3A%2F%2Fexample.com%2FSUMS"},
	{"http", "https://b.s3.amazonaws.com/m.zip"},
	{"s3", "s3::https://s3.eu-west-1.amazonaws.com/b/dir/m.zip", "s3-eu-west-1.amazonaws.com/b/dir/m.zip",
		"s3.eu-west-1.amazonaws.com/b/dir/m.zip", "b.s3-eu-west-1.amazonaws.com/dir/m.zip", "b.s3.eu-west-1.amazonaws.com/dir/m.zip",
		"s3::https://b.s3.eu-west-1.amazonaws.com/dir/%6d.zip", "s3://b.s3-eu-west-1.amazonaws.com/dir/m.zip"},
	{"s3", "s3::https://s3.amazonaws.com/b/x/y", "s3.amazonaws.com/b/x/y", "b.s3.amazonaws.com/x/y", "s3://b/x/y"},
	{"s3", "s3::https://s3.amazonaws.com/my.s3.bucket/k", "my.s3.bucket.s3.amazonaws.com/k"},
	{"s3", "s3::https://s3.cn-north-1.amazonaws.com.cn/b/k", "b.s3.cn-north-1.amazonaws.com.cn/k"},
	{"s3", "s3::https://s3-fips.us-east-2.amazonaws.com/b/k", "b.s3-fips.us-east-2.amazonaws.com/k"},
	{"s3", "s3::https://minio.example.com/b/k?region=r&version=3", "s3://minio.example.com/b/k?version=3&region=r"},
	{"s3", "s3::https://s3.amazonaws.com/b/a%26sig=1"},
	{"s3", "s3::http://127.0.0.1:9000/b/a/%2Fb"},
	{"gcs", "gcs::https://www.googleapis.com/storage/v1/b/dir/m", "www.googleapis.com/storage/v1/b/dir/m", "gs://b/dir/m",
		"gcs::gs://b/dir/m", "gcs::https://storage.googleapis.com/b/dir/m", "storage.googleapis.com/b/dir/m", "b.storage.googleapis.com/dir/m"},
	{"gcs", "gcs::https://www.googleapis.com/storage/v1/b/m.zip//sub#123", "gs://b/m.zip#123//sub", "gs://b/m.zip//sub#123"},
	{"gcs", "gcs::https://www.googleapis.com/storage/v1/b/m?archive=zip#123", "gs://b/m#123?archive=zip"},
	{"gcs", "gcs::http://127.0.0.1:4443/storage/v1/b", "gcs::http://127.0.0.1:4443/storage/v1/b/"},
	{"oci", "oci://example.com/a/b//m", "oci://example.com/a/b//m?tag=latest", "oci::oci://example.com/a/b//m"},
	{"oci", "oci://example.com/a?digest=sha256:abc", "oci://example.com/a?digest=sha256%3Aabc"},
	{"registry", "hashicorp/consul/aws//modules/x", "registry::hashicorp/consul/aws//modules/x", "tfr:///hashicorp/consul/aws//modules/x"},
	{"registry", "app.terraform.io/o/vpc/aws?version=~>%201.0", "tfr://App.Terraform.io/o/vpc/aws?version=~>  1.0",
		"registry::https://app.terraform.io:443/o/vpc/aws?version=%7E%3E%201.0"},
	{"registry", "127.0.0.1:8443/o/vpc/aws"},
	{"registry", "gitlab.com/g/vpc/aws"},
	{"registry", "registry::localhost/o/vpc/aws", "tfr://localhost/o/vpc/aws"},
	{"file", "./a/b", "a/b", "./a/b/", "./a/x/../b", `.\a\b`, "file::a/b", "file://./a/b"},
	{"file", "./a/b/c", "file::a/b/c"},
	{"file", "./vpc@1.2/m", "vpc@1.2/m"},
	{"file", "./100%#1"},
	{"file", ".", "./"},
	{"file", "../..//m", `..\..//m`},
	{"file", "./m.zip//*?archive=zip"},
	{"file", "file:///srv/my%20m", "/srv/my m", "file::/srv/./my m/", "file://localhost/srv/my%20m"},
	{"file", "file:///C:/m/vpc//sub", `C:\m\vpc//sub`, "c:/m/vpc//sub", "C://m/vpc//sub", "file://C:/m/vpc//sub", `file://C:\m\vpc//sub`},
	{"file", "file://server/share/m//sub", `\\server\share\m//sub`, "//server/share/m//sub", "file:////server/share/m//sub"},
	{"file", volume + `\m//sub?archive=zip`, strings.ReplaceAll(volume, `\`, "/") + "/m//sub?archive=zip"},
	{"file", volume + `\`, volume},
	{"file", `\\?\UNC\server\share\m`},
	{"vault", "vault::https://example.com/m?x=1"},
	{"smb", "smb://example.com/share/m"},
}

func TestSpellingsShareOneNormalForm(t *testing.T) {
	for _, row := range spellings {
		for _, address := range row[1:] {
			s := parse(t, address)
			if s.Getter() != row[0] || s.String() != row[1] || !s.Lossless() || s.Credentials() != "" {
				t.Errorf("%q: getter %s, %s, lossless %t; want %s, %s", address, s.Getter(), s, s.Lossless(), row[0], row[1])
			}
			if want := parse(t, row[1]); s.Remote() != want.Remote() || s.Subdir() != want.Subdir() {
				t.Errorf("%q: remote %q, subdir %q; want %q, %q", address, s.Remote(), s.Subdir(), want.Remote(), want.Subdir())
			}
		}
	}
}

func TestURLAndRemote(t *testing.T) {
	for _, test := range []struct{ address, url, remote string }{
		{"github.com/o/r/m?depth=1&ref=a%2fb", "https://github.com/o/r.git?depth=1&ref=a%2fb", "https://github.com/o/r.git"},
		{"git::https://u:p%40ss@example.com/r", "https://u:p%40ss@example.com/r", "https://example.com/r"},
		{"git@example.com:o/r.git", "ssh://git@example.com/o/r.git", "ssh://git@example.com/o/r.git"},
		{"me@example.com:r.git", "ssh://me@example.com/~/r.git", "me@example.com:r.git"},
		{"https://example.com/a%2fb//m?b=1&archive=zip&Signature=x", "https://example.com/a%2fb?b=1&archive=zip&Signature=x", "https://example.com/a%2fb?b=1"},
		{"gs://b/a b#7", "https://www.googleapis.com/storage/v1/b/a%20b#7", "gs://b"},
		{"b.s3-eu-west-1.amazonaws.com/k", "https://s3.eu-west-1.amazonaws.com/b/k", "https://s3.eu-west-1.amazonaws.com/b"},
		{"oci://example.com/a/b?tag=v1", "oci://example.com/a/b?tag=v1", "oci://example.com/a/b"},
		{"o/vpc/aws//m?version=1.0", "https:///o/vpc/aws?version=1.0", "o/vpc/aws"},
		{`git::C:\r?ref=v1`, "file:///C:/r?ref=v1", filepath.FromSlash("C:/r")},
		{`\\server\share\m`, "file://server/share/m", filepath.FromSlash("//server/share/m")},
	} {
		if s := parse(t, test.address); s.URL().String() != test.url || s.Remote() != test.remote {
			t.Errorf("%s: URL %s, remote %s; want %s, %s", test.address, s.URL(), s.Remote(), test.url, test.remote)
		}
	}
}

func TestObject(t *testing.T) {
	for address, want := range map[string][2]string{
		"gs://b/a%20b/":           {"b", "a b/"},
		"gs://storage/v1/x":       {"storage", "v1/x"},
		"s3://b":                  {"b", ""},
		"b.s3.amazonaws.com/a+b":  {"b", "a+b"},
		"https://example.com/b/k": {"", ""},
	} {
		if bucket, name := parse(t, address).Object(); [2]string{bucket, name} != want {
			t.Errorf("%s: bucket %q, name %q; want %q", address, bucket, name, want)
		}
	}
}

func TestLocalPath(t *testing.T) {
	dir := filepath.FromSlash("/srv/root")
	for address, want := range map[string]string{
		"../m//sub":             "/srv/m",
		"git::./r.git?ref=v1":   "/srv/root/r.git",
		"file:///srv/a%20b":     "/srv/a b",
		`D:\m`:                  "D:/m",
		volume + `\m`:           volume + `\m`,
		"https://example.com/m": "",
	} {
		s := parse(t, address)
		in := s.In(dir)
		if in.LocalPath() != filepath.FromSlash(want) || in.IsLocal() != (want != "") || in.String() != s.String() {
			t.Errorf("%s: path %q, printed %s; want %q", address, in.LocalPath(), in, want)
		}
	}
}

func TestRefusals(t *testing.T) {
	for address, cause := range map[string]string{
		"":                              "empty",
		"git::":                         "empty",
		"-x":                            `"-"`,
		"git::--upload-pack=x?ref=v0":   `"-"`,
		"git::ssh://-host/r":            `"-"`,
		"git::ssh://%2Duser@host/r":     `"-"`,
		"git@-host:r":                   `"-"`,
		"@h:o/r":                        "no user name",
		"git@host:-r":                   `"-"`,
		"git::git::https://host/r":      "two getters",
		"hg::git::https://host/r":       "two getters",
		"git::ssh://git@host:org/r.git": "port",
		"https://host:65536/":           "port",
		"https:///m.zip":                "no host",
		"https://ho st/":                "host name",
		"https://host/100%":             "escape",
		"https://host/a\nb":             "line break",
		"git::https://host/a%0Ab":       "control",
		"https:/host/m.zip":             "no scheme",
		"git::https:/host/r":            "no scheme",
		"example.com:8080/m.zip":        "no scheme",
		"github.com/o":                  "no repository",
		"github.com/o/r?depth=one":      `not "one"`,
		"github.com/o/r?depth=1.5":      "integer",
		"github.com/o/r?depth=1?ref=v1": "integer",
		"github.com/o/r?ref=100%":       "escape",
		"github.com/o/r?ref=fix#12":     `"#"`,
		"github.com/o/r//../x":          "leaves",
		`github.com/o/r//a\..\..\x`:     "leaves",
		"github.com/o/r//a?ref=v1//b":   "both",
		"s3::./m":                       "needs a URL",
		"s3::https://host":              "bucket",
		"p-1.s3-accesspoint.eu-west-1.amazonaws.com/k": "access point",
		"ec2.amazonaws.com/b/k":                        "not one of S3's",
		"gs://b/m#latest":                              "generation",
		"www.googleapis.com/b/m":                       "/storage/v1",
		"oci://example.com":                            "no repository",
		"tfr://example.com/o/vpc":                      "NAMESPACE/NAME/SYSTEM",
		"file::https://example.com/m":                  "needs a path",
		"C:m":                                          "drive",
		`\\server`:                                     "share",
		"./" + strings.Repeat("a", 32<<10):             "limit",
		"https://h/" + strings.Repeat("é", 8<<10):      "limit",
	} {
		s, err := source.Parse(address)
		if !errors.Is(err, fault.ErrInvalid) || !strings.Contains(err.Error(), cause) || !s.IsZero() {
			t.Errorf("%.60q: got %.60s, %v; want an error about %s", address, s, err, cause)
		}
	}
}

func TestParams(t *testing.T) {
	s := parse(t, "https://example.com/m?z=%2f&filename=a+b&flag&ref=v1+2&filename=second")
	if s.Param("filename") != "a b" || s.Param("ref") != "v1+2" || s.Param("absent") != "" {
		t.Errorf("filename %q, ref %q", s.Param("filename"), s.Param("ref"))
	}
	for _, test := range []struct{ name, value, want string }{
		{"filename", "", "z=%2f&flag&ref=v1+2"},
		{"filename", "a+b &c", "z=%2f&filename=a%2Bb%20%26c&flag&ref=v1+2"},
		{"new", "1", "z=%2f&filename=a+b&flag&ref=v1+2&filename=second&new=1"},
	} {
		if got := s.WithParam(test.name, test.value); got.URL().RawQuery != test.want || got.Param(test.name) != test.value {
			t.Errorf("WithParam(%q, %q) = %s, want %s", test.name, test.value, got.URL().RawQuery, test.want)
		}
	}
}

func TestWithSubdir(t *testing.T) {
	s := parse(t, "github.com/o/r//old?ref=v1")
	if got, err := s.WithSubdir("./new/"); err != nil || got != parse(t, "github.com/o/r//new?ref=v1") {
		t.Errorf("got %s, %v", got, err)
	}
	for _, subdir := range []string{"..", "a/../../b", "a?ref=x", "a\n"} {
		if got, err := s.WithSubdir(subdir); !errors.Is(err, fault.ErrInvalid) {
			t.Errorf("%q: got %s, %v", subdir, got, err)
		}
	}
	if got, _ := parse(t, "https://example.com/dir/").WithSubdir("m"); got.Lossless() {
		t.Errorf("%s lost the final slash, but calls itself lossless", got)
	}
}
