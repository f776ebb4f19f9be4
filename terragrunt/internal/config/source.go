package config

import (
	"net/url"
	"regexp"
	"strings"

	"github.com/modfetch/modfetch/internal/fault"
)

func sourceOverride() string { return firstVariable("TG_SOURCE", "TERRAGRUNT_SOURCE") }

// mapSource applies TG_SOURCE_MAP, which ignores the query of a source and drops it.
func mapSource(source string) (string, error) {
	address, _ := SplitSource(source)
	address, _, _ = strings.Cut(address, "?")
	if parsed, err := url.Parse(address); err == nil {
		address = parsed.String()
	}
	replacement, found := pairs(firstVariable("TG_SOURCE_MAP", "TERRAGRUNT_SOURCE_MAP"))[address]
	if !found || address == "" {
		return source, nil
	}
	return moveSource(source, replacement)
}

// moveSource returns the module of source in the package at another address. A
// source without a subdirectory is looked for under the name of its repository.
func moveSource(source, to string) (string, error) {
	address, subdir := SplitSource(source)
	if subdir == "" {
		address, _, _ = strings.Cut(address, "?")
		name := regexp.MustCompile(`.+/(.+?)(\.|$)`).FindStringSubmatch(address)
		if name == nil {
			return "", fault.Errorf(fault.ErrInvalid, "the source has no directory to look for under TG_SOURCE or TG_SOURCE_MAP")
		}
		subdir = name[1]
	}
	query := ""
	if strings.Contains(to, "?ref=") {
		to, query, _ = strings.Cut(to, "?")
		query = "?" + query
	}
	return strings.TrimRight(to, `/\`) + "//" + strings.TrimLeft(subdir, `/\`) + query, nil
}

// SplitSource takes the subdirectory out of a source, and changes nothing else.
func SplitSource(source string) (address, subdir string) {
	location, query, hasQuery := strings.Cut(source, "?")
	start := 0
	if scheme := strings.Index(location, "://"); scheme >= 0 {
		start = scheme + len("://")
	}
	rest, subdir, _ := strings.Cut(location[start:], "//")
	address = location[:start] + rest
	if hasQuery {
		address += "?" + query
	}
	return address, subdir
}

// withGCSPrefix sends the plain address of an object in GCS to that getter, as Terragrunt does.
func withGCSPrefix(source string) string {
	if strings.HasPrefix(source, "https://www.googleapis.com/storage/") || strings.HasPrefix(source, "http://www.googleapis.com/storage/") {
		return "gcs::" + source
	}
	return source
}
