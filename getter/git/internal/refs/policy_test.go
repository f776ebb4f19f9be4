package refs

import (
	"strings"
	"testing"
)

func id(digit string) string { return strings.Repeat(digit, 40) }

func sampleRefs() Table {
	return Table{
		"HEAD":                  id("1"),
		"refs/heads/main":       id("1"),
		"refs/heads/both":       id("2"),
		"refs/tags/both":        id("3"),
		"refs/tags/v1.2.0":      id("4"),
		"refs/heads/release/v2": id("5"),
		"refs/heads/deadbeef":   id("6"),
		"refs/pull/7/head":      id("7"),
		"refs/heads/" + id("a"): id("8"),
	}
}

func TestClonePolicy(t *testing.T) {
	const refused = ""
	for _, test := range []struct{ ref, shallow, full string }{
		{"", id("1"), id("1")},
		{"HEAD", id("1"), id("1")},
		{"main", id("1"), id("1")},
		{"heads/main", id("1"), id("1")},
		{"refs/heads/main", id("1"), id("1")},
		{"v1.2.0", id("4"), id("4")},
		{"tags/v1.2.0", id("4"), id("4")},
		{"refs/tags/v1.2.0", id("4"), id("4")},
		{"both", id("3"), id("3")},
		{"heads/both", id("2"), id("2")},
		{"release/v2", id("5"), id("5")},
		{"deadbeef", id("6"), id("6")},

		{"v2", refused, refused},
		{"Main", refused, refused},
		{"v1.2", refused, refused},
		{"refs/tags/main", refused, refused},
		{"v1.*", refused, refused},
		{"main@{1}", refused, refused},
		{"~1", refused, refused},
		{"abc", refused, refused},

		{"3f2a9c1", refused, "3f2a9c1"},
		{"3F2A9C1", refused, "3f2a9c1"},
		{id("a"), refused, id("a")}, // not the branch of that name
		{"v1.2.0~2", refused, id("4") + "~2"},
		{"both^{/fix}", refused, id("3") + "^{/fix}"},
		{"@^2", refused, id("1") + "^2"},
		{"3f2a9c1^", refused, "3f2a9c1^"},
		{"v1.2.0-3-g3f2a9c1", refused, "3f2a9c1"},
		{":/fix the bug", refused, ":/fix the bug"},
		{"origin", refused, id("1")},
		{"origin/HEAD", refused, id("1")},
		{"origin/both", refused, id("2")},
		{"refs/remotes/origin/both", refused, id("2")},
		{"refs/pull/7/head", refused, id("7")},
		{"refs/pull/8/head", refused, refused},
	} {
		for depth, want := range map[int]string{0: test.full, 1: test.shallow, 50: test.shallow} {
			if got, ok := Choose(test.ref, depth, sampleRefs()); got.Start+got.Steps != want || ok != (want != refused) {
				t.Errorf("Choose(%q, depth %d) = %q, %v; want %q", test.ref, depth, got.Start+got.Steps, ok, want)
			}
		}
	}
}

func TestOnlyAnAmbiguousNameWarns(t *testing.T) {
	for ref, want := range map[string]bool{"both": true, "both~1": true, "tags/both": false, "origin/both": false, "main": false, "": false} {
		if got, _ := Choose(ref, 0, sampleRefs()); got.HidesBranch != want {
			t.Errorf("Choose(%q).HidesBranch = %v", ref, got.HidesBranch)
		}
	}
}

func TestExtraName(t *testing.T) {
	for ref, want := range map[string]string{
		"": "HEAD", "HEAD~1": "HEAD", "origin": "HEAD", "refs/pull/7/head~1": "refs/pull/7/head",
		"main": "", "refs/tags/v1": "", "origin/main": "", "3f2a9c1": "", ":/fix": "",
		"refs/*": "", "refs/a:refs/heads/main": "", "refs/a b": "",
	} {
		if got := ExtraName(ref); got != want {
			t.Errorf("ExtraName(%q) = %q, want %q", ref, got, want)
		}
	}
}

func TestParseRefsPrefersTheCommitOfATag(t *testing.T) {
	refs := Parse("ref: refs/heads/main\tHEAD\n" + id("1") + "\trefs/tags/v1\n" + id("2") + "\trefs/tags/v1^{}\n" + id("3") + " HEAD\n")
	if len(refs) != 2 || refs["refs/tags/v1"] != id("2") || refs["HEAD"] != id("3") {
		t.Errorf("got %v", refs)
	}
}

func TestRefHint(t *testing.T) {
	const commit = "that looks like a commit id, and depth works only with a branch or tag; try\nFULL"
	const plain = "depth works only with the plain name of a branch or tag; try\nFULL"
	for _, test := range []struct {
		ref   string
		depth int
		want  string
	}{
		{"3f2a9c1", 1, commit},
		{"3F2A9C1", 5, commit},
		{id("b"), 1, commit},
		{strings.Repeat("b", 64), 1, commit},
		{strings.Repeat("b", 65), 1, "the nearest"},
		{"3f2a9c", 1, "the nearest"},
		{"3f2a9c1", 0, "check that it was pushed"},
		{"mian", 1, "the nearest branches and tags are: main, "},
		{"MAIN", 0, "the nearest branches and tags are: main, "},
		{"1.2.0", 0, "the nearest branches and tags are: v1.2.0, "},
		{"v2", 0, "the nearest branches and tags are: release/v2, "},
		{"refs/tags/v1.2.1", 1, "the nearest branches and tags are: v1.2.0, "},
		{"main~1", 1, plain},
		{"main~9", 0, "refs/heads/main exists, but ~9"},
		{"origin/main", 1, plain},
		{"main...both", 1, plain},
		{"main@{u}", 1, plain},
		{"main@{1}", 0, "a fresh clone has no reflog"},
		{"refs/pull/9/head", 1, plain},
		{"", 1, "choose a branch or tag with ?ref="},
	} {
		got := notFoundHint(test.ref, test.depth, sampleRefs(), "FULL").String()
		if !strings.HasPrefix(got, test.want) || strings.Contains(got, "commit") != (test.want == commit) {
			t.Errorf("notFoundHint(%q, depth %d) = %q, want %q…", test.ref, test.depth, got, test.want)
		}
	}
}

func TestWhichRefsNeedTheHistory(t *testing.T) {
	for ref, want := range map[string]bool{
		"": false, "main": false, "origin/main": false, "refs/pull/7/head": false, "deadbeef": false,
		"main~1": true, "v1^{}": true, ":/fix": true, "main...next": true, id("A"): true,
	} {
		if got := NeedsHistory(ref); got != want {
			t.Errorf("NeedsHistory(%q) = %v", ref, got)
		}
	}
}

func TestRefForTagLeadsBackToTheTag(t *testing.T) {
	for tag, want := range map[string]string{
		"v1": "v1", "both": "both", "mod/v1": "mod/v1",
		"HEAD": Tags + "HEAD", "heads/main": Tags + "heads/main", "-x": Tags + "-x", id("b"): Tags + id("b"),
	} {
		table := sampleRefs()
		table[Tags+tag] = id("9")
		got := table.RefForTag(Tags + tag)
		if choice, _ := Choose(got, 0, table); got != want || choice.Start != id("9") {
			t.Errorf("the tag %s is spelled %q, which gives %+v", tag, got, choice)
		}
	}
}
