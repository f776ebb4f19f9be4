// Package provider gets the providers that a .terraform.lock.hcl names, and puts them
// where init finds them.
//
// That file is the only authority: no version is chosen here, and the file is never
// written. Nothing is handed out, or made executable, before it matches one of the file's
// hashes, whether it comes from the cache, a mirror or a registry.
package provider

import (
	"path"
	"runtime"
	"strings"

	"github.com/modfetch/modfetch/getter"
	"github.com/modfetch/modfetch/internal/mirrorformat"
)

// A Release is one version of a provider. Its fields are safe as parts of paths and URLs.
type Release struct {
	// Host is spelled as in the lock file, and in the directories of a mirror.
	Host, Namespace, Type string
	Version               string
}

// Address returns HOST/NAMESPACE/TYPE, which is also its directory in a mirror.
func (r Release) Address() string { return path.Join(r.Host, r.Namespace, r.Type) }

func (r Release) String() string { return r.Address() + " " + r.Version }

// A Platform is what a package is built for.
type Platform struct{ OS, Arch string }

// CurrentPlatform returns that of this program.
func CurrentPlatform() Platform { return Platform{runtime.GOOS, runtime.GOARCH} }

// ParsePlatform reads OS_ARCH.
func ParsePlatform(text string) (Platform, error) {
	system, arch, _ := strings.Cut(text, "_")
	if !consistsOf(system, lowerCase+digits) || !consistsOf(arch, lowerCase+digits) {
		return Platform{}, getter.Errorf(getter.ErrInvalid, "%.80q is not a platform: want OS_ARCH, such as linux_amd64", text)
	}
	return Platform{system, arch}, nil
}

func (p Platform) String() string { return p.OS + "_" + p.Arch }

// A Package is a release for one platform.
type Package struct {
	Release
	Platform Platform
}

func (p Package) String() string { return p.Release.String() + " " + p.Platform.String() }

// ZipName is the name of its file in the packed layout.
func (p Package) ZipName() string {
	return p.programPrefix() + "_" + p.Version + "_" + p.Platform.String() + ".zip"
}

// dirName is the name of its directory in the unpacked layout.
func (p Package) dirName() string { return p.Version + "/" + p.Platform.String() }

func (r Release) programPrefix() string { return "terraform-provider-" + r.Type }

// MirrorPath is the name of its zip file in a modfetch mirror.
func (p Package) MirrorPath() string {
	return path.Join(mirrorformat.ProviderDir, p.Address(), p.ZipName())
}

const (
	digits    = "0123456789"
	lowerCase = "abcdefghijklmnopqrstuvwxyz"
)

// consistsOf reports whether text is one or more of the given letters.
func consistsOf(text, letters string) bool { return text != "" && strings.Trim(text, letters) == "" }

// isVersion accepts three numbers, with an optional prerelease and build.
func isVersion(text string) bool {
	end := strings.IndexAny(text+"-", "-+")
	numbers := strings.Split(text[:end], ".")
	for _, number := range numbers {
		if !consistsOf(number, digits) || number != "0" && number[0] == '0' {
			return false
		}
	}
	hasValidSuffix := end == len(text) || consistsOf(strings.ToLower(text[end+1:]), lowerCase+digits+".-+")
	return len(numbers) == 3 && hasValidSuffix
}
