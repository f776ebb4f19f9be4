package batch

// Map returns what convert makes of each item.
func Map[In, Out any](items []In, convert func(In) Out) []Out {
	converted := make([]Out, len(items))
	for i, item := range items {
		converted[i] = convert(item)
	}
	return converted
}

// Update returns a copy of items in which those that are picked are replaced by
// what step makes of them. It calls step once, with all of those, if there are any.
func Update[T any](items []T, pick func(T) bool, step func([]T) []T) []T {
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
	updated := append([]T(nil), items...)
	for i, item := range step(picked) {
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
