package gitmirror

import (
	"bytes"
	"compress/zlib"
	"crypto/sha1"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/modfetch/modfetch/internal/fault"
)

// A repository whose default branch the mirror lacks has a notice there: a commit with one
// file, which no tool can parse. Without any commit there, a clone would succeed and be
// empty, and Terraform would plan to destroy all that the module had made.
const (
	noticeFile = "not-in-the-mirror.tf"
	noticeText = "The mirror lacks the default branch of this repository; " + seedAdvice + ".\n"
)

// writeNotice adds the notice to the repository in dir, whose ids are as long as sampleID,
// and returns its id. That is the same on every server.
func writeNotice(dir, sampleID string) (string, error) {
	const signature = "modfetch <modfetch@invalid> 0 +0000"
	blob, blobErr := writeObject(dir, sampleID, "blob", noticeText)
	tree, treeErr := writeObject(dir, sampleID, "tree", "100644 "+noticeFile+"\x00"+string(blob))
	commit, err := writeObject(dir, sampleID, "commit", fmt.Sprintf("tree %x\nauthor %s\ncommitter %[2]s\n\n%s", tree, signature, noticeText))
	return hex.EncodeToString(commit), fault.Disk(errors.Join(blobErr, treeErr, err))
}

// writeObject stores a loose object, and returns its id.
func writeObject(dir, sampleID, kind, content string) ([]byte, error) {
	object := fmt.Appendf(nil, "%s %d\x00%s", kind, len(content), content)
	hash := sha1.New()
	if isSHA256(sampleID) {
		hash = sha256.New()
	}
	hash.Write(object)
	id := hash.Sum(nil)

	var stored bytes.Buffer
	compressor := zlib.NewWriter(&stored)
	_, err := compressor.Write(object)
	parent := filepath.Join(dir, "objects", hex.EncodeToString(id[:1]))
	if err := errors.Join(err, compressor.Close(), os.MkdirAll(parent, 0o700)); err != nil {
		return id, err
	}
	return id, os.WriteFile(filepath.Join(parent, hex.EncodeToString(id[1:])), stored.Bytes(), 0o600)
}
