package terraform

// pin tells n's request which version to keep, or that it is to be updated.
func (b *branch) pin(n *node) {
	n.request.Lock = b.locked
	n.request.Update = b.Update && len(b.Only) == 0 || b.moving[n.key] || anyCovers(b.Only, n.key)
}
