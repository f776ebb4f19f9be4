package acquire

import (
	"github.com/modfetch/modfetch/hint"
	"github.com/modfetch/modfetch/internal/resolve"
)

// checkPolicy judges what is known only now: the branch that a download has shown, or where
// the files of a nearer supplier once came from.
func (a *Acquirer) checkPolicy(s Snapshot) Snapshot {
	rules := s.Task.Policy
	if rules == nil || s.Files == nil || s.Err != nil {
		return s
	}
	s.Err = s.Task.CheckEntry(s.Entry)
	if s.Err == nil && s.From != resolve.FromOrigin && rules.LimitsServers() {
		s.Err = hint.With(rules.CheckTrail(a.records.Trail(s.Task, s.Entry)), "if the source no longer leads there, fetch it into an empty cache; see {}", hint.CacheDir)
	}
	if s.Err != nil {
		s.Files = nil
	}
	return s
}
