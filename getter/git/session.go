package git

import (
	"crypto/sha256"
	"encoding/hex"
	"os"
	"path/filepath"
	"regexp"

	"github.com/modfetch/modfetch/getter"
	"github.com/modfetch/modfetch/internal/fault"
	"github.com/modfetch/modfetch/source"
)

// layout is the directory of Env.Dir that this version reads and writes. A
// change that older versions would misread needs a new name.
const layout = "v1"

// A session is one call of the getter: one remote, and those of its submodules.
type session struct {
	getter *Getter
	env    getter.Env
	// dir and temp are absolute, since some commands run elsewhere.
	dir, temp string
	// source is the one whose credentials are in use.
	source  source.Source
	remotes map[string]*remote
	memory  memory
	// started has the readers that may be running, oldest first.
	started []*reader
	// configs and realPaths hold what git said of the user's configuration.
	configs   map[string][]configEntry
	realPaths map[string]string
}

func (g *Getter) begin(env getter.Env) (*session, error) {
	dir, err := filepath.Abs(env.Dir)
	if err != nil {
		return nil, err
	}
	temp, err := filepath.Abs(env.TempDir)
	if err != nil {
		return nil, err
	}
	if temp, err = os.MkdirTemp(temp, "git-"); err != nil {
		return nil, fault.Disk(err)
	}
	return &session{
		getter: g, env: env, dir: dir, temp: temp,
		remotes: map[string]*remote{}, configs: map[string][]configEntry{}, realPaths: map[string]string{},
	}, nil
}

func (s *session) close() {
	for _, r := range s.remotes {
		r.closeStores()
		r.removeKey()
	}
	_ = os.RemoveAll(s.temp) // The caller removes what cannot go now.
}

// top returns the remote that the call is about.
func (s *session) top(addr address) *remote {
	s.source = addr.source
	return s.remote(addr.endpoint, layout)
}

// submodule returns the remote of a submodule.
func (s *session) submodule(e endpoint) *remote {
	sum := sha256.Sum256([]byte(e.url))
	return s.remote(e, filepath.Join(layout, "submodules", hex.EncodeToString(sum[:8])))
}

func (s *session) remote(e endpoint, dir string) *remote {
	if s.remotes[e.url] == nil {
		s.remotes[e.url] = &remote{session: s, endpoint: e, home: dir, opened: map[string]bool{}, stores: map[objectFormat]*store{}}
	}
	return s.remotes[e.url]
}

// scrub removes secrets from what git printed. Those in its URLs may also come
// from an insteadOf rule or from .gitmodules.
func (s *session) scrub(text string) string {
	return s.source.Scrub(regexp.MustCompile(`(https?://)[^/\s]*@`).ReplaceAllString(text, "$1"))
}

// scratch makes a bare repository that lasts as long as the session, and that
// borrows the objects of others.
func (s *session) scratch(format objectFormat, lenders ...string) (string, error) {
	dir, err := os.MkdirTemp(s.temp, "repo-")
	if err != nil {
		return "", fault.Disk(err)
	}
	if err := furnish(dir, format); err != nil {
		return "", err
	}
	return dir, borrow(dir, lenders)
}
