package httpx

import (
	"io"
	"os"
)

// A SizedBody is one whose server has named its length, or -1.
type SizedBody struct {
	io.ReadCloser
	Length int64
}

// LengthOf returns the length of a [SizedBody] or of a file, and else -1.
func LengthOf(body io.Reader) int64 {
	switch body := body.(type) {
	case SizedBody:
		return body.Length
	case *os.File:
		if info, err := body.Stat(); err == nil && info.Mode().IsRegular() {
			return info.Size()
		}
	}
	return -1
}
