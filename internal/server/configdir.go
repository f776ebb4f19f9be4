package server

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"time"

	"github.com/modfetch/modfetch/internal/disk"
	"github.com/modfetch/modfetch/internal/fault"
	"github.com/modfetch/modfetch/internal/parallel"
)

// configInterval is how often the written files are compared with the mirror. No request
// can prompt that: a tool that lacks a new host's lines never asks the server.
const configInterval = 5 * time.Second

// WriteConfig writes the files that lead the tools here to dir. With a token, only
// their owner can read them.
func (s *Server) WriteConfig(dir string, contents *Contents) error {
	token, perm := s.options.Token, fs.FileMode(0o666)
	if token != "" {
		perm = 0o600
	}
	return fault.Disk(errors.Join(
		replaceFile(filepath.Join(dir, GitConfigName), s.gitConfig(contents, token), perm),
		// This one is last, so that a script need wait for it alone.
		replaceFile(filepath.Join(dir, CLIConfigName), s.cliConfig(contents, token), perm),
	))
}

// KeepConfig writes the files again whenever a seed changes them, until ctx ends.
func (s *Server) KeepConfig(ctx context.Context, dir string) {
	hasFailed := false
	for parallel.Sleep(ctx, configInterval) == nil {
		contents, err := s.Contents(ctx)
		if err == nil {
			err = s.WriteConfig(dir, contents)
		}
		if err != nil && !hasFailed && ctx.Err() == nil {
			s.options.Logger.Error("the configuration cannot be kept up to date", "error", err)
		}
		hasFailed = err != nil
	}
}

// replaceFile gives a file its content all at once, unless it has it already. A new file
// has perm from its first byte on, whatever the old one had.
func replaceFile(path, content string, perm fs.FileMode) error {
	if holds(path, content, perm) {
		return nil
	}
	temp, err := disk.CreateTemp(filepath.Dir(path), perm)
	if err != nil {
		return err
	}
	defer os.Remove(temp.Name())
	_, err = temp.WriteString(content)
	if err := errors.Join(err, temp.Close()); err != nil {
		return err
	}
	return disk.Rename(temp.Name(), path)
}

// holds reports whether a file has the content, and no permission beyond perm.
func holds(path, content string, perm fs.FileMode) bool {
	info, err := os.Lstat(path)
	if err != nil || !info.Mode().IsRegular() {
		return false
	}
	isTooOpen := info.Mode().Perm()&^perm != 0 && runtime.GOOS != "windows"
	data, err := os.ReadFile(path)
	return err == nil && string(data) == content && !isTooOpen
}
