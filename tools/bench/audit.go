package main

import (
	"bytes"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/modfetch/modfetch/internal/testing/testserver"
)

// A census counts the file contents in the packs that a server sent.
type census struct {
	Inside  int `json:"inside"`  // from the wanted subdirectory
	Outside int `json:"outside"` // from anywhere else
}

// audit takes a census of responses that the repository at dir gave.
func audit(t testserver.T, env []string, dir string, c call, responses []*bytes.Buffer) *census {
	// The origin supplies the bases of deltas that a pack leaves out.
	scratch := testserver.NewRepo(t)
	for _, response := range responses {
		pack := packIn(response.Bytes())
		if len(pack) == 0 {
			continue
		}
		cmd := exec.Command("git", "index-pack", "--stdin", "--fix-thin")
		cmd.Dir, cmd.Stdin = scratch.Dir, bytes.NewReader(pack)
		cmd.Env = append(slices.Clone(env), "GIT_ALTERNATE_OBJECT_DIRECTORIES="+filepath.Join(dir, "objects"))
		if out, err := cmd.CombinedOutput(); err != nil {
			t.Fatalf("reading a pack that crossed the link: %v\n%s", err, out)
		}
	}

	inside, governing := map[string]bool{}, map[string]bool{}
	listing := testserver.Git(t, dir, "ls-tree", "-r", "-z", c.ref)
	for line := range strings.SplitSeq(strings.TrimSuffix(listing, "\x00"), "\x00") {
		about, name, _ := strings.Cut(line, "\t")
		id := strings.Fields(about)[2]
		if strings.HasPrefix(name, c.subdir+"/") {
			inside[id] = true
		} else if slices.Contains([]string{".gitattributes", ".gitmodules", ".lfsconfig"}, path.Base(name)) {
			governing[id] = true
		}
	}

	var count census
	for line := range strings.SplitSeq(scratch.Git("cat-file", "--batch-all-objects", "--batch-check=%(objecttype) %(objectname)"), "\n") {
		switch id, isBlob := strings.CutPrefix(line, "blob "); {
		case inside[id]:
			count.Inside++
		case isBlob && !governing[id]:
			count.Outside++
		}
	}
	must(t, os.RemoveAll(scratch.Dir))
	return &count
}

// packIn joins the packets of side band 1, which carries the pack. The other
// packets of a response are text, or belong to bands 2 and 3.
func packIn(response []byte) []byte {
	const header = 4 // a packet's length in hexadecimal, which counts itself
	var pack []byte
	for len(response) >= header {
		length, err := strconv.ParseUint(string(response[:header]), 16, 16)
		size := max(int(length), header)
		if err != nil || size > len(response) {
			break
		}
		if size > header && response[header] == 1 {
			pack = append(pack, response[header+1:size]...)
		}
		response = response[size:]
	}
	return pack
}
