package testserver

import (
	"bytes"
	"fmt"
	"io"
	"maps"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// A Repo is a bare repository whose HEAD is the branch "main". The same calls
// always give the same object ids. One goroutine at a time may change it.
type Repo struct {
	Dir string
	URL string // where its server offers it; file:// when it has none

	t       T
	commits int
	changed func() // run after every change of refs
}

// ObjectFormat is a repository's hash function.
type ObjectFormat string

// SHA256 makes a repository with 64-digit ids. The default is SHA-1.
const SHA256 ObjectFormat = "sha256"

// NewRepo makes an empty repository in a temporary directory.
func NewRepo(t T, format ...ObjectFormat) *Repo {
	t.Helper()
	return InitRepo(t, filepath.Join(t.TempDir(), "repo.git"), format...)
}

// InitRepo makes an empty repository at dir.
func InitRepo(t T, dir string, format ...ObjectFormat) *Repo {
	t.Helper()
	check(t, os.MkdirAll(dir, 0o755))
	args := []string{"init", "--quiet", "--bare", "--template=", "--initial-branch=main"}
	for _, f := range format {
		args = append(args, "--object-format="+string(f))
	}
	Git(t, dir, args...)
	return OpenRepo(t, dir)
}

// OpenRepo uses the bare repository at dir.
func OpenRepo(t T, dir string) *Repo {
	t.Helper()
	dir, err := filepath.Abs(dir)
	check(t, err)
	file := url.URL{Scheme: "file", Path: "/" + strings.TrimPrefix(filepath.ToSlash(dir), "/")}
	return &Repo{Dir: dir, URL: file.String(), t: t, changed: func() {}}
}

// Git runs git in the repository, and returns its output without the last newline.
func (r *Repo) Git(args ...string) string {
	r.t.Helper()
	return Git(r.t, r.Dir, args...)
}

// RevParse returns the id that rev names. For an annotated tag that is the
// tag's own id; add "^{}" for its commit.
func (r *Repo) RevParse(rev string) string {
	r.t.Helper()
	return r.Git("rev-parse", "--verify", "--end-of-options", rev)
}

// Commit adds a commit to a branch, with files laid over what the branch has,
// and returns its id. A new branch starts with no parent: call Branch first to
// fork one. A name that starts with "refs/" is taken as it is.
func (r *Repo) Commit(branch string, files Files) string {
	r.t.Helper()
	return r.commit(branch, "", files)
}

// Replace is like Commit, but the commit holds nothing besides files.
func (r *Repo) Replace(branch string, files Files) string {
	r.t.Helper()
	return r.commit(branch, "deleteall\n", files)
}

func (r *Repo) commit(ref, first string, files Files) string {
	r.t.Helper()
	if !strings.HasPrefix(ref, "refs/") {
		ref = "refs/heads/" + ref
	}
	r.commits++
	var stream bytes.Buffer
	fmt.Fprintf(&stream, "commit %s\nmark :1\ncommitter Test <test@example.test> %d +0000\n", ref, epoch+r.commits)
	writeData(&stream, fmt.Sprintf("Commit %d\n", r.commits))
	if r.hasRef(ref) {
		fmt.Fprintf(&stream, "from %s^0\n", ref)
	}
	stream.WriteString(first)
	for _, name := range slices.Sorted(maps.Keys(files)) {
		switch mode, data := splitKind(files[name]); mode {
		case modeDeleted:
			fmt.Fprintf(&stream, "D %s\n", quotePath(name))
		case modeGitlink:
			fmt.Fprintf(&stream, "M %s %s %s\n", mode, data, quotePath(name))
		default:
			fmt.Fprintf(&stream, "M %s inline %s\n", mode, quotePath(name))
			writeData(&stream, data)
		}
	}
	stream.WriteString("\nget-mark :1\n")
	return r.Import(&stream)
}

func (r *Repo) hasRef(ref string) bool {
	r.t.Helper()
	// The pattern also matches the refs below ref.
	return slices.Contains(strings.Split(r.Git("for-each-ref", "--format=%(refname)", ref), "\n"), ref)
}

func writeData(stream *bytes.Buffer, data string) {
	fmt.Fprintf(stream, "data %d\n%s\n", len(data), data)
}

func quotePath(name string) string {
	return `"` + strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`).Replace(name) + `"`
}

// Import feeds a stream to git fast-import and returns what that prints. It is
// the quick way to thousands of commits or tags.
func (r *Repo) Import(stream io.Reader) string {
	r.t.Helper()
	defer r.changed()
	return runGit(r.t, r.Dir, stream, "fast-import", "--quiet", "--force")
}

// Branch creates a branch at rev, or moves it there.
func (r *Repo) Branch(name, rev string) {
	r.t.Helper()
	r.SetRef("refs/heads/"+name, rev)
}

// Tag creates a lightweight tag at rev, or moves it there.
func (r *Repo) Tag(name, rev string) {
	r.t.Helper()
	r.SetRef("refs/tags/"+name, rev)
}

// AnnotatedTag creates a tag object for rev, replacing any tag of that name.
func (r *Repo) AnnotatedTag(name, rev string) {
	r.t.Helper()
	r.change("tag", "--force", "--annotate", "--message=Release "+name, "--", name, rev)
}

// SetRef points any ref, such as refs/pull/7/head, at rev.
func (r *Repo) SetRef(ref, rev string) {
	r.t.Helper()
	r.change("update-ref", ref, rev)
}

// DeleteRef removes a ref, given in full. Its objects stay until Prune.
func (r *Repo) DeleteRef(ref string) {
	r.t.Helper()
	r.change("update-ref", "-d", ref)
}

// SetHead chooses the default branch.
func (r *Repo) SetHead(branch string) {
	r.t.Helper()
	r.change("symbolic-ref", "HEAD", "refs/heads/"+branch)
}

// Prune packs the repository and drops the objects that no ref reaches.
func (r *Repo) Prune() {
	r.t.Helper()
	r.change("gc", "--quiet", "--prune=now")
}

func (r *Repo) change(args ...string) {
	r.t.Helper()
	r.Git(args...)
	r.changed()
}

// Checkout returns a new directory with a plain git checkout of rev, without
// .git, submodules or LFS content.
func (r *Repo) Checkout(rev string) string {
	r.t.Helper()
	dir := r.t.TempDir()
	Git(r.t, dir, "clone", "--quiet", "--shared", "--no-checkout", "--template=", "--", r.Dir, ".")
	Git(r.t, dir, "checkout", "--quiet", "--detach", r.RevParse(rev+"^{commit}"))
	check(r.t, os.RemoveAll(filepath.Join(dir, ".git")))
	return dir
}

// A host offers the repositories under one directory at one base URL.
type host struct {
	// Root is the directory that holds the repositories.
	Root string

	t       T
	base    string
	changed func(*Repo)
}

func newHost(t T, root string) host {
	if root == "" {
		root = t.TempDir()
	}
	return host{Root: root, t: t, changed: func(*Repo) {}}
}

// NewRepo makes an empty repository that is served under name, such as
// "org/infra.git".
func (h *host) NewRepo(name string, format ...ObjectFormat) *Repo {
	h.t.Helper()
	r := InitRepo(h.t, filepath.Join(h.Root, filepath.FromSlash(name)), format...)
	r.URL = h.RepoURL(name)
	r.changed = func() { h.changed(r) }
	r.changed()
	return r
}

// RepoURL is the URL, without credentials, of the repository called name.
func (h *host) RepoURL(name string) string { return h.base + "/" + name }
