package download

import (
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"
)

// Warnings names the parameters that have no effect, which is probably a mistake.
// They are not errors, because go-getter takes such addresses.
func (s Spec) Warnings() []string {
	if s.src.IsConcealed() {
		return nil // The user did not write the address, and any name in it may be a secret.
	}
	known := []string{"archive", "checksum", "filename"}
	if s.src.Getter() == "s3" {
		known = append(known, "region", "version", "aws_profile", "aws_access_key_id", "aws_access_key_secret", "aws_access_token")
	}
	params, _ := url.ParseQuery(s.src.URL().RawQuery) // It keeps those that are well formed.
	isHTTP := s.src.Getter() == "http"
	var warnings []string
	for _, name := range slices.Sorted(maps.Keys(params)) {
		switch {
		case name == "checksum" && !s.HasChecksum():
			warnings = append(warnings, "checksum= is empty, so nothing is checked against it")
		case slices.Contains(known, name):
		case name == "ref" && (s.src.IsLocal() || isHTTP && strings.HasSuffix(s.Name, ".git")):
			warnings = append(warnings, "this is not fetched with git, so ref= selects nothing; for a repository, begin the address with git::")
		case !isHTTP && !slices.Contains(known, strings.ToLower(name)):
			warnings = append(warnings, fmt.Sprintf("the parameter %q is ignored; this source takes %s", name, strings.Join(known, ", ")))
		case !isHTTP || strings.EqualFold(name, "checksum"): // The others are common among servers.
			warnings = append(warnings, fmt.Sprintf("modfetch does not read the parameter %q; write it in lower case", name))
		}
	}
	return warnings
}
