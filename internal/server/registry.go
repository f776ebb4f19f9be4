package server

import (
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/hashicorp/go-version"

	"github.com/modfetch/modfetch/internal/batch"
)

const modulesService = "modules.v1"

// serveDiscovery is for a network whose DNS leads a registry's own name here.
func (s *Server) serveDiscovery(w http.ResponseWriter, r *http.Request) error {
	index, err := s.index.current(r.Context())
	if err != nil {
		return err
	}
	host := strings.TrimSuffix(strings.ToLower(r.Host), ":443")
	if !slices.Contains(index.hosts(), host) {
		return lacks("modules of the registry "+host, "")
	}
	return sendJSON(w, map[string]string{modulesService: "/modules/" + url.PathEscape(host) + "/"})
}

func (s *Server) requestedModule(r *http.Request) (module, map[string]release, error) {
	m := module{r.PathValue("host"), r.PathValue("namespace") + "/" + r.PathValue("name") + "/" + r.PathValue("system")}
	index, err := s.index.current(r.Context())
	if err != nil {
		return m, nil, err
	}
	releases := index.releases(m)
	if len(releases) == 0 {
		return m, nil, lacks("the module "+m.String(), "")
	}
	return m, releases, nil
}

func (s *Server) serveVersions(w http.ResponseWriter, r *http.Request) error {
	type listedVersion struct {
		Version string `json:"version"`
	}
	type listedModule struct {
		Versions []listedVersion `json:"versions"`
	}
	_, releases, err := s.requestedModule(r)
	if err != nil {
		return err
	}
	listed := batch.Map(versions(releases), func(v string) listedVersion { return listedVersion{v} })
	return sendJSON(w, map[string][]listedModule{"modules": {{listed}}})
}

func (s *Server) serveLocation(w http.ResponseWriter, r *http.Request) error {
	m, releases, err := s.requestedModule(r)
	if err != nil {
		return err
	}
	wanted := r.PathValue("version")
	if parsed, err := version.NewVersion(wanted); err == nil {
		wanted = parsed.String()
	}
	release, found := releases[wanted]
	if !found {
		return lacks("version "+wanted+" of the module "+m.String(), "")
	}
	location := s.locationOf(release, r.URL.Path)
	// Terraform reads the header, and OpenTofu the body.
	w.Header().Set("X-Terraform-Get", location)
	return sendJSON(w, map[string]string{"location": location})
}

// locationOf returns the address of a release's files, for the answer to a request for from.
func (s *Server) locationOf(r release, from string) string {
	path := packagePath(r.digest)
	target := path
	if r.subdir != "" {
		target += "//" + r.subdir
	}
	target += s.signedQuery(path, time.Now())
	// The tools escape a relative location as they resolve it, and would then look for a
	// subdirectory such as "a%20b".
	if parsed, err := url.Parse(target); err != nil || parsed.String() != target {
		return s.urlOf(target)
	}
	// A relative one holds under any of the server's names.
	return strings.Repeat("../", strings.Count(from, "/")-1) + target[1:]
}
