package address_test

import (
	"strings"
	"testing"

	"github.com/modfetch/modfetch/getter"
	"github.com/modfetch/modfetch/internal/address"
)

func TestARefusalQuotesTheTextAndSuggestsAnAddressThatWorks(t *testing.T) {
	for text, want := range map[string]string{
		"stage":                                 "./stage",
		"git::example.test/acme/net?ref=v1":     "git::https://example.test/acme/net?ref=v1",
		"stage.v2":                              "./stage.v2",
		".shared/net":                           "./.shared/net",
		"git::ssh://me@example.test:v3/o/p/net": "git::ssh://me@example.test/v3/o/p/net",
		"gitlab.com/acme/team/net.git?ref=v1":   "git::https://gitlab.com/acme/team/net.git?ref=v1",
		"example.test/acme/net.git//m":          "git::https://example.test/acme/net.git//m",
		"git::me@example.test:net.git?ref=v1":   "git::ssh://me@example.test/~/net.git?ref=v1",
		"storage.googleapis.com/bucket/net":     "gcs::https://www.googleapis.com/storage/v1/bucket/net",
	} {
		_, err := address.Parse(text, defaultHost)
		if err == nil || !strings.Contains(err.Error(), `"`+text+`"`) {
			t.Errorf("%s: got %v", text, err)
			continue
		}
		words := strings.Fields(strings.Join(getter.Hints(err), " "))
		if got := words[len(words)-1]; got != want {
			t.Errorf("%s: the hint suggests %s, want %s", text, got, want)
		}
		if _, err := address.Parse(want, defaultHost); err != nil {
			t.Errorf("%s: the suggestion is refused too: %v", text, err)
		}
	}
}

func TestARefusalHoldsNoSecret(t *testing.T) {
	for _, text := range []string{
		"gitlab.com/acme/team/net.git?sshkey=s3cret", "example.test/net.git?access_token=s3cret", "stage?token=s3cret",
		"git::ssh://me:s3cret@example.test:v3/net?sshkey=s3cret", "s3cret@example.test/net.git", "git::https://me:s3cret/x@example.test/net",
	} {
		_, err := address.Parse(text, defaultHost)
		if err == nil || strings.Contains(err.Error()+strings.Join(getter.Hints(err), ""), "s3cret") {
			t.Errorf("%s: got %v %q", text, err, getter.Hints(err))
		}
	}
}

func TestARemoteHelperIsRecordedAsWritten(t *testing.T) {
	for _, text := range []string{"git::codecommit://ci@Net?ref=v1", "git::codecommit::eu-west-1://net//m?ref=v1"} {
		if got, err := address.Parse(text, defaultHost); err != nil || got.Recorded != text || got.Fetch != text {
			t.Errorf("%s: got %+v, %v", text, got, err)
		}
	}
}
