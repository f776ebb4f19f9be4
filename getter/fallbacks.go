package getter

// Fallbacks say where else a request's package can be had.
type Fallbacks struct {
	// Sources are addresses, which are tried in order. Each takes over the checksum, format,
	// subdirectory, ref and version of the request's own source, and none of its credentials.
	Sources []string
}
