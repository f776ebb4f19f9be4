package outdated

import (
	"strings"
	"testing"

	"github.com/modfetch/modfetch/getter"
	"github.com/modfetch/modfetch/lock"
	"github.com/modfetch/modfetch/source"
)

func TestSuffixGitMakesAnotherRemoteOnlyOnAnUnknownHost(t *testing.T) {
	for host, want := range map[string]bool{"github.com": true, "example.com": false} {
		plain, _ := source.Parse("git::https://" + host + "/acme/infra?ref=v1")
		suffixed, _ := source.Parse("git::https://" + host + "/acme/infra.git//vpc")
		if got := remoteKey(plain) == remoteKey(suffixed); got != want {
			t.Errorf("%s: one listing serves both: %t", host, got)
		}
	}
}

func TestAnEntryAloneIsNotJudgedByAnotherModulesTags(t *testing.T) {
	pin := getter.Pin(strings.Repeat("a", 40))
	src, _ := source.Parse("git::https://example.com/infra.git?ref=" + string(pin))
	c := call{usage{Entry: lock.Entry{Pin: pin, Package: true}, FromLock: true}, src}
	for prefix, want := range map[string]Status{"dns/": Unchecked, "": Outdated} {
		l := &listing{tags: map[string]getter.Pin{prefix + "v1.0.0": pin, prefix + "v1.1.0": "b"}}
		if got := standingOf(c, map[string]*listing{remoteKey(src): l}); got.Status != want {
			t.Errorf("with the prefix %q: got %+v, want %s", prefix, got, want)
		}
	}
}
