package plan

import (
	"os"
	"path"
	"path/filepath"
	"strings"

	"github.com/modfetch/modfetch/dedup"
	"github.com/modfetch/modfetch/getter"
	"github.com/modfetch/modfetch/internal/disk"
	"github.com/modfetch/modfetch/internal/kind"
	"github.com/modfetch/modfetch/internal/warnkind"
	"github.com/modfetch/modfetch/source"
	"github.com/modfetch/modfetch/warning"
)

// parseAddress reads a request's address, with what the rest of the request adds.
func parseAddress(request Request) (src source.Source, warnings []warning.Warning, err error) {
	src, err = source.Parse(request.Source)
	if err != nil {
		return src, nil, err
	}
	if request.Version == "" && kind.IsRegistry(src) && namesExistingPath(request) {
		// go-getter takes "a/b/c" for a path, and Terraform for a module.
		src, err = source.Parse("./" + strings.TrimSpace(request.Source))
		warnings = warnkind.One(warning.AmbiguousAddress, "the address is taken for a path, since one exists; put ./ before it to say so, or registry:: for the module")
	}
	if err == nil {
		src, err = Splice(src, request)
	}
	if err == nil && request.Mode == getter.ModeFile && src.Subdir() == "" && kind.IsRepository(src) {
		src, err = splitOffFile(src)
	}
	return src.In(disk.Anchor(request.Dir, src.LocalPath())), warnings, err
}

func namesExistingPath(request Request) bool {
	name, _, _ := strings.Cut(strings.TrimSpace(request.Source), "//")
	local := filepath.Join(request.Dir, name)
	_, err := os.Stat(local)
	return err == nil && strings.Count(name, "/") == 2 && !dedup.Placed(local)
}

// splitOffFile takes the end of a repository's address for a file in it, as
// go-getter does.
func splitOffFile(src source.Source) (source.Source, error) {
	location := src.URL()
	repository, file := path.Split(location.Path)
	location.Path, location.RawPath = strings.TrimSuffix(repository, "/"), ""
	split, err := source.Parse(src.Getter() + "::" + location.String())
	if err != nil {
		return src, err
	}
	return split.WithSubdir(file)
}
