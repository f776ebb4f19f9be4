package oci

import (
	"cmp"
	"encoding/json"
	"strings"

	"github.com/opencontainers/go-digest"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/modfetch/modfetch/getter"
)

const (
	artifactType = "application/vnd.opentofu.modulepkg"
	layerType    = "archive/zip"

	// maxManifestSize is what the distribution specification asks registries to
	// accept.
	maxManifestSize = 4 << 20
)

// A manifest describes a module package, and matches its digest.
type manifest struct {
	digest digest.Digest
	data   []byte
	layer  ocispec.Descriptor
}

func manifestTooLarge() error {
	return notAPackage(getter.Errorf(getter.ErrLimit, "the manifest is larger than the limit of %d MiB", maxManifestSize>>20))
}

func notAPackage(err error) error {
	return getter.WithHint(err, "publish a module with `oras push --artifact-type="+artifactType+" HOST/REPOSITORY:TAG module.zip:"+layerType+"`")
}

// parseManifest checks data against want, which is a valid digest.
func parseManifest(data []byte, want digest.Digest) (manifest, error) {
	switch {
	case len(data) > maxManifestSize:
		return manifest{}, manifestTooLarge()
	case want.Algorithm().FromBytes(data) != want:
		return manifest{}, mismatch("manifest", want)
	}
	layer, err := findLayer(data)
	return manifest{want, data, layer}, notAPackage(err)
}

// findLayer returns the layer that holds the package. Layers of other types are
// ignored, as OpenTofu ignores them.
func findLayer(data []byte) (ocispec.Descriptor, error) {
	invalid := func(format string, args ...any) (ocispec.Descriptor, error) {
		return ocispec.Descriptor{}, getter.Errorf(getter.ErrInvalid, format, args...)
	}
	var m ocispec.Manifest
	err := json.Unmarshal(data, &m)
	switch {
	case err != nil:
		return invalid("the registry's answer is not a manifest: %s", err.Error())
	case m.MediaType == ocispec.MediaTypeImageIndex:
		return invalid("this is an index of manifests, as for an image or a provider, not a module package")
	case m.MediaType != ocispec.MediaTypeImageManifest:
		return invalid("the manifest's media type is %.100q, not %q", m.MediaType, ocispec.MediaTypeImageManifest)
	case m.ArtifactType == "":
		return invalid("the manifest has no artifact type, so it is not a module package; its configuration is of the type %.100q", m.Config.MediaType)
	case m.ArtifactType != artifactType:
		return invalid("the artifact type is %.100q, not a module package's %q", m.ArtifactType, artifactType)
	}
	var zips []ocispec.Descriptor
	for _, layer := range m.Layers {
		if layer.MediaType == layerType {
			zips = append(zips, layer)
		}
	}
	switch {
	case len(zips) != 1:
		return invalid("the manifest has %d layers of the type %s, not one", len(zips), layerType)
	case zips[0].Digest.Validate() != nil || zips[0].Size < 0:
		return invalid("the manifest gives its layer no valid digest and size")
	}
	return zips[0], nil
}

func mismatch(what string, want digest.Digest) error {
	return getter.WithHint(getter.Errorf(getter.ErrIntegrity, "the %s that the registry sent does not match %s", what, cmp.Or(want.String(), "its digest")),
		"the registry, or a proxy on the way, holds a damaged or altered copy; ask its operator, or the publisher to push it again")
}

// noteName names the file in Env.Dir that keeps a manifest, so that Fetch need not ask
// again for what Resolve read.
func noteName(d digest.Digest) string { return strings.Replace(d.String(), ":", "-", 1) }
