package e2e

import (
	"encoding/json"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/modfetch/modfetch/internal/testing/testserver"
)

// TestStories runs the scripts. Each has an empty home directory, its cache in
// $WORK/cache, and the binary alone in the directory $BIN, which is on PATH.
func TestStories(t *testing.T) {
	testserver.Require(t, "git")
	bin := filepath.Dir(binary(t))
	testscript.Run(t, testscript.Params{
		Dir:                *scriptsFlag,
		RequireUniqueNames: true,
		Setup: func(env *testscript.Env) error {
			s := &story{t: env.T().(testing.TB)}
			env.Values[storyKey{}] = s
			env.Vars = append(env.Vars, testserver.NewHome(s.t).Vars()...)
			env.Setenv("BIN", bin)
			env.Setenv("PATH", bin+string(os.PathListSeparator)+env.Getenv("PATH"))
			env.Setenv("MODFETCH_CACHE_DIR", filepath.Join(env.WorkDir, "cache"))
			return nil
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			// Running.
			"modfetch": func(ts *testscript.TestScript, neg bool, args []string) {
				positive(exits)(ts, neg, append([]string{"0", "modfetch"}, args...))
			},
			"exits":        positive(exits),
			"unprivileged": positive(unprivileged),
			"need":         positive(need),
			"capture":      positive(capture),
			"json":         positive(checkJSON),
			// Servers: servers_test.go.
			"serve":    positive(serve),
			"shutdown": positive(shutdown),
			"requests": requests,
			"commit":   positive(commit),
			"upload":   positive(upload),
			"publish":  positive(publish),
			// Files: files_test.go.
			"expand":  positive(expand),
			"crlf":    positive(crlf),
			"pack":    positive(pack),
			"restore": positive(restore),
			"flip":    positive(flip),
			"same":    positive(same),
			"shared":  shared,
			"islink":  islink,
		},
	})
}

// positive adapts a command that has no negation.
func positive(command func(*testscript.TestScript, []string)) func(*testscript.TestScript, bool, []string) {
	return func(ts *testscript.TestScript, neg bool, args []string) {
		if neg {
			ts.Fatalf("this command cannot be negated")
		}
		command(ts, args)
	}
}

func wantArgs(ts *testscript.TestScript, args []string, least int, usage string) {
	if len(args) < least {
		ts.Fatalf("usage: %s", usage)
	}
}

// exits CODE PROGRAM ARG... runs a program, which must exit with CODE. A bare
// "modfetch ARG..." is short for "exits 0 modfetch ARG...".
func exits(ts *testscript.TestScript, args []string) {
	wantArgs(ts, args, 2, "exits CODE PROGRAM ARG...")
	code := 0
	err := ts.Exec(args[1], args[2:]...)
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		code, err = exit.ExitCode(), nil
	}
	ts.Check(err)
	if strconv.Itoa(code) != args[0] {
		ts.Fatalf("exit code %d, want %s", code, args[0])
	}
}

// need PROGRAM... skips the story unless the programs are installed. In CI it
// fails instead.
func need(ts *testscript.TestScript, args []string) {
	testserver.Require(storyOf(ts).t, args...)
}

// capture NAME REGEXP FILE sets a variable to the first group of the match.
func capture(ts *testscript.TestScript, args []string) {
	wantArgs(ts, args, 3, "capture NAME REGEXP FILE")
	match := regexp.MustCompile("(?m)" + args[1]).FindStringSubmatch(ts.ReadFile(args[2]))
	if len(match) < 2 {
		ts.Fatalf("nothing in %s matches %#q", args[2], args[1])
	}
	ts.Setenv(args[0], match[1])
}

// json PATH REGEXP... checks that standard output is one JSON document, and that
// the value at each PATH matches its REGEXP whole. A path is like
// "results.0.dest", or "results.#" for a length. A missing value is "null".
func checkJSON(ts *testscript.TestScript, args []string) {
	if len(args) == 0 || len(args)%2 != 0 {
		ts.Fatalf("usage: json PATH REGEXP [PATH REGEXP]...")
	}
	for ; len(args) > 0; args = args[2:] {
		var value json.RawMessage
		ts.Check(json.Unmarshal([]byte(ts.ReadFile("stdout")), &value))
		for key := range strings.SplitSeq(args[0], ".") {
			value = jsonMember(ts, value, key)
		}
		got := string(value)
		if strings.HasPrefix(got, `"`) {
			ts.Check(json.Unmarshal(value, &got))
		}
		if !regexp.MustCompile("^(?s:" + args[1] + ")$").MatchString(got) {
			ts.Fatalf("%s is %s, want %#q", args[0], value, args[1])
		}
	}
}

func jsonMember(ts *testscript.TestScript, value json.RawMessage, key string) json.RawMessage {
	if index, err := strconv.Atoi(key); err == nil || key == "#" {
		var list []json.RawMessage
		ts.Check(json.Unmarshal(value, &list))
		if key == "#" {
			return json.RawMessage(strconv.Itoa(len(list)))
		}
		if index < len(list) {
			return list[index]
		}
	} else {
		var object map[string]json.RawMessage
		ts.Check(json.Unmarshal(value, &object))
		if member, ok := object[key]; ok {
			return member
		}
	}
	return json.RawMessage("null")
}
