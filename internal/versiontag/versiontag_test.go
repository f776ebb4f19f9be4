package versiontag

import (
	"strings"
	"testing"

	"github.com/modfetch/modfetch/internal/constraint"
)

func TestBest(t *testing.T) {
	names := strings.Fields("v1 1.0.0 v1.0.0 v1.0.0+linux v1.2.0 1.10.0 v2.0.0-rc.1 V3.0.0 latest vpc/v4.0.0 vpc/4.1.0 vpc/x/v5.0.0 vpc-6.0.0")
	for _, test := range []struct{ prefix, constraint, want string }{
		{"", ">= 0", "1.10.0"},
		{"", "~> 1.2.0", "v1.2.0"},
		{"", "v1.10.0", "1.10.0"},
		{"", "1", "v1.0.0"},
		{"", "1.0.0+linux", "v1.0.0+linux"},
		{"", ">= 1.0.0, != 1.10.0", "v1.2.0"},
		{"", ">= 2.0.0-rc.1", ""},
		{"", "= 2.0.0-rc.1", "v2.0.0-rc.1"},
		{"", "3.0.0", ""},
		{"vpc/", ">= 0", "vpc/4.1.0"},
		{"vpc/v", ">= 0", "vpc/v4.0.0"},
		{"vpc-", ">= 0", "vpc-6.0.0"},
		{"VPC/", ">= 0", ""},
	} {
		wanted, err := constraint.Parse(test.constraint)
		got, found := Best(Sorted(names, test.prefix), wanted)
		if err != nil || got.Name != test.want || found != (test.want != "") {
			t.Errorf("%q with the prefix %q: got %q, %v; want %q", test.constraint, test.prefix, got.Name, err, test.want)
		}
	}
}

func TestSplit(t *testing.T) {
	for name, want := range map[string]string{
		"v1.2.0":             " 1.2.0",
		"v2":                 " 2.0.0",
		"1.2.0-rc-1.0":       " 1.2.0-rc-1.0",
		"modules/vpc/v1.2.0": "modules/vpc/ 1.2.0",
		"ec2-3-v1.2":         "ec2-3- 1.2.0",
		"@acme/cli@1.2.0":    "@acme/cli@ 1.2.0",
		"release_7":          "release_ 7.0.0",
		"v1.0.0/latest":      "",
		"route53":            "",
		"":                   "",
	} {
		var got string
		if tag, ok := Split(name); ok {
			got = tag.Prefix + " " + tag.Version.String()
		}
		if got != want {
			t.Errorf("%q: got %q, want %q", name, got, want)
		}
	}
}

// The prefix that Split finds selects the tag, and so does its own version as a constraint.
func FuzzSplit(f *testing.F) {
	f.Add("modules/vpc-v1.2.0-rc.1+build")
	f.Fuzz(func(t *testing.T, name string) {
		tag, ok := Split(name)
		if !ok || strings.Contains(tag.Version.String(), "~") { // git allows no "~" in a name.
			return
		}
		wanted, err := constraint.Parse(tag.Version.Original())
		if best, _ := Best(Sorted([]string{name}, tag.Prefix), wanted); err != nil || best.Name != name {
			t.Fatalf("%q was split into %q and %s, which select %q, %v", name, tag.Prefix, tag.Version, best.Name, err)
		}
	})
}
