package gogetter

import (
	"github.com/modfetch/modfetch/getter"
	"github.com/modfetch/modfetch/getter/hg"
	"github.com/modfetch/modfetch/getter/s3"
	"github.com/modfetch/modfetch/gogetter/gcs"
	"github.com/modfetch/modfetch/gogetter/git"
)

// GitGetter is modfetch's git getter as a go-getter Getter.
//
// Deprecated: Use [git.GitGetter], which links none of modfetch's other getters.
type GitGetter = git.GitGetter

// GCSGetter is modfetch's Google Cloud Storage getter as a go-getter Getter.
//
// Deprecated: Use [gcs.GCSGetter], which links none of modfetch's other getters.
type GCSGetter = gcs.GCSGetter

// S3 returns the getter for Amazon S3 and compatible servers.
//
// Deprecated: Use [s3.New], which links nothing of go-getter.
func S3() getter.Getter { return s3.New() }

// Mercurial returns the getter for hg:: addresses.
//
// Deprecated: Use [hg.New], which links nothing of go-getter.
func Mercurial() getter.Getter { return hg.New() }
