package getter

import (
	"context"
	"io"

	"github.com/modfetch/modfetch/source"
)

// A Hook judges a download before it is unpacked, as by checking its signature. Requests
// point to one, and those that point to the same one share its verdict within a run.
type Hook struct {
	// BeforeUnpack gets the whole download, after its checksum has held. An error refuses
	// it. It may be called concurrently for different downloads.
	BeforeUnpack func(ctx context.Context, download Download) error
}

// A Download is one file as its origin supplied it.
type Download struct {
	// Source is where it came from: the request's package, or the one that a registry or
	// an X-Terraform-Get has led to.
	Source source.Source
	// Content can be read until the hook returns.
	Content *io.SectionReader
}
