package gettertest

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"

	"github.com/modfetch/modfetch/getter"
	"github.com/modfetch/modfetch/source"
)

// A trial is one run of one check.
type trial struct {
	testing.TB
	Suite
	name string
}

// version returns a small package. Two versions have files of the same names
// and sizes, apart from one that each has alone.
func version(n int) Files {
	return Files{
		"main.tf":                    {Content: fmt.Sprintf("# version %d\n", n)},
		"modules/a/main.tf":          {Content: "# the same in every version\n"},
		fmt.Sprintf("only-%d.tf", n): {Content: "# in one version\n"},
	}
}

// randomText returns bytes that do not compress, the same ones every time.
func randomText(size int) string {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{}).Read(data) // It never fails.
	return string(data)
}

func (t *trial) source(name string) source.Source {
	t.Helper()
	src, err := source.Parse(t.Address(name))
	if err != nil {
		t.Fatalf("Suite.Address(%q) is not an address: %v", name, err)
	}
	return src
}

// publish makes files the newest version of the trial's own package.
func (t *trial) publish(files Files) source.Source {
	t.Helper()
	return t.publishAs(t.name, files)
}

func (t *trial) publishAs(name string, files Files) source.Source {
	t.Helper()
	t.Publish(t.TB, name, maps.Clone(files))
	return t.source(name)
}

// A machine is a cache with one directory for each remote.
type machine struct {
	runner
	trial *trial
	root  string
}

func (t *trial) machine() *machine {
	m := &machine{trial: t, root: t.TempDir()}
	var remotes []string
	m.runner = runner{t: t, env: NewEnv(t), next: t.Next, dir: func(remote string) string {
		if !slices.Contains(remotes, remote) {
			remotes = append(remotes, remote)
		}
		dir := filepath.Join(m.root, strconv.Itoa(slices.Index(remotes, remote)))
		if err := os.MkdirAll(dir, 0o700); err != nil {
			t.Errorf("making Env.Dir: %v", err)
		}
		return dir
	}}
	return m
}

// get resolves and fetches src with a new getter.
func (m *machine) get(src source.Source) *item {
	it := &item{src: src, getter: m.trial.New()}
	m.run(it)
	return it
}

func (m *machine) run(items ...*item) {
	m.resolve(m.t.Context(), items...)
	m.fetch(m.t.Context(), items...)
}

// locked returns an item like the one that a lock file would make of done.
func (t *trial) locked(done *item) *item {
	g := t.New()
	if t.Next != nil {
		g = t.Next
	}
	return &item{src: done.src, getter: g, Result: Result{Pin: done.Pin}}
}

// getLocked fetches the pin of done, without resolving.
func (m *machine) getLocked(done *item) *item {
	it := m.trial.locked(done)
	m.fetch(m.t.Context(), it)
	return it
}

// expect ends the trial unless it has delivered want under a valid pin.
func (t *trial) expect(what string, it *item, want Files) *item {
	t.Helper()
	if it.err != nil {
		t.Fatalf("%s: %v", what, it.err)
	}
	if differences := compare(it.Files, want); differences != "" {
		t.Fatalf("%s: wrong files:%s", what, differences)
	}
	pin := string(it.Pin)
	switch {
	case pin == "":
		t.Fatalf("%s: Fetch left no pin in the job", what)
	case !utf8.ValidString(pin) || strings.ContainsFunc(pin, func(r rune) bool { return !unicode.IsPrint(r) }):
		t.Fatalf("%s: the pin %q is not one line of printable text", what, pin)
	case holdsPassword(it.src, pin):
		t.Fatalf("%s: the pin holds the address's password", what)
	case it.resolved != "" && it.resolved != it.Pin:
		t.Fatalf("%s: Resolve gave the pin %q but Fetch delivered %q, and nothing was published between them", what, it.resolved, pin)
	}
	return it
}

// expectPin is expect for a pin that is known beforehand.
func (t *trial) expectPin(what string, it *item, want Files, pin getter.Pin) {
	t.Helper()
	t.expect(what, it, want)
	if it.Pin != pin {
		t.Fatalf("%s: the pin is %q, want %q", what, it.Pin, pin)
	}
}

func holdsPassword(src source.Source, text string) bool {
	const shortest = 6 // A shorter one turns up by chance.
	password, _ := src.URL().User.Password()
	return len(password) >= shortest && strings.Contains(text, password)
}

// compare returns a line for each path at which got and want differ.
func compare(got, want Files) string {
	all := Files{}
	maps.Copy(all, got)
	maps.Copy(all, want)
	var out strings.Builder
	for _, name := range slices.Sorted(maps.Keys(all)) {
		if g, w := describe(got, name), describe(want, name); g != w || got[name] != want[name] {
			fmt.Fprintf(&out, "\n\t%q: got %s, want %s", name, g, w)
		}
	}
	return out.String()
}

func describe(files Files, name string) string {
	file, ok := files[name]
	switch {
	case !ok:
		return "nothing"
	case file.Link != "":
		return fmt.Sprintf("a link to %q", file.Link)
	case file.Executable:
		return fmt.Sprintf("an executable of %d bytes, %.40q", len(file.Content), file.Content)
	default:
		return fmt.Sprintf("a file of %d bytes, %.40q", len(file.Content), file.Content)
	}
}
