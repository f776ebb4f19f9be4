package lfs

import (
	"strings"
	"testing"

	"github.com/modfetch/modfetch/getter/git/internal/refs"
)

func FuzzParsePointer(f *testing.F) {
	f.Add([]byte(Pointer{strings.Repeat("a", 64), 12}.text()))
	f.Add([]byte("version https://git-lfs.github.com/spec/v1\r\noid sha256:../../x\r\nsize -1\r\n"))
	f.Fuzz(func(t *testing.T, data []byte) {
		if got, ok := ParsePointer(data); ok {
			if again, ok := ParsePointer([]byte(got.text())); !ok || again != got || !refs.IsID(got.oid) {
				t.Errorf("%q gave %+v, then %+v", data, got, again)
			}
		}
	})
}
