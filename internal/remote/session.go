package remote

import (
	"github.com/modfetch/modfetch/dedup"
	"github.com/modfetch/modfetch/internal/cache"
	"github.com/modfetch/modfetch/internal/policy"
	"github.com/modfetch/modfetch/internal/retry"
)

// A Session is what a run lends to code that downloads without a getter.
type Session struct {
	*Visitor
	Cache *cache.Cache
	Link  dedup.LinkMode
	// Policies is nil if the client obeys none.
	Policies *policy.Finder
}

// Track returns the progress of such a download, and the policy for it. Its errors must
// hold no secret. The caller must release the progress.
func (s Session) Track(name string) (*Progress, retry.Policy) {
	progress := s.Events.Track(name)
	return progress, progress.policy(s.Retry, func(text string) string { return text })
}
