package e2e

import (
	"bytes"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/modfetch/modfetch/internal/testing/testserver"
)

// soakArchive is the package that is served as a tar file. The others are repositories.
const soakArchive = "archive"

var soakPackages = []string{"infra", "apps", soakArchive}

// packageFiles returns a version of a package, or of one of its subdirectories.
// Versions start at 1, and differ in the names of their files and in all content.
func packageFiles(pkg, subdir string, version int) testserver.Files {
	files, prefix := testserver.Files{}, strings.TrimPrefix(subdir+"/", "/")
	for _, dir := range []string{"", "vpc/", "dns/"} {
		for name, lines := range map[string]int{"main.tf": 1, "data.txt": 500, fmt.Sprintf("v%d/notes.txt", version): 1} {
			line := fmt.Sprintln("#", dir+name, "of", pkg, "version", version)
			if rest, inside := strings.CutPrefix(dir+name, prefix); inside {
				files[rest] = strings.Repeat(line, lines)
			}
		}
	}
	return files
}

// movingOrigins serve the packages, whose branch "main" and "latest.tar" move
// from version to version. The tag "first" and the archives "N.tar" stay.
type movingOrigins struct {
	t     *testing.T
	git   *testserver.GitServer
	web   *testserver.Server
	repos map[string]*testserver.Repo

	mu       sync.Mutex
	archives [][]byte            // of each version that all origins have
	commits  map[string]commitOf // by id
}

type commitOf struct {
	pkg     string
	version int
}

func newMovingOrigins(t *testing.T) *movingOrigins {
	o := &movingOrigins{t: t, repos: map[string]*testserver.Repo{}, commits: map[string]commitOf{}}
	o.git = testserver.NewGitServer(t, testserver.GitOptions{})
	o.web = testserver.NewServer(t, http.HandlerFunc(o.serveArchive), testserver.Options{})
	for _, pkg := range soakPackages {
		if pkg != soakArchive {
			o.repos[pkg] = o.git.NewRepo(pkg + ".git")
		}
	}
	o.publish()
	for _, repo := range o.repos {
		repo.Tag("first", "main")
	}
	return o
}

// latest is the version that all origins have. Some may have the next already.
func (o *movingOrigins) latest() int {
	o.mu.Lock()
	defer o.mu.Unlock()
	return len(o.archives)
}

// publish moves every origin to the next version.
func (o *movingOrigins) publish() {
	version := o.latest() + 1
	for pkg, repo := range o.repos {
		// The commit is known here before any run can pin it.
		id := repo.Replace("refs/staging/main", packageFiles(pkg, "", version))
		o.mu.Lock()
		o.commits[id] = commitOf{pkg, version}
		o.mu.Unlock()
		repo.Branch("main", id)
	}
	archive := tarOf(o.t, packageFiles(soakArchive, "", version))
	o.mu.Lock()
	defer o.mu.Unlock()
	o.archives = append(o.archives, archive)
}

func (o *movingOrigins) commit(id string) commitOf {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.commits[id]
}

func (o *movingOrigins) serveArchive(w http.ResponseWriter, r *http.Request) {
	o.mu.Lock()
	archives := o.archives
	o.mu.Unlock()
	version := len(archives)
	_, _ = fmt.Sscanf(r.URL.Path, "/%d.tar", &version) // Any other name is the latest.
	w.Header().Set("ETag", fmt.Sprintf(`"%d"`, version))
	http.ServeContent(w, r, r.URL.Path, time.Time{}, bytes.NewReader(archives[version-1]))
}
