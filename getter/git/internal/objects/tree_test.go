package objects

import (
	"strings"
	"testing"

	"github.com/modfetch/modfetch/getter/git/internal/refs"
)

func FuzzParseTree(f *testing.F) {
	raw := strings.Repeat("\x01", 20)
	for _, seed := range []string{"100664 a\x00" + raw + "40000 b\x00" + raw, "100644 ..\x00" + raw, "100644 a/b\x00" + raw, "120000 a\x00\x01"} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		entries, _ := ParseTree(strings.Repeat("1", 40), data)
		for _, e := range entries {
			if e.Name == "" || e.Name == ".." || strings.ContainsAny(e.Name, "/\x00") || !refs.IsID(e.ID) || !e.IsDir() && !e.IsFile() && e.Mode != ModeLink {
				t.Errorf("accepted %+v", e)
			}
		}
	})
}
