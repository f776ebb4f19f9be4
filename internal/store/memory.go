package store

import (
	"bytes"
	"crypto/sha256"
	"sync"
)

const (
	// maxMemory bounds the content that one run keeps in memory. The garbage collector
	// lets the heap grow by as much again.
	maxMemory = 24 << 20
	// maxMemoryFile is the size of the largest file that is kept.
	maxMemoryFile = 2 << 20
)

type sum = [sha256.Size]byte

// A memory keeps the content of files that a run has checked, so that it is hashed once,
// however often it is placed and however many snapshots have it. Two versions of a package
// have most of their files in common. It is safe for concurrent use.
type memory struct {
	mu    sync.RWMutex
	files map[sum]*keptFile
	size  int
}

// A keptFile is content that a pack has given for a hash.
type keptFile struct {
	content []byte
	want    sum

	once    sync.Once
	matches bool
}

// isSound reports whether the content has its hash. Only the first call hashes.
func (f *keptFile) isSound() bool {
	f.once.Do(func() { f.matches = sha256.Sum256(f.content) == f.want })
	return f.matches
}

// get returns the content that has a hash, if it is kept.
func (m *memory) get(want sum) (content []byte, found bool) {
	m.mu.RLock()
	file := m.files[want]
	m.mu.RUnlock()
	if file == nil || !file.isSound() {
		return nil, false
	}
	return file.content, true
}

// add returns a file that equals content, and whether it is new. It returns nil if there
// is no room, or if other content is kept for the hash.
func (m *memory) add(want sum, content []byte) (file *keptFile, isNew bool) {
	m.mu.RLock()
	file, hasRoom := m.files[want], m.hasRoomFor(content)
	m.mu.RUnlock()
	if file == nil && hasRoom {
		// Copying takes long, since it touches new pages, so it is done without the lock.
		file, isNew = m.insert(&keptFile{content: bytes.Clone(content), want: want})
	}
	if file == nil || !isNew && !bytes.Equal(file.content, content) {
		return nil, false
	}
	return file, isNew
}

// insert returns the file that is kept, which another goroutine may have inserted first.
// It returns nil if others have used up the room.
func (m *memory) insert(file *keptFile) (kept *keptFile, isNew bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if first := m.files[file.want]; first != nil {
		return first, false
	}
	if !m.hasRoomFor(file.content) {
		return nil, false
	}
	if m.files == nil {
		m.files = map[sum]*keptFile{}
	}
	m.files[file.want] = file
	m.size += len(file.content)
	return file, true
}

// hasRoomFor needs the lock.
func (m *memory) hasRoomFor(content []byte) bool { return m.size+len(content) <= maxMemory }

// clear frees the memory, which results that outlive their run would otherwise hold.
func (m *memory) clear() {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.files = nil
}
