package address_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/modfetch/modfetch/getter"
	"github.com/modfetch/modfetch/internal/address"
)

func defaultHost() (string, error) { return "default.test", nil }

func TestParse(t *testing.T) {
	for _, c := range []struct {
		text, recorded string
		kind           address.Kind
	}{
		{`./a//b/`, "./a/b", address.Local},
		{`..\a\b`, "../a/b", address.Local},
		{"../", "./..", address.Local},
		{"./", "./.", address.Local},
		{"Acme/Net/aws//a/./b/", "default.test/Acme/Net/aws//a/b", address.Registry},
		{"Example.TEST:443/acme/net/aws", "example.test/acme/net/aws", address.Registry},
		{"xn--bcher-kva.test:08443/acme/net/aws", "bücher.test:8443/acme/net/aws", address.Registry},
		{"gitlab.com/acme/net/aws", "gitlab.com/acme/net/aws", address.Registry},
		{"github.com/acme/net/aws", "git::https://github.com/acme/net.git//aws", address.Remote},
		{"bitbucket.org/acme/net//a?ref=v1", "git::https://bitbucket.org/acme/net.git//a?ref=v1", address.Remote},
		{"git@example.test:a/b.git//c?ref=a/b&depth=1", "git::ssh://git@example.test/a/b.git//c?depth=1&ref=a%2Fb", address.Remote},
		{"git::https://u:p@example.test/a.git//b/?ref=a/b", "git::https://u:p@example.test/a.git//b?ref=a/b", address.Remote},
	} {
		got, err := address.Parse(c.text, defaultHost)
		if err != nil || got.Recorded != c.recorded || got.Kind != c.kind {
			t.Errorf("%s: got %+v, %v; want %s", c.text, got, err, c.recorded)
		}
	}
}

func TestParseRefuses(t *testing.T) {
	for text, want := range map[string]string{
		"modules/vpc":                          "./modules/vpc",
		"":                                     `"./"`,
		"..":                                   `"../"`,
		" ./vpc":                               "white space",
		"gitlab.com/acme/net":                  "git::https://",
		"acme/net/aws//../x":                   "leads out",
		"git::https://example.test/a//a/../..": "leads out",
	} {
		_, err := address.Parse(text, defaultHost)
		if !errors.Is(err, getter.ErrInvalid) || !strings.Contains(err.Error()+strings.Join(getter.Hints(err), ""), want) {
			t.Errorf("%q: got %v %q, want %q", text, err, getter.Hints(err), want)
		}
	}
}

// A recorded address is read again by the tools, and must keep its kind.
func FuzzParse(f *testing.F) {
	for _, seed := range []string{"./a", "a/b/c//d", "h.test:1/a/b/c", "github.com/a/b/c?ref=x", "git@h:a?b=c", "b.s3.amazonaws.com/k", "/abs"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		first, err := address.Parse(text, defaultHost)
		if err != nil {
			return
		}
		if first.Recorded == "" || (first.Fetch == "") != (first.Kind == address.Local) {
			t.Fatalf("%q gave %+v", text, first)
		}
		if second, err := address.Parse(first.Recorded, defaultHost); first.Kind != address.Remote && (err != nil || second != first) {
			t.Fatalf("%q gave %+v, and that gave %+v, %v", text, first, second, err)
		}
	})
}
