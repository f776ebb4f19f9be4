package disk

import "runtime"

// maxKeptOpen bounds [KeptOpen] under any limit.
const maxKeptOpen = 256

// KeptOpen returns how many files of one kind, such as packs or locks, a run may keep
// open for as long as it likes. It leaves most of the process's limit to downloads.
func KeptOpen() int {
	if runtime.GOOS == "windows" {
		return openFileLimit()
	}
	return min(max(openFileLimit()/16, 1), maxKeptOpen)
}

// Workers returns how many tasks should work on files at once: one for each processor,
// unless the limit on open files is too low for that.
func Workers() int {
	const filesForEach = 128
	return min(runtime.GOMAXPROCS(0), max(openFileLimit()/filesForEach, 2))
}
