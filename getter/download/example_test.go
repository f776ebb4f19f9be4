package download_test

import (
	"context"
	"fmt"
	"io"
	"log"
	"net/url"
	"os"
	"path/filepath"
	"strings"

	"github.com/modfetch/modfetch"
	"github.com/modfetch/modfetch/getter"
	"github.com/modfetch/modfetch/getter/download"
)

func ExampleNew() {
	files := map[string]string{"/motd": "hello"}
	vault := download.New(func(_ context.Context, _ getter.Env, u *url.URL) (io.ReadCloser, int64, error) {
		content, found := files[u.Path]
		if !found {
			return nil, 0, getter.Errorf(getter.ErrNotFound, "the vault has no %s", u.Path)
		}
		return io.NopCloser(strings.NewReader(content)), int64(len(content)), nil
	})

	dir, err := os.MkdirTemp("", "example")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(dir)
	client, err := modfetch.New(modfetch.Options{CacheDir: filepath.Join(dir, "cache"), Getters: map[string]getter.Getter{"vault": vault}})
	if err != nil {
		fmt.Println(err)
		return
	}
	results, err := client.Fetch(context.Background(), modfetch.Request{
		Source: "vault://main/motd?checksum=md5:5d41402abc4b2a76b9719d911017c592",
		Dest:   filepath.Join(dir, "motd"),
	})
	fmt.Println(results[0].Entry.Pin, err)
	// Output: sha256:2cf24dba5fb0a30e26e83b2ac5b9e29e1b161e5c1fa7425e73043362938b9824 <nil>
}
