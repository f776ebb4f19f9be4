//go:build !unix

package main

import "io/fs"

func allocation(info fs.FileInfo) (id uint64, size int64) { return 0, info.Size() }

func flushDisks() {}
