package outdated

import (
	"testing"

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
