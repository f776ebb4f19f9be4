package gogetter

import (
	"os/exec"
	"slices"
	"strings"
	"testing"
)

// dependencies returns the packages outside the standard library that packages link.
func dependencies(t *testing.T, packages ...string) []string {
	t.Helper()
	args := append([]string{"list", "-deps", "-f", "{{if not .Standard}}{{.ImportPath}}{{end}}"}, packages...)
	out, err := exec.CommandContext(t.Context(), "go", args...).Output()
	if err != nil {
		t.Fatalf("go list %s: %v", packages, err)
	}
	return strings.Fields(string(out))
}

// go-getter links the cloud SDKs itself, so a drop-in can only add nothing to that.
func TestADropInLinksOnlyGoGetterAndItsOwnGetter(t *testing.T) {
	const module = "github.com/modfetch/modfetch/"
	for _, name := range []string{"git", "gcs"} {
		// The adapter renames files with internal/disk.
		needed := dependencies(t, "github.com/hashicorp/go-getter", module+"getter/"+name, module+"internal/disk")
		for _, linked := range dependencies(t, module+"gogetter/"+name) {
			isOurs := strings.HasPrefix(linked, module)
			isGetter := strings.HasPrefix(linked, module+"getter/")
			if (isGetter || !isOurs) && !slices.Contains(needed, linked) {
				t.Errorf("gogetter/%s links %s", name, linked)
			}
		}
	}
}
