package place

import (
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
		{"https://example.com/part1.zip", "https://example.com/part2.zip", false},
		{"https://example.com/assets/101", "https://example.com/assets/102", false},
		{"https://example.com/get?file=a.zip", "https://example.com/get?file=b.zip", false},
		{"https://192.0.2.1/a.zip", "https://192.0.2.2/a.zip", false},
		{"git::https://example.com/r.git//a", "git::https://example.com/r.git//b", false},
	} {
		a, b := ownerOf(plan.Parse(plan.Request{Source: test.a})), ownerOf(plan.Parse(plan.Request{Source: test.b}))
		if a == "" || b == "" || (a == b) != test.same {
			t.Errorf("%s is %q, and %s is %q", test.a, a, test.b, b)
		}
	}
}
