package hg_test

import (
	"fmt"

	"github.com/modfetch/modfetch/getter"
	"github.com/modfetch/modfetch/getter/hg"
	"github.com/modfetch/modfetch/source"
)

// A program usually hands the getter to the pipeline. Called directly, it can judge
// an address without any request.
func Example() {
	src, err := source.Parse("hg::https://example.com/infra?ref=v1")
	if err != nil {
		panic(err)
	}
	fmt.Println(hg.New().Check(src, getter.ModeAny))
	// Output: a Mercurial address takes no parameter but rev
}
