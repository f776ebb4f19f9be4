package main

import (
	"archive/tar"
	"crypto/sha256"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"

	"github.com/klauspost/compress/gzip"

	"github.com/modfetch/modfetch/internal/testing/testgcs"
	"github.com/modfetch/modfetch/internal/testing/testserver"
)

// An origin is a repository, archive or bucket prefix.
type origin interface {
	// offer makes a call's package available, unless it is already, and returns
	// the call's address and the package's files.
	offer(s *servers, c call) (address string, files tree)
}

// servers are the origins' side of the link.
type servers struct {
	t        testserver.T
	link     *link
	repos    string // real repositories, or ""
	progress io.Writer

	dir        string // repositories and archives
	git, files *testserver.Server
	gcs        *testgcs.Server
	offered    map[string]tree
}

func newServers(t testserver.T, repos string, progress io.Writer) *servers {
	s := &servers{t: t, link: &link{}, repos: repos, progress: progress, dir: t.TempDir(), offered: map[string]tree{}}
	s.link.reset(shaping{})
	s.git = testserver.NewServer(t, s.link.wrap(testserver.GitHandler(testserver.GitOptions{Root: s.dir})), testserver.Options{})
	s.files = testserver.NewServer(t, s.link.wrap(http.FileServerFS(os.DirFS(s.dir))), testserver.Options{})
	s.gcs = testgcs.New(t, testgcs.Options{Wrap: s.link.wrap})
	return s
}

// reset starts a new measurement. The servers' own logs would only grow.
func (s *servers) reset(how shaping) {
	s.link.reset(how)
	s.git.Reset()
	s.files.Reset()
	s.gcs.Reset()
}

func (s *servers) once(name string, prepare func() tree) tree {
	if _, ok := s.offered[name]; !ok {
		fmt.Fprintln(s.progress, "preparing", name)
		s.offered[name] = prepare()
	}
	return s.offered[name]
}

func (r *shape) dir(s *servers) string { return filepath.Join(s.dir, r.name+".git") }

func (r *shape) offer(s *servers, c call) (string, tree) {
	s.once(r.name, func() tree {
		if !r.real || s.repos == "" {
			r.generate(s.t, r.dir(s))
			return nil
		}
		supplied := testserver.OpenRepo(s.t, filepath.Join(s.repos, r.name+".git"))
		_, err := os.Stat(supplied.Dir)
		must(s.t, err)
		must(s.t, os.Symlink(supplied.Dir, r.dir(s)))
		return nil
	})
	files := s.once(r.name+" at "+c.ref, func() tree {
		files, err := scan(testserver.OpenRepo(s.t, r.dir(s)).Checkout(c.ref), nil)
		must(s.t, err)
		return files
	})
	address := "git::" + s.git.URL + "/" + r.name + ".git"
	if c.subdir != "" {
		address += "//" + c.subdir
	}
	address += "?ref=" + c.ref
	if c.shallow {
		address += "&depth=1"
	}
	return address, files
}

// A tarball is a tar.gz of at least size bytes, which unpacks to a third more.
type tarball struct{ size int }

func (a tarball) offer(s *servers, _ call) (string, tree) {
	name := fmt.Sprintf("archive%d.tar.gz", a.size)
	return s.files.URL + "/" + name, s.once(name, func() tree { return a.write(s.t, filepath.Join(s.dir, name)) })
}

func (a tarball) write(t testserver.T, path string) tree {
	file, err := os.Create(path)
	must(t, err)
	defer file.Close()
	packed, err := gzip.NewWriterLevel(file, gzip.HuffmanOnly)
	must(t, err)
	archive, words, files := tar.NewWriter(packed), newProse("archive"), tree{}
	for written := int64(0); written < int64(a.size); {
		data := words.noise(min(1<<20, a.size/4+1))
		for i := range data {
			data[i] = '0' + data[i]%64 // six bits of each byte, so that there is something to inflate
		}
		name := fmt.Sprintf("dir%d/file%d", len(files)/50, len(files))
		files[name] = entry{kind: regular, sum: sha256.Sum256(data)}
		must(t, archive.WriteHeader(&tar.Header{Name: name, Mode: 0o644, Size: int64(len(data))}))
		_, err = archive.Write(data)
		must(t, err)
		written, err = file.Seek(0, io.SeekCurrent)
		must(t, err)
	}
	must(t, archive.Close())
	must(t, packed.Close())
	must(t, file.Close())
	return files
}

// A prefix is a directory of small objects in a bucket.
type prefix struct{ objects int }

func (p prefix) offer(s *servers, _ call) (string, tree) {
	const bucket = "bench"
	name := fmt.Sprintf("objects%d", p.objects)
	// STORAGE_EMULATOR_HOST leads both tools from this address to the fake.
	return "gcs::https://www.googleapis.com/storage/v1/" + bucket + "/" + name, s.once(name, func() tree {
		words, files := newProse(name), tree{}
		for i := range p.objects {
			path, data := fmt.Sprintf("dir%d/file%d.tf", i/50, i), words.module(2000)
			s.gcs.Put(bucket, name+"/"+path, string(data))
			files[path] = entry{kind: regular, sum: sha256.Sum256(data)}
		}
		return files
	})
}
