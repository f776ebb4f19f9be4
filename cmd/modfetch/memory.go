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
	debug.SetGCPercent(800)
	afterEachCollection(followLiveHeap)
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
