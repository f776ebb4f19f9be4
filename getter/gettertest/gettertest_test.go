package gettertest

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/modfetch/modfetch/getter"
	"github.com/modfetch/modfetch/source"
)

// A shelf is a remote in memory.
type shelf struct {
	newest   map[string]getter.Pin
	versions map[getter.Pin]Files
}

// A shelfGetter is right, apart from the one flaw that it is given.
type shelfGetter struct {
	*shelf
	flaw string

	mu       sync.Mutex
	resolved map[string]getter.Pin
}

func shelfSuite(flaw string) Suite {
	s := &shelf{map[string]getter.Pin{}, map[getter.Pin]Files{}}
	return Suite{
		New:     func() getter.Getter { return &shelfGetter{shelf: s, flaw: flaw, resolved: map[string]getter.Pin{}} },
		Address: func(name string) string { return "git::https://me:hunter2hunter2@example.com/shelf.git?ref=" + name },
		Publish: func(_ testing.TB, name string, files Files) {
			pin := getter.Pin(fmt.Sprintf("%x", sha256.Sum256(fmt.Append(nil, files))))
			switch flaw {
			case "one pin for all versions":
				pin = getter.Pin(name)
			case "a pin of two lines":
				pin += "\n"
			case "a password in the pin":
				pin += "hunter2hunter2"
			case "forgets old versions":
				delete(s.versions, s.newest[name])
			}
			s.newest[name], s.versions[pin] = pin, files
		},
		Links: true, Executables: true, OldVersions: true,
	}
}

func (g *shelfGetter) Resolve(_ context.Context, env getter.Env, queries []*getter.Query) error {
	g.mu.Lock()
	defer g.mu.Unlock()
	for _, query := range queries {
		name := query.Source.Param("ref")
		pin, ok := g.newest[name]
		switch {
		case !ok && g.flaw == "a plain error for what is missing":
			query.Err = errors.New("no")
		case !ok && g.flaw == "one missing item fails the call":
			return getter.ErrNotFound
		case !ok:
			query.Err = getter.ErrNotFound
		case g.flaw == "remembers what it resolved" && g.resolved[name] != "":
			pin = g.resolved[name]
		case g.flaw == "a pin that depends on the machine":
			pin += getter.Pin("@" + env.Dir)
		}
		query.Pin, g.resolved[name] = pin, pin
	}
	return nil
}

func (g *shelfGetter) Fetch(ctx context.Context, env getter.Env, jobs []*getter.Job) error {
	for _, job := range jobs {
		switch job.Err = g.fetch(ctx, env, job); {
		case job.Err == nil:
		case g.flaw == "one failed job fails the call":
			return job.Err
		case g.flaw == "flattens errors":
			job.Err = errors.New(job.Err.Error())
		case g.flaw == "calls every failure transient":
			job.Err = &getter.TransientError{Err: job.Err}
		}
	}
	return nil
}

func (g *shelfGetter) fetch(ctx context.Context, env getter.Env, job *getter.Job) error {
	name := job.Source.Param("ref")
	pin, _, _ := strings.Cut(string(job.Pin), "@")
	files, ok := g.versions[getter.Pin(pin)]
	switch {
	case g.flaw == "needs Resolve" && g.resolved[name] == "":
		return errors.New("not resolved")
	case g.flaw == "ignores the pin":
		files = g.versions[g.newest[name]]
	case !ok:
		return getter.ErrNotFound
	}
	files, err := g.throughDir(env, job, files)
	if err != nil {
		return err
	}
	for _, path := range slices.Sorted(maps.Keys(files)) {
		if err := ctx.Err(); err != nil && g.flaw == "stops quietly when cancelled" {
			return nil
		} else if err != nil && g.flaw != "ignores the context" {
			return err
		}
		if g.flaw == "leaves out what links lead to" && len(job.Paths) > 0 && !strings.HasPrefix(path, "modules/") {
			continue
		}
		if err := g.add(job.Tree, path, files[path]); err != nil && g.flaw != "drops the Tree's errors" {
			return err
		}
	}
	return nil
}

// throughDir does to Env.Dir what the flaw asks for.
func (g *shelfGetter) throughDir(env getter.Env, job *getter.Job, files Files) (Files, error) {
	note := filepath.Join(env.Dir, "note")
	switch g.flaw {
	case "stores an absolute path":
		return files, os.WriteFile(note, []byte(env.Dir), 0o600)
	case "stores the password":
		return files, os.WriteFile(note, []byte(job.Source.URL().String()), 0o600)
	case "trusts Env.Dir":
		if data, err := os.ReadFile(note); err == nil {
			var cached Files
			err := json.Unmarshal(data, &cached)
			return cached, err
		}
		data, err := json.Marshal(files)
		return files, errors.Join(err, os.WriteFile(note, data, 0o600))
	}
	return files, nil
}

func (g *shelfGetter) add(tree getter.Tree, path string, file File) error {
	mode := fs.FileMode(0o644)
	if file.Executable && g.flaw != "loses the executable bit" {
		mode = 0o755
	}
	switch {
	case file.Link != "" && g.flaw != "makes files of links":
		return tree.Symlink(path, file.Link)
	case file.Content == "" && g.flaw == "skips empty files":
		return nil
	case g.flaw == "converts line endings":
		file.Content = strings.ReplaceAll(file.Content, "\r\n", "\n")
	}
	return tree.File(path, mode, -1, strings.NewReader(file.Content))
}

func TestRightGetterPasses(t *testing.T) { Run(t, shelfSuite("")) }

// A redirector sends every source to the same ref on the shelf.
type redirector struct{}

func (redirector) Resolve(_ context.Context, _ getter.Env, queries []*getter.Query) error {
	for _, query := range queries {
		query.Redirect, query.Err = source.Parse(shelfSuite("").Address(query.Source.Param("ref")))
	}
	return nil
}

func (redirector) Fetch(context.Context, getter.Env, []*getter.Job) error { return io.ErrClosedPipe }

func TestRedirectingGetterPasses(t *testing.T) {
	suite := shelfSuite("")
	suite.Next, suite.New = suite.New(), func() getter.Getter { return redirector{} }
	suite.Address = func(name string) string { return "https://example.com/index?ref=" + name }
	Run(t, suite)
}

// A recorder keeps failures from the test that it runs in.
type recorder struct {
	testing.TB
	failures []string
}

func (r *recorder) Errorf(format string, args ...any) {
	r.failures = append(r.failures, fmt.Sprintf(format, args...))
}

func (r *recorder) Fatalf(format string, args ...any) {
	r.Errorf(format, args...)
	runtime.Goexit()
}

// failures returns what do reports, its clean-up included.
func failures(t *testing.T, name string, do func(testing.TB)) string {
	r := &recorder{}
	t.Run(name, func(t *testing.T) {
		r.TB = t
		var done sync.WaitGroup
		done.Go(func() { do(r) })
		done.Wait()
	})
	return strings.Join(r.failures, "\n")
}

func TestWrongGettersFail(t *testing.T) {
	for _, test := range []struct{ flaw, check, want string }{
		{"loses the executable bit", "Files", `"bin/run.sh": got a file`},
		{"makes files of links", "Files", `want a link to "main.tf"`},
		{"skips empty files", "Files", `"empty": got nothing`},
		{"converts line endings", "Files", `"crlf.txt"`},
		{"a pin of two lines", "Files", "not one line"},
		{"a password in the pin", "Files", "the pin holds the address's password"},
		{"leaves out what links lead to", "Paths", `"versions.tf": got nothing`},
		{"a pin that depends on the machine", "StablePin", "another Env.Dir: the pin is"},
		{"one pin for all versions", "NewVersion", "the pin is still"},
		{"remembers what it resolved", "NewVersion", "wrong files"},
		{"needs Resolve", "FetchWithoutResolve", "not resolved"},
		{"ignores the pin", "OldPin", "wrong files"},
		{"forgets old versions", "OldPin", "not found"},
		{"ignores the pin", "UnknownPin", "never given"},
		{"calls every failure transient", "UnknownPin", "can never work"},
		{"a plain error for what is missing", "Missing", "matches ErrNotFound"},
		{"one missing item fails the call", "Batch", "not found"},
		{"one failed job fails the call", "Batch", "after one whose Tree fails"},
		{"gives two calls one package", "Concurrent", "wrong files"},
		{"drops the Tree's errors", "TreeError", "wraps the Tree's"},
		{"flattens errors", "TreeError", "wraps the Tree's"},
		{"calls every failure transient", "Limits", "not a TransientError"},
		{"ignores the context", "Cancelled", "context.Canceled"},
		{"stops quietly when cancelled", "Interrupted", "reported no error"},
		{"flattens errors", "Interrupted", "context.Canceled"},
		{"trusts Env.Dir", "DamagedDir", "a byte changed"},
		{"stores an absolute path", "MovedDir", "absolute path"},
		{"stores the password", "MovedDir", "password"},
	} {
		all, suite := checks(), shelfSuite(test.flaw)
		if test.check == "Concurrent" {
			address := suite.Address
			suite.Address = func(string) string { return address("concurrent-1") }
		}
		c := all[slices.IndexFunc(all, func(c check) bool { return c.name == test.check })]
		if got := failures(t, test.flaw, func(t testing.TB) { c.apply(t, suite) }); !strings.Contains(got, test.want) {
			t.Errorf("a getter that %s: %s reported %q, want %q in it", test.flaw, test.check, got, test.want)
		}
	}
}

func TestForgettingOldVersionsIsAllowedIfDeclared(t *testing.T) {
	suite := shelfSuite("forgets old versions")
	suite.OldVersions = false
	check{"OldPin", checkOldPin}.apply(t, suite)
}

// A hoarder keeps the Tree of its last job.
type hoarder struct{ tree getter.Tree }

func (*hoarder) Resolve(context.Context, getter.Env, []*getter.Query) error { return nil }

func (h *hoarder) Fetch(_ context.Context, _ getter.Env, jobs []*getter.Job) error {
	h.tree = jobs[0].Tree
	return nil
}

func TestLateWriteFails(t *testing.T) {
	got := failures(t, "late", func(t testing.TB) {
		var h hoarder
		_, _ = Get(t, &h, Request{Address: "https://example.com/a.zip"})
		_ = h.tree.Dir("late")
	})
	if !strings.Contains(got, "after Fetch had returned") {
		t.Errorf("reported %q", got)
	}
}

func TestGet(t *testing.T) {
	suite := shelfSuite("")
	suite.Publish(t, "main", version(1))
	old, err := Get(t, suite.New(), Request{Address: "git::https://example.com/shelf.git//modules/a?ref=main"})
	if want := (Files{"main.tf": version(1)["modules/a/main.tf"]}); err != nil || !maps.Equal(old.Files, want) {
		t.Errorf("a subdirectory: got %v, %v", old.Files, err)
	}
	suite.Publish(t, "main", version(2))
	if got, err := Get(t, suite.New(), Request{Address: suite.Address("main"), Pin: old.Pin}); err != nil || !maps.Equal(got.Files, version(1)) {
		t.Errorf("a pin: got %v, %v", got.Files, err)
	}
	if _, err := Get(t, suite.New(), Request{Address: suite.Address("absent")}); !errors.Is(err, getter.ErrNotFound) {
		t.Errorf("a missing package: got %v", err)
	}
}
