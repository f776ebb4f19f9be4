package main

import (
	"bufio"
	"fmt"
	"io"
	"math/rand/v2"
	"strconv"
	"strings"

	"github.com/modfetch/modfetch/internal/testing/testserver"
)

// A shape describes a repository closely enough to generate a stand-in.
type shape struct {
	name    string
	real    bool     // -repos may supply it
	modules []string // under modules/; they call no other remote module
	// The two tags that workloads use. The newer is the last commit.
	oldTag, newTag string
	between        int // commits from the one to the other

	files, fileSize int
	perModule       int // files in each module; 0 shares all files among them
	commits, edits  int // edits: files changed by each commit
	tags            int
	ballast         int // bytes of images that only the history holds
}

func vpcShape() *shape {
	return &shape{name: "vpc", real: true, oldTag: "v6.5.1", newTag: "v6.6.0", between: 3,
		files: 111, fileSize: 9000, commits: 535, edits: 3, tags: 239, ballast: 300e3}
}

func eksShape() *shape {
	return &shape{name: "eks", real: true, oldTag: "v21.18.0", newTag: "v21.19.0", between: 2,
		modules: []string{"eks-managed-node-group", "self-managed-node-group", "fargate-profile", "karpenter"},
		files:   185, fileSize: 8500, perModule: 6, commits: 1350, edits: 3, tags: 311, ballast: 2.5e6}
}

func fabricShape() *shape {
	return &shape{name: "fabric", real: true, oldTag: "v56.0.0", newTag: "v57.0.0", between: 100,
		modules: strings.Fields(`net-vpc project folder organization gcs iam-service-account kms dns pubsub
			compute-vm cloud-run-v2 cloudsql-instance gke-cluster-standard gke-nodepool net-cloudnat
			net-vpc-firewall secret-manager artifact-registry
			bigquery-dataset logging-bucket net-address net-lb-int net-vpc-peering net-vpn-ha`),
		files: 2968, fileSize: 4700, perModule: 14, commits: 7659, edits: 7, tags: 1246, ballast: 42e6}
}

const plainNewTag = "v2.0.0"

// plainShape has no more history than its tags need: one commit for each.
func plainShape(files, tags int) *shape {
	return &shape{name: fmt.Sprintf("files%d-tags%d", files, tags), oldTag: "v1.0.0", newTag: plainNewTag, between: 1,
		files: files, fileSize: 2000, commits: max(tags, 2), edits: 1, tags: tags}
}

func (s *shape) scaled(scale float64) *shape {
	s.perModule = max(2, scaled(s.perModule, scale))
	s.files = max(scaled(s.files, scale), len(s.modules)*s.perModule+5)
	s.between, s.tags, s.ballast = scaled(s.between, scale), scaled(s.tags, scale), scaled(s.ballast, scale)
	s.commits = max(scaled(s.commits, scale), s.between+2)
	return s
}

// path names the i-th file. Modules come first, then the root module, then
// directories of a few files each, three deep.
func (s *shape) path(i int) string {
	inModules := len(s.modules) * s.perModule
	if s.perModule == 0 && len(s.modules) > 0 {
		inModules = s.files
	}
	switch rest := i - inModules; {
	case rest < 0:
		return fmt.Sprintf("modules/%s/file%d.tf", s.modules[i%len(s.modules)], i/len(s.modules))
	case rest < 3:
		return fmt.Sprintf("file%d.tf", rest)
	default:
		return fmt.Sprintf("tests/area%d/case%d/file%d.tf", rest/125, rest/5%25, rest%5)
	}
}

// generate makes the repository at dir. A shape always gives the same objects.
func (s *shape) generate(t testserver.T, dir string) {
	repo := testserver.InitRepo(t, dir)
	r, w := io.Pipe()
	defer r.Close()
	go func() {
		stream := bufio.NewWriter(w)
		s.history(stream)
		w.CloseWithError(stream.Flush())
	}()
	repo.Import(r)
	repo.Git("repack", "-adbfq")
	repo.Git("pack-refs", "--all")
}

// history writes a stream for git fast-import.
func (s *shape) history(w io.Writer) {
	words := newProse(s.name)
	contents := make([][]byte, s.files)
	put := func(path string, data []byte) {
		fmt.Fprintf(w, "M 100644 inline %s\ndata %d\n%s\n", path, len(data), data)
	}
	tag := func(name string, commit int) { fmt.Fprintf(w, "reset refs/tags/%s\nfrom :%d\n\n", name, commit) }
	last, older := s.commits, s.commits-s.between
	images := min(200, older-1)

	for commit := 1; commit <= last; commit++ {
		message := words.line()
		fmt.Fprintf(w, "commit refs/heads/main\nmark :%d\ncommitter Bench <bench@example.test> %d +0000\ndata %d\n%s\n",
			commit, 1_600_000_000+commit*600, len(message), message)
		if commit == 1 {
			for i := range contents {
				contents[i] = words.module(s.fileSize)
				put(s.path(i), contents[i])
			}
			continue
		}
		// A commit changes neighbours, as real ones do.
		first := words.IntN(s.files)
		for i := first; i < min(first+s.edits, s.files); i++ {
			words.edit(contents[i])
			put(s.path(i), contents[i])
		}
		switch {
		case commit == older:
			fmt.Fprintln(w, "D diagram.png")
		case commit <= images && s.ballast > 0:
			put("diagram.png", words.noise(s.ballast/images))
		}
	}
	for i := range s.tags - 2 {
		tag("v0."+strconv.Itoa(i)+".0", 1+i*older/s.tags)
	}
	tag(s.oldTag, older)
	tag(s.newTag, last)
}

// prose makes seeded text that compresses about as well as configuration does.
type prose struct {
	*rand.Rand
	source *rand.ChaCha8
	words  []string
}

func newProse(name string) *prose {
	var seed [32]byte
	copy(seed[:], name)
	p := &prose{source: rand.NewChaCha8(seed)}
	p.Rand = rand.New(p.source)
	for range 60 {
		p.words = append(p.words, strconv.FormatUint(p.Uint64()>>p.IntN(40), 36))
	}
	return p
}

func (p *prose) noise(size int) []byte {
	data := make([]byte, size)
	_, _ = p.source.Read(data) // never fails
	return data
}

const lineSize = 64

// line is an HCL comment of lineSize bytes.
func (p *prose) line() []byte {
	line := []byte("#")
	for len(line) < lineSize {
		line = append(append(line, ' '), p.words[p.IntN(len(p.words))]...)
	}
	line[lineSize-1] = '\n'
	return line[:lineSize]
}

// module is a valid Terraform file of about size bytes.
func (p *prose) module(size int) []byte {
	var data []byte
	for target := size/2 + p.IntN(size); len(data) < target; {
		data = append(data, p.line()...)
	}
	return data
}

// edit replaces one line of what module made.
func (p *prose) edit(data []byte) { copy(data[p.IntN(len(data)/lineSize)*lineSize:], p.line()) }
