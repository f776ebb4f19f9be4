package s3_test

import (
	"fmt"

	"github.com/modfetch/modfetch/getter"
	"github.com/modfetch/modfetch/getter/s3"
	"github.com/modfetch/modfetch/source"
)

// A program usually hands the getter to the pipeline. Called directly, it can judge
// an address without any request.
func Example() {
	src, err := source.Parse("s3://modules/vpc.zip?checksum=sha256:abcd")
	if err != nil {
		panic(err)
	}
	fmt.Println(s3.New().Check(src, getter.ModeAny))
	// Output: a sha256 checksum has 64 digits, not 4
}
