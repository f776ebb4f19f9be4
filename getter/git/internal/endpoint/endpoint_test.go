package endpoint

import (
	"encoding/base64"
	"errors"
	"net/url"
	"strings"
	"testing"

	"github.com/modfetch/modfetch/getter"
	"github.com/modfetch/modfetch/getter/git/internal/gitcmd"
)

func TestLocateSubmodule(t *testing.T) {
	const https, refused = "https://example.com/team/app.git", ""
	for _, test := range []struct {
		parent, location, want string
		login, key             bool
	}{
		{https, "../lib.git", "https://example.com/team/lib.git", true, true},
		{https, "./lib", "https://example.com/team/app.git/lib", true, true},
		{https, "../../other/lib.git", "https://example.com/other/lib.git", true, true},
		{https, "https://EXAMPLE.com/lib", "https://EXAMPLE.com/lib", true, true},
		{https, "https://example.com:8443/lib", "https://example.com:8443/lib", false, true},
		{https, "http://example.com/lib", "http://example.com/lib", false, true},
		{https, "https://example.org/lib", "https://example.org/lib", false, false},
		{https, "https://example.com@example.org/lib", "https://example.org/lib", false, false},
		{https, "git@example.com:team/lib.git", "git@example.com:team/lib.git", false, true},
		{https, "ssh://git:word@example.org:22/lib", "ssh://git@example.org:22/lib", false, false},
		{"git@example.com:team/app.git", "../../lib.git", "git@example.com:lib.git", false, true},
		{"git@[::1]:team/app.git", "../lib.git", "git@[::1]:team/lib.git", false, true},
		{"codecommit::eu-west-1://app", "../lib", "codecommit::eu-west-1://lib", false, true},
		{"file:///srv/app.git", "../lib.git", "file:///srv/lib.git", false, true},
		{"file:///srv/app.git", "/srv/lib.git", "file:///srv/lib.git", false, true},
		{https, "ssh://me%40corp@example.com/lib", "ssh://me%40corp@example.com/lib", false, true},

		// git sends each of these to example.org.
		{https, "ssh://example.org%2F%zz@example.com/lib", "ssh://example.org%2F%zz@example.com/lib", false, false},
		{https, "ssh://[example.org]@example.com/lib", "ssh://[example.org]@example.com/lib", false, false},
		{https, "ssh://example.com/%40%5Bexample.org%5D/lib", "ssh://example.com/%40%5Bexample.org%5D/lib", false, false},
		{https, "ssh://[git@example.com/@example.org]/lib", "ssh://[git@example.com/@example.org]/lib", false, false},
		{https, "[example.org]@example.com:lib", "[example.org]@example.com:lib", false, false},
		{https, "example.com:a@[example.org]:lib", "example.com:a@[example.org]:lib", false, false},
		{"ssh://example.com/app", "../@[example.org]/lib", "ssh://example.com/@[example.org]/lib", false, false},

		{parent: https, location: "../../../example.org/lib", want: refused},
		{parent: https, location: "/srv/lib.git", want: refused},
		{parent: https, location: "file:///srv/lib.git", want: refused},
		{parent: https, location: "lib.git", want: refused},
		{parent: https, location: "ext::true", want: refused},
		{parent: https, location: "ext::true https://example.com/lib", want: refused},
		{parent: https, location: "fd::7", want: refused},
		{parent: https, location: "helper::--option", want: refused},
		{parent: https, location: "--upload-pack=true:x", want: refused},
		{parent: https, location: "ssh://-oProxyCommand=true/x", want: refused},
		{parent: https, location: "https://a%0Ab@example.org/lib", want: refused},
		{parent: https, location: "", want: refused},
	} {
		parent, err := Parse(test.parent)
		if err != nil {
			t.Fatal(err)
		}
		parent.login, parent.SSHKey = url.UserPassword("user", "word"), []byte("key")
		got, err := parent.Locate(test.location)
		if test.want == refused {
			if !errors.Is(err, getter.ErrInvalid) {
				t.Errorf("%q: got %q, %v; want ErrInvalid", test.location, got.URL, err)
			}
		} else if err != nil || got.URL != test.want || (got.login == parent.login) != test.login || (got.SSHKey != nil) != test.key {
			t.Errorf("%q from %q: got %+v, %v; want %+v", test.location, test.parent, got, err, test)
		}
	}
}

func TestDecodeKeyTakesKeysAsTheyAreSaved(t *testing.T) {
	const key = "-----BEGIN OPENSSH PRIVATE KEY-----\n>>>???\n-----END OPENSSH PRIVATE KEY-----\n"
	standard := base64.StdEncoding.EncodeToString([]byte(key))
	for _, param := range []string{
		standard,
		standard[:76] + "\r\n" + standard[76:] + "\n",
		base64.RawURLEncoding.EncodeToString([]byte(key)),
		base64.StdEncoding.EncodeToString([]byte("\uFEFF" + strings.ReplaceAll(strings.TrimSpace(key), "\n", "\r\n"))),
	} {
		if got, err := decodeKey(param); string(got) != key || err != nil {
			t.Errorf("decodeKey(%q) = %q, %v", param, got, err)
		}
	}
	for _, param := range []string{"~/.ssh/id_ed25519", base64.StdEncoding.EncodeToString([]byte("ssh-ed25519 AAAA"))} {
		if _, err := decodeKey(param); !errors.Is(err, getter.ErrInvalid) {
			t.Errorf("decodeKey(%q): %v", param, err)
		}
	}
}

func FuzzLocate(f *testing.F) {
	for _, seed := range []string{"../lib.git", "git@[::1]:a", "https://a:b@example.org/c", "file:///etc", "ext::x", "ssh://-x/y"} {
		f.Add(seed)
	}
	parent := Endpoint{URL: "https://example.com/team/app.git", spellings: []string{"https://token@example.com/team/app.git"}, host: "example.com", login: url.User("token")}
	f.Fuzz(func(t *testing.T, location string) {
		got, err := parent.Locate(location)
		if err != nil {
			return
		}
		before, _, hasColon := strings.Cut(got.URL, ":")
		if got.IsLocal() || got.URL[0] == '-' || !hasColon || strings.Contains(before, "/") || strings.Contains(got.URL, "\n") {
			t.Errorf("%q gave %q, which git would not take for a server", location, got.URL)
		}
		if got.login == parent.login && !strings.HasPrefix(strings.ToLower(got.URL), "https://example.com/") {
			t.Errorf("%q gets the parent's login", got.URL)
		}
	})
}

func FuzzParseConfigList(f *testing.F) {
	f.Add("file:/etc/gitconfig\x00http.https://a@b.extraheader\nA: b\x00command line:\x00core.bare\x00")
	f.Fuzz(func(t *testing.T, out string) {
		var config []gitcmd.Setting
		for _, entry := range parseConfigList(out) {
			if strings.ContainsAny(entry.Key, "\n\x00") || strings.Contains(entry.Value, "\x00") {
				t.Errorf("%q gave %q, which no environment can hold", out, entry)
			}
			config = append(config, entry.Setting)
		}
		if result, _ := dropUserName(config, "a"); len(result) > len(config) {
			t.Errorf("%q grew to %q", config, result)
		}
	})
}

func TestMatchGlobReadsPatternsAsGitDoes(t *testing.T) {
	for pattern, want := range map[string]bool{
		"/work/**": true, "**/app/.git": true, "/work/*/app/.git": true, "/work/{a}/**": true, `/work/\{a\}/**`: true, "/[!x]ork/**": true,
		"/work/*": false, "/work/{a}/app/.git/**": false, "/{work,home}/**": false, "/Work/**": false, "/[": false,
	} {
		if got := matchGlob(pattern, "/work/{a}/app/.git", false); got != want {
			t.Errorf("matchGlob(%q) = %v", pattern, got)
		}
	}
}
