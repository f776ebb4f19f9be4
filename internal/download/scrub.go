package download

import (
	"context"
	"strings"

	"github.com/modfetch/modfetch/internal/fault"
	"github.com/modfetch/modfetch/source"
)

// Scrub returns err without the secrets of src, since programs and libraries quote
// addresses whole. They also report a cancellation in words of their own, so once
// ctx has ended, Scrub returns its error instead.
func Scrub(ctx context.Context, src source.Source, err error) error {
	if err != nil && ctx.Err() != nil {
		return ctx.Err()
	}
	return fault.Rewrite(err, func(text string) string {
		text = src.Scrub(text)
		inBucket := src.Getter() == "gcs" || src.Getter() == "s3"
		if !inBucket || !src.IsConcealed() {
			return text
		}
		// Messages also name the bucket, the key and the key's parents by themselves.
		// As a token, each name is found in every spelling that a secret can have.
		bucket, key := src.Object()
		for name := range strings.SplitSeq(bucket+"/"+key, "/") {
			text = src.WithToken(name).Scrub(text)
		}
		return text
	})
}
