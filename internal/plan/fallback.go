package plan

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/modfetch/modfetch/getter"
	"github.com/modfetch/modfetch/hint"
	"github.com/modfetch/modfetch/internal/download"
	"github.com/modfetch/modfetch/internal/fault"
	"github.com/modfetch/modfetch/internal/kind"
	"github.com/modfetch/modfetch/lock"
	"github.com/modfetch/modfetch/source"
)

// maxFallbacks bounds the time that one request can take to fail.
const maxFallbacks = 16

// planFallbacks returns a task for each fallback of a task that has its lock entry.
func (p Planner) planFallbacks(task Task) ([]Task, error) {
	if task.Request.Fallbacks == nil {
		return nil, nil
	}
	if len(task.Request.Fallbacks.Sources) > maxFallbacks {
		return nil, getter.Errorf(getter.ErrLimit, "the source has more fallbacks than the limit of %d", maxFallbacks)
	}
	var fallbacks []Task
	for i, address := range task.Request.Fallbacks.Sources {
		fallback, err := p.planFallback(task, address)
		if err != nil {
			return nil, fmt.Errorf("fallback %d: %w", i+1, fault.Rewrite(err, fallback.Source.Scrub))
		}
		fallbacks = append(fallbacks, fallback)
	}
	return fallbacks, nil
}

func (p Planner) planFallback(task Task, address string) (Task, error) {
	fallback := Task{Request: task.Request.WithAddressOf(Request{Source: address}), Unpack: task.Unpack}
	fallback.Source, fallback.Warnings, fallback.Err = parseAddress(Request{Source: address, Dir: task.Request.Dir})
	if fallback.Err == nil {
		fallback.Source, fallback.Err = inherit(fallback.Source, task)
	}
	if fallback.Err != nil {
		return fallback, fallback.Err
	}
	fallback = withKey(withNameOf(task, fallback))
	fallback.key.oldFormat = false // Its entry is not in the lock file.
	fallback.Policy, fallback.key.policy = task.Policy, task.Policy
	if err := cmp.Or(p.checkServers(fallback, theFallback), task.Policy.CheckRevision(theFallback, fallback.Source)); err != nil {
		return fallback, err
	}

	if task.Locked != (lock.Entry{}) {
		fallback.Locked = fallback.Adopt(task.Locked, task.Source)
		fallback.key.locked, fallback.key.keepsPin = fallback.Locked, task.KeepsPin()
	}
	if !task.IsLocked() && fallback.Locked.Pin != task.Locked.Pin {
		// That is no mistake of the request, so it matters only if the fallback is needed.
		fallback.Err = hint.With(getter.Errorf(getter.ErrIntegrity, "the lock has only the source's pin for these files, which cannot be checked there"),
			"to take what the fallback has now, use {}", hint.Update)
	}
	return fallback, p.checkAddress(fallback)
}

// Adopt returns an entry that was made for another address of t's package as an entry of t.
// It keeps only what holds at both.
func (t Task) Adopt(entry lock.Entry, from source.Source) lock.Entry {
	if entry.Location != "" || !holdsAtBoth(entry.Pin, t.Source, from) {
		entry.Pin, entry.Branch = "", ""
	}
	if t.Source.Getter() != from.Getter() {
		entry.Version = ""
	}
	entry.Source, entry.Location = t.LockKey().Source, ""
	return entry
}

// holdsAtBoth reports whether a pin names content, and so means the same at two addresses.
// An object's generation does not.
func holdsAtBoth(pin getter.Pin, a, b source.Source) bool {
	if kind.IsPinnedByID(a) {
		return a.Getter() == b.Getter()
	}
	specA, _ := download.Parse(a, getter.ModeDir) // Both have been checked.
	specB, _ := download.Parse(b, getter.ModeDir)
	return kind.IsPinnedByHash(a) && kind.IsPinnedByHash(b) && strings.HasPrefix(string(pin), "sha256:") && specA.Format == specB.Format
}

// inherit returns a fallback with all that the task's address says of the files that are
// wanted, and with nothing that says where they are or who may have them.
func inherit(fallback source.Source, task Task) (_ source.Source, err error) {
	src := task.Source
	if fallback.Subdir() == "" {
		fallback, err = withSubdir(fallback, src.Subdir())
	}
	switch {
	case err != nil:
		return fallback, err
	case src.Getter() == fallback.Getter():
		for _, name := range kind.RevisionParams(src) {
			if fallback, err = inheritParam(fallback, src, name); err != nil {
				return fallback, err
			}
		}
	case kind.IsRegistry(src) || kind.HasVersions(src) && src.Param("version") != "":
		return fallback, getter.Errorf(getter.ErrInvalid, "it cannot choose a version as the source does, since it is no %s address", src.Getter())
	}
	switch {
	case !kind.MayBeFile(src):
		return fallback, nil
	case kind.MayBeFile(fallback):
		return inheritFile(fallback, src, task.Mode())
	case src.Param("checksum") != "":
		return fallback, getter.Errorf(getter.ErrInvalid, "the source has a checksum, which a %s source cannot be checked against", fallback.Getter())
	}
	return fallback, nil
}

func inheritParam(fallback, src source.Source, name string) (source.Source, error) {
	inherited, err := withParam(fallback, name, src.Param(name), name)
	if err != nil {
		return fallback, hint.With(getter.Errorf(getter.ErrInvalid, "it has another %s than the source", name), "leave it out: a fallback takes that of the source")
	}
	return inherited, nil
}

// inheritFile has a fallback's download checked, unpacked and named as that of src is,
// whatever its address ends in.
func inheritFile(fallback, src source.Source, mode getter.Mode) (source.Source, error) {
	fallback, err := inheritParam(fallback, src, "checksum")
	if err != nil {
		return fallback, err
	}
	wanted, wantedErr := download.Parse(src, mode)
	own, err := download.Parse(fallback, mode)
	if err := cmp.Or(wantedErr, err); err != nil {
		return fallback, err
	}
	if wanted.HasList() && own.Name != cmp.Or(src.Param("filename"), wanted.Name) && own.Name != wanted.Name {
		return fallback, hint.With(getter.Errorf(getter.ErrInvalid, "its file has another name than the source's, so the checksum list may mean another file"),
			"give the checksum itself, as in sha256:HEX")
	}

	// Without a checksum, a directory or a zip file may stand in for a tar file.
	hasNoExtension := own.Format == "" && kind.IsWebURL(fallback)
	isSameFile := wanted.HasChecksum() || fallback.Param("archive") == "" && (src.Param("archive") != "" || hasNoExtension)
	if isSameFile && own.Format != wanted.Format {
		own.Format = wanted.Format
		fallback = fallback.WithParam("archive", cmp.Or(string(wanted.Format), "false"))
	}

	takesFilename := mode != getter.ModeFile && own.Format.Single() || mode == getter.ModeAny && own.Format == ""
	if takesFilename && own.Format == wanted.Format && (own.Name != wanted.Name || wanted.Filename != "") {
		fallback = fallback.WithParam("filename", cmp.Or(wanted.Filename, unpackedName(wanted)))
	}
	return fallback, nil
}

// unpackedName returns the name that a single file gets from its address.
func unpackedName(spec download.Spec) string {
	if spec.Format.Single() {
		return strings.TrimSuffix(spec.Name, "."+string(spec.Format))
	}
	return spec.Name
}

// withNameOf has the fallback of a task for one file give that file the task's name, which
// its digest covers. filename= does that only outside ModeFile, so the fallback leaves that mode.
func withNameOf(task, fallback Task) Task {
	isDownload := func(t Task) bool { return kind.MayBeFile(t.Source) && t.Source.Subdir() == "" }
	if task.Mode() != getter.ModeFile || !isDownload(task) || !isDownload(fallback) || fallback.Source.Param("filename") != "" {
		return fallback
	}
	wanted, _ := download.Parse(task.Source, getter.ModeFile) // Both have been checked.
	own, _ := download.Parse(fallback.Source, getter.ModeFile)
	isOneFile := func(spec download.Spec) bool { return spec.Name != "" && (spec.Format == "" || spec.Format.Single()) }
	if !isOneFile(wanted) || !isOneFile(own) || unpackedName(own) == unpackedName(wanted) {
		return fallback
	}
	renamed := fallback.Source.WithParam("filename", unpackedName(wanted))
	if _, err := download.Parse(renamed, getter.ModeAny); err == nil {
		fallback.Source, fallback.Request.Mode = renamed, getter.ModeAny
	}
	return fallback
}
