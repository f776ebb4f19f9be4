package terragrunt_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"testing/fstest"

	"github.com/modfetch/modfetch"
	"github.com/modfetch/modfetch/getter"
	"github.com/modfetch/modfetch/getter/git"
	"github.com/modfetch/modfetch/terragrunt"
)

func ExampleInstall() {
	dir, err := os.MkdirTemp("", "example")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(dir)
	err = os.CopyFS(dir, fstest.MapFS{
		"live/prod/terragrunt.hcl": {Data: []byte(`terraform { source = "../../modules//app" }`)},
		"modules/app/main.tf":      {Data: []byte(`module "web" { source = "../web" }`)},
		"modules/web/main.tf":      {},
	})
	if err != nil {
		log.Fatal(err)
	}

	client, err := modfetch.New(modfetch.Options{
		CacheDir: filepath.Join(dir, ".cache"),
		Getters:  map[string]getter.Getter{"git": git.New(git.Options{})},
	})
	if err != nil {
		log.Fatal(err)
	}
	units, err := terragrunt.Find(dir)
	if err != nil {
		log.Fatal(err)
	}
	reports, err := terragrunt.Install(context.Background(), client, terragrunt.Options{}, units...)
	if err != nil {
		log.Fatal(err)
	}
	for _, report := range reports {
		if err := errors.Join(report.Err, modfetch.Failures(report.Results)); err != nil {
			log.Fatal(err)
		}
		source := report.Calls[0]
		fmt.Println(filepath.Base(report.Dir), "uses", source.Source, "at", source.Position)
		fmt.Println("which calls", source.Calls[0].Source, "at", source.Calls[0].Position)
	}
	// Output:
	// prod uses ../../modules//app at terragrunt.hcl:1
	// which calls ../web at ../../modules/app/main.tf:1
}
