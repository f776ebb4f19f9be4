package s3

import (
	"context"
	"errors"

	"github.com/modfetch/modfetch/getter"
	"github.com/modfetch/modfetch/internal/s3client"
)

// Some compatible servers accept a conditional write and ignore its condition. Seeders
// would then lose each other's entries in silence. So the store makes writes whose
// conditions are false, and expects them to be refused.

const (
	// probeName is never created on a server that obeys If-Match.
	probeName = ".modfetch-probe"
	falseETag = `"00000000000000000000000000000000"`
)

// checkIfMatch fails unless the server obeys If-Match. It does not touch the index.
func (s *store) checkIfMatch(ctx context.Context) error {
	if s.obeysIfMatch.Load() {
		return nil
	}
	probe := s3client.Upload{Content: section([]byte("{}\n")), IfMatch: falseETag}
	err := s.upload(ctx, probeName, probe)
	if err == nil {
		// A server may ignore If-Match only where there is no object. Now there is one.
		err = s.upload(ctx, probeName, probe)
	}
	// A denial may stand for a missing key. If it is a real one, the next write meets it too.
	if errors.Is(err, s3client.ErrConditionFailed) || errors.Is(err, s3client.ErrDenied) {
		s.obeysIfMatch.Store(true)
		return nil
	}
	if errors.Is(err, s3client.ErrUnsupported) {
		return lacksConditions("refuses conditional writes")
	}
	if err == nil {
		return lacksConditions("ignores If-Match on writes")
	}
	return err
}

// checkIfAbsent repeats the upload that has just created a file, and fails unless the
// server refuses it. If-None-Match can only be tried on an object that exists.
func (s *store) checkIfAbsent(ctx context.Context, name string, created s3client.Upload) error {
	err := s.upload(ctx, name, created)
	if errors.Is(err, s3client.ErrConditionFailed) {
		return nil
	}
	if err == nil {
		return getter.WithHint(getter.Errorf(getter.ErrInvalid, "the server ignores If-None-Match on writes, so the new index may have replaced another seeder's"),
			"the index exists now, and later seeds are safe; run this seed again, and any that ran at the same time")
	}
	return err
}

func lacksConditions(how string) error {
	return getter.WithHint(getter.Errorf(getter.ErrInvalid, "the server %s, so seeders could lose each other's entries", how),
		"upgrade the server, or seed a directory and upload its files")
}
