package server

import (
	"context"
	"encoding/json"
	"io"
	"net/http"
	"net/url"
	"path"
	"strings"
	"time"

	"github.com/modfetch/modfetch/getter"
	"github.com/modfetch/modfetch/internal/mirrorformat"
)

// maxVersionFile bounds the list of one version's packages.
const maxVersionFile = 1 << 20

func (s *Server) readProviders(ctx context.Context) (*mirrorformat.Catalog, error) {
	catalog, err := mirrorformat.ReadCatalog(ctx, s.store)
	return &catalog, err
}

func (s *Server) serveProviderCatalog(w http.ResponseWriter, r *http.Request) error {
	return s.sendStored(w, r, mirrorformat.CatalogName, lacks("providers", " --providers"))
}

// serveProviderFile speaks the network mirror protocol, whose answers are the mirror's files.
func (s *Server) serveProviderFile(w http.ResponseWriter, r *http.Request) error {
	name, file := r.URL.Path[1:], r.PathValue("file")
	provider := "the provider " + path.Join(r.PathValue("host"), r.PathValue("namespace"), r.PathValue("type"))
	version, isJSON := strings.CutSuffix(file, ".json")
	switch {
	case !isJSON:
		return s.sendStored(w, r, name, lacks(file+" of "+provider, " --providers --platform OS_ARCH"))
	case version == "index":
		return s.sendStored(w, r, name, lacks(provider, " --providers"))
	}
	ifMissing := lacks("version "+version+" of "+provider, " --providers")
	// A client that sends a password sends it with every request, and gets the file as it is.
	if _, isBearer := bearerToken(r); isBearer && s.options.Token != "" {
		return s.sendSignedVersion(w, r, name, ifMissing)
	}
	return s.sendStored(w, r, name, ifMissing)
}

// sendSignedVersion sends the list of a version's packages, with a signature for each.
func (s *Server) sendSignedVersion(w http.ResponseWriter, r *http.Request, name string, ifMissing error) error {
	file, err := s.store.Open(r.Context(), name)
	if mirrorformat.MayBeMissing(err) {
		return ifMissing
	}
	if err != nil {
		return err
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, maxVersionFile))
	if err != nil {
		return err
	}
	var list struct {
		Archives map[string]struct {
			URL    string   `json:"url"`
			Hashes []string `json:"hashes,omitempty"`
		} `json:"archives"`
	}
	if err := json.Unmarshal(data, &list); err != nil {
		return getter.Errorf(getter.ErrIntegrity, "%s: %w", name, err)
	}
	for platform, archive := range list.Archives {
		// Only a zip beside the list is signed, so that the mirror cannot open other paths.
		zip, err := url.PathUnescape(archive.URL)
		if err == nil && path.Ext(zip) == ".zip" && !strings.ContainsAny(zip, "/?#") {
			archive.URL += s.signedQuery(path.Join(path.Dir(r.URL.Path), zip), time.Now())
			list.Archives[platform] = archive
		}
	}
	return sendJSON(w, list)
}
