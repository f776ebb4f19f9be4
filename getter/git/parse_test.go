package git

import (
	"encoding/base64"
	"errors"
	"net/url"
	"strings"
	"syscall"
	"testing"

	"github.com/modfetch/modfetch/getter"
)

func TestClassify(t *testing.T) {
	errTransient, errOther := errors.New("transient"), errors.New("other")
	const access = "fatal: unable to access 'https://example.com/a.git/': "
	for _, test := range []struct {
		stderr string
		want   error
	}{
		{access + "The requested URL returned error: 403", getter.ErrAuth},
		{access + "The requested URL returned error: 400", errOther},
		{access + "The requested URL returned error: 429", errTransient},
		{access + "The requested URL returned error: 503", errTransient},
		{access + "Could not resolve host: example.com", errTransient},
		{access + "SSL certificate problem: unable to get local issuer certificate", errOther},
		{access + "Maximum (20) redirects followed", errOther},
		{"fatal: could not read Username for 'https://example.com': terminal prompts disabled", getter.ErrAuth},
		{"git@example.com: Permission denied (publickey).\r\nfatal: Could not read from remote repository.", getter.ErrAuth},
		{"fatal: repository 'https://example.com/a.git/' not found", getter.ErrNotFound},
		{"ERROR: Repository not found.\nfatal: Could not read from remote repository.", getter.ErrNotFound},
		{"error: 4031 bytes of body are still expected\nfatal: early EOF", errTransient},
		{"fatal: protocol error: bad pack header", errTransient},
		{"error: 2 bytes of length header were received", errTransient},
		{"fatal: error reading section header 'shallow-info'", errTransient},
		{"12:00:00.000001 http.c:724 <= Recv header: Keep-Alive: timeout=5\nfatal: something new", errSuspect},
		{"fatal: remote error: upload-pack: not our ref 1234\nfatal: the remote end hung up unexpectedly", errRefused},
		{"fatal: remote error: want 1234 not valid\nfatal: the remote end hung up unexpectedly", errRefused},
		{"fatal: want 1234 not valid\nfatal: Could not read from remote repository.", errRefused},
		{"fatal: write error: No space left on device\nfatal: early EOF", syscall.ENOSPC},
		{"fatal: pack has 2 unresolved deltas\nfatal: the remote end hung up unexpectedly", errSuspect},
		{" * [new branch] timeout -> timeout\nfatal: something new", errSuspect},
	} {
		err := classify("fetch", test.stderr, errors.New("exit status 128"))
		got := errOther
		for _, kind := range []error{getter.ErrAuth, getter.ErrNotFound, errRefused, errSuspect, syscall.ENOSPC} {
			if errors.Is(err, kind) {
				got = kind
			}
		}
		if _, ok := errors.AsType[*getter.TransientError](err); ok {
			got = errTransient
		}
		if !errors.Is(got, test.want) {
			t.Errorf("%q is %q, want %q", test.stderr, got, test.want)
		}
	}
}

func TestASilentDeathOfABrokenPipeIsTransient(t *testing.T) {
	for _, exit := range []string{"signal: broken pipe", "exit status 141"} {
		err := classify("fetch", "Receiving objects:  10% (1/10)\n", errors.New(exit))
		if _, ok := errors.AsType[*getter.TransientError](err); !ok {
			t.Errorf("%v is not transient", err)
		}
	}
}

func TestMessagesLoseProgressAndControlCharacters(t *testing.T) {
	var said transcript
	for range 2000 {
		_, _ = said.Write([]byte("Receiving objects:  10% (1/10)\r"))
	}
	_, _ = said.Write([]byte("remote: \x1b[2Jsorry\r\nfatal: early EOF\n"))
	if got, want := classify("fetch", said.String(), nil).Error(), "git fetch: remote: [2Jsorry; early EOF"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestCheckVersion(t *testing.T) {
	for version, ok := range map[string]bool{"2.31.0": true, "2.39.5 (Apple Git-154)": true, "2.45.1.windows.1": true, "3.0.0": true, "2.30.9": false, "1.8.3.1": false} {
		if err := checkVersion("git version " + version + "\n"); (err == nil) != ok {
			t.Errorf("%s: %v", version, err)
		}
	}
}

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
		parent, err := parseEndpoint(test.parent)
		if err != nil {
			t.Fatal(err)
		}
		parent.login, parent.sshKey = url.UserPassword("user", "word"), []byte("key")
		got, err := parent.locate(test.location)
		if test.want == refused {
			if !errors.Is(err, getter.ErrInvalid) {
				t.Errorf("%q: got %q, %v; want ErrInvalid", test.location, got.url, err)
			}
		} else if err != nil || got.url != test.want || (got.login == parent.login) != test.login || (got.sshKey != nil) != test.key {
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

func FuzzParseTree(f *testing.F) {
	raw := strings.Repeat("\x01", 20)
	for _, seed := range []string{"100664 a\x00" + raw + "40000 b\x00" + raw, "100644 ..\x00" + raw, "100644 a/b\x00" + raw, "120000 a\x00\x01"} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		entries, _ := parseTree(id("1"), data)
		for _, e := range entries {
			if e.name == "" || e.name == ".." || strings.ContainsAny(e.name, "/\x00") || !isID(e.id) || !e.isDir() && !e.isFile() && e.mode != modeLink {
				t.Errorf("accepted %+v", e)
			}
		}
	})
}

func FuzzLocate(f *testing.F) {
	for _, seed := range []string{"../lib.git", "git@[::1]:a", "https://a:b@example.org/c", "file:///etc", "ext::x", "ssh://-x/y"} {
		f.Add(seed)
	}
	parent := endpoint{url: "https://example.com/team/app.git", spellings: []string{"https://token@example.com/team/app.git"}, host: "example.com", login: url.User("token")}
	f.Fuzz(func(t *testing.T, location string) {
		got, err := parent.locate(location)
		if err != nil {
			return
		}
		before, _, hasColon := strings.Cut(got.url, ":")
		if got.isLocal() || got.url[0] == '-' || !hasColon || strings.Contains(before, "/") || strings.Contains(got.url, "\n") {
			t.Errorf("%q gave %q, which git would not take for a server", location, got.url)
		}
		if got.login == parent.login && !strings.HasPrefix(strings.ToLower(got.url), "https://example.com/") {
			t.Errorf("%q gets the parent's login", got.url)
		}
	})
}

func FuzzParsePointer(f *testing.F) {
	f.Add([]byte(pointer{strings.Repeat("a", 64), 12}.text()))
	f.Add([]byte("version https://git-lfs.github.com/spec/v1\r\noid sha256:../../x\r\nsize -1\r\n"))
	f.Fuzz(func(t *testing.T, data []byte) {
		if got, ok := parsePointer(data); ok {
			if again, ok := parsePointer([]byte(got.text())); !ok || again != got || !isID(got.oid) {
				t.Errorf("%q gave %+v, then %+v", data, got, again)
			}
		}
	})
}

func FuzzParseConfigList(f *testing.F) {
	f.Add("file:/etc/gitconfig\x00http.https://a@b.extraheader\nA: b\x00command line:\x00core.bare\x00")
	f.Fuzz(func(t *testing.T, out string) {
		var config []setting
		for _, entry := range parseConfigList(out) {
			if strings.ContainsAny(entry.key, "\n\x00") || strings.Contains(entry.value, "\x00") {
				t.Errorf("%q gave %q, which no environment can hold", out, entry)
			}
			config = append(config, entry.setting)
		}
		if result, _ := dropUserName(config, "a"); len(result) > len(config) {
			t.Errorf("%q grew to %q", config, result)
		}
	})
}
