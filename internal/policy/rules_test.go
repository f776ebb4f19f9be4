package policy

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/modfetch/modfetch/getter"
	"github.com/modfetch/modfetch/internal/testing/testserver"
	"github.com/modfetch/modfetch/source"
)

func TestMain(m *testing.M) {
	_ = flag.Set("rapid.seed", "1") // The command line may choose another.
	_ = flag.Set("rapid.nofailfile", "true")
	os.Exit(testserver.Main(m))
}

type fataler interface{ Fatalf(string, ...any) }

// passes judges an address by a policy of the given settings.
func passes(t fataler, settings, address string) bool {
	f, err := parse("p.hcl", []byte("version = 1\n"+settings))
	if err != nil {
		t.Fatalf("%s: %v", settings, err)
	}
	src, err := source.Parse(address)
	if err != nil {
		t.Fatalf("%s: %v", address, err)
	}
	rules := newRules("p", []*file{f})
	err = errors.Join(rules.CheckAddress("the source", src, ""), rules.CheckRevision("the source", src))
	if err != nil && !errors.Is(err, getter.ErrPolicy) {
		t.Fatalf("%s: %v", address, err)
	}
	return err == nil
}

func list(setting, pattern string) string { return fmt.Sprintf("%s = [%q]", setting, pattern) }

func TestPatterns(t *testing.T) {
	// An address in doubt is denied by the pattern, and not allowed by it.
	for _, c := range []struct{ pattern, inside, doubtful, outside string }{
		{"github.com/acme", "github.com/acme/vpc//sub?ref=v1 git@github.com:Acme/vpc.git org-1@github.com:acme/vpc git::ssh://git@ssh.github.com:443/acme/vpc https://www.github.com/acme/vpc/archive/v1.zip",
			`git::ssh://github.com/acme/x@%5Bevil.test%5D/y me@github.com:acme/x@[evil.test]:y git::ssh://evil.test%2F@github.com/acme/vpc git::ssh://[evil.test]@github.com/acme/vpc git::https://github.com:8443/acme/vpc git::https://github.com/acme/../evil/vpc git::https://github.com/evil/%2e%2e/acme/vpc git::https://github.com/acme/%252e%252e/x git::https://github.com/acme/..;/x git::https://github.com/acme%5Cx`,
			"github.com/acme-evil/vpc github.com/evil/acme git::https://github.com.evil.test/acme/x git::https://github.com@evil.test/acme/x https://evil.test/github.com/acme?github.com/acme"},
		{"git.example.com/infra/vpc.git", "git::https://git.example.com/infra/vpc git::git://git.example.com:9418/infra/vpc.git/ hg::https://git.example.com/infra/vpc",
			"git::https://git.example.com/Infra/VPC.GIT git::https://git.example.com/infra;x/vpc", "git::https://git.example.com/infra/vpc2 git::https://git.example.com/infra"},
		{"*.example.com/**/tf-*", "https://a.b.example.com/tf-x.zip git::https://a.example.com/x/y/tf-vpc", "", "https://example.com/tf-x.zip https://badexample.com/tf-x.zip https://a.example.com/x.zip"},
		{"example.com:8443", "https://example.com:08443/x.zip", "", "https://example.com/x.zip"},
		{"example.com:443", "https://example.com/x.zip oci://example.com/x", "", "http://example.com/x.zip"},
		{"127.0.0.1:*", "http://127.0.0.1:81/x.zip http://[::ffff:7f00:1]/x.zip", "git::http://127.1/x git::http://0x7f000001/x git::http://2130706433/x git::http://0177.0.0.1/x", "http://127.0.0.2/x.zip"},
		{"[::1]", "http://[0:0::1]/x.zip", "", "http://[::2]/x.zip"},
		{"bücher.example", "https://xn--bcher-kva.example/x.zip https://BÜCHER.example/x.zip https://ｂücher.example/x.zip", "", "https://bucher.example/x.zip"},
		{"work./infra", "git::Work:infra/vpc", "", "git::work:other/vpc"},
		{"registry.opentofu.org/acme", "acme/vpc/aws Acme/vpc/aws registry.terraform.io/acme/vpc/aws tfr:///acme/vpc/aws tfr://registry.opentofu.org:443/acme/vpc/aws", "", "evil/acme/aws example.com/acme/vpc/aws"},
		{"s3://acme/mods", "s3://acme/mods/a.zip acme.s3.eu-west-1.amazonaws.com/mods/a s3::https://s3-eu-west-1.amazonaws.com/acme/mods/a https://acme.s3.dualstack.us-east-2.amazonaws.com./mods/a.zip http://acme.s3-website-us-east-1.amazonaws.com/mods/a.zip",
			"s3://acme//mods s3://acme/mods/a?region=x.us-east-1.elb", "s3://acme/other/a.zip s3://acme2/mods/a https://s3-x.us-east-1.elb.amazonaws.com/acme/mods/a.zip s3::https://s3.cn-north-1.amazonaws.com.cn/acme/mods/a s3::https://minio.example.com/acme/mods/a"},
		{"*.s3.amazonaws.com", "s3://acme/a.zip", "", "gs://acme/a.zip"},
		{"acme.storage.googleapis.com/mods", "gs://acme/mods/a gcs::https://www.googleapis.com/storage/v1/acme/mods/a https://storage.cloud.google.com/acme/mods/a.zip https://storage.googleapis.com/download/storage/v1/b/acme/o/mods%2Fa.zip?alt=media",
			"", "gs://other/acme/mods"},
	} {
		for _, group := range []struct {
			addresses       string
			allowed, denied bool
		}{{c.inside, true, true}, {c.doubtful, false, true}, {c.outside, false, false}} {
			for address := range strings.FieldsSeq(group.addresses) {
				allowed, denied := passes(t, list("allow", c.pattern), address), !passes(t, list("deny", c.pattern), address)
				if allowed != group.allowed || denied != group.denied {
					t.Errorf("%s for %s: allows %t, denies %t", c.pattern, address, allowed, denied)
				}
			}
		}
	}
}

func TestSwitches(t *testing.T) {
	id := strings.Repeat("a", 40)
	for _, c := range []struct{ settings, pass, fail string }{
		{"deny_plain_http = true", "https://h.test/a.zip git@h.test:a/b oci://h.test/a ./dir",
			"http://h.test/a.zip git::http://h.test/a git::git://h.test/a hg::static-http://h.test/a s3::http://h.test/b/a oci::http://h.test/a git::ftp://h.test/a https://h.test/a.zip?checksum=file:http://h.test/sums"},
		{"deny_plain_http = false", "http://h.test/a.zip git::codecommit://a", ""},
		{"deny_branches = true", "git@h.test:a/b?ref=v1 git@h.test:a/b?version=1 git@h.test:a/b?ref=refs/tags/v1 oci://h.test/a?tag=1 a/b/c hg::https://h.test/a?rev=" + id,
			"git@h.test:a/b git@h.test:a/b?ref=HEAD git@h.test:a/b?ref=refs/pull/1/head git@h.test:a/b?ref=v1...refs/pull/1/head git@h.test:a/b?ref=:/fix oci://h.test/a hg::https://h.test/a?rev=stable git::./repo"},
		{"require_commit_ids = true", "a/b/c https://h.test/a.zip oci://h.test/a?digest=sha256:00 git@h.test:a/b?ref=" + id,
			"git@h.test:a/b?ref=v1 git@h.test:a/b?ref=aaaaaaa git@h.test:a/b?version=1 oci://h.test/a?tag=1 hg::https://h.test/a git@h.test:a/b?ref=" + id + "~1"},
		{`deny = ["evil.test"]`, "./dir", "git::hg::https://evil.test/a https://h.test/a.zip?checksum=file:https://evil.test/sums ./a.zip?checksum=file:https://evil.test/sums"},
		{"allow = [\"h.test\"]\ndeny = [\"h.test/old\"]\nallow_remote_helpers = [\"codecommit\"]", "git::codecommit://a git@h.test:new/b", "git@h.test:old/b git::other://a"},
	} {
		for address := range strings.FieldsSeq(c.pass) {
			if !passes(t, c.settings, address) {
				t.Errorf("%s refuses %s", c.settings, address)
			}
		}
		for address := range strings.FieldsSeq(c.fail) {
			if passes(t, c.settings, address) {
				t.Errorf("%s lets %s pass", c.settings, address)
			}
		}
	}
}

// spelling draws one of the addresses of the repository owner/name at host.
func spelling(t *rapid.T, host, owner, name string) string {
	pick := func(options ...string) string { return rapid.SampledFrom(options).Draw(t, "") }
	host = pick(host, strings.ToUpper(host), host+".")
	name += pick("", ".git", ".git/")
	tail := pick("", "?ref=v1", "//acme/vpc?ref=v1")
	if tail != "" {
		name = strings.TrimSuffix(name, "/")
	}
	if rapid.Bool().Draw(t, "scp") {
		return pick("git@", "acme@", "git::") + host + ":" + pick("", "/", "~/", "./") + owner + "/" + name + tail
	}
	owner = pick(owner, fmt.Sprintf("%%%02x%s", owner[0], owner[1:]), "./"+owner)
	scheme, port, _ := strings.Cut(pick("https:443", "http:80", "ssh:22", "git+ssh:22", "git:9418"), ":")
	return "git::" + scheme + "://" + pick("", "git@", "good.test@", "u:p@") + host + pick("", ":"+port, ":0"+port) + "/" + owner + pick("/", "%2F") + name + tail
}

func TestEverySpellingGetsOneVerdict(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		pick := func(options ...string) string { return rapid.SampledFrom(options).Draw(t, "") }
		pattern := pick("good.test", "GOOD.test.", "good.test:*") + pick("/acme/vpc", "/acme/vpc.git", "/%61cme/vpc/", "/acme/vpc/**")
		allow, deny := list("allow", pattern), list("deny", pattern)
		if same := spelling(t, "good.test", "acme", "vpc"); !passes(t, allow, same) || passes(t, deny, same) {
			t.Fatalf("%s does not cover %s", pattern, same)
		}
		parts := strings.Fields(pick("good.test.evil.test acme vpc", "xgood.test acme vpc", "good.test acme2 vpc", "good.test acme vpc2", "good.test vpc acme"))
		if other := spelling(t, parts[0], parts[1], parts[2]); passes(t, allow, other) || !passes(t, deny, other) {
			t.Fatalf("%s covers %s", pattern, other)
		}
		up := pick("..", "%2e%2e", ".%2E")
		if out := spelling(t, "good.test", "acme", "vpc/"+up+"/other"); !strings.Contains(out, "://") && up != ".." {
			return // The scp style has no escapes.
		} else if passes(t, allow, out) {
			t.Fatalf("%s allows %s", pattern, out)
		}
		if in := spelling(t, "good.test", "other", "../acme/vpc"); passes(t, deny, in) {
			t.Fatalf("%s does not deny %s", pattern, in)
		}
	})
}

// FuzzPattern checks that whatever a pattern allows, it would also deny.
func FuzzPattern(f *testing.F) {
	f.Add("github.com/acme/*.git", "git@github.com:acme/vpc")
	f.Add("s3://acme/**/x", "acme.s3.amazonaws.com/a/x")
	f.Add("[::1]:*/a%20b", "http://[::1]:8/a b")
	f.Fuzz(func(t *testing.T, text, address string) {
		p, patternErr := parsePattern(text)
		src, err := source.Parse(address)
		if patternErr != nil || err != nil {
			return
		}
		c, isRemote := contactOf("", src, publicRegistry)
		if isRemote && p.covers(c.place) && !p.mayCover(c.place) {
			t.Fatalf("%q allows %q, but would not deny it", text, address)
		}
	})
}
