package dedup_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"testing/fstest"

	"github.com/modfetch/modfetch"
	"github.com/modfetch/modfetch/dedup"
	"github.com/modfetch/modfetch/getter"
	"github.com/modfetch/modfetch/getter/file"
)

// A client places what it fetches. This package can then tell its destinations from
// other directories, and remove one unless it was edited.
func Example() {
	ctx := context.Background()
	dir, err := os.MkdirTemp("", "dedup")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(dir)
	if err := os.CopyFS(dir, fstest.MapFS{"vpc/main.tf": {Data: []byte("# vpc\n")}}); err != nil {
		log.Fatal(err)
	}
	client, err := modfetch.New(modfetch.Options{
		CacheDir: filepath.Join(dir, "cache"),
		Getters:  map[string]getter.Getter{"file": file.New()},
	})
	if err != nil {
		log.Fatal(err)
	}
	east := filepath.Join(dir, "east")
	if _, err := client.Fetch(ctx, modfetch.Request{Dir: dir, Source: "./vpc", Dest: east}); err != nil {
		log.Fatal(err)
	}
	fmt.Println(dedup.Placed(east), dedup.Placed(filepath.Join(dir, "vpc")))

	removal := &dedup.Removal{Dest: east}
	dedup.Remove(ctx, removal)
	fmt.Println(dedup.Placed(east), removal.Err)
	// Output:
	// true false
	// false <nil>
}
