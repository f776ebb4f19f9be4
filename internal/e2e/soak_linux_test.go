package e2e

import (
	"context"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"
)

var (
	soakKills = flag.Int("soak-kills", 150, "how many running commands TestSoak kills")
	soakSeed  = flag.Uint64("soak-seed", 1, "the seed of TestSoak's choices")
)

const (
	soakWorkers      = 8
	soakStallTimeout = time.Second
	// soakMaxFailures ends the test. Up to then, a failure only ends its workspace.
	soakMaxFailures = 5
)

// The counts that decide when the test is over.
const (
	countKills    = "kills of a live process"
	countStops    = "stops"
	countDamages  = "damaged files"
	countResets   = "connections reset"
	countFailures = "failures"
)

// A soak is a cache that many commands use at once, while everything goes wrong.
type soak struct {
	*sandbox
	origins *movingOrigins
	damage  *cacheDamage
	mirror  string

	mu        sync.Mutex
	counts    map[string]int
	lifetimes map[string][]time.Duration // see noteLifetime
}

// TestSoak runs commands on one cache, and kills and stops them at random, while
// branches move, connections break and files in the cache are damaged. Every
// destination must stay whole, and every command that is not killed must succeed.
// The two exceptions are in [soakRun.metDamage] and [workspace.checkDest], and are counted.
//
// The seed fixes each worker's random numbers, but not how the processes interleave.
func TestSoak(t *testing.T) {
	s := &soak{sandbox: newSandbox(t), origins: newMovingOrigins(t), counts: map[string]int{}, lifetimes: map[string][]time.Duration{}}
	s.damage = &cacheDamage{cache: s.cache, scratch: s.path("damaged"), damaged: map[string]bool{}, changed: map[string]time.Time{}}
	s.mirror = s.path("mirror")
	// A busy machine makes some transfers stall, on top of those that are reset.
	s.env = []string{"MODFETCH_TOOL=tofu", "MODFETCH_STALL_TIMEOUT=" + soakStallTimeout.String(), "MODFETCH_ATTEMPTS=8"}
	binary(t)
	started := time.Now()
	defer func() { t.Logf("seed %d, %s:\n%s", *soakSeed, time.Since(started).Round(time.Second), s.report()) }()

	ctx, calm := context.WithCancel(t.Context())
	var troubles, workers sync.WaitGroup
	damages := soakRandom(-1)
	troubles.Go(func() { repeat(ctx, time.Second, s.origins.publish) })
	troubles.Go(func() { repeat(ctx, 150*time.Millisecond, func() { s.damageCache(damages) }) })
	last := make([]*workspace, soakWorkers)
	for i := range last {
		workers.Go(func() { last[i] = s.work(soakRandom(i)) })
	}
	workers.Wait()
	calm()
	troubles.Wait()
	if !t.Failed() {
		s.checkAtRest(last)
	}
}

func soakRandom(stream int) *rand.Rand { return rand.New(rand.NewPCG(*soakSeed, uint64(stream))) }

func oneOf[T any](random *rand.Rand, choices ...T) T { return choices[random.IntN(len(choices))] }

func repeat(ctx context.Context, interval time.Duration, do func()) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-time.After(interval):
			do()
		}
	}
}

// work runs commands in one workspace after another, and returns the last.
func (s *soak) work(random *rand.Rand) *workspace {
	w := s.newWorkspace(random)
	for !s.over() {
		// Resets come with new commands and not with time, or else the last command to run
		// would meet one at every attempt.
		if random.IntN(soakStepsPerReset) == 0 {
			s.resetConnection(random)
		}
		err := w.step()
		if err != nil {
			s.fail(w, err)
		}
		if err != nil || w.settled && len(w.history) > 20 {
			w.remove()
			w = s.newWorkspace(random)
		}
	}
	return w
}

func (s *soak) over() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	hadEveryTrouble := s.counts[countStops] > 2 && s.counts[countDamages] > 0 && s.counts[countResets] > 0
	return s.counts[countFailures] >= soakMaxFailures || s.counts[countKills] >= *soakKills && hadEveryTrouble
}

// checkAtRest runs when nothing else does, so it allows no exception.
func (s *soak) checkAtRest(workspaces []*workspace) {
	for _, w := range workspaces {
		w.atRest = true
		if err := w.place(fateSpare); err != nil {
			s.fail(w, err)
		}
	}
	if _, err := os.Stat(s.mirror + "/modfetch-mirror.json"); err == nil {
		s.run(0, "mirror", "verify", s.mirror)
	}
	s.run(0, "cache", "prune", "--older-than=1d")
	if left, _ := os.ReadDir(s.cache + "/v1/tmp"); len(left) > 0 { // It may be gone.
		s.t.Errorf("seed %d: the last prune left %v in tmp", *soakSeed, left)
	}
}

func (s *soak) fail(w *workspace, err error) {
	s.count(countFailures)
	s.t.Errorf("seed %d: %v\nthe workspace has %v, and ran:\n%s", *soakSeed, err, w.modules, strings.Join(w.history, "\n"))
}

func (s *soak) count(what string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.counts[what]++
}

func (s *soak) report() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	var text strings.Builder
	for _, what := range slices.Sorted(maps.Keys(s.counts)) {
		fmt.Fprintf(&text, "%7d %s\n", s.counts[what], what)
	}
	return text.String()
}
