package lock_test

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/modfetch/modfetch/getter"
	"github.com/modfetch/modfetch/lock"
)

func parse(t *testing.T, text string) *lock.File {
	t.Helper()
	file, err := lock.Parse("f", []byte(text))
	if err != nil {
		t.Fatal(err)
	}
	return file
}

func TestAnEditedEntryIsStale(t *testing.T) {
	const commit, other = "89abcdef0123456789abcdef0123456789abcdef", "ffffffffffffffffffffffffffffffffffffffff"
	for name, edit := range map[string][2]string{
		"a tag":                    {"ref=v1.2.0", "ref=v2.0.0"},
		"a repository":             {"infra.git", "platform.git"},
		"a constraint":             {"~>5.0", "~>6.0"},
		"a registry's version":     {"5.1.2", "5.2.0"},
		"a registry's subdir":      {"modules/core", "modules/base"},
		"a kind":                   {`source "git::`, `package "git::`},
		"a commit, everywhere":     {commit, other},
		"a commit, in the address": {"ref=" + commit, "ref=" + other},
		"a commit, in the pin":     {`"` + commit, `"` + other},
	} {
		file := parse(t, strings.ReplaceAll(fixtureOf(t, "v2"), edit[0], edit[1]))
		stale := file.Repairs().Stale
		if len(stale) != 1 || len(file.Entries()) != len(fixtureEntriesV2())-1 {
			t.Errorf("%s: the stale entries are %v, and the others %v", name, stale, file.Entries())
		}
	}
}

func TestInVersion1ACommitMustEqualItsPin(t *testing.T) {
	for _, c := range []struct {
		source, pin string
		stale       bool
	}{
		{"git::https://example.com/a.git?ref=" + strings.Repeat("a", 40), strings.Repeat("b", 40), true},
		{"git::https://example.com/a.git?ref=" + strings.Repeat("a", 64), strings.Repeat("b", 64), true},
		{"hg::https://example.com/a?rev=" + strings.Repeat("a", 40), strings.Repeat("b", 40), true},
		{"git::https://example.com/a.git?ref=" + strings.Repeat("A", 40), strings.Repeat("a", 40), false},
		{"git::https://example.com/a.git?ref=20240101", strings.Repeat("b", 40), false},
	} {
		file := parse(t, fmt.Sprintf("version = 1\nsource %q {\npin = %q\ndigest = %q\n}\n", c.source, c.pin, digest("1")))
		if _, found := file.Find(lock.Key{Source: c.source}); found == c.stale {
			t.Errorf("%s with the pin %s: found is %v", c.source, c.pin, found)
		}
	}
}

func TestUpdateUpgradesVersion1AndRemovesDownloadURLs(t *testing.T) {
	text := fixture(t)
	for i, location := range []string{
		"https://files.example.com/object/GRANT?archive=zip",
		"s3::https://s3.amazonaws.com/bucket/GRANT.zip",
		"git::https://example.com/a.git?presign=GRANT&ref=v1",
	} {
		text += fmt.Sprintf("package \"example.com/acme/m%d/aws\" {\nversion = \"1.0.0\"\nlocation = %q\ndigest = %q\n}\n", i, location, digest("5"))
	}
	before := parse(t, text)
	if cleaned := before.Repairs().Cleaned; len(cleaned) != 3 || strings.Contains(fmt.Sprint(before.Entries()), "GRANT") {
		t.Errorf("cleaned %v, and left %v", cleaned, before.Entries())
	}

	path := lockFile(t, text)
	if written, err := lock.Update(t.Context(), path, adding()); !written || err != nil {
		t.Fatalf("got %v, %v", written, err)
	}
	after := parse(t, textOf(t, path))
	if after.Repairs().Needed() || !slices.Equal(after.Entries(), before.Entries()) || strings.Contains(textOf(t, path), "GRANT") {
		t.Errorf("the file became\n%s", textOf(t, path))
	}
}

func TestEntriesOfALaterReleaseAreKept(t *testing.T) {
	binding := sha256.Sum256([]byte("4:unit1:a0:0:"))
	later := fmt.Sprintf("\nunit \"a\" {\n  depth   = 3\n  binding = \"%x\"\n}\n", binding[:8])
	text := strings.Replace(fixtureOf(t, "v2"), "mf1:", "mf3:", 1) + later
	path := lockFile(t, text)
	if _, err := lock.Update(t.Context(), path, adding(entry("z", "4"))); err != nil {
		t.Fatal(err)
	}
	if got := textOf(t, path); !strings.HasSuffix(got, later) || !strings.Contains(got, "mf3:") || !strings.Contains(got, `"z"`) {
		t.Errorf("the file became\n%s", got)
	}
	if _, err := lock.Parse("f", []byte(strings.Replace(text, "package", "pakage", 1))); !errors.Is(err, getter.ErrInvalid) {
		t.Errorf("a misspelt kind gave %v", err)
	}
}
