package disk

import "os"

// SetLinkTime does nothing on Windows, where a link keeps the time at which it was made.
func SetLinkTime(*os.Root, string, int64) error { return nil }
