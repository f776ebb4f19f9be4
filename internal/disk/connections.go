package disk

// Connections returns how many clients a server has files for, if it wants that many.
// Each takes a socket, the file that it is sent, and for a moment that file's directories.
func Connections(wanted int) int {
	return min(wanted, max(openFileLimit()/5, 1))
}
