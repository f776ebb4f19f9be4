package main

import (
	"maps"
	"slices"
	"strconv"
	"strings"
	"testing"

	ts "github.com/modfetch/modfetch/internal/testing/testserver"
)

func TestPreparedUnitMustBeWholeAndReal(t *testing.T) {
	const dir, shared = "root/unit/.terragrunt-cache/A/B/", "../../../../../.modfetch/"
	files, err := scan(ts.Files{"README.md": "x", "vpc/main.tf": "y"}.Write(t, t.TempDir()), nil)
	must(t, err)
	w := want{call: call{subdir: "vpc"}, root: "root", name: "unit", files: files}
	readme := ts.Link(shared + "README.md")
	for fault, placed := range map[string]ts.Files{
		"":                     {dir + "README.md": readme, dir + "vpc/main.tf": "y", dir + ".terragrunt-source-version": "C"},
		"README.md is missing": {dir + "vpc/main.tf": "y"},
		"is a link":            {dir + "README.md": readme, dir + "vpc": ts.Link(shared + "vpc")},
		"not one download":     {dir + "README.md": readme, dir + "vpc/main.tf": "y", "root/unit/.terragrunt-cache/other/main.tf": "y"},
	} {
		workspace := ts.Files{".modfetch/README.md": "x", ".modfetch/vpc/main.tf": "y"}.Write(t, t.TempDir())
		err := verifyPreparedUnit(&checker{adds: isTerragruntFile}, placed.Write(t, workspace), w)
		if (err == nil) != (fault == "") || err != nil && !strings.Contains(err.Error(), fault) {
			t.Errorf("got %v, want %q", err, fault)
		}
	}
}

func TestTGIsJudgedByItsOwnTargets(t *testing.T) {
	var all results
	all.add(caseKey{"estate", toolTG, cold}, sample{Seconds: 2, Disk: 140e6}, nil)
	all.add(caseKey{"estate", toolTGRun, cold}, sample{Seconds: 3}, nil)
	all.add(caseKey{"estate", toolTerragrunt, cold}, sample{Seconds: 12}, nil)
	all.add(caseKey{"estate", toolTerragrunt2, cold}, sample{Seconds: 18}, nil)
	rulings, _ := all.rulings()
	var got []string
	for _, r := range rulings {
		got = append(got, r.found+" "+string(r.verdict))
	}
	if want := "6.00× terragrunt **missed**; 9.00× terragrunt-2 met; 140 MB met; 4.00× terragrunt met"; strings.Join(got, "; ") != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestLargePackageMayLackOnlyWholeUnusedDirectories(t *testing.T) {
	whole := ts.Files{"vpc/main.tf": "", "vpc/files/a": "", "dns/main.tf": "", "dns/README.md": ""}
	w := want{call: call{subdir: "vpc"}, files: tree{}}
	for name := range whole {
		w.files[name] = entry{}
	}
	for i := range largePackage {
		w.files["docs/"+strconv.Itoa(i)] = entry{}
	}
	placed := ts.Files{"vpc/main.tf": "", "dns/main.tf": ""}.Write(t, t.TempDir())

	got := slices.Sorted(maps.Keys(w.filesAround(placed)))
	if want := slices.Sorted(maps.Keys(whole)); !slices.Equal(got, want) {
		t.Errorf("it demands %q, want %q", got, want)
	}
}
