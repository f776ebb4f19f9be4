package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// inCheckout is false when the tests were compiled on their own and run elsewhere.
func inCheckout() bool {
	_, err := os.Stat(filepath.Join(repository, "go.mod"))
	return err == nil
}

func requireCheckout(t *testing.T) {
	t.Helper()
	if !inCheckout() {
		t.Skip("this test reads the source code, and there is no checkout")
	}
}

// manualDir returns the checkout's docs, or else those beside the binary in its
// release archive.
func manualDir() string {
	if inCheckout() {
		return filepath.Join(repository, "docs")
	}
	return filepath.Join(filepath.Dir(*binaryFlag), "docs")
}

// readText returns a file with LF line endings, whichever git has checked out.
func readText(t *testing.T, path string) string {
	t.Helper()
	content, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return strings.ReplaceAll(string(content), "\r\n", "\n")
}
