package server

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/modfetch/modfetch/internal/gitmirror"
	"github.com/modfetch/modfetch/internal/mirrorformat"
)

// A route is one kind of request.
type route struct {
	// name labels the route's metrics.
	name string
	// answer writes nothing if it fails before the response has begun.
	answer func(http.ResponseWriter, *http.Request) error
}

const (
	// An operator needs these two most when the server is busy, so they wait for no turn.
	healthRoute  = "health"
	metricsRoute = "metrics"

	otherRoute = "other"
	anyRequest = "/"
)

func (s *Server) newRoutes() *http.ServeMux {
	mux := http.NewServeMux()
	for pattern, r := range map[string]route{
		anyRequest:     {otherRoute, refuseUnknown},
		"GET /{$}":     {"page", s.serveFrontPage},
		"GET /healthz": {healthRoute, s.serveHealth},
		"GET /metrics": {metricsRoute, s.metrics.serve},

		"GET /" + mirrorformat.IndexName:         {"mirror", s.serveMirrorFile},
		"GET /" + mirrorformat.CatalogName:       {"mirror", s.serveProviderCatalog},
		"GET /" + mirrorformat.UnpackedIndexName: {"mirror", s.serveMirrorFile},
		"GET /index/{file}":                      {"mirror", s.serveMirrorFile},
		"GET /snapshots/{file}":                  {"mirror", s.serveMirrorFile},

		"GET /.well-known/terraform.json":                                    {"registry", s.serveDiscovery},
		"GET /modules/{host}/{namespace}/{name}/{system}/versions":           {"registry", s.serveVersions},
		"GET /modules/{host}/{namespace}/{name}/{system}/{version}/download": {"registry", s.serveLocation},
		"GET /packages/{file}":                                               {"package", s.servePackage},

		"GET /providers/{host}/{namespace}/{type}/{file}": {"provider", s.serveProviderFile},

		"GET /" + gitmirror.IndexName:           {"mirror", s.serveGitFile},
		"GET /" + gitmirror.PackDir + "/{file}": {"mirror", s.serveGitFile},
		"GET " + gitPath + "{path...}":          {"git", s.serveGit},
		"POST " + gitPath + "{path...}":         {"git", s.serveGit},
	} {
		mux.HandleFunc(pattern, func(w http.ResponseWriter, request *http.Request) { s.follow(r, w.(*response), request) })
	}
	return mux
}

// ServeHTTP answers one request, and records it.
func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	out := &response{ResponseWriter: w, route: otherRoute}
	defer s.record(out, r, time.Now())

	w.Header().Set("X-Content-Type-Options", "nosniff")
	// Any file can be replaced by a repair, and none is for a cache that asks for no token.
	w.Header().Set("Cache-Control", "private, no-cache")
	if !isPlainPath(r) {
		out.fail(refuse(http.StatusBadRequest, "the path has an empty part, a dot segment, or a character that no file of a mirror has"))
		return
	}
	s.routes.ServeHTTP(out, s.withoutPrefix(r))
}

func refuseUnknown(w http.ResponseWriter, r *http.Request) error {
	if r.Method != http.MethodGet && r.Method != http.MethodHead {
		w.Header().Set("Allow", "GET, HEAD")
		return refuse(http.StatusMethodNotAllowed, "this server only reads; `modfetch mirror seed` adds to its mirror")
	}
	return refuse(http.StatusNotFound, "there is nothing at this path; the front page lists what is served")
}

// isPlainPath reports whether a path means the same to every proxy and file system.
func isPlainPath(r *http.Request) bool {
	name, isAbsolute := strings.CutPrefix(r.URL.Path, "/")
	hidesSlash := strings.Contains(strings.ToLower(r.URL.RawPath), "%2f")
	if !isAbsolute || hidesSlash || strings.ContainsAny(name, "\\\x00") {
		return false
	}
	isOdd := func(part string) bool { return part == "" || part == "." || part == ".." }
	return name == "" || !slices.ContainsFunc(strings.Split(strings.TrimSuffix(name, "/"), "/"), isOdd)
}

// withoutPrefix takes the path of the public URL off a request, unless a proxy has.
func (s *Server) withoutPrefix(r *http.Request) *http.Request {
	prefix := strings.TrimSuffix(s.options.URL.Path, "/")
	rest, hasPrefix := strings.CutPrefix(r.URL.Path, prefix)
	if prefix == "" || !hasPrefix || rest != "" && rest[0] != '/' {
		return r
	}
	stripped := r.Clone(r.Context())
	stripped.URL.Path, stripped.URL.RawPath = "/"+strings.TrimPrefix(rest, "/"), ""
	if _, pattern := s.routes.Handler(stripped); pattern == anyRequest {
		return r // The prefix may be a route's own first part, such as /modules.
	}
	return stripped
}

// follow checks that a request may take its route, and answers it.
func (s *Server) follow(route route, w *response, r *http.Request) {
	w.route = route.name
	if route.name != healthRoute && !s.admits(r) {
		w.Header().Set("WWW-Authenticate", `Basic realm="modfetch"`)
		w.fail(refuse(http.StatusUnauthorized, "this server needs its token, as a bearer token or as the password of any user"))
		return
	}
	if route.name != healthRoute && route.name != metricsRoute {
		if err := s.takeTurn(r.Context()); err != nil {
			w.fail(err)
			return
		}
		defer s.endTurn()
	}
	if err := route.answer(w, r); err != nil {
		w.fail(err)
	}
}

func (s *Server) takeTurn(ctx context.Context) error {
	select {
	case s.turns <- struct{}{}:
		return nil
	default:
	}
	s.metrics.waiting.Inc()
	defer s.metrics.waiting.Dec()
	select {
	case s.turns <- struct{}{}:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(s.options.StallTimeout):
		return refuse(http.StatusServiceUnavailable, "the server is busy with %d other requests; try again", s.options.MaxRequests)
	}
}

func (s *Server) endTurn() { <-s.turns }

func (s *Server) serveHealth(w http.ResponseWriter, r *http.Request) error {
	if _, err := s.index.refresh(r.Context()); err != nil {
		return errors.Join(refuse(http.StatusServiceUnavailable, "the mirror's index cannot be read; the server's log says why"), err)
	}
	w.Header().Set("Content-Type", plainText)
	w.Write([]byte("ok\n"))
	return nil
}
