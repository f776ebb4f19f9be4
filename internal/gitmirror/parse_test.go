package gitmirror

import (
	"bytes"
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/modfetch/modfetch/lock"
)

const someID = "3f2a9c1d5e7b8a6c4d2e0f1a3b5c7d9e8f6a4b2c"

func TestNames(t *testing.T) {
	const refused = "refused"
	for _, c := range []struct{ query, branch, want string }{
		{"", "HEAD", "HEAD"},
		{"?ref=origin/HEAD", "HEAD", "HEAD"},
		{"?ref=v1", "", "refs/tags/v1"},
		{"?ref=refs/tags/v1", "", "refs/tags/v1"},
		{"?ref=origin/main", "main", "refs/heads/main"},
		{"?ref=refs/pull/7/head", "", "refs/pull/7/head"},
		{"?ref=" + strings.ToUpper(someID), "", ""},
		{"?ref=3f2a", "", ""},
		{"?ref=3f2a&depth=1", "", "refs/tags/3f2a"},
		{"?ref=3f2a", "3f2a", "refs/heads/3f2a"},
		{"?ref=beef", "", "refs/tags/beef"},
		{"?ref=" + strings.Repeat("1", 40), "", refused},
		{"?ref=main~1", "main", refused},
		{"?ref=HEAD^", "HEAD", refused},
		{"?ref=a...b", "a", refused},
		{"?ref=modfetch-default", "modfetch-default", refused},
		{"?ref=refs/replace/x", "", refused},
	} {
		pin, _ := PinOf(lock.Entry{Source: "git::https://example.com/r.git" + c.query, Branch: c.branch, Pin: someID})
		if pin.Obstacle != nil {
			pin.Name = refused
		}
		if pin.Name != c.want || pin.Commit != someID {
			t.Errorf("%s: got %+v, want %q", c.query, pin, c.want)
		}
	}
	if _, isGit := PinOf(lock.Entry{Source: "a/b/c", Location: "git::https://example.com/r.git", Pin: someID}); isGit {
		t.Error("a registry's module has a pin")
	}
}

func TestANameReplacesThoseThatGitCannotHaveBesideIt(t *testing.T) {
	index := Index{}
	for _, name := range []string{"a/b", "ab", "c", "a", "c/d"} {
		index.Add(Index{"h/r": {Names: map[string]string{branches + name: someID}, Commits: map[string]Commit{someID: {}}}})
	}
	if got := slices.Sorted(maps.Keys(index["h/r"].Names)); !slices.Equal(got, []string{branches + "a", branches + "ab", branches + "c/d"}) {
		t.Errorf("got %q", got)
	}
}

func addresses() map[string]Address {
	return map[string]Address{
		"https://Example.com:443/Org/r.git/":       {"example.com/Org/r", ""},
		"https://me:s3cret@example.com:8443/a%20b": {"example.com:8443/a b", ""},
		"ssh://deploy@example.com:22/~/r.git":      {"example.com/r", "deploy"},
		"git@example.com:100%.git":                 {"example.com/100%", "git"},
		"http://[::1]:80/r":                        {"[::1]/r", ""},
		"https://example.com/a/../r":               {},
		"https://example.com":                      {},
		"https://exa\"mple.com/r":                  {},
		"file:///srv/r.git":                        {},
		"codecommit::region://r":                   {},
		"../r.git":                                 {},
	}
}

func TestAddresses(t *testing.T) {
	for text, want := range addresses() {
		if got, err := ParseAddress(text); got != want || (err == nil) != (want.Path != "") {
			t.Errorf("%s: got %+v, %v, want %+v", text, got, err, want)
		}
	}
}

// wantSafe fails unless an index can be written to git's files and configuration as it is.
func wantSafe(t *testing.T, index Index) {
	for _, rewrite := range rewritesFor(index.Sorted()) {
		if text := rewrite.Path + strings.Join(rewrite.Prefixes, ""); strings.ContainsAny(text, "\"\\\n\x00 #;") {
			t.Errorf("unsafe rewrite %q", rewrite)
		}
	}
	for _, repository := range index {
		for name, id := range repository.Names {
			if strings.ContainsAny(name+id, "\n\x00 ") || strings.Contains(name+id, "..") {
				t.Errorf("unsafe name %q for %q", name, id)
			}
		}
		for _, id := range commitsToServe(repository) {
			for _, part := range index.Checkout(repository.Path, id) {
				if strings.ContainsAny(part.Commit, "./\\-\n") {
					t.Errorf("unsafe id %q", part.Commit)
				}
			}
		}
	}
}

// FuzzAddress checks that whatever a seeder lists can be read again.
func FuzzAddress(f *testing.F) {
	for text := range addresses() {
		f.Add(text, "v1")
	}
	f.Fuzz(func(t *testing.T, text, ref string) {
		address, err := ParseAddress(text)
		if err != nil {
			return
		}
		index := Index{}
		index.AddCommit(address, someID, Commit{})
		if name, _ := nameOf(ref, 0, "", someID); name != "" {
			index[address.Path].Names[name] = someID
		}
		data, _ := encode(index)
		if index, err = decode(bytes.NewReader(data)); err != nil || index[address.Path] == nil {
			t.Fatalf("%v:\n%s", err, data)
		}
		wantSafe(t, index)
	})
}

// FuzzIndex gives each list the right checksum, as whoever writes to a mirror can.
func FuzzIndex(f *testing.F) {
	sound := `[{"path":"h/r","users":["u"],"names":{"refs/tags/v1":"ID"},"commits":{"ID":{"submodules":[{"repository":"h/r","commit":"ID"}]}}}]`
	for _, edit := range [][2]string{{"", ""}, {"h/r", `h\"/r`}, {`"u"`, `"u\n"`}, {"v1", `v1\nx`}, {"ID", "../x"}, {`"commit":"ID"`, `"commit":"-x"`}, {sound, "[null]"}} {
		f.Add(strings.ReplaceAll(strings.ReplaceAll(sound, edit[0], edit[1]), "ID", someID))
	}
	f.Fuzz(func(t *testing.T, list string) {
		file := indexFile{Version: version}
		if json.Unmarshal([]byte(list), &file.Repositories) != nil {
			return
		}
		file.Checksum = checksumOf(file.Repositories)
		data, _ := json.Marshal(file)
		if index, err := decode(bytes.NewReader(data)); err == nil {
			wantSafe(t, index)
		}
	})
}
