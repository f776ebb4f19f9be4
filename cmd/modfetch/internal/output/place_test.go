package output

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/modfetch/modfetch"
	"github.com/modfetch/modfetch/dedup"
	"github.com/modfetch/modfetch/terraform"
)

func TestOneCauseInManyRootsStaysShort(t *testing.T) {
	chain := []terraform.Call{{Name: "app", Position: "main.tf:3"}}
	report := NewReport("tf")
	for i := range 100 {
		skipped, broken := failed(t, "https://a.test/fine.zip", dedup.ErrSkipped), failed(t, "https://a.test/b.zip", &terraform.CallError{Chain: chain, Err: errors.New("gone")})
		broken.Name, broken.Warnings = "app", []string{"the helper failed"}
		report.AddDir(fmt.Sprintf("env%03d", i), []modfetch.Result{skipped, skipped, broken}, nil)
	}
	_, stderr := render(t, Style{}, report)
	for _, once := range []string{"the helper failed", "\n  gone\n", `main.tf:3: module "app"` + "\n  and at 90 more", "not placed: 200 other destinations in 100 roots", "env000", "env099"} {
		if strings.Count(stderr, once) != 1 {
			t.Errorf("want %q once in:\n%s", once, stderr)
		}
	}
	if lines := strings.Count(stderr, "\n"); lines > 20 || report.Errors[99].Message != "gone" || len(report.Errors) != 300 {
		t.Errorf("got %d lines, and %d errors of which the causes are not first", lines, len(report.Errors))
	}
}

func TestOneMistakeInManyPlacesIsToldOnce(t *testing.T) {
	at := func(position string) error {
		return &terraform.CallError{Chain: []terraform.Call{{Name: "m", Position: position}}, Err: errors.New("no address")}
	}
	report := NewReport("tf")
	report.AddDir(".", nil, errors.Join(at("a.tf:1"), at("b.tf:2")))
	_, stderr := render(t, Style{}, report)
	if want := "error: .\n  no address\n  at a.tf:1: module \"m\"\n  at b.tf:2: module \"m\"\n"; stderr != want {
		t.Errorf("got\n%swant\n%s", stderr, want)
	}
}
