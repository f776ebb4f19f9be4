package mirrorformat_test

import (
	"testing"

	"github.com/modfetch/modfetch/internal/testing/gettercheck"
)

func TestLinksNothingOfThePipeline(t *testing.T) {
	for _, stage := range []string{"", "/manifest", "/internal/plan", "/internal/resolve", "/internal/acquire", "/internal/place"} {
		gettercheck.DoesNotLink(t, ".", "github.com/modfetch/modfetch"+stage)
	}
}
