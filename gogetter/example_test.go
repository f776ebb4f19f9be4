package gogetter_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"path/filepath"

	gg "github.com/hashicorp/go-getter"

	"github.com/modfetch/modfetch"
	"github.com/modfetch/modfetch/getter"
	"github.com/modfetch/modfetch/gogetter"
)

func ExampleWrap() {
	dir, err := os.MkdirTemp("", "example")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(dir)
	if err := os.WriteFile(filepath.Join(dir, "notes.txt"), []byte("hello"), 0o666); err != nil {
		log.Fatal(err)
	}

	client, err := modfetch.New(modfetch.Options{
		CacheDir: filepath.Join(dir, "cache"),
		Getters: map[string]getter.Getter{
			"theirs": gogetter.Wrap(func() gg.Getter { return new(gg.FileGetter) }),
		},
	})
	if err != nil {
		log.Fatal(err)
	}
	if _, err := client.Fetch(context.Background(), modfetch.Request{Source: "theirs::./notes.txt", Dest: "out", Dir: dir}); err != nil {
		log.Fatal(err)
	}
	text, err := os.ReadFile(filepath.Join(dir, "out", "notes.txt"))
	fmt.Println(string(text), err)
	// Output: hello <nil>
}
