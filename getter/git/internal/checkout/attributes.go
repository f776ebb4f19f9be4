package checkout

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/modfetch/modfetch/getter"
	"github.com/modfetch/modfetch/getter/git/internal/gitcmd"
	"github.com/modfetch/modfetch/getter/git/internal/objects"
	"github.com/modfetch/modfetch/internal/batch"
	"github.com/modfetch/modfetch/internal/disk"
	"github.com/modfetch/modfetch/internal/fault"
)

// attributes say how a file may change when it is checked out.
type attributes struct {
	// recode is for line endings and encodings.
	recode, ident, lfs bool
}

// An index is a git index of one repo's files, with an empty work tree. With them git
// applies the repository's attributes, and nobody else's.
type index struct {
	repo       *Repo
	workTree   string
	attributes map[*node]attributes
}

// Settings make a checkout the same for every user on every system.
func Settings() []gitcmd.Setting {
	return []gitcmd.Setting{gitcmd.Set("core.autocrlf", "false"), gitcmd.Set("core.eol", "lf")}
}

// mayConvert reports whether a .gitattributes file names anything that changes
// a file on checkout. "text" and "eol=lf" act only when a file is committed.
func mayConvert(gitattributes []byte) bool {
	return slices.ContainsFunc([]string{"eol=crlf", "ident", "filter=lfs", "working-tree-encoding"},
		func(word string) bool { return bytes.Contains(gitattributes, []byte(word)) })
}

// readAttributes finds the attributes of the repo's files. It starts no process
// unless some attribute could matter.
func (r *Repo) readAttributes(ctx context.Context) (*index, error) {
	idx := &index{repo: r, attributes: map[*node]attributes{}}
	matters := false
	err := r.Store.EachBlob(ctx, idsOf(r.attributeFiles), func(_ int, obj objects.Object) error {
		data, err := obj.Bytes()
		matters = matters || mayConvert(data)
		return err
	})
	files := batch.Filter(r.files, (*node).IsFile)
	if err != nil || !matters || len(files) == 0 {
		return idx, err
	}
	if idx.workTree, err = disk.MkdirTemp(r.Store.Env.TempDir, "checkout-"); err != nil {
		return nil, fault.Disk(err)
	}
	var entries strings.Builder
	for _, n := range slices.Concat(r.attributeFiles, files) {
		fmt.Fprintf(&entries, "%o %s\t%s\x00", n.Mode, n.ID, r.pathOf(n))
	}
	if _, err := idx.git(ctx, entries.String(), "update-index", "-z", "--index-info"); err != nil {
		return nil, err
	}
	// For each file and attribute, git prints the path, the attribute and its value.
	answers, err := idx.forFiles(ctx, files, 3*4, "check-attr", "--cached", "-z", "--stdin", "eol", "working-tree-encoding", "ident", "filter")
	for i, fields := range answers {
		eol, encoding, ident, filter := fields[2], fields[5], fields[8], fields[11]
		hasEncoding := encoding != "unspecified" && encoding != "unset"
		idx.attributes[files[i]] = attributes{recode: eol == "crlf" || hasEncoding, ident: ident == "set", lfs: filter == "lfs"}
	}
	return idx, err
}

// forFiles runs a command that reads the paths of files, and that prints a fixed
// number of NUL-terminated fields for each. It returns each file's fields.
func (idx *index) forFiles(ctx context.Context, files []*node, fieldsPerFile int, args ...string) ([][]string, error) {
	var paths strings.Builder
	for _, n := range files {
		paths.WriteString(idx.repo.pathOf(n) + "\x00")
	}
	out, err := idx.git(ctx, paths.String(), args...)
	if err != nil {
		return nil, err
	}
	fields := strings.Split(out, "\x00")
	fields = fields[:len(fields)-1]
	if len(fields) != fieldsPerFile*len(files) {
		return nil, fmt.Errorf("git %s gave %d fields for %d files", args[0], len(fields), len(files))
	}
	return slices.Collect(slices.Chunk(fields, fieldsPerFile)), nil
}

func (idx *index) git(ctx context.Context, stdin string, args ...string) (string, error) {
	return idx.repo.Store.Run(ctx, gitcmd.Command{
		GitDir: idx.repo.Store.View, WorkTree: idx.workTree, Args: args, Stdin: stdin,
		// No file is written under its own name, so any name is safe.
		Settings: append(Settings(), gitcmd.Set("core.protectNTFS", "false"), gitcmd.Set("core.protectHFS", "false")),
		// By default git makes one write for each path that it answers.
		Env: []string{"GIT_INDEX_FILE=" + idx.workTree + ".index", "GIT_FLUSH=0"},
	})
}

// writeConverted has git check files out under temporary names, and adds them to tree.
func (idx *index) writeConverted(ctx context.Context, files []*node, tree getter.Tree) error {
	if len(files) == 0 {
		return nil
	}
	defer os.RemoveAll(idx.workTree)
	answers, err := idx.forFiles(ctx, files, 1, "checkout-index", "--temp", "-z", "--stdin")
	for i, fields := range answers {
		tempName, _, _ := strings.Cut(fields[0], "\t")
		if err := addFromDisk(tree, files[i].path, files[i].fileMode(), filepath.Join(idx.workTree, tempName)); err != nil {
			return err
		}
	}
	return err
}
