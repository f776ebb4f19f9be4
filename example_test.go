package modfetch_test

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing/fstest"

	"github.com/modfetch/modfetch"
	"github.com/modfetch/modfetch/getter"
	"github.com/modfetch/modfetch/getter/git"
	web "github.com/modfetch/modfetch/getter/http"
)

func Example() {
	client, err := modfetch.New(modfetch.Options{Getters: map[string]getter.Getter{"git": git.New(git.Options{})}})
	if err != nil {
		log.Fatal(err)
	}
	_, err = client.Fetch(context.Background(), modfetch.Request{
		Source: "git::https://example.com/infra.git//modules/vpc?ref=v1.2.0",
		Dest:   "vendor/vpc",
	})
	if err != nil {
		log.Fatal(err, getter.Hints(err))
	}
}

// greeter is a getter whose packages are one file, and never change.
type greeter struct{}

func (greeter) Resolve(_ context.Context, _ getter.Env, queries []*getter.Query) error {
	for _, query := range queries {
		query.Pin = "1"
	}
	return nil
}

func (greeter) Fetch(_ context.Context, _ getter.Env, jobs []*getter.Job) error {
	for _, job := range jobs {
		job.Err = job.Tree.File("hello.txt", 0o644, -1, strings.NewReader("hello, "+job.Source.URL().Host))
	}
	return nil
}

func Example_ownGetter() {
	dir, err := os.MkdirTemp("", "example")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(dir)
	client, err := modfetch.New(modfetch.Options{Getters: map[string]getter.Getter{"greet": greeter{}}, CacheDir: dir + "/cache"})
	if err != nil {
		log.Fatal(err)
	}
	results, err := client.Fetch(context.Background(),
		modfetch.Request{Source: "greet://world", Dir: dir, Dest: "a"},
		modfetch.Request{Source: "greet://world", Dir: dir, Dest: "b"},
		modfetch.Request{Source: "greet://moon", Dir: dir, Dest: "c"},
	)
	if err != nil {
		log.Fatal(err)
	}
	for _, result := range results {
		text, _ := os.ReadFile(result.Dest + "/hello.txt")
		fmt.Printf("%s: %s\n", result.Placed, text)
	}
	// Output:
	// linked: hello, world
	// linked: hello, world
	// copied: hello, moon
}

// An installer checks a download before it is unpacked, and has a second address for it.
func ExampleRequest_fallbacksAndHook() {
	site := httptest.NewServer(http.FileServerFS(fstest.MapFS{"copy/tool": {Data: []byte("program")}}))
	defer site.Close()
	dir, err := os.MkdirTemp("", "example")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(dir)
	client, err := modfetch.New(modfetch.Options{Getters: map[string]getter.Getter{"http": web.New(web.Options{})}, CacheDir: dir + "/cache"})
	if err != nil {
		log.Fatal(err)
	}
	results, err := client.Fetch(context.Background(), modfetch.Request{
		Source:    site.URL + "/gone/tool",
		Fallbacks: &getter.Fallbacks{Sources: []string{site.URL + "/copy/tool"}},
		Checksum:  fmt.Sprintf("sha256:%x", sha256.Sum256([]byte("program"))),
		Hook: &getter.Hook{BeforeUnpack: func(_ context.Context, download getter.Download) error {
			fmt.Println("the hook sees", download.Content.Size(), "bytes")
			return nil
		}},
		Dest:   dir + "/tool",
		Mode:   getter.ModeFile,
		Unpack: &getter.Unpack{Chmod: 0o755},
	})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(results[0].Placed, results[0].TypedWarnings[0].Kind)
	// Output:
	// the hook sees 7 bytes
	// copied fallback-used
}

// The newest 1.x tag of one module in a repository of many, such as "vpc/v1.4.2".
func ExampleRequest_version() {
	client, err := modfetch.New(modfetch.Options{Getters: map[string]getter.Getter{"git": git.New(git.Options{})}})
	if err != nil {
		log.Fatal(err)
	}
	results, err := client.Fetch(context.Background(), modfetch.Request{
		Source:    "git::https://example.com/infra.git",
		Subdir:    "modules/vpc",
		Version:   "~> 1.2",
		TagPrefix: "vpc/",
		Dest:      "vendor/vpc",
	})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println("the tag is", results[0].Entry.Version)
}

func ExampleClient_WithOffline() {
	dir, err := os.MkdirTemp("", "example")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(dir)
	client, err := modfetch.New(modfetch.Options{Getters: map[string]getter.Getter{"greet": greeter{}}, CacheDir: dir + "/cache"})
	if err != nil {
		log.Fatal(err)
	}
	// Ask the origin only if the cache does not know the source.
	request := modfetch.Request{Source: "greet://world", Dest: dir + "/a"}
	for range 2 {
		results, err := client.WithOffline(true).Fetch(context.Background(), request)
		if errors.Is(err, modfetch.ErrOffline) {
			results, err = client.Fetch(context.Background(), request)
		}
		if err != nil {
			log.Fatal(err)
		}
		fmt.Println(results[0].From)
	}
	// Output:
	// origin
	// cache
}
