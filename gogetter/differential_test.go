package gogetter

import (
	"fmt"
	"net/url"
	"os"
	"path"
	"runtime"
	"strings"
	"testing"

	upstream "github.com/hashicorp/go-getter"

	"github.com/modfetch/modfetch/source"
)

// A reading is what a getter is asked for: "GETTER URL //SUBDIR", or "refused".
// It evens out only what no server can tell apart: the order and the escaping of
// the query, and a final slash.
func reading(getter string, u *url.URL, subdir string) string {
	if getter == "https" {
		getter = "http"
	}
	query := u.Query().Encode()
	if query != "" {
		query = "?" + query
	}
	login := ""
	if u.User != nil {
		login = u.User.String() + "@"
	}
	text := fmt.Sprintf("%s %s://%s%s%s%s", getter, u.Scheme, login, u.Host+u.Opaque, strings.TrimSuffix(u.Path, "/"), query)
	if u.Fragment != "" {
		text += "#" + u.Fragment
	}
	if subdir = path.Clean("./" + subdir); subdir != "." {
		text += " //" + subdir
	}
	return text
}

const pwd = "/nonexistent/root"

func ourReading(address string) string {
	src, err := source.Parse(address)
	if err != nil {
		return "refused"
	}
	return reading(src.Getter(), src.In(pwd).URL(), src.Subdir())
}

// theirReading follows go-getter's client up to the choice of a getter. Its
// BitBucket detector asks bitbucket.org, so it is left out.
func theirReading(address string) string {
	detected, err := upstream.Detect(address, pwd, []upstream.Detector{
		new(upstream.GitHubDetector), new(upstream.GitLabDetector), new(upstream.GitDetector),
		new(upstream.S3Detector), new(upstream.GCSDetector), new(upstream.FileDetector),
	})
	if err != nil {
		return "refused"
	}
	getter, rest, forced := strings.Cut(detected, "::")
	if !forced || strings.ContainsAny(getter, ":/") {
		getter, rest = "", detected
	}
	rest, subdir := upstream.SourceDirSubdir(rest)
	u, err := url.Parse(rest)
	if err != nil {
		return "refused"
	}
	if getter == "" {
		getter = u.Scheme
	}
	if upstream.Getters[getter] == nil || strings.HasPrefix(path.Clean(subdir), "..") {
		return "refused"
	}
	return reading(getter, u, subdir)
}

func TestAddressesMeanWhatTheyMeanToGoGetter(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("go-getter's reading of paths depends on the system")
	}
	locations := []string{
		"github.com/o/r", "github.com/o/r.git", "git::github.com/o/r", "hg::github.com/o/r",
		"gitlab.com/o/r",
		"git@example.com:o/r.git", "git@example.com:/o/r.git", "git@example.com:r", "git::git@example.com:o/r.git", "git@ssh.dev.azure.com:v3/o/p/r",
		"git@example.com:~me/r.git", "git@example.com:2222/r.git", "git@127.0.0.1:o/r.git",
		"git::ssh://git@example.com/o/r.git", "git::ssh://me@example.com:2222/~/r.git", "git::ssh://example.com/r", "git://example.com/r.git",
		"git::https://example.com/r.git", "git::http://me:p%40ss@example.com:8080/r", "git::https://token@example.com/My%20Project/_git/r",
		"git::codecommit::us-east-1://repo", "git::file:///srv/r.git", "git::/srv/r.git", "git::./r.git", "git::../r.git",
		"hg::https://example.com/r", "hg::ssh://hg@example.com/r", "hg::/srv/r", "hg::file:///srv/r",
		"https://example.com/m.zip", "http://example.com:8080/m.tar.gz", "https://example.com/r.git", "https://me:pw@example.com/a%20b", "http://[::1]:8080/m",
		"http::https://example.com/m", "https://github.com/o/r/archive/v1.zip", "https://b.s3.amazonaws.com/m.zip", "https://example.com/pkg@1.0.tgz",
		"s3.amazonaws.com/b/k", "s3.amazonaws.com/b/dir/k.zip", "b.s3.amazonaws.com/dir/k", "b.s3.eu-west-1.amazonaws.com/dir/k",
		"s3::https://s3.amazonaws.com/b/k", "s3::http://127.0.0.1:9000/b/k", "s3::https://minio.example.com/b/a%20b",
		"www.googleapis.com/storage/v1/b/k", "www.googleapis.com/storage/v1/b/dir/k.zip", "gcs::https://www.googleapis.com/storage/v1/b/k",
		"./m", "../a/../m", "m", "a/m.zip", "a/b/c/d", "example.com/m.zip", "/srv/m", "file:///srv/m", "file::./m", "file::/srv/m", "file::a/b/c",
	}
	// With some endings go-getter mangles these: it takes a query for part of the
	// last name, or escapes a "*".
	addresses := []string{
		"github.com/o/r/a/b/c", "github.com/o/r/a//b", "gitlab.com/o/r.git/a", "gitlab.com/o/r/a/b", "github.com/o/r?ref=v1//m",
		".", "..", ".//m", "..//*", "/srv/a b", "/srv/a b//m?archive=zip", "www.googleapis.com/storage/v1/b/k#123",
	}
	for _, location := range locations {
		for _, subdir := range []string{"", "//m", "//a/b/", "//*", "//./a", "///a"} {
			for _, query := range []string{"", "?ref=v1", "?ref=a%2Fb&depth=1", "?archive=zip&checksum=md5:00", "?sshkey=a%2Bb%3D&x"} {
				addresses = append(addresses, location+subdir+query)
			}
		}
	}
	t.Logf("%d addresses", len(addresses))
	for _, address := range addresses {
		if ours, theirs := ourReading(address), theirReading(address); ours != theirs || ours == "refused" {
			t.Errorf("%s\n\tmodfetch:  %s\n\tgo-getter: %s", address, ours, theirs)
		}
	}
	for _, address := range []string{"", "github.com/o", "github.com/o/r//../x", "https://example.com/m.zip//..", "www.googleapis.com/storage/v1"} {
		if ours, theirs := ourReading(address), theirReading(address); ours != "refused" || theirs != "refused" {
			t.Errorf("%q: modfetch: %s; go-getter: %s; want both to refuse", address, ours, theirs)
		}
	}
}

// Each difference must be real, be the one intended, and be in the manual.
func TestIntendedDifferences(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("go-getter's reading of paths depends on the system")
	}
	manual, err := os.ReadFile("../docs/reference/go-getter.md")
	if err != nil {
		t.Fatal(err)
	}
	const local = "file file://" + pwd
	for _, d := range []struct{ address, theirs, ours string }{
		{"hashicorp/consul/aws", local + "/hashicorp/consul/aws", "registry https:///hashicorp/consul/aws"},
		{"gitlab.com/group/vpc/aws", "git https://gitlab.com/group/vpc.git //aws", "registry https://gitlab.com/group/vpc/aws"},
		{"gitlab.com/group/sub/repo.git", "git https://gitlab.com/group/sub.git //repo.git", "git https://gitlab.com/group/sub/repo.git"},
		{"github.com/org/repo?ref=feature/x", "git https://github.com/org/repo.git?ref=feature //x", "git https://github.com/org/repo.git?ref=feature%2Fx"},
		{"github.com/org/repo/dir?ref=v1", "git https://github.com/org/repo.git //dir%253Fref=v1", "git https://github.com/org/repo.git?ref=v1 //dir"},
		{"deploy@example.com:repo.git", local + "/deploy@example.com:repo.git", "git ssh://deploy@example.com/~/repo.git"},
		{"ssh://git@example.com/repo.git", "refused", "git ssh://git@example.com/repo.git"},
		{"gs://bucket/path", "refused", "gcs https://www.googleapis.com/storage/v1/bucket/path"},
		{"storage.googleapis.com/bucket/path", "refused", "gcs https://www.googleapis.com/storage/v1/bucket/path"},
		{"s3://bucket/key", "s3 s3://bucket/key", "s3 https://s3.amazonaws.com/bucket/key"},
		{"s3-eu-west-1.amazonaws.com/bucket/key", "s3 https://s3-eu-west-1.amazonaws.com/bucket/key", "s3 https://s3.eu-west-1.amazonaws.com/bucket/key"},
		{"s3.eu-west-1.amazonaws.com/bucket/key", "s3 https://eu-west-1.amazonaws.com/s3/bucket/key", "s3 https://s3.eu-west-1.amazonaws.com/bucket/key"},
		{"my.bucket.s3.eu-west-1.amazonaws.com/key", "refused", "s3 https://s3.eu-west-1.amazonaws.com/my.bucket/key"},
		{"oci://example.com/repo", "refused", "oci oci://example.com/repo"},
		{"./a b//*", local + "/a b //%2A", local + "/a b //*"},
		{"./a%20b", local + "/a b", local + "/a%20b"},
		{`.\a\b`, local + `/.\a\b`, local + "/a/b"},
		{"github.com/org/repo?depth=one", "git https://github.com/org/repo.git?depth=one", "refused"},
		{"github.com/org/repo?ref=fix#12", "git https://github.com/org/repo.git?ref=fix#12", "refused"},
		{"-module", local + "/-module", "refused"},
		{"token@example.com/repo", local + "/token@example.com/repo", "refused"},
		{"git::ext::command", "git ext://:command", "refused"},
		{"git::helper://me:password@host/repo", "git helper://me:password@host/repo", "refused"},
	} {
		if ours, theirs := ourReading(d.address), theirReading(d.address); ours != d.ours || theirs != d.theirs {
			t.Errorf("%s\n\tmodfetch:  %s\n\tgo-getter: %s", d.address, ours, theirs)
		}
		if !strings.Contains(string(manual), "`"+d.address+"`") {
			t.Errorf("docs/reference/go-getter.md does not list %s", d.address)
		}
	}
}
