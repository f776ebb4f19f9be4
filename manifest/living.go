package manifest

import (
	"path"

	"github.com/modfetch/modfetch"
	"github.com/modfetch/modfetch/dedup"
)

// readLiving reads the attributes for a destination that holds other things too.
func readLiving(a *attributes, request *modfetch.Request) {
	request.Merge = a.boolean("merge")
	if globs := a.list("keep"); len(globs) > 0 {
		request.Keep = &dedup.Keep{Globs: globs}
	}
}

// destOf is cleanDest, except that a module may be merged into the manifest's own directory.
func destOf(request modfetch.Request) (string, error) {
	if request.Merge && path.Clean(request.Dest) == "." {
		return ".", nil
	}
	return cleanDest(request.Dest)
}
