// Installer keeps a directory of plugins that live in git repositories.
//
//	installer [-update | -n] DIR NAME=SOURCE...
//
// It puts each SOURCE in DIR/NAME, and pins it in DIR/modfetch.lock.hcl, so that
// later runs give the same files and need no network.
//
// It shows how to embed modfetch. Since it registers only the git getter, it
// links no cloud SDK.
package main

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"io/fs"
	"os"
	"os/signal"
	"path/filepath"
	"strings"

	"github.com/modfetch/modfetch"
	"github.com/modfetch/modfetch/getter"
	"github.com/modfetch/modfetch/getter/git"
	"github.com/modfetch/modfetch/lock"
)

func main() {
	update := flag.Bool("update", false, "resolve the sources again, although they are pinned")
	dryRun := flag.Bool("n", false, "only say which pins an update would move")
	flag.Parse()
	if flag.NArg() < 2 {
		fmt.Fprintln(os.Stderr, "usage: installer [-update | -n] DIR NAME=SOURCE...")
		os.Exit(2)
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	err := install(ctx, flag.Arg(0), flag.Args()[1:], *update, *dryRun)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "error:", err)
		for _, hint := range getter.Hints(err) {
			fmt.Fprintln(os.Stderr, "hint:", hint)
		}
		os.Exit(1)
	}
}

func install(ctx context.Context, dir string, plugins []string, update, dryRun bool) error {
	lockPath := filepath.Join(dir, lock.FileName)
	pinned, err := lock.Read(lockPath)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}

	var requests []modfetch.Request
	for i, plugin := range plugins {
		name, address, _ := strings.Cut(plugin, "=")
		if address == "" || !filepath.IsLocal(name) || strings.ContainsAny(name, `/\:`) {
			// An address may hold a password, so the argument is not repeated.
			return fmt.Errorf("plugin %d is not of the form NAME=SOURCE", i+1)
		}
		requests = append(requests, modfetch.Request{
			Name:   name,
			Source: address,
			Dest:   filepath.Join(dir, name),
			Lock:   pinned,
			Update: update || dryRun,
			Group:  "plugins", // all of them, or none
		})
	}

	client, err := modfetch.New(modfetch.Options{
		Getters: map[string]getter.Getter{"git": git.New(git.Options{})},
	})
	if err != nil {
		return err
	}
	if dryRun {
		return showUpdates(ctx, client, pinned, requests)
	}
	results, err := client.Fetch(ctx, requests...)
	if err != nil {
		return err
	}

	for _, result := range results {
		fmt.Printf("%s: %s from the %s at %s\n", result.Name, result.Placed, result.From, result.Entry.Pin)
	}
	_, err = lock.Update(ctx, lockPath, func(current *lock.File) *lock.File {
		return modfetch.Reconcile(current, lock.KindSource, results)
	})
	return err
}

// showUpdates asks what the sources name now, and downloads none of them.
func showUpdates(ctx context.Context, client *modfetch.Client, pinned *lock.File, requests []modfetch.Request) error {
	results, err := client.Resolve(ctx, requests...)
	if err != nil {
		return err
	}
	for i, result := range results {
		key, err := requests[i].LockKey()
		if err != nil {
			return err
		}
		if locked, _ := pinned.Find(key); locked.Pin != result.Entry.Pin {
			fmt.Printf("%s: %s -> %s\n", result.Name, cmp.Or(locked.Pin, "not installed"), result.Entry.Pin)
		}
	}
	return nil
}
