package main

import (
	"bytes"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"
)

// watchMemory samples a process through /proc until stop is called, which
// returns its own peak and that of it with its descendants. Both are zero where
// there is no /proc.
//
// The peak that wait reports will not do: it is that of the largest descendant,
// and starts from the size of the process that forked.
func watchMemory(pid int) (stop func() (own, family int64)) {
	var ownPeak, familyPeak int64
	done, finished := make(chan struct{}), make(chan struct{})
	go func() {
		defer close(finished)
		members := map[int]bool{pid: true} // every process met so far
		tick := time.NewTicker(5 * time.Millisecond)
		defer tick.Stop()
		for n := 0; ; n++ {
			select {
			case <-done:
				return
			case <-tick.C:
			}
			ownPeak = max(ownPeak, highWater(pid))
			if n%4 == 0 {
				familyPeak = max(familyPeak, familySize(members))
			}
		}
	}()
	return func() (int64, int64) {
		close(done)
		<-finished
		return ownPeak, max(ownPeak, familyPeak)
	}
}

// procFile is empty once the process has gone.
func procFile(pid int, name string) []byte {
	data, _ := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/" + name)
	return data
}

// procField finds a "name: value" line.
func procField(data []byte, name string) string {
	for line := range strings.Lines(string(data)) {
		if key, value, _ := strings.Cut(line, ":"); strings.TrimSpace(key) == name {
			return strings.TrimSpace(value)
		}
	}
	return ""
}

func number(text string) int64 {
	n, _ := strconv.ParseInt(text, 10, 64)
	return n
}

func highWater(pid int) int64 {
	return number(strings.TrimSuffix(procField(procFile(pid, "status"), "VmHWM"), " kB")) << 10
}

// familySize sums the resident memory of the members, and decides for each new
// process whether it is one.
func familySize(members map[int]bool) int64 {
	entries, _ := os.ReadDir("/proc")
	var pids []int
	for _, e := range entries {
		if pid, err := strconv.Atoi(e.Name()); err == nil {
			if member, met := members[pid]; member || !met {
				pids = append(pids, pid)
			}
		}
	}
	slices.Sort(pids) // parents first

	var total int64
	virtual := map[int]string{}
	for _, pid := range pids {
		// The fields of proc_pid_stat(5), counted from the one after the name.
		const ppid, vsize, rss = 1, 20, 21
		stat := procFile(pid, "stat")
		fields := strings.Fields(string(stat[bytes.LastIndexByte(stat, ')')+1:]))
		if len(fields) <= rss {
			continue
		}
		parent := int(number(fields[ppid]))
		members[pid] = members[pid] || members[parent]
		virtual[pid] = fields[vsize]
		// Between fork and exec a child shows its parent's memory as its own.
		if members[pid] && virtual[pid] != virtual[parent] {
			total += number(fields[rss]) * int64(os.Getpagesize())
		}
	}
	return total
}
