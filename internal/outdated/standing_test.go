package outdated

import (
	"strings"
	"testing"

	"github.com/modfetch/modfetch/getter"
	"github.com/modfetch/modfetch/lock"
	"github.com/modfetch/modfetch/source"
)

func TestALockFileAloneStartsNothingOnThisMachine(t *testing.T) {
	for _, address := range []string{"git::file:///srv/infra.git?ref=v1", "git::codecommit://infra?ref=v1"} {
		src, err := source.Parse(address)
		if err != nil {
			t.Fatal(err)
		}
		if !canList(call{usage{}, src}) || canList(call{usage{FromLock: true}, src}) {
			t.Errorf("%s must be listed only if a call names it", address)
		}
	}
}

func TestStandings(t *testing.T) {
	const repo, module, image = "git::https://example.com/infra.git", "example.com/acme/vpc/aws", "oci://example.com/vpc"
	id := func(digit string) getter.Pin { return getter.Pin(strings.Repeat(digit, 40)) }
	a, b, c, d := id("a"), id("b"), id("c"), id("d")
	parse := func(address string) source.Source {
		src, err := source.Parse(address)
		if err != nil {
			t.Fatal(err)
		}
		return src
	}
	type pins = map[string]getter.Pin
	listings := map[string]*listing{
		remoteKey(parse(repo)): {
			tags: pins{
				"v1.0.0": a, "v1.10.0": b, "v2.0.0": c, "v2": c, "v2.1.0-rc.1": id("e"), "20240131": id("f"), "stable": a,
				"vpc/v0.1.0": a, "vpc/v0.2.0": b, "dns-3.0.0": d, "dns-3.1.0": c,
			},
			branches: pins{"main": c, "HEAD": c, "v0.9.0": a},
		},
		remoteKey(parse(module)): {tags: pins{"1.0.0": "", "1.2.0": "", "2.0.0": "", "3.0.0-beta": ""}},
		remoteKey(parse(image)):  {tags: pins{"1.0.0": "", "1.1.0": "", "latest": ""}},
	}
	for _, test := range []struct {
		address string
		entry   lock.Entry
		want    Standing
	}{
		{repo + "?ref=v1.0.0", lock.Entry{Pin: a}, Standing{Status: Outdated, Locked: "v1.0.0", Newest: "v2.0.0"}},
		{repo + "?ref=refs/tags/v2.0.0", lock.Entry{Pin: c}, Standing{Status: Current, Locked: "v2.0.0", Newest: "v2.0.0"}},
		{repo + "?ref=tags/v2.1.0-rc.1", lock.Entry{Pin: id("e")}, Standing{Status: Current, Locked: "v2.1.0-rc.1", Newest: "v2.1.0-rc.1"}},
		{repo + "?ref=v2", lock.Entry{Pin: c}, Standing{Status: Current, Locked: "v2", Newest: "v2"}},
		{repo + "?ref=vpc/v0.1.0", lock.Entry{Pin: a}, Standing{Status: Outdated, Locked: "vpc/v0.1.0", Newest: "vpc/v0.2.0"}},
		{repo + "?ref=dns-3.0.0", lock.Entry{}, Standing{Status: Outdated, Locked: "dns-3.0.0", Newest: "dns-3.1.0"}},
		{repo + "?ref=stable", lock.Entry{Pin: a}, Standing{Status: Current, Locked: "stable"}},
		{repo + "?ref=stable", lock.Entry{Pin: b}, Standing{Status: TagMoved, Locked: "stable", Ref: "stable", Now: a}},
		// A branch has taken the tag's name.
		{repo + "?ref=v0.9.0", lock.Entry{Pin: a}, Standing{Status: TagGone, Locked: "v0.9.0", Newest: "v2.0.0", Ref: "v0.9.0"}},

		{repo + "?ref=main", lock.Entry{Pin: c, Branch: "main"}, Standing{Status: Current, Locked: "main"}},
		{repo + "?ref=main", lock.Entry{}, Standing{Status: Current, Locked: "main"}},
		{repo, lock.Entry{Pin: a, Branch: "HEAD"}, Standing{Status: BranchMoved, Locked: "HEAD", Ref: "HEAD", Now: c}},
		{repo + "?ref=old", lock.Entry{Pin: a, Branch: "old"}, Standing{Status: BranchGone, Locked: "old", Ref: "old"}},
		{repo + "?ref=main~1", lock.Entry{Pin: a, Branch: "main"}, Standing{Status: Unchecked, Locked: "main~1"}},
		{repo + "?ref=refs/pull/7/head", lock.Entry{Pin: a}, Standing{Status: Unchecked, Locked: "refs/pull/7/head"}},

		{repo + "?ref=" + string(b), lock.Entry{Pin: b}, Standing{Status: Outdated, Locked: "v1.10.0", Newest: "v2.0.0"}},
		{repo + "?ref=CCCCCCC", lock.Entry{Pin: c}, Standing{Status: Current, Locked: "v2.0.0", Newest: "v2.0.0"}},
		{repo + "//modules/vpc?ref=" + string(b), lock.Entry{Pin: b}, Standing{Status: Current, Locked: "vpc/v0.2.0", Newest: "vpc/v0.2.0"}},
		{repo + "//modules/vpc?ref=" + string(d), lock.Entry{Pin: d}, Standing{Status: Untagged, Newest: "vpc/v0.2.0"}},
		{repo + "?ref=" + string(id("9")), lock.Entry{Pin: id("9")}, Standing{Status: Untagged, Newest: "v2.0.0"}},

		{repo + "?version=~>1.0", lock.Entry{Version: "v1.0.0", Pin: a}, Standing{Status: Outdated, Locked: "v1.0.0", Allowed: "v1.10.0", Newest: "v2.0.0"}},
		{repo + "?tag_prefix=vpc/&version=~>0.1", lock.Entry{Version: "vpc/v0.2.0", Pin: a},
			Standing{Status: TagMoved, Locked: "vpc/v0.2.0", Allowed: "vpc/v0.2.0", Newest: "vpc/v0.2.0", Ref: "vpc/v0.2.0", Now: b}},

		{module + "?version=~>1.0", lock.Entry{Version: "1.0.0"}, Standing{Status: Outdated, Locked: "1.0.0", Allowed: "1.2.0", Newest: "2.0.0"}},
		{module, lock.Entry{Version: "2.0.0"}, Standing{Status: Current, Locked: "2.0.0", Allowed: "2.0.0", Newest: "2.0.0"}},
		{module + "?version=3.0.0-beta", lock.Entry{Version: "3.0.0-beta"}, Standing{Status: Current, Locked: "3.0.0-beta", Allowed: "3.0.0-beta", Newest: "3.0.0-beta"}},
		{module + "?version=1.1.0", lock.Entry{Version: "1.1.0"}, Standing{Status: VersionGone, Locked: "1.1.0", Newest: "2.0.0"}},
		{module + "?version=~>9.0", lock.Entry{}, Standing{Status: VersionGone, Newest: "2.0.0"}},
		{module, lock.Entry{Version: "2.0.0", Location: repo + "?ref=v2.0.0", Pin: a},
			Standing{Status: TagMoved, Locked: "2.0.0", Allowed: "2.0.0", Newest: "2.0.0", Ref: "v2.0.0", Now: c}},

		{image + "?tag=1.0.0", lock.Entry{Pin: "sha256:0"}, Standing{Status: Outdated, Locked: "1.0.0", Newest: "1.1.0"}},
		{image + "?tag=0.1.0", lock.Entry{Pin: "sha256:0"}, Standing{Status: TagGone, Locked: "0.1.0", Newest: "1.1.0", Ref: "0.1.0"}},
		{image, lock.Entry{Pin: "sha256:0"}, Standing{Status: Unchecked, Locked: "latest"}},
		{"https://example.com/vpc.zip", lock.Entry{Pin: "sha256:0"}, Standing{Status: Unchecked}},
	} {
		if got := standingOf(call{usage{Entry: test.entry}, parse(test.address)}, listings); got != test.want {
			t.Errorf("%s at %s:\n got %+v\nwant %+v", test.address, test.entry.Pin, got, test.want)
		}
	}
}
