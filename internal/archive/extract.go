package archive

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"io"
	"path"
	"strings"

	"github.com/modfetch/modfetch/getter"
	"github.com/modfetch/modfetch/internal/stage"
)

// Extract unpacks r into tree, and reads r to its end. name is the file's name,
// for messages; a single compressed file gets it too, less the extension. A zip
// file is spooled in env.TempDir.
//
// An error from r or from the tree is returned as it is. A damaged file gives
// ErrIntegrity, and one that is too large ErrLimit.
func Extract(ctx context.Context, env getter.Env, format Format, name string, r io.Reader, tree getter.Tree) error {
	if format == Any {
		buffered := bufio.NewReader(r)
		head, err := buffered.Peek(sniffLength)
		if err != nil && err != io.EOF {
			return err
		}
		format, r = sniffArchive(head), buffered
	}
	limits := stage.LimitsOf(env.Limits)
	input := &limitedReader{ctx: ctx, r: r, limits: limits}
	if format == Zip {
		return spoolZip(ctx, env, name, input, tree)
	}
	ahead := readAhead(input)
	buffered := bufio.NewReaderSize(ahead, chunkSize)
	peeked, _ := buffered.Peek(sniffLength) // The next read meets the error again.
	head := append([]byte(nil), peeked...)
	err := extractStream(ctx, limits, format, name, buffered, tree)
	if err == nil {
		_, err = io.Copy(io.Discard, buffered) // Other bytes may follow the archive.
	}
	ahead.stop()
	if broken, ok := errors.AsType[*damageError](err); ok {
		return cmp.Or(input.err, ctx.Err(), diagnose(name, format, head, broken.cause))
	}
	return err
}

func extractStream(ctx context.Context, limits stage.Limits, format Format, name string, r *bufio.Reader, tree getter.Tree) error {
	var content io.Reader = r
	compression := format.Compression()
	if compression != "" {
		decoder, err := decompress(compression, r, limits.MaxWindow)
		if err != nil {
			return damaged(err)
		}
		defer decoder.Close()
		ahead := readAhead(decoder)
		defer ahead.stop()
		content = ahead
	} else if format != Tar {
		return getter.Errorf(getter.ErrInvalid, "%q is not an archive format", format)
	}
	limited := &limitedReader{ctx: ctx, r: content, limits: limits}
	if format.Single() {
		return tree.File(innerName(name, format), 0o644, -1, decoderOutput{limited})
	}
	return extractTar(limited, compression != "", tree)
}

// innerName is the name of the file that a compressed file holds.
func innerName(name string, format Format) string {
	extension := path.Ext(name)
	if strings.EqualFold(extension, "."+string(format)) && extension != path.Base(name) {
		return strings.TrimSuffix(name, extension)
	}
	return name
}

// A damageError marks a decoder's error, to tell it from the tree's.
type damageError struct{ cause error }

func (d *damageError) Error() string { return d.cause.Error() }

func damaged(err error) error {
	if err == nil || errors.Is(err, getter.ErrLimit) {
		return err
	}
	return &damageError{err}
}

// A decoderOutput marks the errors of a decoder's reader as damage.
type decoderOutput struct{ r io.Reader }

func (d decoderOutput) Read(p []byte) (int, error) {
	n, err := d.r.Read(p)
	if err == io.EOF {
		return n, err
	}
	return n, damaged(err)
}
