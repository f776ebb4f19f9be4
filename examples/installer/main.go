// Installer installs a tool from a signed release archive, and looks after it.
//
//	installer DIR install ARCHIVE CHECKSUM
//	installer DIR verify | rollback | remove
//
// The tool goes in DIR/tool, where the directory data is the user's. Installing another
// archive upgrades it. ARCHIVE.sig is the archive's Ed25519 signature, and INSTALLER_KEY
// is the public key in hex. A real installer has its key compiled in.
package main

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"

	"github.com/modfetch/modfetch"
	"github.com/modfetch/modfetch/dedup"
	"github.com/modfetch/modfetch/getter"
	"github.com/modfetch/modfetch/getter/file"
	"github.com/modfetch/modfetch/getter/http"
	"github.com/modfetch/modfetch/lock"
)

var errUsage = errors.New("usage: installer DIR (install ARCHIVE CHECKSUM | verify | rollback | remove)")

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	err := run(ctx, os.Args[1:])
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "error:", err)
		for _, hint := range getter.Hints(err) {
			fmt.Fprintln(os.Stderr, "hint:", hint)
		}
		os.Exit(1)
	}
}

func run(ctx context.Context, args []string) error {
	if len(args) < 2 {
		return errUsage
	}
	dir, action := args[0], args[1]
	currentPath, previousPath := filepath.Join(dir, lock.FileName), filepath.Join(dir, "previous.lock.hcl")
	client, err := modfetch.New(modfetch.Options{
		Getters:  map[string]getter.Getter{"http": http.New(http.Options{}), "file": file.New()},
		CacheDir: filepath.Join(dir, "cache"), // Nobody else prunes what a rollback needs.
		OnEvent:  drawBar,
	})
	if err != nil {
		return err
	}
	tool := modfetch.Request{
		Name:   "tool",
		Dest:   filepath.Join(dir, "tool"),
		Unpack: &getter.Unpack{Preserve: true, StripComponents: 1},
		Keep:   &dedup.Keep{Globs: []string{"data"}},
	}

	switch {
	case action == "install" && len(args) == 4:
		tool.Source, tool.Checksum = args[2], args[3]
		if tool.Hook, err = signatureHook(ctx, client, tool.Source+".sig"); err != nil {
			return err
		}
		return place(ctx, client, tool, currentPath, previousPath)
	case len(args) > 2:
		return errUsage
	case action == "verify":
		if tool, err = lockedBy(currentPath, tool); err != nil {
			return err
		}
		return modfetch.Failures(client.Verify(ctx, tool))
	case action == "rollback":
		if tool, err = lockedBy(previousPath, tool); err != nil {
			return err
		}
		return place(ctx, client.WithOffline(true), tool, currentPath, previousPath)
	case action == "remove":
		if _, err := client.Remove(ctx, tool); err != nil {
			return err
		}
		return errors.Join(os.RemoveAll(currentPath), os.RemoveAll(previousPath), os.RemoveAll(client.CacheDir()))
	}
	return errUsage
}

// place puts a release in place and locks it. The lock that it replaces becomes the previous one.
func place(ctx context.Context, client *modfetch.Client, tool modfetch.Request, currentPath, previousPath string) error {
	current, err := lock.Read(currentPath)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	results, err := client.Fetch(ctx, tool)
	if err != nil {
		return err
	}
	for _, warning := range results[0].Warnings {
		fmt.Fprintln(os.Stderr, "warning:", warning)
	}
	next := modfetch.Reconcile(current, lock.KindSource, results)
	if len(lock.Diff(current, next)) > 0 {
		if _, err := lock.Update(ctx, previousPath, func(*lock.File) *lock.File { return current }); err != nil {
			return err
		}
	}
	if _, err := lock.Update(ctx, currentPath, func(*lock.File) *lock.File { return next }); err != nil {
		return err
	}
	fmt.Printf("installed %s from the %s\n", results[0].Source.Remote(), results[0].From)
	return nil
}

// lockedBy returns the request for the release that the lock file at path pins.
func lockedBy(path string, tool modfetch.Request) (modfetch.Request, error) {
	pinned, err := lock.Read(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return tool, err
	}
	if len(pinned.Entries()) != 1 {
		return tool, fmt.Errorf("%s names no release, so install one first", path)
	}
	tool.Source, tool.Lock = pinned.Entries()[0].Source, pinned
	return tool, nil
}

// drawBar shows the download of the archive, and not that of its signature.
func drawBar(e modfetch.Event) {
	if e.Total == 0 || !slices.Contains(e.Requests(), "tool") {
		return
	}
	percent := int(min(100*e.Bytes/e.Total, 100))
	bar := fmt.Sprintf("[%-25s] %3d%%", strings.Repeat("=", percent/4), percent)
	if e.Kind == modfetch.EventDone {
		fmt.Fprintln(os.Stderr, bar)
	} else if info, err := os.Stderr.Stat(); err == nil && info.Mode()&fs.ModeCharDevice != 0 {
		fmt.Fprint(os.Stderr, bar, "\r")
	}
}
