package s3

import (
	"testing"

	"github.com/modfetch/modfetch/internal/testing/gettercheck"
	"github.com/modfetch/modfetch/internal/testing/testserver"
)

func TestErrorsOfAConcealedSourceNameNoBucketOrKey(t *testing.T) {
	f := newFakeS3(t, testserver.Options{}, nil)
	f.put(t, "plum/fig.tgz", "not an archive", "plum/fig/a", "1", "plum/fig/a/b", "2", "plum/fig.gz", "not gzip")
	for _, rest := range []string{
		"/plum/kiwi.zip", "/plum/kiwi", "/plum/kiwi/", "-kiwi/plum.zip", "/plum/fig.tgz", "/plum/fig", "/plum/fig.gz",
		"/plum/fig.tgz?checksum=file:" + f.bucket + "/kiwi/SUMS",
	} {
		gettercheck.FailsWithoutNaming(t, New(), f.bucket+rest, "modules", "plum", "kiwi", "fig")
	}
}
