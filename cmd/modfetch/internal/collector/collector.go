// Package collector tunes the garbage collector for short runs, unless the environment does.
//
// It does so as it is initialised. In main that would be too late: the packages of the cloud
// SDKs allocate enough as they start to set off a collection, which slows every command.
package collector

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
)

// heapTarget is the garbage collector's soft memory limit. Far below it the
// collector runs seldom, which makes short runs faster.
const heapTarget = 80 << 20

func init() {
	if !isSetByUser() {
		tune()
	}
}

func isSetByUser() bool { return os.Getenv("GOMEMLIMIT") != "" || os.Getenv("GOGC") != "" }

func tune() {
	debug.SetMemoryLimit(heapTarget)
	debug.SetGCPercent(800)
	afterEachCollection(followLiveHeap)
}

// TuneForServer collects as often as Go does by default, since a server runs for long.
func TuneForServer() {
	if !isSetByUser() {
		debug.SetGCPercent(100)
	}
}

// followLiveHeap keeps the limit above what is in use, such as a large index of a mirror.
// Otherwise the collector would run without a pause, and free nothing.
func followLiveHeap() {
	samples := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	metrics.Read(samples)
	limit := int64(heapTarget)
	if live := int64(samples[0].Value.Uint64()); live > limit {
		limit = live * 4 / 3
	}
	debug.SetMemoryLimit(limit)
}

func afterEachCollection(do func()) {
	garbage := new(*int) // An object without pointers may share its block, and outlive its use.
	runtime.AddCleanup(garbage, func(struct{}) {
		do()
		afterEachCollection(do)
	}, struct{}{})
}
