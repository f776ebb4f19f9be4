package remote

// transfers holds the downloads from one remote, by a name that stays the same over
// their attempts.
type transfers map[string]*transfer

// A transfer says how much of one download is there, and its size or -1.
type transfer struct{ bytes, total int64 }

// total returns the size of all the downloads, or 0 unless each one's is known.
func (all transfers) total() (sum int64) {
	for _, t := range all {
		if t.total < 0 {
			return 0
		}
		sum += t.total
	}
	return sum
}

// Transfer reports that the named download, of total bytes or -1, begins at start. What an
// earlier attempt at it has counted no longer counts. It returns the Add of this attempt.
func (p *Progress) Transfer(name string, start, total int64) (add func(n int64)) {
	if p.events.Report == nil {
		return p.Add
	}
	p.events.mu.Lock()
	defer p.events.mu.Unlock()
	if p.transfers == nil {
		p.transfers = transfers{}
	}
	if earlier := p.transfers[name]; earlier != nil {
		p.bytes -= earlier.bytes
	}
	current := &transfer{bytes: start, total: total}
	p.transfers[name] = current
	p.bytes += start
	return func(n int64) {
		p.events.mu.Lock()
		current.bytes += n
		p.events.mu.Unlock()
		p.Add(n)
	}
}
