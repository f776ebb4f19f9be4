package pipelinetest

import (
	"errors"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/modfetch/modfetch"
	"github.com/modfetch/modfetch/getter"
	"github.com/modfetch/modfetch/source"
)

func TestFieldsGiveTheLockKeyOfTheSplicedAddress(t *testing.T) {
	const zip, repository = "https://example.com/a.zip", "git::https://example.com/a.git"
	sum := strings.Repeat("aB", 32)
	for spliced, request := range map[string]modfetch.Request{
		zip + "//b/*?x=1&checksum=" + sum + "&archive=tgz":     {Source: zip + "?x=1", Subdir: "./b/*/", Checksum: "sha256:" + sum, Archive: "tgz"},
		zip + "//b?checksum=" + sum:                            {Source: zip + "//b?checksum=" + sum, Subdir: "b/", Checksum: strings.ToLower(sum)},
		zip + "?checksum=file:https://example.com/s?a=1%26b=2": {Source: zip, Checksum: "file:https://example.com/s?a=1&b=2"},
		repository + "//b?version=>= 1&tag_prefix=a+b/":        {Source: repository, Subdir: "b", Version: ">=  1", TagPrefix: "a+b/"},
		repository + "//b/c.txt":                               {Source: repository, Subdir: "b/c.txt", Mode: getter.ModeFile},
	} {
		got, err := request.LockKey()
		want, wantErr := from(spliced).LockKey()
		if got != want || err != nil || wantErr != nil {
			t.Errorf("got %v, %v; want %v, %v", got, err, want, wantErr)
		}
	}
}

func TestFieldsThatDoNotFitTheAddressAreRefused(t *testing.T) {
	const zip = "https://example.com/a.zip"
	for want, request := range map[string]modfetch.Request{
		"the checksum is given twice":     {Source: zip + "?checksum=md5:00", Checksum: "md5:01"},
		"the format is given twice":       {Source: zip + "?archive=false", Archive: "zip"},
		"the subdirectory is given twice": {Source: zip + "//a", Subdir: "b"},
		"leaves the package":              {Source: zip, Subdir: "a/../.."},
		`cannot hold "?"`:                 {Source: zip, Subdir: "a?archive=false"},
		"a git source is none":            {Source: "git::https://example.com/a.git", Checksum: "md5:00"},
		"needs a git address":             {Source: zip, TagPrefix: "a/"},
		"longer than the limit":           {Source: zip, Checksum: strings.Repeat("0", 40<<10)},
	} {
		if _, err := request.LockKey(); !errors.Is(err, getter.ErrInvalid) || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestAFieldStaysText(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		text := rapid.StringOfN(rapid.RuneFrom([]rune("a/?&=#%+ \n2é")), 1, -1, -1)
		request := modfetch.Request{Source: "https://example.com/a?x=1", Checksum: text.Draw(t, "checksum"), Archive: text.Draw(t, "archive")}
		key, keyErr := request.LockKey()
		src, err := source.Parse(key.Source)
		if keyErr != nil || err != nil || src.Remote() != request.Source || src.Subdir() != "" ||
			src.Param("checksum") != request.Checksum || src.Param("archive") != request.Archive {
			t.Fatalf("the key is %q, %v, %v", key.Source, keyErr, err)
		}
	})
}
