package gcs_test

import (
	"net/http"
	"testing"

	"github.com/modfetch/modfetch/getter/gcs"
	"github.com/modfetch/modfetch/internal/testing/gettercheck"
	"github.com/modfetch/modfetch/internal/testing/testgcs"
	"github.com/modfetch/modfetch/internal/testing/testserver"
)

func TestErrorsOfAConcealedSourceNameNoBucketOrKey(t *testing.T) {
	srv := serve(t, testgcs.Options{})
	srv.Put("pear", "plum/fig.tgz", "not an archive")
	for _, rest := range []string{
		"/plum/kiwi.zip", "/plum/kiwi", "/plum/kiwi/", "-kiwi/plum.zip", "/plum/fig.tgz", "/plum/fig.tgz#7", "/plum?archive=zip",
		"/plum/kiwi%20%22x%22", "/plum/fig.tgz?checksum=file:gs://pear/kiwi/SUMS",
	} {
		gettercheck.FailsWithoutNaming(t, gcs.New(gcs.Options{}), "gs://pear"+rest, "pear", "plum", "kiwi", "fig")
	}
	srv.Inject(testserver.Fault{Status: http.StatusForbidden})
	gettercheck.FailsWithoutNaming(t, gcs.New(gcs.Options{}), "gs://pear/plum/fig.tgz", "pear", "plum", "fig")
}
