package e2e

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"math/rand/v2"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/modfetch/modfetch/internal/testing/testserver"
)

// A workspace is where one worker of the soak test runs its commands, one at a
// time. It knows which versions its destinations may hold.
type workspace struct {
	soak    *soak
	random  *rand.Rand
	dir     string
	command string   // get, sync or tf
	roots   []string // each calls all the modules
	modules []soakModule

	// versions has those that each destination may hold now. Version 0 is absence.
	versions map[string][]int
	// placing has what the run under way may place in a destination.
	placing func(dest string) []int

	settled     bool // the last get, sync or tf succeeded
	storeLinked bool // some destinations may have links into the cache
	atRest      bool // no other command runs
	history     []string
}

// A soakModule is a call of one package.
type soakModule struct {
	pkg, subdir, source string
	version             int // 0 if the source moves
}

func (s *soak) newWorkspace(random *rand.Rand) *workspace {
	w := &workspace{soak: s, random: random, command: oneOf(random, "get", "sync", "tf")}
	w.roots = oneOf(random, []string{"a"}, []string{"a", "b"})
	for _, i := range random.Perm(len(soakPackages))[:oneOf(random, 1, 1, 2)] {
		w.modules = append(w.modules, w.newModule(soakPackages[i]))
	}
	w.create()
	return w
}

func (w *workspace) newModule(pkg string) soakModule {
	m, origins := soakModule{pkg: pkg, subdir: oneOf(w.random, "", "vpc", "dns")}, w.soak.origins
	subdir := strings.TrimSuffix("//"+m.subdir, "//")
	switch {
	case pkg != soakArchive:
		m.version = oneOf(w.random, 0, 0, 0, 1)
		ref := []string{"main", "first"}[m.version]
		m.source = "git::" + origins.repos[pkg].URL + subdir + "?ref=" + ref + oneOf(w.random, "", "&depth=1")
	case w.command == "get":
		m.source = origins.web.URL + "/latest.tar" + subdir
	default: // An archive that moves cannot be fetched again as it was locked.
		m.version = origins.latest()
		m.source = fmt.Sprintf("%s/%d.tar%s", origins.web.URL, m.version, subdir)
	}
	return m
}

// create gives the workspace a new directory, with nothing placed.
func (w *workspace) create() {
	var err error
	w.dir, err = os.MkdirTemp(w.soak.dir, "workspace")
	must(w.soak.t, err)
	w.versions, w.settled, w.storeLinked = map[string][]int{}, false, false
	files, name := testserver.Files{}, "modfetch.hcl"
	if w.command == "tf" {
		name = "main.tf"
	}
	for dest, m := range w.dests() {
		files[path.Join(rootOf(dest), name)] += fmt.Sprintf("module %q {\n  source = %q\n}\n", m.pkg, m.source)
		w.versions[dest] = []int{0}
	}
	files.Write(w.soak.t, w.dir)
}

func (w *workspace) remove() {
	_ = filepath.WalkDir(w.dir, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() {
			err = os.Chmod(path, 0o755) // Shared copies are read-only.
		}
		return err
	})
	must(w.soak.t, os.RemoveAll(w.dir))
}

// dests returns the module of each destination.
func (w *workspace) dests() map[string]soakModule {
	dests := map[string]soakModule{}
	for _, root := range w.roots {
		for _, m := range w.modules {
			if w.command == "tf" {
				m.subdir = "" // A call gets its whole package.
				dests[path.Join(root, ".terraform/modules", m.pkg)] = m
			} else {
				dests[path.Join(root, "modules", m.pkg)] = m
			}
		}
	}
	return dests
}

func rootOf(dest string) string { return strings.Split(dest, "/")[0] }

func (w *workspace) lockFile(root string) string {
	return filepath.Join(w.dir, root, "modfetch.lock.hcl")
}

// step runs one command that is chosen at random.
func (w *workspace) step() error {
	f := fateKill
	if n := w.random.IntN(100); n < 2 {
		f = fateStop
	} else if n < 12 {
		f = fateSpare
	}
	// These commands are killed less often, so that they have their effect too.
	upkeep := oneOf(w.random, f, fateSpare)
	locked := w.settled && w.command != "get"
	switch n := w.random.IntN(100); {
	case n < 3:
		return w.maintain(upkeep, "cache prune", oneOf(w.random, "--max-size=1", "--max-size=200KB", "--older-than=1s"))
	case n < 6:
		return w.maintain(upkeep, "cache verify")
	case locked && n < 8:
		return w.maintain(upkeep, "cache prune", "--keep-locked", "-r")
	case locked && n < 20:
		// The lock on a directory's index cannot be bypassed, so a seeder must outwait a stop.
		return w.maintain(upkeep, "mirror seed", w.soak.mirror, "-r", "--stall-timeout=50s")
	case locked && n < 32 && !w.storeLinked:
		return w.maintain(upkeep, "verify", "-r")
	}
	return w.place(f)
}

// maintain runs a command that places nothing.
func (w *workspace) maintain(f fate, name string, args ...string) error {
	r := w.newRun(name, args...)
	if err := r.meet(f); err != nil {
		return r.explain(err)
	}
	return r.explain(r.checkExit())
}

// workBeside fetches the same modules into another workspace, and prunes.
func (w *workspace) workBeside() error {
	other := &workspace{soak: w.soak, random: w.random, command: w.command, roots: w.roots, modules: w.modules}
	other.create()
	defer other.remove()
	if err := other.place(fateSpare); err != nil {
		return err
	}
	return other.maintain(fateSpare, "cache prune", "--older-than=2s")
}

// place runs get, sync or tf, never with --force, and checks the destinations.
func (w *workspace) place(f fate) error {
	link := oneOf(w.random, "auto", "auto", "copy", "store")
	args := append(w.chooseArguments(), "--link="+link)
	if n := w.random.IntN(6); n == 0 || n < 4 && slices.Contains(args, "--frozen") {
		args = append(args, "--mirror="+w.soak.mirror)
	}
	r := w.newRun(w.command, args...)
	r.cue = oneOf(w.random, "", "", "resolving", "fetching", "received")
	if w.random.IntN(20) == 0 && !w.atRest {
		r.Env = append(r.Env, "MODFETCH_CACHE_MAX_SIZE=200KB")
		w.history = append(w.history, "with MODFETCH_CACHE_MAX_SIZE:")
	}
	recovering := !w.settled && len(w.history) > 0
	w.placing = w.expect(args)
	defer func() { w.placing = nil }()
	w.storeLinked = w.storeLinked || link == "store"
	if err := r.meet(f); err != nil {
		return r.explain(err)
	}
	w.settled = r.ProcessState.Success()
	if w.settled {
		w.storeLinked = link == "store"
	}
	if w.settled && recovering {
		w.soak.count("reruns that succeeded after a kill")
	}
	before := maps.Clone(w.versions)
	err := cmp.Or(r.checkExit(), w.checkDests(w.settled))
	if r.killed() && !maps.EqualFunc(before, w.versions, slices.Equal) {
		w.soak.count("kills after a destination had changed")
	}
	return r.explain(err)
}

// chooseArguments also prepares the lock files for them.
func (w *workspace) chooseArguments() (args []string) {
	if w.command == "get" {
		dests := w.dests()
		for _, dest := range slices.Sorted(maps.Keys(dests)) {
			args = append(args, dests[dest].source, dest)
		}
		return args
	}
	switch n := w.random.IntN(10); {
	case n < 3:
		return []string{"-r", "--update"}
	case n < 5:
		w.history = append(w.history, "without lock files:")
		for _, root := range w.roots {
			must(w.soak.t, os.RemoveAll(w.lockFile(root)))
		}
	case n < 8 && w.settled:
		w.history = append(w.history, "in a new checkout with the lock files:")
		old := *w
		w.create()
		for _, root := range w.roots {
			must(w.soak.t, os.Rename(old.lockFile(root), w.lockFile(root)))
		}
		old.remove()
		return []string{"-r", "--frozen"}
	}
	return []string{"-r"}
}

var commitID = regexp.MustCompile(`\b[0-9a-f]{40}\b`)

// expect works out what a run that is about to start may place.
func (w *workspace) expect(args []string) func(dest string) []int {
	update := slices.Contains(args, "--update")
	oldest := w.soak.origins.latest()
	if slices.Contains(args, "--mirror="+w.soak.mirror) && !update {
		oldest = 1 // The mirror's index answers with whatever was seeded last.
	}
	fixed := map[string]int{}
	for dest, m := range w.dests() {
		fixed[dest] = m.version
		lock, _ := os.ReadFile(w.lockFile(rootOf(dest))) // There may be none.
		for _, id := range commitID.FindAllString(string(lock), -1) {
			if pinned := w.soak.origins.commit(id); pinned.pkg == m.pkg && m.version == 0 && !update {
				fixed[dest] = pinned.version
			}
		}
	}
	return func(dest string) (versions []int) {
		if fixed[dest] != 0 {
			return []int{fixed[dest]}
		}
		newest := w.soak.origins.latest() + 1 // That one may be half published.
		for version := oldest; version <= newest; version++ {
			versions = append(versions, version)
		}
		return versions
	}
}

// checkDests demands that each destination is whole, and either new or, unless
// the run has succeeded, as it was.
func (w *workspace) checkDests(succeeded bool) error {
	for dest, m := range w.dests() {
		var allowed []int
		if w.placing != nil {
			allowed = w.placing(dest)
		}
		if !succeeded {
			allowed = append(allowed, w.versions[dest]...)
		}
		slices.Sort(allowed)
		allowed = slices.Compact(allowed)
		if err := w.checkDest(dest, m, allowed); err != nil {
			return fmt.Errorf("%s, which may be of the versions %v: %w", dest, allowed, err)
		}
	}
	return nil
}

// checkDest makes one exception: a prune may break the links of --link=store, so
// behind those a file may be missing, though never wrong.
func (w *workspace) checkDest(dest string, m soakModule, allowed []int) error {
	dir := filepath.Join(w.dir, dest)
	if _, err := os.Lstat(dir); err != nil {
		if !slices.Contains(allowed, 0) {
			return err
		}
		w.versions[dest] = []int{0}
		return nil
	}
	got := placedTree{files: testserver.Files{}, cache: w.soak.cache}
	if err := got.read(dir, "", false); err != nil {
		return err
	}
	w.soak.count("trees checked")
	var possible []int
	for _, version := range slices.Backward(allowed) { // It is mostly one of the latest.
		if version == 0 {
			continue
		}
		want := packageFiles(m.pkg, m.subdir, version)
		if maps.Equal(got.files, want) {
			w.versions[dest] = []int{version}
			return nil
		}
		maps.DeleteFunc(want, func(name, _ string) bool { return got.lostInCache(name) })
		if maps.Equal(got.files, want) && w.storeLinked && !w.atRest {
			possible = append(possible, version)
		}
	}
	if possible == nil {
		return errors.New("it holds\n" + got.String())
	}
	w.soak.count("EXEMPT: trees that lacked files behind links into the cache")
	w.versions[dest] = possible
	return nil
}
