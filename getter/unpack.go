package getter

import "io/fs"

// Unpack says which files of a package a request wants, and how faithfully. The zero
// value wants all of them, with nothing but their names, content, links and executable
// bits. It is part of what a lock file pins.
//
// The address's subdirectory is chosen first. Then components are stripped, and the
// patterns are matched against what is left: the paths as the destination will have them.
type Unpack struct {
	// StripComponents removes that many leading directories from each path. A file
	// that lies less deep is left out.
	StripComponents int
	// Include, unless empty, names the only paths that are wanted. Exclude names
	// those that are not, and wins. A pattern is a glob in which "**" stands for any
	// number of directories. One that matches a directory covers all that is in it.
	// One of Include that matches nothing is an error.
	Include, Exclude []string

	// Preserve keeps modes, modification times, empty directories and hard links,
	// where the source has them.
	Preserve bool
	// Chmod, unless zero, is the mode of the only file that is wanted.
	Chmod fs.FileMode
	// AllowSetuid lets Preserve and Chmod set the setuid and setgid bits.
	AllowSetuid bool
	// AllowEscapingLinks places the symbolic links that are absolute or lead out of
	// the package. Nothing is written through them.
	AllowEscapingLinks bool
}
