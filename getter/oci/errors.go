package oci

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/agext/levenshtein"
	"github.com/opencontainers/go-digest"
	"oras.land/oras-go/v2/errdef"
	"oras.land/oras-go/v2/registry/remote/auth"
	"oras.land/oras-go/v2/registry/remote/errcode"

	"github.com/modfetch/modfetch/getter"
	"github.com/modfetch/modfetch/hint"
	"github.com/modfetch/modfetch/internal/fault"
	"github.com/modfetch/modfetch/internal/httpx"
)

// classify gives a kind and a hint to an error from oras about the manifest or
// the layer. oras quotes URLs, which after a redirect are signed: none is kept.
func (r *repository) classify(err error, what string) error {
	answer, answered := errors.AsType[*errcode.ErrorResponse](err)
	_, fromRequest := errors.AsType[*url.Error](err)
	text := err.Error()
	switch {
	case answered:
		err = httpx.Check(&http.Response{StatusCode: answer.StatusCode})
		if err == nil {
			err = fmt.Errorf("the server answered %d, which does not belong to the protocol", answer.StatusCode)
		}
		if len(answer.Errors) > 0 {
			err = fmt.Errorf("%w: %.300q", err, cmp.Or(answer.Errors[0].Message, answer.Errors[0].Code))
		}
	case errors.Is(err, auth.ErrBasicCredentialNotFound):
		err = getter.Errorf(getter.ErrAuth, "the registry wants a login")
	case strings.HasSuffix(text, "missing username or password for basic auth"):
		err = getter.Errorf(getter.ErrAuth, "the registry wants both a user name and a password")
	case errors.Is(err, errdef.ErrSizeExceedsLimit):
		return manifestTooLarge()
	case errors.Is(err, http.ErrSchemeMismatch):
		return getter.WithHint(getter.Errorf(getter.ErrInvalid, "%s does not speak TLS", r.remote.Reference.Registry),
			"for a registry without TLS, write oci::http://"+r.remote.Reference.String())
	case fromRequest:
		return httpx.Classify(err)
	case strings.Contains(text, "digest mismatch"), strings.Contains(text, "mismatch Content-Length"): // oras has no types for these.
		return mismatch(what, "")
	default:
		request := regexp.MustCompile(`[A-Z]+ "https?://[^"]*": `)
		return fault.Rewrite(httpx.Classify(err), func(text string) string { return request.ReplaceAllString(text, "") })
	}
	if errors.Is(err, getter.ErrAuth) {
		return r.denied(err)
	}
	return err
}

// denied adds to a refusal the outcome of the search for credentials.
func (r *repository) denied(err error) error {
	logIn := "`docker login " + r.remote.Reference.Registry + "`"
	found := r.login.Load()
	switch {
	case found != nil && found.err != nil:
		return getter.WithHint(fmt.Errorf("%w, and %w", err, found.err), "fix that, or run "+logIn)
	case found != nil && found.credential != auth.EmptyCredential:
		return getter.WithHint(err, fmt.Sprintf("the credentials from %s were refused; check that they are current and may pull %s, and that the repository exists",
			found.origin, r.remote.Reference.Repository))
	}
	return getter.WithHint(err, "run "+logIn+", or the login of oras or podman; registries give the same answer for a repository that does not exist")
}

// firstTags returns the first page of the repository's tags. If the registry does
// not show them, a "not found" from it proves nothing.
func (r *repository) firstTags(ctx context.Context) (tags []string, err error) {
	errEnough := errors.New("one page is enough")
	err = r.remote.Tags(ctx, "", func(page []string) error {
		tags = slices.DeleteFunc(page, isInvalidTag)
		return errEnough
	})
	if errors.Is(err, errEnough) {
		return tags, nil
	}
	return nil, err
}

func (r *repository) maybeHidden(err error) error {
	return getter.WithHint(fault.MaybeHidden(err),
		"check the name; some registries give the same answer when credentials are missing or have no access, so run `docker login "+r.remote.Reference.Registry+"`")
}

func isNotFound(err error) bool {
	answer, ok := errors.AsType[*errcode.ErrorResponse](err)
	return ok && answer.StatusCode == http.StatusNotFound
}

func (r *repository) missingRepository() error {
	return r.maybeHidden(getter.Errorf(getter.ErrNotFound, "%s has no repository %q", r.remote.Reference.Registry, r.remote.Reference.Repository))
}

// missingLayer returns the error for a layer that is not there. Its manifest may
// have come from the cache, so this may be the registry's first answer.
func (r *repository) missingLayer(ctx context.Context, layer digest.Digest) error {
	if _, err := r.firstTags(ctx); err != nil {
		return r.maybeHidden(getter.Errorf(getter.ErrNotFound, "the registry does not have the layer %s", layer))
	}
	return hint.With(getter.Errorf(getter.ErrNotFound, "the registry no longer has the layer %s", layer),
		"ask the publisher to push the package again; for a locked source, {} takes what the tag names now", hint.Update)
}

// missingManifest returns the error for a manifest that is not there.
func (r *repository) missingManifest(ctx context.Context, reference string) error {
	repo := r.remote.Reference
	tags, listErr := r.firstTags(ctx)
	if isNotFound(listErr) {
		return r.missingRepository()
	}
	err := getter.Errorf(getter.ErrNotFound, "%s has no tag %q", repo, reference)
	isDigest := strings.Contains(reference, ":")
	if isDigest {
		err = getter.Errorf(getter.ErrNotFound, "%s has no manifest %s", repo, reference)
	}
	if listErr != nil {
		return r.maybeHidden(err)
	}
	if isDigest {
		return hint.With(err, "registries may remove manifests that no tag names; for a locked source, {} takes what the tag names now", hint.Update)
	}
	if len(tags) == 0 {
		return err
	}
	return getter.WithHint(err, "the nearest tags are: "+strings.Join(nearest(tags, reference), ", "))
}

func nearest(tags []string, to string) []string {
	const most = 5
	distance := make(map[string]int, len(tags))
	for _, tag := range tags {
		distance[tag] = levenshtein.Distance(to, tag, nil)
	}
	slices.SortStableFunc(tags, func(a, b string) int { return distance[a] - distance[b] })
	return tags[:min(most, len(tags))]
}
