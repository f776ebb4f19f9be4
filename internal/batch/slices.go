package batch

import (
	"context"
	"slices"
)

// Map returns what convert makes of each item.
func Map[In, Out any](items []In, convert func(In) Out) []Out {
	converted := make([]Out, len(items))
	for i, item := range items {
		converted[i] = convert(item)
	}
	return converted
}

// Filter returns a new slice of the items that keep accepts.
func Filter[T any](items []T, keep func(T) bool) []T {
	return slices.DeleteFunc(slices.Clone(items), func(item T) bool { return !keep(item) })
}

// Pick returns the items at the given indexes.
func Pick[T any](items []T, indexes []int) []T {
	return Map(indexes, func(i int) T { return items[i] })
}

// Update passes the items that pick accepts through step, in one call, and returns all
// items in their order. step gets a copy, which it may edit and return.
func Update[T any](ctx context.Context, items []T, pick func(T) bool, step func(context.Context, []T) []T) []T {
	var picked []T
	var indexes []int
	for i, item := range items {
		if pick(item) {
			picked, indexes = append(picked, item), append(indexes, i)
		}
	}
	if len(picked) == 0 {
		return items
	}
	updated := slices.Clone(items)
	for i, item := range step(ctx, picked) {
		updated[indexes[i]] = item
	}
	return updated
}

// GroupBy groups items by key, in the order of each group's first item.
func GroupBy[T any, Key comparable](items []T, keyOf func(T) Key) [][]T {
	var groups [][]T
	indexes := map[Key]int{}
	for _, item := range items {
		key := keyOf(item)
		if _, seen := indexes[key]; !seen {
			indexes[key] = len(groups)
			groups = append(groups, nil)
		}
		groups[indexes[key]] = append(groups[indexes[key]], item)
	}
	return groups
}
