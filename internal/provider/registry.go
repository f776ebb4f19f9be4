package provider

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"path"
	"slices"
	"strings"

	"github.com/modfetch/modfetch"
	"github.com/modfetch/modfetch/getter"
	"github.com/modfetch/modfetch/internal/cliconfig"
	"github.com/modfetch/modfetch/internal/dirhash"
	"github.com/modfetch/modfetch/internal/httpx"
)

// platformListing is what a registry or a network mirror says of one platform's package.
type platformListing struct {
	URL    string   `json:"url"`
	Hashes []string `json:"hashes"`
}

// registrySource asks the provider's own registry. Each attempt asks for the location
// again, since it may be signed and expire.
func (f *Fetcher) registrySource(request Request) source {
	open := func(ctx context.Context, offset int64) (io.ReadCloser, bool, error) {
		endpoint := path.Join(request.Namespace, request.Type, request.Version, "download", request.Platform.OS, request.Platform.Arch)
		answer, err := f.registries.AskRegistry(ctx, f.session.Env, f.client, request.Tool, request.Host, endpoint)
		var listed struct {
			URL    string `json:"download_url"`
			SHA256 string `json:"shasum"`
			// Only some registries have this.
			Packages map[string]platformListing `json:"packages"`
		}
		if err := request.decode(answer, err, &listed); err != nil {
			return nil, false, err
		}
		if request.isForOthers(listed.Packages) {
			return nil, false, request.noHash()
		}
		announced := dirhash.ZipPrefix + strings.ToLower(listed.SHA256)
		if listed.SHA256 != "" && !request.Has(announced) && !request.hasKind(dirhash.FilesPrefix) {
			return nil, false, request.mismatch(fmt.Sprintf("%.67s", announced))
		}
		return f.openURL(ctx, answer.URL, listed.URL, offset)
	}
	return source{name: "registry " + request.Host, supplier: modfetch.FromOrigin, isOrigin: true, takesOffset: true, open: open}
}

// networkSource asks a network_mirror.
func (f *Fetcher) networkSource(request Request, address string) source {
	s := source{name: string(cliconfig.NetworkMirror), supplier: modfetch.FromMirror, isOrigin: true, takesOffset: true}
	base, err := url.Parse(address)
	isValid := err == nil && base.Scheme == "https" && base.Host != ""
	if isValid {
		s.name += " " + base.Host // Its path may hold a token.
	}
	s.open = func(ctx context.Context, offset int64) (io.ReadCloser, bool, error) {
		if !isValid {
			return nil, false, getter.Errorf(getter.ErrInvalid, "its url in the CLI configuration must start with https://")
		}
		endpoint := path.Join(cliconfig.CanonicalHost(request.Host), request.Namespace, request.Type, request.Version+".json")
		answer, err := f.registries.AskMirror(ctx, f.session.Env, f.client, request.Tool, base, endpoint)
		var listed struct {
			Archives map[string]platformListing `json:"archives"`
		}
		if err := request.decode(answer, err, &listed); err != nil {
			return nil, false, err
		}
		archive, found := listed.Archives[request.Platform.String()]
		switch {
		case !found:
			return nil, false, getter.Errorf(getter.ErrNotFound, "it has this version, but not for %s", request.Platform)
		case request.isForOthers(listed.Archives):
			return nil, false, request.noHash()
		}
		return f.openURL(ctx, answer.URL, archive.URL, offset)
	}
	return s
}

// decode reads the outcome of asking about the request's package.
func (r Request) decode(answer cliconfig.Answer, err error, into any) error {
	if isMissing(err) {
		return getter.WithHint(fmt.Errorf("there is no package for %s: %w", r.Platform, err),
			"check that this version was published for this platform, and, if it is private, that you are logged in")
	}
	if err != nil {
		return err
	}
	if err := json.Unmarshal(answer.Body, into); err != nil {
		return fmt.Errorf("the answer is not the JSON of the protocol for providers: %w", err)
	}
	return nil
}

// isForOthers reports whether a listing accounts for each of the lock's hashes as that of
// another platform. Nothing else tells a lock without a hash from one with a wrong hash.
func (r Request) isForOthers(listing map[string]platformListing) bool {
	var others []string
	for platform, listed := range listing {
		if platform != r.Platform.String() {
			others = append(others, listed.Hashes...)
		}
	}
	mayBeOurs := func(hash string) bool { return !slices.Contains(others, hash) }
	return !slices.ContainsFunc(r.Hashes, mayBeOurs) && !r.Has(listing[r.Platform.String()].Hashes...)
}

// openURL downloads from a location that a server has named. No token goes there, and no
// error quotes it, since it may be signed.
func (f *Fetcher) openURL(ctx context.Context, base *url.URL, location string, offset int64) (body io.ReadCloser, isRest bool, err error) {
	target, err := base.Parse(location)
	if err != nil || location == "" || target.Scheme != "https" && target.Scheme != "http" {
		return nil, false, errors.New("the answer names no HTTP address for the package")
	}
	header := http.Header{}
	if offset > 0 {
		header.Set("Range", fmt.Sprintf("bytes=%d-", offset))
	}
	resp, err := httpx.Get(ctx, f.client, target, header)
	if err != nil {
		return nil, false, fmt.Errorf("downloading from %s: %w", target.Host, err)
	}
	isRest = offset > 0 && resp.StatusCode == http.StatusPartialContent &&
		strings.HasPrefix(resp.Header.Get("Content-Range"), fmt.Sprintf("bytes %d-", offset))
	if isRest || resp.StatusCode == http.StatusOK {
		return httpx.SizedBody{ReadCloser: resp.Body, Length: resp.ContentLength}, isRest, nil
	}
	_ = resp.Body.Close()
	if offset > 0 && (resp.StatusCode == http.StatusPartialContent || resp.StatusCode == http.StatusRequestedRangeNotSatisfiable) {
		return f.openURL(ctx, base, location, 0)
	}
	if err = httpx.Check(resp); err == nil {
		err = fmt.Errorf("the server answered %d instead of sending the file", resp.StatusCode)
	}
	return nil, false, fmt.Errorf("downloading from %s: %w", target.Host, err)
}
