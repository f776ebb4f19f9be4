package acquire

import (
	"context"
	"errors"
	"io"

	"github.com/modfetch/modfetch/getter"
	"github.com/modfetch/modfetch/hint"
	"github.com/modfetch/modfetch/internal/fault"
	"github.com/modfetch/modfetch/internal/kind"
)

// hasHook reports whether only a download can supply s. No other supplier has the bytes
// that the hook must see.
func (s Snapshot) hasHook() bool { return s.Task.Request.Hook != nil }

func (s Snapshot) isMissingWithoutHook() bool { return s.isMissing() && !s.hasHook() }

// failIfNoDownload spares the transfer of a source that is known not to be one download.
func failIfNoDownload(s Snapshot) Snapshot {
	if s.isMissing() && s.hasHook() && kind.IsRepository(s.Target.Package) {
		s.Err = errNoDownload()
	}
	return s
}

func errNoDownload() error {
	return getter.WithHint(getter.Errorf(getter.ErrInvalid, "the request has a hook, but its getter showed no single download to it"),
		"a hook needs an archive or one file; a repository, a directory and a bucket's prefix are neither")
}

func errHookOffline() error {
	return hint.With(getter.Errorf(fault.ErrOffline, "the request's hook needs the download, which neither the cache nor a mirror keeps"),
		"drop {}, or drop the hook and let a lock vouch for the files", hint.Offline)
}

// A refusal is a hook's error. Whatever that matches, it is final.
type refusal struct{ cause error }

func (r *refusal) Error() string   { return "the hook refused the download: " + r.cause.Error() }
func (r *refusal) Unwrap() []error { return []error{r.cause, getter.ErrIntegrity} }

func isRefusal(err error) bool {
	_, ok := errors.AsType[*refusal](err)
	return ok
}

// errAllRefused stops a getter whose download no order wants any more.
var errAllRefused = errors.New("the download was refused")

// inspect is the job's [getter.Job.Inspect]. The download is unpacked if any order may have it.
func (j *job) inspect(ctx context.Context, content *io.SectionReader) error {
	verdicts := map[*getter.Hook]error{}
	outcome := errAllRefused
	for _, o := range j.orders {
		hook := o.task.Request.Hook
		if _, hasRun := verdicts[hook]; hook != nil && !hasRun {
			verdicts[hook] = hook.BeforeUnpack(ctx, getter.Download{Source: j.Source, Content: io.NewSectionReader(content, 0, content.Size())})
		}
		if verdicts[hook] == nil {
			outcome = nil
		}
	}
	if ctx.Err() != nil {
		return ctx.Err()
	}
	j.verdicts = verdicts
	return outcome
}

// errorOf returns why an order may not have the job's files, if the getter ended with err.
func (j *job) errorOf(o openOrder, err error) error {
	hook := o.task.Request.Hook
	verdict, hasRun := j.verdicts[hook]
	switch {
	case verdict != nil:
		return &refusal{verdict}
	case err == nil && hook != nil && !hasRun:
		return errNoDownload()
	}
	return err
}
