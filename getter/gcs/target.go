package gcs

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/modfetch/modfetch/getter"
	"github.com/modfetch/modfetch/hint"
	"github.com/modfetch/modfetch/internal/download"
	"github.com/modfetch/modfetch/internal/gcsclient"
	"github.com/modfetch/modfetch/source"
)

// A target is what one source names in a bucket: an object or a prefix.
type target struct {
	getter *Getter
	env    getter.Env
	src    source.Source
	spec   download.Spec
	mode   getter.Mode

	bucket     *gcsclient.Bucket
	name       string
	generation int64 // from the address, or 0
}

func (g *Getter) target(ctx context.Context, env getter.Env, src source.Source, mode getter.Mode) (*target, error) {
	if src.Getter() != "gcs" {
		return nil, getter.Errorf(getter.ErrInvalid, "%s is not a Google Cloud Storage address", src)
	}
	spec, err := download.Parse(src, mode)
	if err != nil {
		return nil, err
	}
	t := &target{getter: g, env: env, src: src, spec: spec, mode: mode}
	u := src.URL()
	_, t.name = src.Object()
	if u.Fragment != "" {
		var ok bool
		t.generation, ok = parseGeneration(u.Fragment)
		if !ok || t.onlyPrefix() {
			return nil, getter.WithHint(getter.Errorf(getter.ErrInvalid, "#%s is not the generation of an object", u.Fragment),
				"a generation follows one object's name, as `gcloud storage ls --all-versions` shows it; a lock file pins a prefix")
		}
	}
	t.bucket, err = g.connector.Bucket(ctx, env, src)
	return t, err
}

func (t *target) String() string { return "gs://" + t.bucket.BucketName() + "/" + t.name }

func (t *target) onlyPrefix() bool { return t.name == "" || strings.HasSuffix(t.name, "/") }

// prefix ends in a slash, or "vpc" would match "vpc-old" too.
func (t *target) prefix() string {
	if t.onlyPrefix() {
		return t.name
	}
	return t.name + "/"
}

// resolve returns the pin, and for a prefix its objects. A name may be both an
// object and a prefix: the object wins if the address asks for a file. If the
// first way fails the other is tried, so neither needs the other's permission.
func (t *target) resolve(ctx context.Context) (getter.Pin, inventory, error) {
	switch {
	case t.generation != 0:
		return generationPin(t.generation), nil, ctx.Err()
	case t.onlyPrefix():
		return t.resolvePrefix(ctx)
	case t.spec.WantsFile() || t.spec.HasChecksum():
		pin, err := t.resolveObject(ctx)
		if !errors.Is(err, getter.ErrNotFound) {
			return pin, nil, err
		}
		// A listing also tells a missing bucket from a missing object.
		pin, objects, listErr := t.resolvePrefix(ctx)
		if errors.Is(listErr, errNoObjects) || errors.Is(listErr, getter.ErrAuth) {
			return "", nil, getter.WithHint(err, t.spellingHint())
		}
		return pin, objects, listErr
	}
	pin, objects, listErr := t.resolvePrefix(ctx)
	if !errors.Is(listErr, errNoObjects) && !errors.Is(listErr, getter.ErrAuth) {
		return pin, objects, listErr
	}
	pin, err := t.resolveObject(ctx)
	missing := errors.Is(err, getter.ErrNotFound)
	switch {
	case errors.Is(listErr, getter.ErrAuth) && (missing || errors.Is(err, getter.ErrAuth)):
		return "", nil, listErr
	case missing:
		return "", nil, getter.WithHint(getter.Errorf(getter.ErrNotFound, "there is no object %s, and none under %s/", t, t), t.spellingHint())
	}
	return pin, nil, err
}

func (t *target) spellingHint() string {
	parent := t.name[:strings.LastIndex(strings.TrimSuffix(t.name, "/"), "/")+1]
	return fmt.Sprintf("names match exactly; `gcloud storage ls gs://%s/%s` shows what is there", t.bucket.BucketName(), parent)
}

func (t *target) resolveObject(ctx context.Context) (getter.Pin, error) {
	attrs, err := t.bucket.Object(t.name).Attrs(ctx)
	if err != nil {
		return "", t.bucket.Classify(err, gcsclient.Read, t.name)
	}
	if attrs.Generation <= 0 {
		return "", noGeneration(t.name)
	}
	return generationPin(attrs.Generation), nil
}

func (t *target) resolvePrefix(ctx context.Context) (getter.Pin, inventory, error) {
	objects, err := t.list(ctx)
	if err == nil {
		err = t.checkPrefix()
	}
	if err != nil {
		return "", nil, err
	}
	download.WriteNote(t.env, t.noteName(), objects.encode())
	return objects.pin().format(), objects, nil
}

// checkPrefix refuses an address that only makes sense for an object.
func (t *target) checkPrefix() error {
	if t.mode == getter.ModeFile || t.spec.Format != "" && t.src.Param("archive") != "" {
		return hint.With(getter.Errorf(getter.ErrInvalid, "%s is a prefix, not one object", t),
			"name one object, or leave out archive= and {}", hint.ModeFile)
	}
	return t.spec.CheckDir()
}

func noGeneration(name string) error {
	return getter.WithHint(getter.Errorf(getter.ErrIntegrity, "the server gives the object %q no generation", name),
		"the endpoint must speak Google Cloud Storage's JSON API")
}

func generationPin(generation int64) getter.Pin { return getter.Pin(strconv.FormatInt(generation, 10)) }

func parseGeneration(text string) (int64, bool) {
	generation, err := strconv.ParseInt(text, 10, 64)
	return generation, err == nil && generation > 0
}
