package provider

import (
	"context"
	"io"
	"path/filepath"

	"github.com/modfetch/modfetch"
	"github.com/modfetch/modfetch/getter"
	"github.com/modfetch/modfetch/getter/registry"
	"github.com/modfetch/modfetch/internal/batch"
	"github.com/modfetch/modfetch/internal/cache"
	"github.com/modfetch/modfetch/internal/cliconfig"
	"github.com/modfetch/modfetch/internal/disk"
	"github.com/modfetch/modfetch/internal/hidden"
	"github.com/modfetch/modfetch/internal/mirrorformat"
)

// A source is one place that may have the zip file of a package.
type source struct {
	// name holds no secret.
	name     string
	supplier modfetch.From
	// isOrigin marks one that an offline run does not ask.
	isOrigin bool
	// takesOffset marks one whose open may leave out the start.
	takesOffset bool
	// open reads the file. If it can, it leaves out the first offset bytes, and says so
	// with isRest. It fails with getter.ErrNotFound if the source lacks the package.
	open func(ctx context.Context, offset int64) (body io.ReadCloser, isRest bool, err error)
}

// isTransfer is false for the cache and the root, whose reading is not reported as progress.
func (s source) isTransfer() bool {
	return s.supplier == modfetch.FromOrigin || s.supplier == modfetch.FromMirror
}

// defaultHosts returns the hosts that an address without one may stand for.
func defaultHosts(tool cliconfig.Tool) []string {
	switch tool {
	case cliconfig.Terraform:
		return []string{registry.TerraformHost}
	case cliconfig.OpenTofu:
		return []string{registry.OpenTofuHost}
	}
	return []string{registry.TerraformHost, registry.OpenTofuHost}
}

// sourcesOf lists the sources that come after the cache, in the order in which they are asked.
func (f *Fetcher) sourcesOf(ctx context.Context, request Request) ([]source, error) {
	config, err := f.Config(ctx, request.Tool)
	if err != nil {
		return nil, err
	}
	var sources []source
	if request.heldZip != "" {
		sources = append(sources, localSource(request.heldZip, modfetch.FromDest, openFile))
	}
	for _, mirror := range f.session.Mirrors {
		if reader, ok := hidden.Get[*mirrorformat.Reader](mirror.MirrorReader); ok {
			sources = append(sources, mirrorSource(mirror.Name, reader, request.Package()))
		}
	}
	for _, method := range request.Methods(config) {
		switch method.Kind {
		case cliconfig.Direct:
			sources = append(sources, f.registrySource(request))
		case cliconfig.NetworkMirror:
			sources = append(sources, f.networkSource(request, method.URL))
		case cliconfig.FilesystemMirror:
			if !request.IsPluginsDir(method.Path) {
				sources = append(sources, directorySources(inRoot(request.Root, method.Path), request.Package())...)
			}
		case cliconfig.OCIMirror:
			sources = append(sources, f.ociSource(request, method.Template))
		}
	}
	return sources, nil
}

// Methods returns the methods for the provider: those of the provider_installation block, or
// else those that the tools imply.
func (r Request) Methods(config *cliconfig.Config) []cliconfig.Method {
	if config.Installation != nil {
		return batch.Filter(config.Installation.Methods, func(m cliconfig.Method) bool { return m.Handles(r.Address(), defaultHosts(r.Tool)) })
	}
	var methods []cliconfig.Method
	for _, dir := range config.ImpliedMirrors() {
		methods = append(methods, cliconfig.Method{Kind: cliconfig.FilesystemMirror, Path: dir})
	}
	return append(methods, cliconfig.Method{Kind: cliconfig.Direct})
}

// IsPluginsDir reports whether a path, as init reads it in the root, is the root's [PluginsDir].
func (r Request) IsPluginsDir(path string) bool {
	return inRoot(r.Root, path) == filepath.Join(r.Root, PluginsDir)
}

func inRoot(root, path string) string {
	if filepath.IsAbs(path) {
		return filepath.Clean(path)
	}
	return filepath.Join(root, path)
}

func errNoSource(request Request) error {
	return getter.WithHint(getter.Errorf(getter.ErrNotFound, "no mirror has the package for %s, and its registry may not be asked", request.Platform),
		"add it to a mirror, or let a direct block in the provider_installation of your CLI configuration include it")
}

func mirrorSource(name string, reader *mirrorformat.Reader, pkg Package) source {
	return source{name: name, supplier: modfetch.FromMirror, open: func(ctx context.Context, _ int64) (io.ReadCloser, bool, error) {
		body, err := reader.Store.Open(ctx, pkg.MirrorPath())
		if mirrorformat.MayBeMissing(err) {
			err = getter.ErrNotFound
		}
		return body, false, err
	}}
}

// cachedSource is the zip file in the cache, for when its files are missing or damaged.
func (j *job) cachedSource() source {
	return source{name: "the cache", supplier: modfetch.FromCache, open: func(context.Context, int64) (io.ReadCloser, bool, error) {
		if said, _ := j.slot.Hashes(); j.request.Matches(said) {
			if file, _, err := disk.OpenMovable(filepath.Join(j.slot.Dir(), cache.ProviderZip)); err == nil {
				return file, false, nil
			}
		}
		return nil, false, getter.ErrNotFound
	}}
}
