package testserver

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"path"
	"strings"
)

const lfsPath = "/info/lfs/objects/"

// LFSAttributes is the line of .gitattributes that puts pattern under LFS.
func LFSAttributes(pattern string) string {
	return pattern + " filter=lfs diff=lfs merge=lfs -text\n"
}

// LFS stores content as a large file, and returns the pointer to commit in its
// place. A [GitServer] serves it if the repository's name ends in ".git".
func (r *Repo) LFS(content string) string {
	r.t.Helper()
	oid := fmt.Sprintf("%x", sha256.Sum256([]byte(content)))
	Files{lfsObject(oid): content}.Write(r.t, r.Dir)
	return fmt.Sprintf("version https://git-lfs.github.com/spec/v1\noid sha256:%s\nsize %d\n", oid, len(content))
}

// lfsObject is where git-lfs itself keeps an object, so file:// remotes work too.
func lfsObject(oid string) string {
	if len(oid) < 4 {
		return "lfs/absent"
	}
	return path.Join("lfs/objects", oid[:2], oid[2:4], oid)
}

type lfsBatch struct {
	Objects []lfsEntry `json:"objects"`
}

type lfsEntry struct {
	OID     string               `json:"oid"`
	Size    int64                `json:"size"`
	Actions map[string]lfsAction `json:"actions,omitempty"`
	Error   *lfsError            `json:"error,omitempty"`
}

type lfsAction struct {
	Href   string            `json:"href"`
	Header map[string]string `json:"header,omitempty"`
}

type lfsError struct {
	Code    int    `json:"code"`
	Message string `json:"message"`
}

// serveLFS answers the batch API's downloads, with the basic transfer.
func serveLFS(w http.ResponseWriter, r *http.Request, root string) {
	repo, name, _ := strings.Cut(r.URL.Path, lfsPath)
	files := os.DirFS(root)
	object := func(oid string) string { return path.Join(strings.TrimPrefix(repo, "/"), lfsObject(oid)) }
	if name != "batch" {
		http.ServeFileFS(w, r, files, object(name))
		return
	}
	var batch lfsBatch
	if err := json.NewDecoder(r.Body).Decode(&batch); err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	base := "http://" + r.Host + repo + lfsPath
	if r.TLS != nil {
		base = "https://" + r.Host + repo + lfsPath
	}
	for i := range batch.Objects {
		entry := &batch.Objects[i]
		if _, err := fs.Stat(files, object(entry.OID)); err != nil {
			entry.Error = &lfsError{http.StatusNotFound, "Object does not exist"}
			continue
		}
		action := lfsAction{Href: base + entry.OID}
		if auth := r.Header.Get("Authorization"); auth != "" {
			action.Header = map[string]string{"Authorization": auth}
		}
		entry.Actions = map[string]lfsAction{"download": action}
	}
	w.Header().Set("Content-Type", "application/vnd.git-lfs+json")
	_ = json.NewEncoder(w).Encode(batch)
}
