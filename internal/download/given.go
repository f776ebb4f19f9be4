package download

import (
	"context"
	"path/filepath"
	"sync"

	"github.com/modfetch/modfetch/source"
)

// givenKey leads to a *sync.Map from absolute paths to their content.
type givenKey struct{}

// WithGivenFiles returns a context in which a local file need not be on the disk. The map has
// the content of each such file, by its absolute path.
//
// If ctx comes from an earlier call, it gains the files too. So a caller that passes none
// can later fetch those that the functions it calls were given.
func WithGivenFiles(ctx context.Context, files map[string][]byte) context.Context {
	given, found := ctx.Value(givenKey{}).(*sync.Map)
	if !found {
		given = new(sync.Map)
		ctx = context.WithValue(ctx, givenKey{}, given)
	}
	for path, content := range files {
		given.Store(filepath.Clean(path), content)
	}
	return ctx
}

// GivenFile returns the content that ctx has for a local source. It has yet to be checked.
func GivenFile(ctx context.Context, src source.Source) (content []byte, found bool) {
	given, found := ctx.Value(givenKey{}).(*sync.Map)
	if !found {
		return nil, false
	}
	value, _ := given.Load(filepath.Clean(src.LocalPath()))
	content, found = value.([]byte)
	return content, found
}
