package provider

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"

	"github.com/modfetch/modfetch"
	"github.com/modfetch/modfetch/dedup"
	"github.com/modfetch/modfetch/getter"
	"github.com/modfetch/modfetch/hint"
	"github.com/modfetch/modfetch/internal/disk"
	"github.com/modfetch/modfetch/internal/stage"
)

// A Placement is one provider on its way into a root.
type Placement struct {
	Request
	// Hash is the hash of the lock that the package matches.
	Hash string
	From modfetch.From
	// Placed is empty until the root has the package.
	Placed   dedup.Outcome
	Warnings []string
	Err      error

	entry entry
	// source is the checked file or directory to place, unless Placed is set.
	source string
}

// Dest is the provider's directory or zip file in the root.
func (p *Placement) Dest() string { return p.entry.pathIn(p.Root) }

func newPlacement(request Request) *Placement {
	return &Placement{Request: request, entry: entry{Package: request.Package()}}
}

// Prepare finds a package in the request's root, or else gets a copy for [Fetcher.Install].
// It changes nothing in the root.
func (f *Fetcher) Prepare(ctx context.Context, request Request) *Placement {
	p := newPlacement(request)
	p.Err = f.prepare(ctx, p)
	if p.Err == nil && p.entry.isZip && p.source != "" {
		p.Warnings = append(p.Warnings, LockName+" has no h1: hash for "+p.Platform.String()+
			", so init unpacks the provider in each root and adds that hash; run "+LockCommand(p.Tool, p.Platform)+" and commit the file")
	}
	return p
}

func (f *Fetcher) prepare(ctx context.Context, p *Placement) error {
	if len(p.Hashes) == 0 {
		return p.noHash()
	}
	present := p.present() // Another run records an entry before it makes it.
	ours, recordErr := readRecord(p.Root, p.Address())
	for _, e := range present {
		if !slices.Contains(ours, e) {
			return getter.WithHint(p.keep(ctx, &f.checker, e),
				"modfetch did not put it there, and leaves it alone; remove it, or lock it with "+LockCommand(p.Tool, p.Platform))
		}
	}
	if recordErr != nil {
		return recordErr
	}
	if slices.Contains(present, p.entry) && f.mayStay(p.Dest()) {
		slot := f.slotOf(p.Package())
		f.hasher.Expect(slot.Checkpoints())
		if p.keep(ctx, &f.checker, p.entry) == nil {
			slot.RecordUse()
			return nil
		}
		p.Warnings = append(p.Warnings, "the installed copy did not match "+LockName+", and is replaced")
	}

	request := p.Request
	if zip := (entry{p.Package(), true}); slices.Contains(present, zip) {
		request.heldZip = zip.pathIn(p.Root)
	}
	found, err := f.Unpacked(ctx, request)
	if err != nil {
		p.Warnings = nil
		if p.keep(ctx, &f.checker, p.entry) == nil { // It has another shape than was asked for, but works.
			return nil
		}
		return err
	}
	p.From, p.Warnings = found.From, append(p.Warnings, found.Warnings...)
	p.source, p.Hash = found.Files, found.Hashes.Files
	if found.Files == "" {
		// The tools can check a "zh:" hash only if they get the zip file.
		p.entry.isZip, p.source, p.Hash = true, found.Zip, p.matching(found.Hashes)
		if f.mayStay(p.Dest()) && p.check(ctx, &f.checker, p.entry) == nil {
			p.Placed = dedup.Kept
		}
	}
	return nil
}

// present returns what the root has of the package, in the order in which the tools take it.
func (p *Placement) present() []entry {
	return slices.DeleteFunc([]entry{{p.Package(), false}, {p.Package(), true}}, func(e entry) bool {
		_, err := os.Lstat(e.pathIn(p.Root))
		return err != nil
	})
}

// check makes e the placement's entry if it matches the lock.
func (p *Placement) check(ctx context.Context, c *checker, e entry) (err error) {
	var hashes Hashes
	if e.isZip {
		hashes, err = c.hashZip(ctx, e.pathIn(p.Root), p.Locked, false)
	} else {
		hashes.Files, err = c.hashProgram(ctx, e.pathIn(p.Root), p.Release)
	}
	name := path.Join(PluginsDir, e.Address(), e.name())
	switch {
	case ctx.Err() != nil:
		return ctx.Err()
	case err != nil:
		return getter.Errorf(getter.ErrIntegrity, "%s cannot be used: %w", name, err)
	case !p.Matches(hashes):
		return getter.Errorf(getter.ErrIntegrity, "%s has the hash %s, which %s lacks", name, hashes.Files, LockName)
	}
	p.entry, p.Hash = e, p.matching(hashes)
	return nil
}

// keep ends the placement with e, if that matches the lock.
func (p *Placement) keep(ctx context.Context, c *checker, e entry) error {
	if err := p.check(ctx, c, e); err != nil {
		return err
	}
	p.From, p.Placed = modfetch.FromDest, dedup.Kept
	return nil
}

// mayStay reports whether what is installed at dest is of a shape that needs no renewing. A
// symbolic link does, since the cache must know that it is still in use.
func (f *Fetcher) mayStay(dest string) bool {
	return filepath.WalkDir(dest, func(_ string, file fs.DirEntry, err error) error {
		if err != nil || file.IsDir() {
			return err
		}
		info, err := file.Info()
		if err == nil && (!info.Mode().IsRegular() || f.session.Link == dedup.LinkCopy && disk.HasOtherNames(info)) {
			err = errors.ErrUnsupported
		}
		return err
	}) == nil
}

// A Verifier compares roots with their locks. It uses neither the network nor the cache,
// and reads a file that several roots share once. It is safe for concurrent use.
type Verifier struct{ checker }

// NewVerifier returns a verifier.
func NewVerifier() *Verifier { return &Verifier{checker{limits: stage.LimitsOf(getter.Limits{})}} }

// Verify checks all that a root has of a package, whoever put it there.
func (v *Verifier) Verify(ctx context.Context, request Request) *Placement {
	p := newPlacement(request)
	if len(p.Hashes) == 0 {
		p.Err = p.noHash()
		return p
	}
	present := p.present()
	if len(present) == 0 {
		p.Err = getter.Errorf(getter.ErrIntegrity, "it is not installed for %s", p.Platform)
	}
	for _, e := range slices.Backward(present) {
		p.Err = errors.Join(p.Err, p.check(ctx, &v.checker, e))
	}
	p.Err = hint.With(p.Err, "install it with {} {}", hint.Install, hint.Providers)
	return p
}
