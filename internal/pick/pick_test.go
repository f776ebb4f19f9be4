package pick_test

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/modfetch/modfetch"
	"github.com/modfetch/modfetch/getter"
	"github.com/modfetch/modfetch/internal/pick"
)

func TestSourcePatterns(t *testing.T) {
	workingDir, err := filepath.Abs(".")
	if err != nil {
		t.Fatal(err)
	}
	for address, test := range map[string]struct{ yes, no string }{
		"git::https://token@github.com/acme/infra.git//modules/vpc?ref=v1.2.0&depth=1": {
			yes: `github.com/acme/infra git@github.com:Acme/infra.git ssh://git@github.com/acme/infra https://github.com/acme/infra/
				github.com/acme github.com/ github.com/acme/* github.com/*/inf* **/vpc */acme github.com/acme/infra//modules
				github.com/acme/infra/modules/vpc github.com/acme/infra?ref=v1.2.0 github.com/acme/*?ref=v1.*`,
			no: `github.com/acme/inf gitlab.com/acme/infra acme/infra github.com/acme/infra//modules/dns https://github.com/acme/infra?ref=v1
				github.com/acme/infra//modules/vpc/deeper github.com/acme/infra//modules/vpc/* github.com/[a]cme`,
		},
		"git::ssh://git@git.example.com:2222/group/sub/infra.git": {
			yes: `git.example.com/group/sub/infra git.example.com:2222/group *.example.com/group https://git.example.com/group/sub/infra.git`,
			no:  `git.example.com:2223/group example.com/group git.example.com/group?ref=*`,
		},
		"acme/vpc/aws//modules/nat?version=1.0.0": {
			yes: `acme/vpc/aws registry.terraform.io/acme/vpc/aws registry.opentofu.org/acme/* acme/* */vpc/aws tfr:///acme/vpc/aws?version=1.0.0`,
			no:  `example.com/acme/vpc/aws acme/vpc/google acme/vpc/aws?version=2.0.0`,
		},
		"tfr://example.com/acme/vpc/aws?version=1.0.0": {
			yes: `acme/vpc/aws example.com/acme/vpc/aws`,
			no:  `registry.terraform.io/acme/vpc/aws`,
		},
		"s3::https://bucket.s3.eu-west-1.amazonaws.com/modules/vpc.zip": {
			yes: `s3::https://s3.amazonaws.com/bucket/modules bucket.s3.amazonaws.com/modules/vpc.zip`,
			no:  `gs://bucket/modules s3::https://s3.amazonaws.com/other/modules`,
		},
		"gcs::https://www.googleapis.com/storage/v1/bucket/vpc.zip": {yes: `gs://bucket/vpc.zip gs://bucket/*.zip`, no: `gs://bucket/dns.zip`},
		"oci://example.com/acme/vpc?tag=v1":                         {yes: `example.com/acme oci://example.com/acme/vpc?tag=v1`, no: `oci://example.com/acme/vpc?tag=v2`},
		"../shared/vpc.zip":                                         {yes: `../shared/vpc.zip ./envs/shared ./envs/*/vpc.zip`, no: `./shared`},
	} {
		request := modfetch.Request{Source: address, Dir: filepath.Join(workingDir, "envs", "prod")}
		for want, texts := range map[bool]string{true: test.yes, false: test.no} {
			for text := range strings.FieldsSeq(texts) {
				patterns, err := pick.Parse(text)
				if got := patterns.PickCall("key", &request); err != nil || got != want {
					t.Errorf("%s picks %s: %t, %v", text, address, got, err)
				}
			}
		}
	}
}

func TestADotInANameLeadsDownOnlyInCalls(t *testing.T) {
	patterns, _ := pick.Parse("eks")
	if !patterns.PickCall("eks.kms", nil) || patterns[0].PicksModule(modfetch.Request{Name: "eks.kms"}) {
		t.Error(`"eks" must pick the call "eks.kms", and no module of that name`)
	}
}

func TestSplit(t *testing.T) {
	for _, want := range [][]string{
		{"vpc", "acme/vpc/aws", "dns"},
		{"https://example.com/a", "dns", "git@example.com:b", "net"},
		{"vpc", "acme/vpc/aws?version=>=1,<2"},
		{"https://me:a,b,c@example.com/a", "dns"},
		{"github.com/a/b?ref=main", "git::https://example.com/c"},
	} {
		if got := pick.Split(strings.Join(want, ",")); !slices.Equal(got, want) {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestNoSecretIsRepeated(t *testing.T) {
	for _, list := range []string{
		"https://me:SECRET,SECRET@example.com/a", "me:SECRET@example.com/a", "https://me:SECRET/SECRET@example.com/a",
		"https://SECRET,SECRET@example.com/a", "git::ssh://example.com/a?sshkey=SECRET,SECRET", "name?token=SECRET",
		"github.com/a/b?ref=v1,me:SECRET@example.com/a", "https://example.com/a,https://me:SECRET@example.com/b",
	} {
		patterns, err := pick.Parse(pick.Split(list)...)
		for _, p := range patterns {
			err = errors.Join(err, p.ErrUnmatched("%q"))
		}
		if text := fmt.Sprint(err, getter.Hints(err)); strings.Contains(strings.ToUpper(text), "SECRET") {
			t.Errorf("%s: %s", list, text)
		}
	}
}

func FuzzParse(f *testing.F) {
	f.Add("vpc,github.com/acme/*//a?ref=v*")
	f.Fuzz(func(t *testing.T, list string) {
		patterns, err := pick.Parse(pick.Split(list)...)
		if err != nil && !errors.Is(err, getter.ErrInvalid) {
			t.Errorf("%v has no kind", err)
		}
		patterns.PickCall("vpc", &modfetch.Request{Source: "github.com/acme/infra//a?ref=v1"})
	})
}
