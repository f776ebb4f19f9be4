package manifest

import (
	"fmt"
	"strings"
	"testing"

	"github.com/modfetch/modfetch/internal/flathcl"
)

func TestAttributesHaveTypes(t *testing.T) {
	for body, want := range map[string]string{
		"": "false 0 []",
		"flag = true\ncount = 2\nnames = [\"a\", \"b\"]": "true 2 [a b]",
		`flag = "true"`:       "f:2: the value of flag must be true or false",
		`count = "2"`:         "f:2: the value of count must be a whole number",
		"count = 1.5":         "f:2: the value of count must be a whole number",
		"count = 99999999999": "f:2: the value of count must be a whole number",
		`names = "a"`:         "f:2: the value of names must be a list",
		`names = ["a", " "]`:  "f:2: an item of names is empty",
		"flag = 1\nother = 1": `f:3: unknown setting "other"`,
	} {
		var got string
		err := flathcl.Parse("f", []byte("module a {\n"+body+"\n}"), flathcl.Handler{Block: func(b flathcl.Block) error {
			a := &attributes{block: b}
			got = fmt.Sprint(a.boolean("flag"), a.number("count"), a.list("names"))
			return a.err()
		}})
		if err != nil {
			got = err.Error()
		}
		if !strings.HasPrefix(got, want) {
			t.Errorf("%q: got %q, want %q", body, got, want)
		}
	}
}
