package gogetter

import (
	"github.com/modfetch/modfetch/getter"
	"github.com/modfetch/modfetch/getter/hg"
	"github.com/modfetch/modfetch/getter/s3"
)

// S3 returns the getter for Amazon S3 and compatible servers.
//
// Deprecated: Use [s3.New], which links nothing of go-getter.
func S3() getter.Getter { return s3.New() }

// Mercurial returns the getter for hg:: addresses.
//
// Deprecated: Use [hg.New], which links nothing of go-getter.
func Mercurial() getter.Getter { return hg.New() }
