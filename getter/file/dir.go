package file

import (
	"cmp"
	"context"
	"crypto/sha256"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/modfetch/modfetch/getter"
	"github.com/modfetch/modfetch/internal/disk"
	"github.com/modfetch/modfetch/internal/listing"
	"github.com/modfetch/modfetch/internal/stage"
	"github.com/modfetch/modfetch/internal/unpack"
	"github.com/modfetch/modfetch/warning"
)

// A directory is a local package.
type directory struct {
	root   string
	limits stage.Limits
	listing.Package
	// special names the devices, pipes and sockets.
	special   []string
	hardLinks hardLinks
	// wanted counts the entries that the tree wants.
	wanted int
}

// addDir writes to the job's tree what its paths need, and returns the pin of
// the whole directory. Each file is read once; one that is not needed is only hashed.
func addDir(ctx context.Context, env getter.Env, job *getter.Job) (getter.Pin, error) {
	d := &directory{root: job.Source.LocalPath(), limits: stage.LimitsOf(env.Limits)}
	if err := d.scan(ctx, job.Tree, ""); err != nil {
		return "", err
	}
	d.Listing = listing.Sort(d.Listing)
	slices.Sort(d.Dirs)
	needed := d.needed(job.Paths)
	for _, name := range d.special {
		if needed.has(name) && unpack.Wants(job.Tree, name, false) {
			job.Warn(warning.LeftOut, "left out: "+name+" is neither a file, a directory nor a symbolic link")
		}
	}
	for _, dir := range d.Dirs {
		if err := cmp.Or(job.Tree.Dir(dir), d.describe(job.Tree, dir)); err != nil {
			return "", err
		}
	}
	group, groupCtx := errgroup.WithContext(ctx)
	group.SetLimit(min(runtime.GOMAXPROCS(0), 8))
	for i := 0; i < len(d.Listing) && groupCtx.Err() == nil; i++ {
		entry := &d.Listing[i]
		group.Go(func() error {
			switch {
			case entry.Kind == listing.Link: // Any link may be on the way to a needed file.
				return cmp.Or(job.Tree.Symlink(entry.Path, entry.Target), d.describe(job.Tree, entry.Path))
			case needed.has(entry.Path):
				return d.read(groupCtx, entry, job.Tree)
			default:
				return d.read(groupCtx, entry, nil)
			}
		})
	}
	if err := cmp.Or(group.Wait(), ctx.Err()); err != nil {
		return "", err
	}
	return getter.Pin(d.Digest()), nil
}

func (d *directory) osPath(name string) string {
	return filepath.Join(d.root, filepath.FromSlash(name))
}

// scan lists dir and all below it, without following links or reading files.
func (d *directory) scan(ctx context.Context, tree getter.Tree, dir string) error {
	entries, err := os.ReadDir(d.osPath(dir))
	if err != nil || ctx.Err() != nil {
		return cmp.Or(ctx.Err(), err)
	}
	for _, entry := range entries {
		name := listing.Join(dir, entry.Name())
		if strings.EqualFold(entry.Name(), ".git") || entry.Name() == ".modfetch" {
			continue
		}
		if unpack.Wants(tree, name, entry.IsDir()) {
			d.wanted++
		}
		switch {
		case entry.IsDir():
			d.Dirs = append(d.Dirs, name)
			err = d.scan(ctx, tree, name)
		case entry.Type().IsRegular():
			d.Listing = append(d.Listing, listing.Entry{Path: name, Kind: listing.File})
		case entry.Type() == fs.ModeSymlink:
			var target string
			target, err = os.Readlink(d.osPath(name))
			d.Listing = append(d.Listing, listing.NewLink(name, filepath.ToSlash(target)))
		default:
			d.special = append(d.special, name)
		}
		err = cmp.Or(err, d.limits.CheckEntries(d.wanted), unpack.CheckUnwanted(len(d.Listing)+len(d.Dirs)-d.wanted))
		if err != nil {
			return err
		}
	}
	return nil
}

// read fills in entry's kind and sum, and adds the file to tree unless that is nil.
func (d *directory) read(ctx context.Context, entry *listing.Entry, tree getter.Tree) error {
	file, info, err := disk.OpenRegular(d.osPath(entry.Path))
	if err != nil {
		return err
	}
	defer file.Close()
	if info.Mode()&0o100 != 0 {
		entry.Kind = listing.Executable
	}
	// Closing is what ends the reading of a large file.
	defer context.AfterFunc(ctx, func() { _ = file.Close() })()
	hash := sha256.New()
	content := io.TeeReader(file, hash)
	if tree != nil {
		err = d.hardLinks.add(tree, entry.Path, info, content)
	} else {
		_, err = io.Copy(io.Discard, content)
	}
	if err != nil {
		return cmp.Or(ctx.Err(), err)
	}
	hash.Sum(entry.Sum[:0])
	return nil
}

// A pathSet is a set of files and directories. The top directory is "".
type pathSet map[string]bool

// has reports whether name is in the set, or lies in a directory that is.
func (p pathSet) has(name string) bool {
	for name != "" && !p[name] {
		name = listing.Parent(name)
	}
	return p[name]
}

// needed returns the files and directories that paths name, and all that their links lead to.
func (d *directory) needed(paths []string) pathSet {
	var todo []string
	for _, pattern := range paths {
		found, err := d.Locate(pattern)
		if err != nil {
			found = "" // The pipeline explains the failure, from the whole package.
		}
		todo = append(todo, found)
	}
	if len(paths) == 0 || slices.Contains(todo, "") {
		return pathSet{"": true}
	}
	needed := pathSet{}
	for ; len(todo) > 0; todo = todo[1:] {
		if needed.has(todo[0]) {
			continue
		}
		needed[todo[0]] = true
		for _, entry := range d.Under(todo[0]) {
			if entry.Kind != listing.Link {
				continue
			}
			if route := d.FollowLink(entry.Path); !route.Escapes && !route.Loops {
				todo = append(todo, route.Path)
			}
		}
	}
	return needed
}
