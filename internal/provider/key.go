package provider

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"
)

// CacheKey extends the key of a CI cache by the providers that are locked, and by this
// platform. Without providers it stays as it is.
func CacheKey(key string, locks []Locked) string {
	if len(locks) == 0 {
		return key
	}
	var lines []string
	for _, locked := range locks {
		lines = append(lines, fmt.Sprintf("%s %q", locked.Release, locked.Hashes))
	}
	slices.Sort(lines)
	sum := sha256.Sum256([]byte(strings.Join(slices.Compact(lines), "\n")))
	return fmt.Sprintf("%s-%s-%x", key, CurrentPlatform(), sum[:16])
}
