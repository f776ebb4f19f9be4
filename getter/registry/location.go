package registry

import (
	"bytes"
	"cmp"
	"errors"
	"net/url"
	"strings"

	"github.com/modfetch/modfetch/getter"
	"github.com/modfetch/modfetch/internal/checksum"
	"github.com/modfetch/modfetch/internal/cliconfig"
	"github.com/modfetch/modfetch/source"
)

// readLocation reads the answer to a request for a download. No error in this
// file quotes any part of the location, which may itself be a credential.
func (s *service) readLocation(endpoint *url.URL, got reply) (source.Source, error) {
	header := got.header.Get("X-Terraform-Get")
	if header != "" && s.tool == cliconfig.Terraform {
		return parseAddress(endpoint, header) // Terraform never reads the body.
	}
	var answer struct {
		Location   string `json:"location"`
		WantsToken *bool  `json:"use_registry_credentials"`
	}
	// Beside the header, a registry may send any body at all.
	if err := decode(got.body, &answer); err != nil && len(bytes.TrimSpace(got.body)) > 0 {
		if header == "" {
			return source.Source{}, err
		}
		return parseAddress(endpoint, header)
	}
	if answer.WantsToken == nil || answer.Location == "" {
		return parseAddress(endpoint, cmp.Or(answer.Location, header))
	}
	location, err := parseArchiveURL(endpoint, answer.Location)
	if err != nil || !*answer.WantsToken || s.token == "" {
		return location, err
	}
	if endpoint.Scheme == "https" && location.URL().Scheme == "http" {
		return source.Source{}, getter.WithHint(
			getter.Errorf(getter.ErrAuth, "the registry wants its token sent to a plain HTTP address, which would expose it"),
			"ask the registry's operator to name an https:// or a relative URL")
	}
	return location.WithToken(s.token), nil
}

// parseArchiveURL reads a location that came with use_registry_credentials. It is
// an ordinary URL, and so has no getter, subdirectory or parameter of ours.
func parseArchiveURL(endpoint *url.URL, text string) (source.Source, error) {
	absolute, err := endpoint.Parse(text)
	if err != nil {
		return source.Source{}, badLocation("is not a valid URL")
	}
	location, err := source.ArchiveURL(absolute)
	if err != nil {
		return source.Source{}, badLocation("is not an HTTP URL without a fragment, as use_registry_credentials requires")
	}
	return location, nil
}

// parseAddress reads a location that is a source address, or a relative URL.
func parseAddress(endpoint *url.URL, text string) (source.Source, error) {
	if text == "" {
		return source.Source{}, errors.New("the registry's answer names no location")
	}
	if strings.HasPrefix(text, "/") || strings.HasPrefix(text, "./") || strings.HasPrefix(text, "../") {
		absolute, err := endpoint.Parse(text)
		if err != nil {
			return source.Source{}, errors.New("the registry's location is not a valid relative URL")
		}
		text = absolute.String()
	}
	location, err := source.Parse(text)
	switch {
	case err != nil:
		return source.Source{}, badLocation("is not a valid address")
	case location.IsLocal() || checksum.NamesLocalList(location):
		return source.Source{}, badLocation("is on this machine, which a remote may not name")
	case location.Getter() == "registry":
		return source.Source{}, badLocation("is another registry address")
	}
	return location, nil
}

func badLocation(why string) error {
	return getter.WithHint(getter.Errorf(getter.ErrIntegrity, "the registry's location %s", why),
		"it is not shown, since it may hold a secret; ask the registry's operator to check it")
}
