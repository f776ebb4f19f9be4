package source_test

import (
	"errors"
	"flag"
	"maps"
	"net/url"
	"os"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/modfetch/modfetch/internal/fault"
	"github.com/modfetch/modfetch/source"
)

func TestMain(m *testing.M) {
	// Defaults only: the command line is parsed afterwards.
	_ = flag.Set("rapid.seed", "1")
	_ = flag.Set("rapid.checks", "2000")
	_ = flag.Set("rapid.nofailfile", "true")
	os.Exit(m.Run())
}

type failer interface {
	Fatalf(format string, args ...any)
}

// checkRoundTrip holds for any text at all.
func checkRoundTrip(t failer, address string) {
	source.Redact(address)
	s, err := source.Parse(address)
	if err != nil {
		if !errors.Is(err, fault.ErrInvalid) {
			t.Fatalf("%q: %v is not ErrInvalid", address, err)
		}
		return
	}
	again, err := source.Parse(s.String())
	if err != nil {
		t.Fatalf("%q prints as %q, which fails: %v", address, s, err)
	}
	facts := func(s source.Source) []string {
		return []string{s.String(), s.Getter(), s.Subdir(), s.Remote(), s.LocalPath()}
	}
	if !slices.Equal(facts(s), facts(again)) {
		t.Fatalf("%q is %q, but its normal form is %q", address, facts(s), facts(again))
	}
	if s.Lossless() && (s.URL().Path != again.URL().Path || s.Credentials() != "") {
		t.Fatalf("%q is lossless, but %s became %s", address, s.URL(), again.URL())
	}
	if again.Credentials() != "" {
		t.Fatalf("%q prints as %q, which still has credentials", address, s)
	}
}

func TestAddressesSurvivePrinting(t *testing.T) {
	pick := func(t *rapid.T, most int, parts ...string) string {
		return strings.Join(rapid.SliceOfN(rapid.SampledFrom(parts), 0, most).Draw(t, "parts"), "")
	}
	accepted := 0
	rapid.Check(t, func(t *rapid.T) {
		address := pick(t, 1, "git::", "git::x::", "hg::", "s3::", "gcs::", "file::", "registry::", "x::") +
			pick(t, 1, "https://h", "http://u:p@H:80", "ssh://git@h", "git@h:", "me@h:", "github.com/o/r", "gitlab.com/g/r", "gs://b",
				"s3://b", "b.s3-eu-west-1.amazonaws.com", "oci://h/r", "n/m/s", "h.io/n/m/s", ".", "..", "/", "C:", `\\s\t`, volume, "file://") +
			pick(t, 6, "/a", "/b.git", "/", "//", "/.", "/..", `\`, "*", " ", "%20", "%2F", "%", "é", "#1", "+", ":", "@", "~") +
			pick(t, 1, "?", "?x=1&", "?ref=", "?checksum=file:") +
			pick(t, 5, "&ref=v1", "&depth=2", "&depth=0", "&token=t", "&sig=s", "&se=1", "&archive=zip", "&version=1", "&", "=", "+", " ",
				"%26", "/", "#2", "https://u:p@h/s", "?")
		checkRoundTrip(t, address)
		if _, err := source.Parse(address); err == nil {
			accepted++
		}
	})
	if accepted < 400 {
		t.Errorf("only %d addresses were valid, so the test shows little", accepted)
	}
}

func TestNoSecretIsPrinted(t *testing.T) {
	places := append(slices.Sorted(maps.Keys(secretPlaces)), doubtfulPlaces...)
	rapid.Check(t, func(t *rapid.T) {
		place := rapid.SampledFrom(places).Draw(t, "place")
		marker := rapid.StringMatching(`Z[a-z]{8}Q`).Draw(t, "marker")
		secret := url.QueryEscape(marker + rapid.StringMatching(`[!-~]{0,6}`).Draw(t, "middle") + marker)
		if before, _, _ := strings.Cut(place, "SECRET"); strings.Contains(before, "=file:") || strings.Contains(before, "=https:") {
			secret = url.QueryEscape(secret) // It is inside two URLs.
		} else if strings.Contains(before, "v1?") || strings.Contains(before, ";") {
			secret = strings.ReplaceAll(secret, "%2F%2F", "")
		}
		address := strings.ReplaceAll(place, "SECRET", secret)
		s, err := source.Parse(address)
		if err != nil {
			t.Fatalf("%s: %v", address, err)
		}
		if text := printedForms(s) + s.Scrub(address) + source.Redact(address) + source.Redact("-"+address); strings.Contains(text, marker) {
			t.Fatalf("%s is printed in:\n%s", marker, text)
		}
	})
}

func FuzzParse(f *testing.F) {
	for _, row := range spellings {
		f.Add(row[len(row)-1])
	}
	for _, address := range append(slices.Sorted(maps.Keys(secretPlaces)), doubtfulPlaces...) {
		f.Add(address)
	}
	f.Fuzz(func(t *testing.T, address string) { checkRoundTrip(t, address) })
}
