package s3

import (
	"fmt"
	"net/http"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/modfetch/modfetch/getter/gettertest"
	"github.com/modfetch/modfetch/internal/testing/gettercheck"
	"github.com/modfetch/modfetch/internal/testing/testserver"
)

func TestOwnEnvironment(t *testing.T) {
	f, sts := newFakeS3(t, testserver.Options{}, nil), newFakeSTS(t)
	f.put(t, "a.txt", "a")
	t.Setenv("AWS_PROFILE", "absent")
	machine := testserver.NewServer(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("X-Aws-Ec2-Metadata-Token-Ttl-Seconds", "60")
		if name := filepath.Base(r.URL.Path); name == "CONTAINER" || name == "INSTANCE" {
			fmt.Fprintf(w, `{"Code": "Success", "AccessKeyId": %q, "SecretAccessKey": "s", "Expiration": "2999-01-01T00:00:00Z"}`, name)
		} else {
			fmt.Fprint(w, "INSTANCE")
		}
	}), testserver.Options{})
	home := testserver.Files{
		"token":            "jwt",
		"program":          testserver.Exec("#!/bin/sh\necho '{\"Version\": 1, \"SecretAccessKey\": \"s\", \"AccessKeyId\": \"'$KEY$AWS_ACCESS_KEY_ID'\"}'\n"),
		".aws/credentials": "[keys]\naws_access_key_id = PROFILE\naws_secret_access_key = s\n",
		".aws/config":      "[profile role]\nrole_arn = arn:aws:iam::123456789012:role/r\nsource_profile = keys\n[profile program]\ncredential_process = $HOME/program\n",
	}.Write(t, t.TempDir())
	// Neither a real host nor the real metadata address is ever asked.
	base := []string{
		"HOME=" + home, "USERPROFILE=" + home, "AWS_ENDPOINT_URL_S3=" + f.URL, "AWS_ENDPOINT_URL_STS=" + sts.URL,
		"AWS_EC2_METADATA_SERVICE_ENDPOINT=" + machine.URL, "AWS_EC2_METADATA_DISABLED=true",
	}
	g := New()
	for _, test := range []struct {
		want string
		vars []string
	}{
		{"", nil},
		{"GIVEN", []string{"AWS_ACCESS_KEY_ID=GIVEN", "AWS_SECRET_ACCESS_KEY=s"}},
		{"PROFILE", []string{"AWS_PROFILE=keys"}},
		{"ASSUMED", []string{"AWS_PROFILE=role"}},
		{"ASSUMED", []string{"AWS_WEB_IDENTITY_TOKEN_FILE=" + filepath.Join(home, "token"), "AWS_ROLE_ARN=arn:aws:iam::123456789012:role/r"}},
		{"PROGRAM", []string{"AWS_PROFILE=program", "KEY=PROGRAM"}},
		{"CONTAINER", []string{"AWS_CONTAINER_CREDENTIALS_FULL_URI=" + machine.URL + "/CONTAINER"}},
		{"INSTANCE", []string{"AWS_EC2_METADATA_DISABLED=false"}},
	} {
		if test.want == "PROGRAM" && runtime.GOOS == "windows" {
			continue
		}
		env := gettertest.NewEnv(t)
		env.Environ = append(base, test.vars...)
		gettercheck.Gives(t, g, request{Address: f.bucket + "/a.txt", Env: &env}, gettercheck.Plain("a.txt", "a"))
		if got, _, _ := strings.Cut(f.signedWith(), "/"); got != test.want {
			t.Errorf("with %q the key was %q, want %q", test.vars, got, test.want)
		}
	}
}

func TestOwnTransport(t *testing.T) {
	f, sts := newFakeS3(t, testserver.Options{}, nil), newFakeSTS(t)
	f.put(t, "a.txt", "a")
	dir := testserver.Files{"config": "[profile role]\nrole_arn = arn:aws:iam::123456789012:role/r\ncredential_source = Environment\n"}.Write(t, t.TempDir())
	t.Setenv("AWS_CONFIG_FILE", filepath.Join(dir, "config"))
	t.Setenv("AWS_CA_BUNDLE", testserver.NewCA(t).File)
	env := gettertest.NewEnv(t)
	env.Transport = gettercheck.Marking(t)
	t.Setenv("AWS_WEB_IDENTITY_TOKEN_FILE", filepath.Join(dir, "config"))
	t.Setenv("AWS_ROLE_ARN", "arn:aws:iam::123456789012:role/r")
	for _, query := range []string{"?aws_profile=role", ""} {
		sts.Reset()
		gettercheck.Gives(t, New(), request{Address: f.bucket + "/a.txt" + query, Env: &env}, gettercheck.Plain("a.txt", "a"))
		gettercheck.AllMarked(t, f.Server)
		gettercheck.AllMarked(t, sts)
		t.Setenv("AWS_ACCESS_KEY_ID", "") // The web identity comes next.
	}
}
