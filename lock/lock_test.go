package lock_test

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/hashicorp/hcl/v2/hclwrite"
	"pgregory.net/rapid"

	"github.com/modfetch/modfetch/dedup"
	"github.com/modfetch/modfetch/getter"
	"github.com/modfetch/modfetch/lock"
)

func digest(digit string) dedup.Digest { return dedup.Digest("mf1:" + strings.Repeat(digit, 64)) }

func entry(source, digit string) lock.Entry {
	return lock.Entry{Source: source, Pin: getter.Pin("pin-" + digit), Digest: digest(digit)}
}

func fixture(t testing.TB) string {
	t.Helper()
	return fixtureOf(t, "v1")
}

// fixtureOf returns a file as a release wrote it. Never change one: every later
// release must read it.
func fixtureOf(t testing.TB, version string) string {
	t.Helper()
	data, err := os.ReadFile("testdata/" + version + "/" + lock.FileName)
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

var fixtureEntries = []lock.Entry{
	{Source: "git::https://example.com/infra.git//modules/vpc?ref=v1.2.0", Pin: "3f2a9c1d5e7b8a6c4d2e0f1a3b5c7d9e8f6a4b2c", Digest: digest("1")},
	{Source: `https://example.com/${not.code}/"café".zip`, Digest: digest("2")},
	{
		Source: "example.com/acme/network/aws?version=~>5.0", Package: true, Version: "5.1.2", Subdir: "modules/core",
		Location: "git::https://example.com/network.git?ref=v5.1.2", Pin: "0123456789abcdef0123456789abcdef01234567", Digest: digest("3"),
	},
}

func fixtureEntriesV2() []lock.Entry {
	const commit = "89abcdef0123456789abcdef0123456789abcdef"
	return append(slices.Clone(fixtureEntries), lock.Entry{
		Source: "git::https://example.com/app.git?ref=" + commit, Package: true, Environments: "* prod.tfvars", Pin: commit, Digest: digest("4"),
	})
}

func TestEveryReleasedVersionIsRead(t *testing.T) {
	for version, want := range map[string][]lock.Entry{"v1": fixtureEntries, "v2": fixtureEntriesV2()} {
		clean := fixtureOf(t, version)
		for name, text := range map[string]string{
			"clean":            clean,
			"CRLF":             strings.ReplaceAll(clean, "\n", "\r\n"),
			"BOM":              "\ufeff" + clean,
			"blank lines":      strings.ReplaceAll(clean, "\n", " \n\t\n"),
			"no final newline": strings.TrimSpace(clean),
			"union merge":      clean + clean[strings.Index(clean, "\nsource"):],
		} {
			file, err := lock.Parse(name, []byte(text))
			if err != nil || !slices.Equal(file.Entries(), want) || file.Repairs().Needed() != (version == "v1") {
				t.Errorf("%s, %s: got %v, %+v, %v", version, name, file.Entries(), file.Repairs(), err)
			}
		}
	}
}

func TestSpelling(t *testing.T) {
	written := lock.New(fixtureEntriesV2()...).Bytes()
	if string(written) != fixtureOf(t, "v2") {
		t.Errorf("the spelling changed:\n%s", written)
	}
	if formatted := hclwrite.Format(written); !bytes.Equal(formatted, written) {
		t.Errorf("a formatter would rewrite it:\n%s", formatted)
	}
}

func TestParseErrors(t *testing.T) {
	block := fmt.Sprintf("source \"a\" {\n  digest = %q\n}\n", digest("1"))
	head := "version = 1\n"
	for _, c := range []struct{ text, want, hint string }{
		{"", "is empty or has no format version", "restore"},
		{block, "has no format version", "restore"},
		{"version = 3\nnew = [1, 2]\n", "f:1: the lock file has format version 3, which is newer", "upgrade"},
		{"version = 99999999999999999999\n", "which is newer", "upgrade"},
		{"version = 0\n", "f:1: the format version must be", "restore"},
		{`version = "1"`, "f:1: the format version must be", "restore"},
		{head + head, "f:2: the format version is given twice", "restore"},
		{head + "<<<<<<< HEAD\n" + block + "=======\n>>>>>>> other\n", "f:2: the file has an unresolved merge conflict", "--theirs"},
		{head + block + strings.ReplaceAll(block, "11", "22"), "f:5: this source has a different entry on line 2", "delete one"},
		{head + "source \"a\" {\n}\n", "f:2: the entry has no digest", "restore"},
		{head + strings.Replace(block, "11", "1", 1), "f:3: \"mf1:111", "restore"},
		{head + strings.Replace(block, `"a"`, `""`, 1), "f:2: the entry's source is empty", "restore"},
		{head + strings.Replace(block, "source", "Source", 1), `f:2: unknown block "Source"`, "lower case"},
		{head + strings.Replace(block, "}", "pin = \"a\\nb\"\n}", 1), "f:4: the pin is not one line", "restore"},
		{head + block[:len(block)-2], "f:2: this block has no closing }", "restore"},
	} {
		_, err := lock.Parse("f", []byte(c.text))
		if !errors.Is(err, getter.ErrInvalid) || !strings.Contains(err.Error(), c.want) || !strings.Contains(strings.Join(getter.Hints(err), "\n"), c.hint) {
			t.Errorf("%q: got %v %q, want %q and the hint %q", c.text, err, getter.Hints(err), c.want, c.hint)
		}
	}
}

func entries() *rapid.Generator[[]lock.Entry] {
	text := rapid.OneOf(rapid.String(), rapid.StringOf(rapid.RuneFrom([]rune("$%{}\"\\\n\r#e\u0301 "))))
	return rapid.SliceOfN(rapid.Custom(func(t *rapid.T) lock.Entry {
		return lock.Entry{
			Source:   rapid.OneOf(rapid.SampledFrom([]string{"a", "b"}), text.Filter(func(s string) bool { return s != "" })).Draw(t, "source"),
			Package:  rapid.Bool().Draw(t, "package"),
			Version:  text.Draw(t, "version"),
			Location: text.Draw(t, "location"),
			Subdir:   text.Draw(t, "subdir"),
			Branch:   text.Draw(t, "branch"),
			Pin:      getter.Pin(rapid.StringMatching(`[ -~]{0,8}`).Draw(t, "pin")),
			Digest:   digest(rapid.StringMatching(`[0-9a-f]`).Draw(t, "digit")),
		}
	}), 0, 8)
}

func TestBytesDoNotDependOnOrder(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		some := entries().Draw(t, "entries")
		file, shuffled := lock.New(some...), lock.New(rapid.Permutation(some).Draw(t, "order")...)
		if !bytes.Equal(file.Bytes(), shuffled.Bytes()) {
			t.Fatalf("%s\nis not\n%s", file.Bytes(), shuffled.Bytes())
		}
		read, err := lock.Parse("f", file.Bytes())
		if err != nil || !slices.Equal(read.Entries(), file.Entries()) {
			t.Fatalf("read back %#v, %v from\n%s", read.Entries(), err, file.Bytes())
		}
		for _, entry := range some {
			if found, ok := read.Find(entry.Key()); !ok || found.Key() != entry.Key() {
				t.Fatalf("%#v was not found", entry)
			}
		}
	})
}

func TestNilFileIsEmpty(t *testing.T) {
	var file *lock.File
	if _, found := file.Find(lock.Key{Source: "a"}); found || len(file.Entries()) > 0 || !bytes.Equal(file.Bytes(), lock.New().Bytes()) {
		t.Error("a nil file has content")
	}
}

func TestDiff(t *testing.T) {
	got := lock.Diff(lock.New(entry("a", "1"), entry("b", "1"), entry("c", "1")), lock.New(entry("b", "2"), entry("c", "1"), entry("d", "1")))
	want := []lock.Change{{Old: entry("a", "1")}, {Old: entry("b", "1"), New: entry("b", "2")}, {New: entry("d", "1")}}
	if !slices.Equal(got, want) {
		t.Errorf("got %v", got)
	}
}

func TestCacheKey(t *testing.T) {
	// A change here would cost every user a cold CI cache.
	if got, want := lock.CacheKey(lock.New(fixtureEntries...)), "modfetch-v1-be6818e3f589f7932ce41d93dafd173b"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
	a, b := entry("a", "1"), entry("b", "2")
	key := lock.CacheKey(lock.New(a, b))
	if split := lock.CacheKey(lock.New(b), nil, lock.New(a, b), lock.New(a)); split != key {
		t.Error("the key depends on which file has which entry")
	}
	repinned := b
	repinned.Pin = "other"
	for name, files := range map[string][]*lock.File{
		"fewer entries":  {lock.New(a)},
		"another digest": {lock.New(a, entry("b", "3"))},
		"another pin":    {lock.New(a, repinned)},
		"two pins":       {lock.New(a, b), lock.New(entry("b", "3"))},
	} {
		if lock.CacheKey(files...) == key {
			t.Errorf("%s: the key is the same", name)
		}
	}
}

func FuzzParse(f *testing.F) {
	f.Add([]byte(fixture(f)))
	f.Add([]byte(fixtureOf(f, "v2")))
	f.Add([]byte("version = 1\r\n<<<<<<< a\r\n/* b */ source c { pin = \"$${\" }"))
	f.Fuzz(func(t *testing.T, data []byte) {
		file, err := lock.Parse("f", data)
		if err != nil {
			if !errors.Is(err, getter.ErrInvalid) && !errors.Is(err, getter.ErrLimit) {
				t.Fatalf("an error of no kind: %v", err)
			}
			return
		}
		again, err := lock.Parse("f", file.Bytes())
		if !errors.Is(err, getter.ErrLimit) && !slices.Equal(again.Entries(), file.Entries()) {
			t.Fatalf("%#v became %#v, %v", file.Entries(), again.Entries(), err)
		}
	})
}

func BenchmarkParse(b *testing.B) {
	for _, count := range []int{100, 1000, 10000} {
		var many []lock.Entry
		for i := range count {
			many = append(many, entry(fmt.Sprintf("git::https://example.com/infra.git//modules/m%d?ref=v1.2.0", i), "1"))
		}
		data := lock.New(many...).Bytes()
		b.Run(fmt.Sprint(count), func(b *testing.B) {
			for b.Loop() {
				if _, err := lock.Parse("f", data); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
