package cliconfig

import (
	"os"
	"path/filepath"
	"testing"
)

func FuzzProviderInstallation(f *testing.F) {
	f.Add("provider_installation {\n  dev_overrides { \"a/b\" = \"c\" }\n  direct { exclude = [\"a/*\"] }\n}\n")
	f.Add(`{"provider_installation": {"network_mirror": [{"url": "https://example.com/", "include": ["*/*/*"]}]}}`)
	f.Fuzz(func(t *testing.T, text string) {
		name := filepath.Join(t.TempDir(), "cli.tfrc")
		if err := os.WriteFile(name, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		installation := LoadFiles(nil, OpenTofu, []string{name}).Installation
		if installation == nil {
			return
		}
		for _, method := range installation.Methods {
			handles := method.Handles("example.com/acme/demo", []string{"example.com"})
			if method.Kind == "" || !handles && len(method.Include)+len(method.Exclude) == 0 {
				t.Fatalf("got %+v", method)
			}
		}
	})
}
