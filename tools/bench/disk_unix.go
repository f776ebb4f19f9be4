//go:build unix

package main

import (
	"io/fs"
	"syscall"
)

// allocation returns a file's identity, and the bytes that its blocks take.
func allocation(info fs.FileInfo) (id uint64, size int64) {
	stat := info.Sys().(*syscall.Stat_t)
	return stat.Ino, stat.Blocks * 512
}

// flushDisks keeps one run from paying for the writes of the one before.
func flushDisks() { syscall.Sync() }
