package oci

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"slices"

	ocispec "github.com/opencontainers/image-spec/specs-go/v1"
	"oras.land/oras-go/v2/errdef"

	"github.com/modfetch/modfetch/getter"
	"github.com/modfetch/modfetch/internal/cliconfig"
	"github.com/modfetch/modfetch/internal/hidden"
	"github.com/modfetch/modfetch/internal/httpx"
	"github.com/modfetch/modfetch/source"
)

// providerType is the artifact type of a provider's manifest for one platform.
const providerType = "application/vnd.opentofu.provider-target"

// forProviders lends a getter's logins to the installer of providers.
type forProviders = hidden.Field[cliconfig.OpenOCIProvider]

// openProvider implements [cliconfig.OpenOCIProvider]. A tag names an index with a manifest for
// each platform. The caller checks the zip file against its lock, so no digest is checked here.
func (g *Getter) openProvider(ctx context.Context, env getter.Env, name, tag, system, arch string) (io.ReadCloser, error) {
	src, err := source.Parse("oci://" + name + "?tag=" + tag)
	if err != nil {
		return nil, err
	}
	addr, err := parseAddress(src)
	if err != nil {
		return nil, err
	}
	repo := g.repository(env, addr)
	platforms, err := repo.parts(ctx, tag)
	if err != nil {
		return nil, err
	}
	at := slices.IndexFunc(platforms, func(d ocispec.Descriptor) bool {
		return d.ArtifactType == providerType && d.Platform != nil && d.Platform.OS == system && d.Platform.Architecture == arch
	})
	if at < 0 {
		return nil, getter.Errorf(getter.ErrNotFound, "the tag %s has no provider for %s_%s", tag, system, arch)
	}
	layers, err := repo.parts(ctx, platforms[at].Digest.String())
	if err != nil {
		return nil, err
	}
	at = slices.IndexFunc(layers, func(d ocispec.Descriptor) bool { return d.MediaType == layerType })
	if at < 0 {
		return nil, getter.Errorf(getter.ErrInvalid, "the manifest has no layer of the type %s", layerType)
	}
	body, err := repo.remote.Blobs().Fetch(ctx, layers[at])
	if errors.Is(err, errdef.ErrNotFound) {
		return nil, repo.missingLayer(ctx, layers[at].Digest)
	} else if err != nil {
		return nil, repo.classify(err, "layer")
	}
	return httpx.SizedBody{ReadCloser: body, Length: layers[at].Size}, nil
}

// parts returns the manifests of an index, or the layers of a manifest.
func (r *repository) parts(ctx context.Context, reference string) ([]ocispec.Descriptor, error) {
	data, _, err := r.readManifest(ctx, reference)
	if err != nil {
		return nil, err
	}
	var listed struct {
		Manifests []ocispec.Descriptor `json:"manifests"`
		Layers    []ocispec.Descriptor `json:"layers"`
	}
	if err := json.Unmarshal(data, &listed); err != nil {
		return nil, getter.Errorf(getter.ErrInvalid, "the registry's answer is not a manifest: %s", err.Error())
	}
	return slices.DeleteFunc(append(listed.Manifests, listed.Layers...), func(d ocispec.Descriptor) bool { return d.Digest.Validate() != nil }), nil
}
