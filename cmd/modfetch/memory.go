package main

import (
	"runtime"
	"runtime/debug"
	"runtime/metrics"
)

// heapTarget is the garbage collector's soft memory limit. Far below it the
// collector runs seldom, which makes short runs faster.
const heapTarget = 80 << 20

func tuneCollector() {
	debug.SetMemoryLimit(heapTarget)
	debug.SetGCPercent(300)
	afterEachCollection(followLiveHeap)
}

// followLiveHeap keeps the limit above what is in use, such as a large index of a mirror.
// Otherwise the collector would run without a pause, and free nothing.
func followLiveHeap() {
	live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	metrics.Read(live)
	debug.SetMemoryLimit(max(heapTarget, int64(live[0].Value.Uint64())*4/3))
}

func afterEachCollection(do func()) {
	garbage := new(*int) // An object without pointers may share its block, and outlive its use.
	runtime.AddCleanup(garbage, func(struct{}) {
		do()
		afterEachCollection(do)
	}, struct{}{})
}
