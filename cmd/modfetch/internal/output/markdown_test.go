package output

import "testing"

func TestNoTextLeavesItsCodeSpan(t *testing.T) {
	for text, want := range map[string]string{
		"@team <img src=x> [a](b)": "`@team <img src=x> [a](b)`",
		"a|b":                      "`a\\|b`",
		`a\|b`:                     "`a\\x5c\\|b`",
		"`a``b":                    "``` `a``b ```",
		"a\n# b\u202e":             "`a\\n# b\\u202e`",
	} {
		if got := markdownCode(text); got != want {
			t.Errorf("%q became %s, want %s", text, got, want)
		}
	}
}
