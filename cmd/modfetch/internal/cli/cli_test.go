package cli

import (
	"errors"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/spf13/cobra"

	"github.com/modfetch/modfetch/getter"
)

type values struct {
	Quiet   bool
	Jobs    int
	Mode    string
	Mirrors []string
	DryRun  bool

	operands string
}

func program(v *values) *cobra.Command {
	run := func(_ *cobra.Command, operands []string) error {
		v.operands = strings.Join(operands, " ")
		return nil
	}
	general := Section{"General", []Flag{
		{Name: "quiet", Short: "q", Usage: "Say less", Value: Switch(&v.Quiet), Env: "QUIET"},
		{Name: "jobs", Short: "j", Value: Count(&v.Jobs)},
		{Name: "help", Short: "h", Value: Switch(new(bool))},
	}}
	tool := Program(&cobra.Command{Use: "tool", Short: "A tool"}, general,
		Command(&cobra.Command{Use: "get SOURCE DEST", Short: "Get it", RunE: run}, Section{"Flags", []Flag{
			{Name: "mode", Value: Choice(&v.Mode, "file|dir", "file", "dir")},
			{Name: "mirror", Value: List(&v.Mirrors, "MIRROR"), Env: "MIRROR"},
		}}),
		Group(&cobra.Command{Use: "cache"},
			Command(&cobra.Command{Use: "prune", RunE: run}, Section{"Flags", []Flag{{Name: "dry-run", Value: Switch(&v.DryRun)}}}),
		),
	)
	tool.CompletionOptions.DisableDefaultCmd = true
	tool.SetHelpCommand(&cobra.Command{Use: "help", Short: "Help"})
	return tool
}

// parse runs a line, and returns the command with the operands that it received.
func parse(line string, env map[string]string) (string, values, error) {
	var v values
	tool := program(&v)
	command, err := Parse(tool, strings.Fields(line), func(name string) string { return env[name] })
	if err == nil {
		err = tool.Execute()
	}
	call := command.CommandPath() + ": " + v.operands
	v.operands = ""
	return call, v, err
}

func TestParse(t *testing.T) {
	for _, c := range []struct {
		line string
		env  map[string]string
		call string
		want values
	}{
		{"get a b", nil, "tool get: a b", values{}},
		{"--mode dir -j 2 get a --quiet b", nil, "tool get: a b", values{Quiet: true, Jobs: 2, Mode: "dir"}},
		{"get -mode FILE -quiet a b", nil, "tool get: a b", values{Quiet: true, Mode: "file"}},
		{"get -qj4 -mode=dir", nil, "tool get: ", values{Quiet: true, Jobs: 4, Mode: "dir"}},
		{"get --mirror -mode -- -quiet --jobs", nil, "tool get: -quiet --jobs", values{Mirrors: []string{"-mode"}}},
		{"--mirror cache get cache prune", nil, "tool get: cache prune", values{Mirrors: []string{"cache"}}},
		{"--dry-run cache prune", nil, "tool cache prune: ", values{DryRun: true}},
		{"-qj 4 -mode dir get a", nil, "tool get: a", values{Quiet: true, Jobs: 4, Mode: "dir"}},
		{"-q=on -j=3 -- get -h --", nil, "tool get: -h --", values{Quiet: true, Jobs: 3}},
		{"get --help=no - __complete", nil, "tool get: - __complete", values{}},
		{"cache --dry-run prune", nil, "tool cache prune: ", values{DryRun: true}},
		{"get", map[string]string{"QUIET": " Yes\r", "MIRROR": "a, b,"}, "tool get: ", values{Quiet: true, Mirrors: []string{"a", "b"}}},
		{"get --quiet=false --mirror c,d", map[string]string{"QUIET": "1", "MIRROR": "a"}, "tool get: ", values{Mirrors: []string{"c,d"}}},
	} {
		call, got, err := parse(c.line, c.env)
		if err != nil {
			t.Errorf("%s: %v", c.line, err)
			continue
		}
		if call != c.call || !reflect.DeepEqual(got, c.want) {
			t.Errorf("%s: got %q %+v, want %q %+v", c.line, call, got, c.call, c.want)
		}
	}
}

func TestMistakes(t *testing.T) {
	for line, want := range map[string]string{
		"gte --mode dir":   "tool has no command \"gte\" | did you mean `tool get`?",
		"cache prun":       "tool cache has no command \"prun\" | did you mean `tool cache prune`?",
		"prune":            "tool has no command \"prune\" | did you mean `tool cache prune`?",
		"frobnicate":       "tool has no command \"frobnicate\" | see `tool --help`",
		"cache":            "tool cache needs a command: prune | see `tool cache --help`",
		"cache prune now":  "tool cache prune takes no arguments | see `tool cache prune --help`",
		"get -mdoe dir":    "unknown flag --mdoe | did you mean `--mode`?",
		"- get a":          "tool has no such command | see `tool --help`",
		"get -é":           "tool get was given a flag that it does not have | see `tool get --help`",
		"get -x":           "unknown flag -x | see `tool get --help`",
		"get --dry-run":    "tool get has no flag --dry-run; it belongs to `cache prune` | see `tool get --help`",
		"get --mode":       "--mode needs a value: --mode file|dir | see `tool get --help`",
		"get -j --quiet":   "--jobs needs a value: --jobs N | see `tool get --help`",
		"get -qj":          "--jobs needs a value | see `tool get --help`",
		"get --mode=other": "bad value for --mode: want file or dir | see `tool get --help`",
	} {
		_, _, err := parse(line, nil)
		if !errors.Is(err, getter.ErrInvalid) {
			t.Errorf("%s: got %v", line, err)
		} else if got := err.Error() + " | " + strings.Join(getter.Hints(err), " | "); got != want {
			t.Errorf("%s:\n got %s\nwant %s", line, got, want)
		}
	}
}

func TestMistakesRepeatNoSecret(t *testing.T) {
	const secret = "s3cr3t"
	for _, line := range []string{"%", "cache %", "get --%", "get -%", "get ---%", "get --x=%", "get --=%", "get -j%", "get --jobs %", "get --quiet=%", "cache prune %"} {
		for _, word := range []string{secret, "https://user:" + secret + "@host/x?a=b"} {
			_, _, err := parse(strings.ReplaceAll(line, "%", word), nil)
			if err == nil || strings.Contains(err.Error()+strings.Join(getter.Hints(err), ""), secret) {
				t.Errorf("%s with %s: got %v", line, word, err)
			}
		}
	}
}

func TestFlagsAreSetDespiteAMistake(t *testing.T) {
	if _, got, err := parse("get --nonesuch --quiet", nil); err == nil || !got.Quiet {
		t.Errorf("got %+v, %v", got, err)
	}
}

func TestDuration(t *testing.T) {
	const day = 24 * time.Hour
	for text, want := range map[string]time.Duration{
		"90s": 90 * time.Second, "30d": 30 * day, "1.5d": 36 * time.Hour, "1d12h30m": 36*time.Hour + 30*time.Minute,
		"30": 0, "0s": 0, "-1h": 0, "d": 0, "1d2": 0, "1d-1h": 0, "30days": 0, "9999999d": 0,
	} {
		var got time.Duration
		if err := Duration(&got).Store(text); got != want || (err != nil) != (want == 0) {
			t.Errorf("%s: got %v, %v; want %v", text, got, err, want)
		}
	}
}

func TestSize(t *testing.T) {
	for text, want := range map[string]int64{
		"12": 12, "500MB": 500e6, "1.5 gib": 3 << 29, "2G": 2e9,
		"0": 0, "-1": 0, "1,5GB": 0, "big": 0, "9EiB": 0,
	} {
		var got int64
		if err := Size(&got).Store(text); got != want || (err != nil) != (want == 0) {
			t.Errorf("%s: got %v, %v; want %v", text, got, err, want)
		}
	}
}

func TestComplete(t *testing.T) {
	for line, want := range map[string]string{
		"tool":                 "",
		"tool ":                "get\tGet it\ncache\nhelp\tHelp\n",
		"tool -j 4 cache p":    "prune\n",
		"tool help ca":         "cache\n",
		"tool get --m":         "--mode\n--mirror\n",
		"tool cache prune --q": "--quiet\tSay less\n",
		"tool get --mode ":     "file\ndir\n",
		"tool get --mode=d":    "--mode=dir\n",
		"tool --mirror ":       "",
		"tool -mode f":         "file\n",
		"tool nonesuch ":       "",
		"tool get ./":          "",
	} {
		if got := Complete(program(&values{}), line); got != want {
			t.Errorf("%q: got %q, want %q", line, got, want)
		}
	}
}
