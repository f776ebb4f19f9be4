package s3

import (
	"errors"
	"fmt"
	"net/http"
	"path/filepath"
	"strings"
	"testing"

	"github.com/modfetch/modfetch/getter"
	"github.com/modfetch/modfetch/getter/gettertest"
	"github.com/modfetch/modfetch/internal/fault"
	"github.com/modfetch/modfetch/internal/testing/gettercheck"
	"github.com/modfetch/modfetch/internal/testing/testserver"
	"github.com/modfetch/modfetch/source"
)

// newFakeSTS grants every role, with the access key ASSUMED.
func newFakeSTS(t *testing.T) *testserver.Server {
	sts := testserver.NewServer(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprintf(w, `<%[1]sResponse><%[1]sResult><Credentials><AccessKeyId>ASSUMED</AccessKeyId><SecretAccessKey>s</SecretAccessKey>
			<SessionToken>t</SessionToken><Expiration>2999-01-01T00:00:00Z</Expiration></Credentials></%[1]sResult></%[1]sResponse>`, r.FormValue("Action"))
	}), testserver.Options{})
	t.Setenv("AWS_ENDPOINT_URL_STS", sts.URL)
	return sts
}

func TestRoleIsAssumedInTheRegionOfTheAddress(t *testing.T) {
	f, sts := newFakeS3(t, testserver.Options{}, nil), newFakeSTS(t)
	f.put(t, "a.txt", "a")
	dir := testserver.Files{"config": "[profile role]\nrole_arn = arn:aws:iam::123456789012:role/r\ncredential_source = Environment\n"}.Write(t, t.TempDir())
	t.Setenv("AWS_CONFIG_FILE", filepath.Join(dir, "config"))
	g := New()
	for address, region := range map[string]string{
		"s3-eu-west-1.amazonaws.com/modules/a.txt?aws_profile=role":     "eu-west-1",
		"modules.s3.us-gov-west-1.amazonaws.com/a.txt?aws_profile=role": "us-gov-west-1",
		f.bucket + "/a.txt?aws_profile=role&region=ap-south-1":          "ap-south-1",
		"s3::https://s3.amazonaws.com/modules/a.txt?aws_profile=role":   "us-east-1",
	} {
		sts.Reset()
		gettercheck.Gives(t, g, request{Address: address}, gettercheck.Plain("a.txt", "a"))
		asked := sts.Requests()
		if len(asked) != 1 || !strings.Contains(asked[0].Header.Get("Authorization"), "/"+region+"/sts/") || !strings.HasPrefix(f.signedWith(), "ASSUMED/") {
			t.Errorf("%s: STS got %v, and S3 %q", address, asked, f.signedWith())
		}
	}
}

func TestWebIdentityNeedsNoRegionVariable(t *testing.T) {
	f := newFakeS3(t, testserver.Options{}, nil)
	newFakeSTS(t)
	f.put(t, "a.txt", "a")
	t.Setenv("AWS_ACCESS_KEY_ID", "")
	t.Setenv("AWS_SECRET_ACCESS_KEY", "")
	t.Setenv("AWS_ROLE_ARN", "arn:aws:iam::123456789012:role/r")
	t.Setenv("AWS_WEB_IDENTITY_TOKEN_FILE", filepath.Join(testserver.Files{"token": "jwt"}.Write(t, t.TempDir()), "token"))
	for _, address := range []string{"s3-eu-west-1.amazonaws.com/modules/a.txt", "s3://modules/a.txt", f.bucket + "/a.txt"} {
		if gettercheck.Gives(t, New(), request{Address: address}, gettercheck.Plain("a.txt", "a")); !strings.HasPrefix(f.signedWith(), "ASSUMED/") {
			t.Errorf("%s was signed with %q", address, f.signedWith())
		}
	}
}

func TestWhatMayBeHidden(t *testing.T) {
	f := newFakeS3(t, testserver.Options{}, nil)
	for address, hidden := range map[string]bool{
		"s3::" + f.URL + "/absent/a.zip": true, "s3://absent/a.zip": false, f.bucket + "/absent.zip": false, f.bucket + "/absent/": false,
	} {
		_, err := gettertest.Get(t, New(), request{Address: address})
		if !errors.Is(err, getter.ErrNotFound) || errors.Is(err, fault.ErrMaybeHidden) != hidden {
			t.Errorf("%s: got %v", address, err)
		}
	}
}

func TestConcealedSources(t *testing.T) {
	f := newFakeS3(t, testserver.Options{}, nil)
	const grant = "0123456789abcdefghij"
	f.put(t, "a.txt", "a")
	var queries []*getter.Query
	for _, address := range []string{f.bucket + "/a.txt", "s3::" + f.URL + "/absent/a.txt", f.bucket + "/" + grant + "?checksum=" + grant} {
		src, err := source.Parse(address)
		if err != nil {
			t.Fatal(err)
		}
		queries = append(queries, &getter.Query{Source: src.Concealed()})
	}
	if err := New().Resolve(t.Context(), gettertest.NewEnv(t), queries); err != nil {
		t.Fatal(err)
	}
	if queries[0].Pin == "" || queries[1].Pin != "" || queries[2].Err == nil || strings.Contains(queries[2].Err.Error(), grant) {
		t.Errorf("got %q, %q and %v", queries[0].Pin, queries[1].Pin, queries[2].Err)
	}
}
