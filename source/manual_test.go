package source_test

import (
	"os"
	"regexp"
	"strings"
	"testing"
)

func TestManualShowsTheNormalForm(t *testing.T) {
	manual, err := os.ReadFile("../docs/reference/addresses.md")
	if err != nil {
		t.Fatal(err)
	}
	_, section, _ := strings.Cut(string(manual), "## The normal form")
	section, _, _ = strings.Cut(section, "## ")
	rows := regexp.MustCompile("\\| `(.+)` \\| `(.+)` \\|").FindAllStringSubmatch(section, -1)
	if len(rows) == 0 {
		t.Fatal("the manual has no table of normal forms")
	}
	for _, row := range rows {
		if got := parse(t, row[1]).String(); got != row[2] {
			t.Errorf("%s prints as %s, but the manual says %s", row[1], got, row[2])
		}
	}
}
