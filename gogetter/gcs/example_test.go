package gcs_test

import (
	"fmt"
	"maps"

	getter "github.com/hashicorp/go-getter"

	"github.com/modfetch/modfetch/gogetter/gcs"
)

// A program on go-getter adopts modfetch's getter by changing one entry.
func ExampleGCSGetter() {
	getters := maps.Clone(getter.Getters)
	getters["gcs"] = new(gcs.GCSGetter)

	// This address is refused before anything is fetched.
	err := getter.Get("vendor/vpc", "gcs::https://www.googleapis.com/bucket/vpc", getter.WithGetters(getters))
	fmt.Println(err)
	// Output:
	// error downloading 'https://www.googleapis.com/bucket/vpc': the path does not begin with /storage/v1/BUCKET
	// hint: write gs://BUCKET/PATH, or gcs::https://www.googleapis.com/storage/v1/BUCKET/PATH
}
