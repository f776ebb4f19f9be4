package testserver

import (
	"bufio"
	"bytes"
	"io"
	"net/http"
	"net/textproto"
	"os"
	"os/exec"
	"strconv"
	"strings"
)

// GitOptions say what a git server offers. The zero value is a modern host:
// protocol v2, filters, and any object by id.
type GitOptions struct {
	// Root holds the repositories; empty means a new temporary directory.
	// Give one server's Root to another to offer them in a second way.
	Root string

	// NoFilter turns partial clones off: the server sends everything.
	NoFilter bool
	// NoWantByID serves only the tips of refs. It implies V0, because protocol
	// v2 always serves any object.
	NoWantByID bool
	// V0 ignores a client's wish for protocol v2.
	V0 bool

	// Dumb serves the repositories as plain files. HTTP only.
	Dumb bool
	// User, Password and CA are as in [Options]. HTTP only.
	User, Password string
	CA             *CA
}

func (o GitOptions) settings() []string { return uploadSettings(!o.NoFilter, !o.NoWantByID) }
func (o GitOptions) v0() bool           { return o.V0 || o.NoWantByID }

// A GitServer serves repositories, and their LFS objects, over HTTP.
type GitServer struct {
	*Server
	host
}

// NewGitServer starts a server. Add repositories with its NewRepo.
func NewGitServer(t T, opts GitOptions) *GitServer {
	t.Helper()
	s := &GitServer{host: newHost(t, opts.Root)}
	opts.Root = s.Root
	s.Server = NewServer(t, GitHandler(opts), Options{User: opts.User, Password: opts.Password, CA: opts.CA})
	s.base = s.URL
	if opts.Dumb {
		s.changed = func(r *Repo) { r.Git("update-server-info") }
	}
	return s
}

// GitHandler is a GitServer's handler for opts.Root, without log, faults,
// authentication or TLS.
func GitHandler(opts GitOptions) http.Handler {
	env := append(gitEnviron(opts.settings()...), "GIT_PROJECT_ROOT="+opts.Root, "GIT_HTTP_EXPORT_ALL=1")
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case strings.Contains(r.URL.Path, lfsPath):
			serveLFS(w, r, opts.Root)
		case opts.Dumb:
			http.FileServerFS(os.DirFS(opts.Root)).ServeHTTP(w, r)
		default:
			if err := serveBackend(w, r, env, opts.v0()); err != nil {
				http.Error(w, "git http-backend: "+err.Error(), http.StatusInternalServerError)
			}
		}
	})
}

// serveBackend runs git http-backend as a CGI program. It returns an error
// only before the response has begun. net/http/cgi will not do: it refuses the
// chunked bodies that git sends for large requests.
func serveBackend(w http.ResponseWriter, r *http.Request, env []string, v0 bool) error {
	body, err := io.ReadAll(r.Body)
	if err != nil {
		return err
	}
	cmd := exec.Command("git", "http-backend")
	cmd.Stdin = bytes.NewReader(body)
	cmd.Env = append([]string{
		"REQUEST_METHOD=" + r.Method,
		"PATH_INFO=" + r.URL.Path,
		"QUERY_STRING=" + r.URL.RawQuery,
		"CONTENT_TYPE=" + r.Header.Get("Content-Type"),
		"CONTENT_LENGTH=" + strconv.Itoa(len(body)),
		"HTTP_CONTENT_ENCODING=" + r.Header.Get("Content-Encoding"),
	}, env...)
	if !v0 {
		cmd.Env = append(cmd.Env, "GIT_PROTOCOL="+r.Header.Get("Git-Protocol"))
	}
	stdout, err := cmd.StdoutPipe()
	if err != nil {
		return err
	}
	if err := cmd.Start(); err != nil {
		return err
	}
	defer func() {
		_ = stdout.Close() // ends upload-pack too, if the client has left
		_ = cmd.Wait()     // its failures have reached the client already
	}()

	out := bufio.NewReader(stdout)
	header, err := textproto.NewReader(out).ReadMIMEHeader()
	if err != nil {
		return err
	}
	status := http.StatusOK
	if line := header.Get("Status"); line != "" {
		code, _, _ := strings.Cut(line, " ")
		if status, err = strconv.Atoi(code); err != nil {
			return err
		}
		header.Del("Status")
	}
	for name, values := range header {
		w.Header()[name] = values
	}
	w.WriteHeader(status)
	_, _ = io.Copy(flusher{w}, out)
	return nil
}

type flusher struct{ w http.ResponseWriter }

func (f flusher) Write(p []byte) (int, error) {
	n, err := f.w.Write(p)
	if err != nil {
		return n, err
	}
	return n, http.NewResponseController(f.w).Flush()
}
