package sbom

import (
	"cmp"
	"net/url"
	"path"
	"strings"

	cdx "github.com/CycloneDX/cyclonedx-go"
	"github.com/package-url/packageurl-go"

	"github.com/modfetch/modfetch/internal/dirhash"
	"github.com/modfetch/modfetch/internal/gitname"
	"github.com/modfetch/modfetch/internal/kind"
	"github.com/modfetch/modfetch/internal/provider"
	"github.com/modfetch/modfetch/internal/reflist"
	"github.com/modfetch/modfetch/lock"
	"github.com/modfetch/modfetch/source"
)

// moduleComponent describes a subdirectory of a locked package. It reads the lock entry and
// not the call, since an entry has no secrets and is the same on every machine.
func moduleComponent(entry lock.Entry, subdir string) (cdx.Component, error) {
	src, err := source.Parse(entry.Source)
	if err != nil {
		return cdx.Component{}, err
	}
	// The package is kept where a registry or a redirect has led, if that is known.
	origin := src
	if location, err := source.Parse(entry.Location); err == nil {
		origin = location
	}

	component := cdx.Component{Type: cdx.ComponentTypeLibrary, Name: nameOf(src), Version: versionOf(src, entry)}
	qualifiers := map[string]string{}
	sum, isSHA256 := strings.CutPrefix(string(entry.Pin), "sha256:")
	switch {
	case kind.IsRepository(origin) && entry.Pin != "":
		component.Pedigree = &cdx.Pedigree{Commits: &[]cdx.Commit{{UID: string(entry.Pin)}}}
		if address := publicURL(origin); address != "" {
			component.ExternalReferences = &[]cdx.ExternalReference{{Type: cdx.ERTypeVCS, URL: address}}
			qualifiers["vcs_url"] = origin.Getter() + "+" + address + "@" + string(entry.Pin)
		}
	case isSHA256 && origin.Getter() != "oci" && isSHA256Hex(sum): // An OCI pin is the hash of a manifest.
		component.Hashes = &[]cdx.Hash{{Algorithm: cdx.HashAlgoSHA256, Value: sum}}
		qualifiers["checksum"] = string(entry.Pin)
	}

	purl := packageURL(src, entry, qualifiers)
	purl.Version, purl.Subpath = cmp.Or(purl.Version, component.Version), subdir
	component.PackageURL = purl.ToString()
	component.BOMRef = component.PackageURL
	if subdir != "" {
		component.Name += "//" + subdir
	}
	addProperty(&component, "kind", "module")
	addProperty(&component, "pin", string(entry.Pin))
	addProperty(&component, "branch", entry.Branch)
	if entry.Package {
		addProperty(&component, "package-digest", string(entry.Digest))
	} else {
		addProperty(&component, "digest", string(entry.Digest))
	}
	return component, nil
}

// packageURL uses only types that the specification defines. It has none for Terraform's
// registries, so their modules are generic.
func packageURL(src source.Source, entry lock.Entry, qualifiers map[string]string) packageurl.PackageURL {
	host, fullPath := src.URL().Host, strings.Trim(src.URL().Path, "/")
	purl := packageurl.PackageURL{Type: packageurl.TypeGeneric, Name: path.Base(nameOf(src))}
	forge := map[string]string{"github.com": packageurl.TypeGithub, "bitbucket.org": packageurl.TypeBitbucket}[host]
	switch {
	case kind.IsRegistry(src):
		purl.Namespace = path.Dir(fullPath)
		if host != "" {
			qualifiers["repository_url"] = "https://" + host
		}
	case src.Getter() == "oci":
		purl.Type, purl.Version = packageurl.TypeOCI, string(entry.Pin)
		qualifiers["repository_url"], qualifiers["tag"] = host+"/"+fullPath, src.Param("tag")
	case kind.IsRepository(src) && forge != "" && strings.Count(fullPath, "/") == 1:
		purl.Type, purl.Namespace, purl.Name = forge, strings.ToLower(path.Dir(fullPath)), strings.ToLower(purl.Name)
	case !kind.IsRepository(src):
		qualifiers["download_url"] = publicURL(src)
	}
	for _, qualifier := range packageurl.QualifiersFromMap(qualifiers) {
		if qualifier.Value != "" {
			purl.Qualifiers = append(purl.Qualifiers, qualifier)
		}
	}
	return purl
}

// nameOf returns the host and path of a package. Of one on this machine it gives only the last name.
func nameOf(src source.Source) string {
	address := src.URL()
	name := strings.Trim(address.Host+cmp.Or(address.Path, address.Opaque), "/")
	if src.IsLocal() {
		// The URL of a relative path has the working directory in it, so "." must not be read from there.
		written, _, _ := strings.Cut(plainAddress(src), "?")
		name = path.Base(strings.ReplaceAll(written, `\`, "/"))
	}
	if kind.HasVersionTags(src) {
		name = strings.TrimSuffix(name, ".git")
	}
	if strings.Trim(name, "./") == "" {
		return "local"
	}
	return name
}

// plainAddress returns src without its getter and its subdirectory.
func plainAddress(src source.Source) string {
	whole, _ := src.WithSubdir("") // The top is always valid.
	return strings.TrimPrefix(whole.String(), src.Getter()+"::")
}

// publicURL returns the address without its login and parameters, or "" if it names no host.
func publicURL(src source.Source) string {
	address := src.URL()
	if src.IsLocal() || address.Host == "" {
		return ""
	}
	return (&url.URL{Scheme: address.Scheme, Host: address.Host, Path: address.Path}).String()
}

// versionOf returns the version or the tag of an entry, or else its pin.
func versionOf(src source.Source, entry lock.Entry) string {
	tag := ""
	switch ref := src.Param("ref"); {
	case src.Getter() == "oci":
		tag = src.Param("tag")
	case kind.HasVersionTags(src) && entry.Branch == "" && gitname.IsValid(reflist.Tags+ref) && !strings.HasPrefix(string(entry.Pin), strings.ToLower(ref)):
		tag = strings.TrimPrefix(ref, reflist.Tags)
	}
	return cmp.Or(entry.Version, tag, string(entry.Pin), string(entry.Digest))
}

// providerComponent claims as SHA-256 only the "zh:" hashes, each of which is that of one file
// of the release. An "h1:" hash is made from a list of files.
func providerComponent(locked provider.Locked) cdx.Component {
	qualifiers := packageurl.Qualifiers{{Key: "repository_url", Value: "https://" + locked.Host}}
	purl := packageurl.NewPackageURL(packageurl.TypeGeneric, locked.Namespace, locked.Type, locked.Version, qualifiers, "").ToString()
	component := cdx.Component{BOMRef: purl, PackageURL: purl, Type: cdx.ComponentTypeLibrary, Name: locked.Address(), Version: locked.Version}
	addProperty(&component, "kind", "provider")
	var hashes []cdx.Hash
	for _, hash := range locked.Hashes {
		if sum, isZip := strings.CutPrefix(hash, dirhash.ZipPrefix); isZip && isSHA256Hex(sum) {
			hashes = append(hashes, cdx.Hash{Algorithm: cdx.HashAlgoSHA256, Value: sum})
		} else {
			addProperty(&component, "provider-hash", hash)
		}
	}
	component.Hashes = &hashes
	return component
}

func isSHA256Hex(text string) bool { return len(text) == 64 && gitname.IsHex(text) }

// addProperty ignores an empty value.
func addProperty(component *cdx.Component, name, value string) {
	if value != "" {
		known := cmp.Or(component.Properties, new([]cdx.Property))
		component.Properties = new(append(*known, cdx.Property{Name: "modfetch:" + name, Value: value}))
	}
}
