package place

import (
	"strings"
	"testing"

	"github.com/modfetch/modfetch/internal/plan"
)

func TestDefaultOwnerIsEqualOnlyForVersionsOfOneSource(t *testing.T) {
	for _, test := range []struct {
		a, b string
		same bool
	}{
		{"https://example.com/v1.2.0/tool-1.2.0.tar.gz", "https://example.com/v2.0.0-rc1/tool-2.0.0-rc1.tar.gz", true},
		{"https://example.com/v1.zip", "https://me:secret@example.com/v2.zip", true},
		{"git::https://example.com/r.git//a?ref=main", "git::https://example.com/r.git//a?ref=3f2a9c1&depth=1", true},
		{"acme/net/aws?version=1.0.0", "acme/net/aws", true},
		{"./tool-1.9.tgz", "./tool-1.10.tgz", true},
		{"./tool_1.9_amd64.tgz//tool-v1.9/bin", "./tool_1.10_amd64.tgz//tool-v1.10/bin", true},
		{"git::./repo?ref=a", "git::./repo?ref=b", true},
		{"./tool-1.2.tgz", "./tool2-1.0.tgz", false},
		{"./python3.11.tgz", "./python3.12.tgz", false},
		{"./python3.11.1.tgz", "./python3.12.1.tgz", false},
		{"./tool-1.2-armv6.tgz", "./tool-1.2-armv7.tgz", false},
		{"./part-1.zip", "./part-2.zip", false},
		{"git::https://example.com/r.git//api/v1?ref=v1", "git::https://example.com/r.git//api/v2?ref=v2", false},
		{"https://example.com/part1.zip", "https://example.com/part2.zip", false},
		{"https://example.com/assets/101", "https://example.com/assets/102", false},
		{"https://example.com/get?file=a.zip", "https://example.com/get?file=b.zip", false},
		{"https://192.0.2.1/a.zip", "https://192.0.2.2/a.zip", false},
		{"git::https://example.com/r.git//a", "git::https://example.com/r.git//b", false},
	} {
		a, addressA := ownerOf(plan.Parse(plan.Request{Source: test.a, Merge: true}))
		b, addressB := ownerOf(plan.Parse(plan.Request{Source: test.b, Merge: true}))
		if addressA == addressB || strings.Contains(b+addressB, "secret") {
			t.Errorf("the addresses are %q and %q", addressA, addressB)
		}
		if a == "" || b == "" || (a == b) != test.same {
			t.Errorf("%s is %q, and %s is %q", test.a, a, test.b, b)
		}
	}
}
