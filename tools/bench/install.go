package main

import (
	"archive/tar"
	"crypto/sha256"
	"fmt"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/klauspost/compress/gzip"

	"github.com/modfetch/modfetch/internal/testing/testserver"
)

const (
	toolGetPreserve = "get-preserve"
	toolCurlTar     = "curl-tar"

	installWorkloadName = "install"
)

func installWorkload(scale float64) workload {
	archive := release{files: scaled(10_000, scale), size: scaled(200e6, scale)}
	return workload{name: installWorkloadName, roots: layout{{{origin: archive}}}, unlimited: true,
		tools: []string{toolGet, toolGetPreserve, toolCurlTar, toolGoGetter}}
}

func installTargets() []target {
	var list []target
	for _, command := range []string{toolGet, toolGetPreserve} {
		list = append(list,
			target{workload: installWorkloadName, state: cold, only: command, goal: "no slower than curl into tar", judge: faster(1, toolCurlTar)},
			target{workload: installWorkloadName, state: cold, only: command, goal: "faster than go-getter", judge: faster(1, toolGoGetter)},
			target{workload: installWorkloadName, state: cold, only: command, goal: "under 128 MiB", judge: underMemoryLimit})
	}
	return list
}

func planGetPreserve(wants []want) (testserver.Files, [][]string) {
	files, commands := planGet(wants)
	return files, [][]string{append(commands[0], "--preserve")}
}

func planCurlTar(wants []want) (testserver.Files, [][]string) {
	const script = `mkdir -p "$2" && curl -fsS "$1" | tar xz -C "$2"`
	var commands [][]string
	for _, w := range wants {
		commands = append(commands, []string{"-o", "pipefail", "-c", script, "bash", w.address, w.dest()})
	}
	return nil, commands
}

// verifyPreserved also demands the modes and the time that a release gives its files.
func verifyPreserved(c *checker, workspace string, w want) error {
	if err := verifyDest(c, workspace, w); err != nil {
		return err
	}
	for name, file := range w.files {
		info, err := os.Stat(filepath.Join(workspace, w.dest(), name))
		if err != nil {
			return err
		}
		if info.Mode() != releaseMode(file.kind) || !info.ModTime().Equal(releaseTime()) {
			return fmt.Errorf("%s has the mode %v and the time %v, unlike in the archive", name, info.Mode(), info.ModTime())
		}
	}
	return nil
}

// A release is a tar.gz of about size bytes that is like a compiler's: most files are
// small, a few programs hold much of it, and it unpacks to three times its size.
type release struct{ files, size int }

func releaseTime() time.Time { return time.Unix(1_600_000_000, 0) }

// releaseMode is not what the usual umask gives a new file.
func releaseMode(k kind) fs.FileMode {
	if k == executable {
		return 0o775
	}
	return 0o664
}

func (r release) offer(s *servers, _ call) (string, tree) {
	name := fmt.Sprintf("release%d.tar.gz", r.size)
	return s.files.URL + "/" + name, s.once(name, func() tree { return r.write(s.t, filepath.Join(s.dir, name)) })
}

func (r release) write(t testserver.T, path string) tree {
	file, err := os.Create(path)
	must(t, err)
	defer file.Close()
	packed := gzip.NewWriter(file)
	archive, random, files := tar.NewWriter(packed), newProse("release"), tree{}
	vocabulary := newVocabulary(random)
	var data []byte
	for i, size := range r.fileSizes(random) {
		for data = data[:0]; len(data) < size; {
			data = append(data, vocabulary[random.IntN(len(vocabulary))]...)
		}
		e := entry{kind: regular, sum: sha256.Sum256(data)}
		if size > 1<<20 {
			e.kind = executable
		}
		name := fmt.Sprintf("area%d/dir%d/file%d", i/400, i/10%40, i%10)
		files[name] = e
		must(t, archive.WriteHeader(&tar.Header{Name: name, Mode: int64(releaseMode(e.kind)), ModTime: releaseTime(), Size: int64(len(data))}))
		_, err = archive.Write(data)
		must(t, err)
	}
	must(t, archive.Close())
	must(t, packed.Close())
	must(t, file.Close())
	return files
}

// fileSizes are log-normal, as those of real files are.
func (r release) fileSizes(random *prose) []int {
	weights, total := make([]float64, r.files), 0.0
	for i := range weights {
		weights[i] = math.Exp(2.2 * random.NormFloat64())
		total += weights[i]
	}
	sizes := make([]int, r.files)
	for i, weight := range weights {
		sizes[i] = int(3 * float64(r.size) * weight / total)
	}
	return sizes
}

// newVocabulary lists each word as often as it should occur, by Zipf's law. gzip packs
// text of these words to about a third.
func newVocabulary(random *prose) [][]byte {
	const distinct = 7000
	var words [][]byte
	for rank := 1; rank <= distinct; rank++ {
		word := random.noise(3 + random.IntN(9))
		for i := range word {
			word[i] = 'a' + word[i]%26
		}
		words = append(words, slices.Repeat([][]byte{append(word, ' ')}, distinct/rank)...)
	}
	return words
}
