package gettercheck

import (
	"context"
	"errors"
	"io"
	"testing"

	"github.com/modfetch/modfetch/getter"
	"github.com/modfetch/modfetch/getter/gettertest"
)

// An inspecting getter sets Inspect in each job.
type inspecting struct {
	getter.Getter
	inspect func(context.Context, *io.SectionReader) error
}

func (g inspecting) Fetch(ctx context.Context, env getter.Env, jobs []*getter.Job) error {
	for _, job := range jobs {
		job.Inspect = g.inspect
	}
	return g.Getter.Fetch(ctx, env, jobs)
}

// Inspects checks that the request's getter calls [getter.Job.Inspect] once before it delivers
// want, and that it fails with that call's error. It returns what the call was shown.
func Inspects(t *testing.T, g getter.Getter, r gettertest.Request, want gettertest.Files) string {
	t.Helper()
	var shown []string
	Gives(t, inspecting{g, func(_ context.Context, content *io.SectionReader) error {
		data, err := io.ReadAll(content)
		shown = append(shown, string(data))
		return err
	}}, r, want)
	if len(shown) != 1 {
		t.Fatalf("%s: %d downloads were shown", r.Address, len(shown))
	}
	errRefused := errors.New("refused")
	Refuses(t, inspecting{g, func(context.Context, *io.SectionReader) error { return errRefused }}, r, errRefused, "refused")
	return shown[0]
}
