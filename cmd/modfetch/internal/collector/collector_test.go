package collector

import (
	"runtime"
	"runtime/debug"
	"testing"
	"time"
)

func TestMemoryLimitFollowsWhatIsInUse(t *testing.T) {
	collectUntil := func(want string, holds func(limit int64) bool) {
		t.Helper()
		for range 500 {
			runtime.GC()
			if holds(debug.SetMemoryLimit(-1)) {
				return
			}
			time.Sleep(10 * time.Millisecond)
		}
		t.Fatalf("the limit is %d, want %s", debug.SetMemoryLimit(-1), want)
	}
	tune()
	large := make([]byte, 2*heapTarget)
	collectUntil("more than is in use", func(limit int64) bool { return limit > 2*heapTarget })
	runtime.KeepAlive(large)
	collectUntil("the target again", func(limit int64) bool { return limit == heapTarget })
}
