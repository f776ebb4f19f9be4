package server

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"sync"

	"github.com/modfetch/modfetch/dedup"
	"github.com/modfetch/modfetch/getter"
	"github.com/modfetch/modfetch/internal/listing"
	"github.com/modfetch/modfetch/internal/mirrorformat"
	"github.com/modfetch/modfetch/internal/stage"
)

const (
	packageExt = ".tar.gz"
	// maxChecks is how many archives are checked at once. Each check holds a listing.
	maxChecks = 4
	// maxChecked is how many checks are remembered.
	maxChecked = 4096
)

func packagePath(digest dedup.Digest) string { return "/packages/" + digest.Hex() + packageExt }

// servePackage sends a snapshot to a tool. The tools have no digest to check, and unpack
// a link as an empty file, so the archive is checked here, and links become copies.
func (s *Server) servePackage(w http.ResponseWriter, r *http.Request) error {
	hex, hasExt := strings.CutSuffix(r.PathValue("file"), packageExt)
	digest, err := dedup.ParseDigest(listing.DigestPrefix + hex)
	if err != nil || !hasExt {
		return refuse(http.StatusNotFound, "that is not the name of a package")
	}
	name := mirrorformat.ArchiveName(digest)
	file, version, err := s.store.openVersion(r.Context(), name)
	if mirrorformat.MayBeMissing(err) {
		return lacks(name, "")
	}
	if err != nil {
		return err
	}
	key := archive{digest, version}
	if found, isChecked := s.packages.remembered(key); isChecked && found == nil {
		defer file.Close()
		return sendFile(w, r, file, version)
	}
	file.Close() // A bucket may not keep it open for as long as a check takes.

	found, err := s.packages.check(r.Context(), key)
	switch {
	case err != nil:
		return fmt.Errorf("%s: %w", name, err)
	case found != nil:
		return s.sendWithoutLinks(w, r, name, found)
	}
	return s.sendStored(w, r, name, lacks(name, ""))
}

// An archive is one stored version of a snapshot.
type archive struct {
	digest  dedup.Digest
	version string
}

// packages checks archives, and remembers the sound ones.
type packages struct {
	store  *store
	limits stage.Limits
	// turns holds a value for each check that is running.
	turns chan struct{}

	mu      sync.Mutex
	checked map[archive]*links
}

func newPackages(from *store, limits stage.Limits) *packages {
	return &packages{store: from, limits: limits, turns: make(chan struct{}, maxChecks), checked: map[archive]*links{}}
}

func (p *packages) remembered(key archive) (found *links, isChecked bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	found, isChecked = p.checked[key]
	return found, isChecked
}

func (p *packages) remember(key archive, found *links) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.checked) >= maxChecked {
		clear(p.checked)
	}
	p.checked[key] = found
}

// check compares an archive with its digest, and returns its links, or nil if it has none.
func (p *packages) check(ctx context.Context, key archive) (*links, error) {
	if found, isChecked := p.remembered(key); isChecked {
		return found, nil
	}
	select {
	case p.turns <- struct{}{}:
		defer func() { <-p.turns }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	// Many clients may have been waiting for the same archive.
	if found, isChecked := p.remembered(key); isChecked {
		return found, nil
	}
	tree := stage.New(nil, p.limits)
	if err := p.store.unpack(ctx, mirrorformat.ArchiveName(key.digest), tree); err != nil {
		return nil, err
	}
	files := tree.Package().Listing
	if got := files.Digest(); got != string(key.digest) {
		return nil, getter.Errorf(getter.ErrIntegrity, "its files have the digest %s", got)
	}
	found, err := findLinks(files, p.limits)
	if err == nil {
		p.remember(key, found)
	}
	return found, err
}

func (s *store) unpack(ctx context.Context, name string, tree getter.Tree) error {
	file, err := s.Open(ctx, name)
	if err != nil {
		return err
	}
	defer file.Close()
	_, err = mirrorformat.Unpack(ctx, file, tree)
	return err
}
