package hg

import (
	"os"
	"testing"

	"github.com/modfetch/modfetch/getter/gettertest"
	"github.com/modfetch/modfetch/internal/testing/gettercheck"
	"github.com/modfetch/modfetch/internal/testing/testserver"
)

func TestMain(m *testing.M) { os.Exit(testserver.Main(m)) }

type request = gettertest.Request

func TestLinksNothingOfGoGetter(t *testing.T) {
	gettercheck.DoesNotLink(t, ".", "github.com/hashicorp/go-getter")
}
