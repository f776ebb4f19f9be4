package oci

import (
	"cmp"
	_ "crypto/sha256" // The digest package knows only the hashes that are linked.
	_ "crypto/sha512"
	"net/url"
	"strings"

	"github.com/opencontainers/go-digest"
	"oras.land/oras-go/v2/registry"

	"github.com/modfetch/modfetch/getter"
	"github.com/modfetch/modfetch/hint"
	"github.com/modfetch/modfetch/source"
)

// An address is a checked source. It has a tag or a digest.
type address struct {
	src    source.Source
	repo   registry.Reference
	plain  bool // HTTP without TLS
	tag    string
	digest digest.Digest
}

func (a address) reference() string { return cmp.Or(a.digest.String(), a.tag) }

func parseAddress(src source.Source) (address, error) {
	const advice = "write oci://HOST/REPOSITORY?tag=TAG or oci://HOST/REPOSITORY?digest=sha256:HEX"
	invalid := func(advice, format string, args ...any) (address, error) {
		if src.IsConcealed() {
			return address{}, getter.WithHint(getter.Errorf(getter.ErrInvalid, "the OCI address that a server named is not valid"),
				"it is not shown, since it may hold a secret; ask the server's operator to check it")
		}
		return address{}, getter.WithHint(getter.Errorf(getter.ErrInvalid, format, args...), advice)
	}
	u := src.URL()
	a := address{src: src, plain: u.Scheme == "http", repo: registry.Reference{Registry: u.Host, Repository: strings.TrimPrefix(u.Path, "/")}}
	knownScheme := u.Scheme == "oci" || u.Scheme == "https" || u.Scheme == "http"
	if src.Getter() != "oci" || !knownScheme || u.Fragment != "" || a.repo.ValidateRegistry() != nil {
		return invalid(advice, "%s is not the address of an OCI repository", src)
	}
	if a.repo.ValidateRepository() != nil {
		if corrected := fromDockerStyle(a.repo); corrected != "" && !src.IsConcealed() {
			_, err := invalid("", "%q is not the name of a repository", a.repo.Repository)
			return address{}, hint.Attach(err, hint.Hint{Text: "a tag or a digest goes in the query; try", Address: corrected})
		}
		return invalid("a repository's name has lower-case letters and digits, separated by . _ - or /", "%q is not the name of a repository", a.repo.Repository)
	}
	params, err := url.ParseQuery(u.RawQuery)
	if err != nil {
		return invalid(advice, "the address's query is not valid")
	}
	for name, values := range params {
		switch {
		case name != "tag" && name != "digest":
			return invalid(advice, "an OCI address takes no parameter %q", name)
		case len(values) > 1 || values[0] == "":
			return invalid(advice, "%s= needs exactly one value", name)
		case len(params) == 2 && params.Has("tag") && params.Has("digest"):
			return invalid("keep one; a lock file records a tag's digest", "the address has both a tag and a digest")
		}
	}
	if text := src.Param("digest"); text != "" {
		if a.digest, err = digest.Parse(text); err != nil {
			return invalid("a digest is sha256: and 64 lower-case hexadecimal digits", "%q is not a digest", text)
		}
		return a, nil
	}
	a.tag = cmp.Or(src.Param("tag"), "latest")
	if isInvalidTag(a.tag) {
		return invalid("a tag has up to 128 letters, digits and . _ - and starts with neither . nor -; a digest goes in digest=", "%q is not a tag", a.tag)
	}
	return a, nil
}

func isInvalidTag(tag string) bool {
	return registry.Reference{Reference: tag}.ValidateReferenceAsTag() != nil
}

// fromDockerStyle returns the address for a name that is written as for `docker pull`, or "".
func fromDockerStyle(repo registry.Reference) string {
	if name, sum, ok := strings.Cut(repo.Repository, "@"); ok {
		name, _, _ = strings.Cut(name, ":")
		return "oci://" + repo.Registry + "/" + name + "?digest=" + sum
	}
	if name, tag, ok := strings.Cut(repo.Repository, ":"); ok {
		return "oci://" + repo.Registry + "/" + name + "?tag=" + tag
	}
	return ""
}
