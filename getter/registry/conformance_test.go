package registry_test

import (
	"fmt"
	"testing"

	"github.com/modfetch/modfetch/getter"
	"github.com/modfetch/modfetch/getter/gettertest"
	"github.com/modfetch/modfetch/getter/http"
	"github.com/modfetch/modfetch/getter/registry"
	"github.com/modfetch/modfetch/internal/testing/testregistry"
)

func TestConformance(t *testing.T) {
	for name, json := range map[string]bool{"header": false, "body": true} {
		t.Run(name, func(t *testing.T) {
			reg := testregistry.New(t, testregistry.Options{Token: "t0ken", JSON: json})
			options := registry.Options{ConfigFiles: []string{reg.ConfigFile(t)}}
			published := 0
			gettertest.Run(t, gettertest.Suite{
				New:     func() getter.Getter { return registry.New(options) },
				Next:    http.New(http.Options{}),
				Address: func(name string) string { return testregistry.Host + "/acme/" + name + "/aws" },
				Publish: func(t testing.TB, name string, files gettertest.Files) {
					contents := map[string]string{}
					for path, file := range files {
						contents[path] = file.Content
					}
					published++
					reg.AddFiles(t, "acme/"+name+"/aws", fmt.Sprintf("1.%d.0", published), contents)
				},
				OldVersions: true,
			})
		})
	}
}
