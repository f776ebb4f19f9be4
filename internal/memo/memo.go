// Package memo shares the results of work that several goroutines may ask for.
package memo

import "sync"

// A Map computes the value of each key once, and those of different keys at the
// same time. The zero Map is empty.
type Map[K comparable, V any] struct{ values sync.Map }

// Get returns key's value, calling compute if nobody has asked for it before.
func (m *Map[K, V]) Get(key K, compute func() V) V {
	stored, _ := m.values.LoadOrStore(key, sync.OnceValue(compute))
	value := stored.(func() V)
	return value()
}
