package main

import (
	"io/fs"
	"path/filepath"
)

// diskUse is the space that dirs take. It follows no link, and counts a file
// with several names once.
func diskUse(dirs ...string) (int64, error) {
	var total int64
	counted := map[uint64]bool{}
	for _, dir := range dirs {
		err := filepath.WalkDir(dir, func(_ string, d fs.DirEntry, err error) error {
			if err != nil {
				return err
			}
			info, err := d.Info()
			if err != nil {
				return err
			}
			if id, size := allocation(info); id == 0 || !counted[id] {
				counted[id] = true
				total += size
			}
			return nil
		})
		if err != nil {
			return 0, err
		}
	}
	return total, nil
}
