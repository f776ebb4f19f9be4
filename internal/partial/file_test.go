package partial

import (
	"io"
	"os"
	"path/filepath"
	"testing"

	"github.com/modfetch/modfetch/getter"
)

func filled(t testing.TB, slot Slot, content string) *File {
	t.Helper()
	file, err := slot.Create(Label{Version: "v", Total: 9})
	if err == nil {
		t.Cleanup(file.Close)
		_, err = file.Write([]byte(content))
	}
	if err != nil {
		t.Fatal(err)
	}
	return file
}

func contentOf(slot Slot) string {
	file := slot.Open()
	if file == nil {
		return ""
	}
	defer file.Close()
	data, _ := io.ReadAll(file.Reader())
	return string(data)
}

func TestTwoRunsShareAFile(t *testing.T) {
	place := Place{Dir: t.TempDir(), Prepare: func() error { return nil }}
	slot := func() Slot { return At(WithPlace(t.Context(), place), getter.Env{TempDir: t.TempDir()}, "key", "") }
	first := filled(t, slot(), "abc")
	second := slot().Open()
	defer second.Close()
	_, _ = second.Write([]byte("defg"))
	_, _ = first.Write([]byte("de"))
	if got := contentOf(slot()); got != "abcde" {
		t.Errorf("a third run finds %q", got)
	}

	// The name is taken, as by a file that this user may not remove.
	late := slot()
	filled(t, late, "xyz")
	if got := contentOf(late); got != "xyz" {
		t.Errorf("its own attempts find %q", got)
	}
}

// FuzzDamage changes one byte, and cuts the file short or lengthens it.
func FuzzDamage(f *testing.F) {
	for at := range uint8(44) {
		f.Add(at, uint8(1), uint8(60))
		f.Add(at, uint8(0), at)
	}
	dir := f.TempDir()
	f.Fuzz(func(t *testing.T, at, change, length uint8) {
		slot := Slot{private: filepath.Join(dir, "file")}
		slot.Clear()
		want := filled(t, slot, "content").State()
		data, _ := os.ReadFile(slot.private)
		data = append(data, make([]byte, 256)...)
		data[at] ^= change
		if err := os.WriteFile(slot.private, data[:length], 0o600); err != nil {
			t.Fatal(err)
		}
		file := slot.Open()
		defer file.Close()
		if file != nil && (file.State() != want || contentOf(slot) != "content") {
			t.Errorf("opened %+v", file.State())
		}
	})
}
