package terraform

// shapePackages decides how each package is laid out on disk. It runs last: a module far below may write to a package's path.
func (b *branch) shapePackages() {
	for n := range b.top.below {
		if n.owner != nil && (n.scope != nil && n.scope.Written() || anyCovers(b.Private, n.key)) {
			n.owner.request.Private = true
		}
	}
}
