package server

import (
	"context"
	"net/http"
	"sync"

	"github.com/modfetch/modfetch/internal/gitmirror"
)

const gitPath = "/git/"

// A lazyGit is made on first use, so that a server which git never asks needs no
// temporary directory.
type lazyGit struct {
	mu      sync.Mutex
	handler *gitmirror.Handler
}

func (s *Server) readCommits(ctx context.Context) (*gitmirror.Catalog, error) {
	index, err := s.index.refresh(ctx)
	if err != nil {
		return nil, err
	}
	return gitmirror.Load(ctx, s.store, index.gitEntries)
}

func (s *Server) serveGit(w http.ResponseWriter, r *http.Request) error {
	handler, err := s.gitHandler()
	if err != nil {
		return err
	}
	http.StripPrefix(gitPath, handler).ServeHTTP(w, r)
	return nil
}

func (s *Server) serveGitFile(w http.ResponseWriter, r *http.Request) error {
	name := r.URL.Path[1:]
	return s.sendStored(w, r, name, lacks(name, " --git"))
}

func (s *Server) gitHandler() (handler *gitmirror.Handler, err error) {
	s.git.mu.Lock()
	defer s.git.mu.Unlock()
	if s.git.handler == nil {
		s.git.handler, err = gitmirror.NewHandler(gitmirror.Options{Store: s.store, Catalog: s.commits.current, Logger: s.options.Logger})
	}
	return s.git.handler, err
}

func (s *Server) closeGit() error {
	s.git.mu.Lock()
	defer s.git.mu.Unlock()
	if s.git.handler == nil {
		return nil
	}
	return s.git.handler.Close()
}
