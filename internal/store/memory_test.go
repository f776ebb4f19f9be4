package store

import "testing"

// Any number of goroutines may have seen room for their files before one is inserted.
func TestInsertingKeepsToTheLimitOnMemory(t *testing.T) {
	var m memory
	content := make([]byte, maxMemoryFile)
	for i := range byte(2 * maxMemory / maxMemoryFile) {
		m.insert(&keptFile{content: content, want: sum{i}})
	}
	if m.size != maxMemory {
		t.Errorf("%d bytes are kept, want %d", m.size, maxMemory)
	}
}
