package download

import (
	"context"

	"github.com/modfetch/modfetch/source"
)

type givenKey struct{}

// WithGivenFiles returns a context in which a local file need not be on the disk. The map has
// the content of each such file, by the value of checksum= in its address.
func WithGivenFiles(ctx context.Context, files map[string][]byte) context.Context {
	return context.WithValue(ctx, givenKey{}, files)
}

// GivenFile returns the content that ctx has for a local source. It has yet to be checked.
func GivenFile(ctx context.Context, src source.Source) (content []byte, found bool) {
	files, _ := ctx.Value(givenKey{}).(map[string][]byte)
	content, found = files[src.Param("checksum")]
	return content, found
}
