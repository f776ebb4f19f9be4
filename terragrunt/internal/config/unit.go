package config

import (
	"path/filepath"
	"sync"
)

// A Unit is what Terragrunt's download and init depend on. Its methods evaluate
// more of the configuration, and are safe for concurrent use.
type Unit struct {
	// File is the absolute path of the configuration, and Dir is its directory.
	File, Dir string
	// Source is terraform.source after TG_SOURCE and TG_SOURCE_MAP, or "" if the unit
	// has none. It may hold secrets. A relative one is taken from Dir.
	Source string
	// SourceAt is where the source is written, as FILE:LINE, or else the unit's file.
	SourceAt string
	// Version is terraform.version, the constraint for a tfr:// source.
	Version string
	// DownloadDir is absolute. It comes from TG_DOWNLOAD_DIR or download_dir, and is
	// otherwise .terragrunt-cache in Dir.
	DownloadDir string

	mu     sync.Mutex
	scope  *scope
	layers []layer
}

// Unit reads the unit whose configuration is in file.
func (r *Reader) Unit(file string) (*Unit, error) {
	s, err := r.begin(file)
	if err != nil {
		return nil, err
	}
	u := &Unit{File: s.path, Dir: s.dir(), scope: s}
	if u.layers, err = s.layers(); err != nil {
		return nil, err
	}
	if err := u.readSource(); err != nil {
		return nil, err
	}
	version, at := terraformSetting(u.layers, "version")
	if u.Version, err = version.text(at); err != nil {
		return nil, err
	}
	if u.DownloadDir, err = u.downloadDir(); err != nil {
		return nil, err
	}
	return u, nil
}

func (u *Unit) readSource() error {
	written, at := terraformSetting(u.layers, "source")
	u.SourceAt = position(at)
	source, err := written.text(at)
	if err != nil {
		return err
	}
	switch override := sourceOverride(); {
	case override == "":
		source, err = mapSource(source)
	case u.scope.reader.RunAll && source != "":
		source, err = moveSource(source, override)
	default:
		source = override
	}
	if err != nil {
		return errorAt(at, err)
	}
	u.Source = withGCSPrefix(source)
	return nil
}

func (u *Unit) downloadDir() (string, error) {
	if dir := firstVariable("TG_DOWNLOAD_DIR", "TERRAGRUNT_DOWNLOAD"); dir != "" {
		return filepath.Abs(dir)
	}
	dir, err := setting(u.layers, "download_dir")
	if dir == "" {
		dir = CacheDir
	}
	return absolute(u.Dir, dir), err
}

// Binary returns the program that TG_TF_PATH or terraform_binary names, or "".
func (u *Unit) Binary() (string, error) {
	if program := firstVariable("TG_TF_PATH", "TERRAGRUNT_TFPATH"); program != "" {
		return program, nil
	}
	u.mu.Lock()
	defer u.mu.Unlock()
	return setting(u.layers, "terraform_binary")
}

// Excluded returns the patterns of exclude_from_copy.
func (u *Unit) Excluded() ([]string, error) {
	u.mu.Lock()
	defer u.mu.Unlock()
	patterns, at := copyPatterns(u.layers, "exclude_from_copy")
	return patterns.texts(at)
}
