package disk

import (
	"io/fs"
	"os"
)

// A fileID is equal for all names of one file. Where the system does not tell it, it is
// equal for all files.
type fileID struct{ device, inode uint64 }

// A FileMap maps files to values. It tells files apart as [os.SameFile] does, however
// their paths are spelled. The zero value is empty.
type FileMap[V any] struct{ buckets map[fileID][]fileValue[V] }

type fileValue[V any] struct {
	info  fs.FileInfo
	value V
}

// Get returns the value of a file, and whether it has one.
func (m *FileMap[V]) Get(info fs.FileInfo) (value V, found bool) {
	for _, entry := range m.buckets[idOf(info)] {
		if os.SameFile(entry.info, info) {
			return entry.value, true
		}
	}
	return value, false
}

// Add gives a file a value, unless it has one. It reports whether it did.
func (m *FileMap[V]) Add(info fs.FileInfo, value V) bool {
	if _, found := m.Get(info); found {
		return false
	}
	if m.buckets == nil {
		m.buckets = map[fileID][]fileValue[V]{}
	}
	id := idOf(info)
	m.buckets[id] = append(m.buckets[id], fileValue[V]{info, value})
	return true
}
