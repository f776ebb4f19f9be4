package source_test

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/modfetch/modfetch/internal/fault"
	"github.com/modfetch/modfetch/source"
)

func TestGitSpellingsKeepWhatTheNormalFormDrops(t *testing.T) {
	for _, test := range []struct {
		address, normal string
		spellings       []string
	}{
		{"git::https://Org@Example.com:443/a%7Eb/?ref=v1", "git::https://example.com/a%7Eb?ref=v1", []string{"https://Org@Example.com:443/a%7Eb/"}},
		{"git::HTTPS://example.com/a b//m", "git::https://example.com/a%20b//m", []string{"https://example.com/a%20b", "HTTPS://example.com/a b"}},
		{"git@Example.com:o/r.git/", "git::ssh://git@example.com/o/r.git", []string{"ssh://git@Example.com/o/r.git/", "git@Example.com:o/r.git/"}},
		{"git::ssh://git@example.com:/r", "git::ssh://git@example.com/r", []string{"ssh://git@example.com:/r"}},
		{"me@Example.com:r.git", "git::me@example.com:r.git", []string{"me@Example.com:r.git"}},
		{"github.com/o/r/m", "git::https://github.com/o/r.git//m", []string{"https://github.com/o/r.git"}},
		{"git::/srv/r", "git::file:///srv/r", nil},
		{"https://example.com/m.zip", "https://example.com/m.zip", nil},
	} {
		s := parse(t, test.address)
		if s.String() != test.normal || !slices.Equal(s.GitSpellings(), test.spellings) || s.UsesRemoteHelper() {
			t.Errorf("%s: got %s and %q; want %s and %q", test.address, s, s.GitSpellings(), test.normal, test.spellings)
		}
	}
}

func TestRemoteHelpersKeepTheirWholeAddress(t *testing.T) {
	for _, repository := range []string{
		"codecommit://Prod@Net", "codecommit::eu-west-1://ci@net", "gcrypt::git@example.com:r.git", "hg::https://example.com/r",
		"persistent-https://example.com/r", "s3+zip://bucket/r", "my-helper::/srv/r",
	} {
		address := "git::" + repository + "//m?ref=v1"
		s := parse(t, address)
		if !s.UsesRemoteHelper() || s.String() != address || s.Remote() != repository || s.Subdir() != "m" || !s.Lossless() {
			t.Errorf("%s: got %s, remote %s, subdirectory %s", address, s, s.Remote(), s.Subdir())
		}
		if got := s.URL().String(); got != repository+"?ref=v1" {
			t.Errorf("%s: the URL is %s", address, got)
		}
		checkRoundTrip(t, address)
	}
	for address, cause := range map[string]string{
		"git::ext::true":                       "never allowed",
		"git::EXT::true":                       "never allowed",
		"git::ext://true":                      "never allowed",
		"git::fd::7":                           "never allowed",
		"git::gcrypt::ext::true":               "never allowed",
		"git::codecommit::":                    "no repository",
		"git::codecommit://":                   "no repository",
		"git::helper::--option":                `"-"`,
		"git::codecommit://net#v1":             `"#"`,
		"git::helper://me:s3cret@example.com":  "password",
		"git::helper://me:s3cret/@example.com": "password",
		"git::hg::https://s3cret@example.com":  "token",
	} {
		_, err := source.Parse(address)
		if !errors.Is(err, fault.ErrInvalid) || !strings.Contains(err.Error(), cause) || strings.Contains(source.Redact(address), "s3cret") {
			t.Errorf("%s: got %v, want an error about %s", source.Redact(address), err, cause)
		}
	}
}

func TestAColonAfterAnSSHHostIsCorrected(t *testing.T) {
	for address, want := range map[string]string{
		"git::ssh://git@example.com:v3/o/r//m?ref=v1": "\ngit::ssh://git@example.com/v3/o/r//m?ref=v1",
		"ssh://me:s3cret@example.com:r.git":           "\ngit::ssh://me@example.com/r.git",
		"git::ssh://me:s3cret/x@example.com/r":        "git@host:org/repo.git",
	} {
		_, err := source.Parse(address)
		if hints := strings.Join(fault.Hints(err), ""); !errors.Is(err, fault.ErrInvalid) || !strings.HasSuffix(hints, want) {
			t.Errorf("%s: got %v, %q; want a hint that ends in %q", address, err, hints, want)
		}
	}
}
