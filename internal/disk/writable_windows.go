package disk

// IsWritable reports true, since access control lists are not read.
func IsWritable(string) bool { return true }
