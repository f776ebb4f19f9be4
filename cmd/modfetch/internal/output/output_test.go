package output

import (
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/mattn/go-runewidth"
	"pgregory.net/rapid"

	"github.com/modfetch/modfetch"
	"github.com/modfetch/modfetch/dedup"
	"github.com/modfetch/modfetch/getter"
	"github.com/modfetch/modfetch/lock"
	"github.com/modfetch/modfetch/source"
	"github.com/modfetch/modfetch/terraform"
)

func TestMain(m *testing.M) {
	_ = flag.Set("rapid.seed", "1") // The command line may choose another.
	m.Run()
}

func noEnv(string) string { return "" }

func render(t rapid.TB, style Style, report *Report) (stdout, stderr string) {
	t.Helper()
	var out, errs strings.Builder
	if err := NewConsole(&out, &errs, style, noEnv).Finish(report); err != nil {
		t.Fatal(err)
	}
	return out.String(), errs.String()
}

func failed(t *testing.T, address string, err error) modfetch.Result {
	t.Helper()
	src, parseErr := source.Parse(address)
	if parseErr != nil {
		t.Fatal(parseErr)
	}
	return modfetch.Result{Source: src, Err: err}
}

func TestErrorsAreGroupedByCause(t *testing.T) {
	refused := getter.WithHint(errors.New("the server said\nno"), "try\nthis")
	offline := func(text string) error {
		return getter.WithHint(getter.Errorf(modfetch.ErrOffline, "%s", text), "go online")
	}
	drift := &dedup.Drift{Changed: []string{"a", "b", "c", "d"}, Extra: []string{"e\nf"}}

	report := NewReport("sync")
	report.AddDir("", []modfetch.Result{
		failed(t, "./one", offline("not cached")),
		failed(t, "./two", refused),
		failed(t, "./two", refused),
		failed(t, "./three", refused),
		failed(t, "./four", offline("never resolved")),
		failed(t, "./five", getter.Errorf(getter.ErrIntegrity, "x differs: %w", drift)),
	}, errors.Join(errors.New("first"), getter.WithHint(errors.New("second"), "its own")))

	const want = `error: first
error: second
  hint: its own
error: ./two
       ./three
  the server said
  no
  hint: try
        this
error: ./five
  x differs:
    changed  a
    changed  b
    changed  c
    changed  d
    extra    e\nf
error: --offline lacks 2 sources
  ./one
    not cached
  ./four
    never resolved
  hint: go online
`
	if stdout, stderr := render(t, Style{}, report); stdout != "" || stderr != want {
		t.Errorf("got %q and\n%s\nwant\n%s", stdout, stderr, want)
	}
}

func TestTheGravestFailureGivesTheExitCode(t *testing.T) {
	for want, errs := range map[int][]error{
		ExitOK:        nil,
		ExitFailed:    {getter.ErrAuth, modfetch.ErrOffline, errors.New("other"), fmt.Errorf("%w: %w", dedup.ErrRefused, getter.ErrIntegrity)},
		ExitUsage:     {getter.ErrNotFound, getter.ErrInvalid, dedup.ErrSkipped},
		ExitFrozen:    {modfetch.ErrFrozen, getter.ErrInvalid},
		ExitIntegrity: {modfetch.ErrFrozen, getter.ErrIntegrity, modfetch.ErrFrozen},
	} {
		report := NewReport("sync")
		if report.Fail(errors.Join(errs...)); report.ExitCode != want {
			t.Errorf("%v: got %d, want %d", errs, report.ExitCode, want)
		}
	}
}

func TestAStopReplacesOnlyWhatItCaused(t *testing.T) {
	cause := errors.New("stopped")
	report := NewReport("get")
	if report.Stopped(cause, 130); report.ExitCode != ExitOK {
		t.Errorf("a run that had finished exits with %d", report.ExitCode)
	}
	report.Fail(errors.Join(fmt.Errorf("git: %w", context.Canceled), errors.New("real"), fmt.Errorf("http: %w", cause)))
	report.Stopped(cause, 130)
	if _, stderr := render(t, Style{}, report); stderr != "error: real\nerror: stopped\n" || report.ExitCode != 130 {
		t.Errorf("got %d and %q", report.ExitCode, stderr)
	}
}

func TestNoTextSteersTheTerminal(t *testing.T) {
	pieces := rapid.SampledFrom([]string{"a", "é", " ", "\n", "\r", "\t", "\b", "\x1b[2J", "\x7f", "\x9b", "\u009b", "\u202e", "\u2028", "error: "})
	rapid.Check(t, func(t *rapid.T) {
		text := strings.Join(rapid.SliceOf(pieces).Draw(t, "pieces"), "")
		err := getter.WithHint(errors.New(text), text)
		entry := lock.Entry{Source: text, Version: text, Pin: getter.Pin(text)}

		report := NewReport("tf")
		report.AddDir(text, []modfetch.Result{{Name: text, Err: err}, {Dest: "/" + text, Entry: entry, Warnings: []string{text}}}, nil)
		report.AddLock(text, []lock.Change{{Old: entry, New: entry}, {Old: entry}}, true)
		report.AddTree(terraform.Report{Dir: text, Calls: []terraform.Call{{Name: text, Source: text}}, Removed: []string{text}})
		report.ListCache([]modfetch.CacheItem{{Sources: []string{text, text}}})
		report.ShowTrees = rapid.Bool().Draw(t, "trees")
		style := Style{JSON: rapid.Bool().Draw(t, "json"), Progress: true}
		stdout, stderr := render(t, style, report)

		var progress strings.Builder
		console := NewConsole(nil, &progress, style, noEnv)
		console.Event(modfetch.Event{Kind: modfetch.EventRetry, Remote: text, Err: err})
		fmt.Fprint(console, "log: "+text)

		all := stdout + stderr + progress.String()
		if strings.ToValidUTF8(all, "") != all || strings.ContainsAny(all, "\r\t\b\x1b\x7f\u009b\u202e\u2028") {
			t.Fatalf("printed %q", all)
		}
		if forged := strings.Count("\n"+stderr+progress.String(), "\nerror: "); forged != 1 {
			t.Fatalf("%d lines begin an error:\n%s", forged, stderr)
		}
		if style.JSON && !json.Valid([]byte(stdout)) {
			t.Fatalf("not JSON: %q", stdout)
		}
	})
}

func TestBarsFitTheTerminal(t *testing.T) {
	for _, remote := range []string{"gs://b", "https://example.com/" + strings.Repeat("日本語/", 30) + "infra.git"} {
		for width := 1; width < 200; width++ {
			line := barLine("resolving", remote, amount{999_400_000, 999_400_000}, 59*time.Minute+59*time.Second, width)
			if got := runewidth.StringWidth(line); got >= width {
				t.Fatalf("%q takes %d columns of %d", line, got, width)
			}
		}
	}
}

func TestBarsShowAPercentageIfTheTotalIsKnown(t *testing.T) {
	for now, want := range map[amount]string{
		{250, 1000}:  "[===         ]  25%   250 B",
		{999, 1000}:  "[=========== ]  99%   999 B",
		{1200, 1000}: "[============] 100%  1.2 kB",
		{250, 0}:     "[<=>         ]        250 B",
	} {
		if line := barLine("fetching", "r", now, 0, 80); !strings.Contains(line, want) {
			t.Errorf("got %q, want %q in it", line, want)
		}
	}
}

func TestProgressIsPlainOnceTheTerminalIsYielded(t *testing.T) {
	var stderr strings.Builder
	console := NewConsole(nil, &stderr, Style{Progress: true}, noEnv)
	console.terminal = true
	console.Event(modfetch.Event{Kind: modfetch.EventResolve, Remote: "r"})
	console.YieldTerminal()
	for _, kind := range []modfetch.EventKind{modfetch.EventFetch, modfetch.EventProgress, modfetch.EventFetch, modfetch.EventDone} {
		console.Event(modfetch.Event{Kind: kind, Remote: "r", Bytes: 1500})
	}
	if got, want := stderr.String(), "fetching  r\nreceived  r (1.5 kB)\n"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

type fullDisk struct{}

func (fullDisk) Write([]byte) (int, error) { return 0, errors.New("no space") }

func TestResultsThatCannotBeWrittenAreAFailure(t *testing.T) {
	report := NewReport("cache key")
	report.CacheKey = "key"
	if err := NewConsole(fullDisk{}, &strings.Builder{}, Style{}, noEnv).Finish(report); err == nil {
		t.Error("got no error")
	}
}

func TestAnEntryThatKeepsItsPinDoesNotMove(t *testing.T) {
	old := lock.Entry{Source: "git::https://example.test/a.git?ref=main", Pin: "abc", Digest: "mf1:00"}
	next := old
	next.Branch = "main"
	report := NewReport("sync")
	report.AddLock(".", []lock.Change{{Old: old, New: next}}, true)
	var out strings.Builder
	if writeResults(&out, report); strings.Contains(out.String(), "->") || report.movedAPin() || report.Locks[0].Changes[0].New.Branch != "main" {
		t.Errorf("got %+v:\n%s", report.Locks, out.String())
	}
}

func TestPathsClimbOutOfALinkAsTheSystemDoes(t *testing.T) {
	dir := t.TempDir()
	if err := errors.Join(os.MkdirAll(filepath.Join(dir, "real/deep"), 0o777), os.Symlink("real/deep", filepath.Join(dir, "link"))); err != nil || runtime.GOOS == "windows" {
		t.Skip("no links that .. follows:", err)
	}
	t.Chdir(filepath.Join(dir, "link"))
	if got, want := absolute("../x"), filepath.Join(dir, "real/x"); got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}
