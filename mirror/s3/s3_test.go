package s3_test

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/johannesboyne/gofakes3"
	"github.com/johannesboyne/gofakes3/backend/s3mem"

	"github.com/modfetch/modfetch/getter"
	"github.com/modfetch/modfetch/internal/testing/testserver"
	"github.com/modfetch/modfetch/mirror"
	"github.com/modfetch/modfetch/mirror/s3"
)

func TestReadsAnUploadedMirror(t *testing.T) {
	testserver.Isolate(t)
	backend := s3mem.New()
	if err := backend.CreateBucket("bucket"); err != nil {
		t.Fatal(err)
	}
	for name, text := range testserver.ReadFiles(t, "../testdata/v1") {
		if _, err := backend.PutObject("bucket", "modules/"+name, map[string]string{}, strings.NewReader(text), int64(len(text)), nil); err != nil {
			t.Fatal(err)
		}
	}
	server := testserver.NewServer(t, gofakes3.New(backend).Server(), testserver.Options{})
	temp := t.TempDir()
	t.Setenv("TMPDIR", temp)
	verify := func(prefix string) (mirror.Report, error) {
		address := "s3::" + server.URL + "/bucket/" + prefix + "?aws_access_key_id=me&aws_access_key_secret=s3cret"
		m, err := mirror.Open(address, mirror.Options{Stores: map[string]mirror.Opener{"s3": s3.Open}})
		if err != nil {
			t.Fatal(err)
		}
		return mirror.Verify(t.Context(), m)
	}

	report, err := verify("modules")
	if err != nil || len(report.Items) != 1 || report.Err() != nil {
		t.Fatalf("got %+v, %v", report, err)
	}
	if _, err := verify("other"); !errors.Is(err, getter.ErrNotFound) || strings.Contains(fmt.Sprint(err, getter.Hints(err)), "s3cret") {
		t.Errorf("a wrong prefix: %v", err)
	}
	if _, err := backend.DeleteObject("bucket", "modules/snapshots/"+report.Items[0].Digest.Hex()+".tar.gz"); err != nil {
		t.Fatal(err)
	}
	if report, err := verify("modules/"); err != nil || report.Items[0].State != mirror.Missing {
		t.Errorf("a deleted archive: %+v, %v", report, err)
	}
	if left, _ := os.ReadDir(temp); len(left) > 0 {
		t.Errorf("left %v", left)
	}
}

func ExampleOpen() {
	m, err := mirror.Open("s3::https://example.com/bucket/modules?aws_profile=ci", mirror.Options{Stores: map[string]mirror.Opener{"s3": s3.Open}})
	fmt.Println(m, err)
	// Output: s3::https://example.com/bucket/modules <nil>
}
