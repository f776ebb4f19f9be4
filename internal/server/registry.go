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
	// A relative location holds behind any proxy, and under any of the server's names.
	toTop := strings.Repeat("../", strings.Count(r.URL.Path, "/")-1)
	path := packagePath(release.digest)
	location := toTop + path[1:]
	if release.subdir != "" {
		location += "//" + (&url.URL{Path: release.subdir}).EscapedPath()
	}
	location += s.signedQuery(path, time.Now())
	// Terraform reads the header, and OpenTofu the body.
	w.Header().Set("X-Terraform-Get", location)
	return sendJSON(w, map[string]string{"location": location})
}
