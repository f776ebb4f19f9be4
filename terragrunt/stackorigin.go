package terragrunt

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"io/fs"
	"maps"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing/fstest"

	"github.com/modfetch/modfetch"
	"github.com/modfetch/modfetch/dedup"
	"github.com/modfetch/modfetch/getter"
	"github.com/modfetch/modfetch/hint"
	"github.com/modfetch/modfetch/internal/address"
	"github.com/modfetch/modfetch/internal/batch"
	"github.com/modfetch/modfetch/internal/memo"
	"github.com/modfetch/modfetch/internal/pick"
	"github.com/modfetch/modfetch/internal/workdir"
	"github.com/modfetch/modfetch/lock"
	"github.com/modfetch/modfetch/source"
	"github.com/modfetch/modfetch/terragrunt/internal/config"
	"github.com/modfetch/modfetch/terragrunt/internal/stackdir"
)

// definitionsDir has the packages that a stack's parts come from. With them the generated
// files can be checked against the lock file, without the cache.
const definitionsDir = stackdir.OwnDir + "/definitions"

// An origin is the directory that a part's files come from.
type origin struct {
	// dir is a slash path in files.
	files fs.FS
	dir   string
	// local is the absolute path of a directory on this machine. Otherwise result has the package.
	local  string
	result modfetch.Result
}

// findOrigins sets the origin or the error of each part, and gets the packages among them.
func (j *job) findOrigins(ctx context.Context, parts []*part) {
	var remote []*part
	var requests []modfetch.Request
	for _, p := range parts {
		if p.Err != nil {
			continue
		}
		found, err := j.findAtHand(p)
		if err != nil {
			p.Err = p.wrap(err)
		} else if !found {
			remote, requests = append(remote, p), append(requests, j.request(p))
		}
	}
	for i, result := range j.acquire(ctx, requests) {
		p := remote[i]
		if result.Err == nil {
			p.origin, result.Err = j.originOf(requests[i], result)
		}
		if result.Err != nil {
			p.Err = p.wrap(result.Err)
			result.Err = p.Err
		}
		p.definition = len(p.stack.Definitions)
		p.stack.Definitions = append(p.stack.Definitions, workdir.Definition{Position: p.At, Request: requests[i], Result: result})
	}
}

// findAtHand sets the origin of a part that needs no download, and reports whether it is one.
func (j *job) findAtHand(p *part) (found bool, err error) {
	local := filepath.Clean(p.Source)
	if !filepath.IsAbs(local) {
		local = filepath.Join(p.from, local)
	}
	if p.InPackage && p.parent != nil && p.parent.origin.local == "" {
		p.origin = p.parent.origin
		p.origin.dir, err = p.origin.follow(p.Source)
		return true, err
	}
	if p.InPackage && p.parent != nil {
		local = filepath.Join(p.parent.origin.local, p.Source)
	}
	at := j.reader.Locate(local)
	if info, err := at.Stat("."); err == nil && info.IsDir() {
		p.origin = origin{files: at, dir: ".", local: local}
		if inside, err := filepath.Rel(local, p.Dir); err == nil && filepath.IsLocal(inside) && !strings.Contains(inside, config.StackDir) {
			return true, getter.Errorf(getter.ErrInvalid, "it would be generated inside its own source")
		}
		return true, nil
	}
	if _, isPath := address.CleanLocal(p.Source); isPath || filepath.IsAbs(p.Source) {
		return true, getter.Errorf(getter.ErrNotFound, "there is no directory %s", source.Redact(j.reader.Name(local)))
	}
	return false, address.CheckNoVersionTags(p.Source)
}

// request asks for the whole package. So all parts from one repository share one entry
// in the lock file, and the sources of their units often do too.
func (j *job) request(p *part) modfetch.Request {
	request := modfetch.Request{
		Name: p.key, Source: p.Source, Tool: string(j.options.Tool), Dir: p.stack.dir, Lock: p.stack.locked, Package: true,
		// Terragrunt would take the units in any other shared copy for the user's own.
		Module: &dedup.ModuleUse{},
		// Nobody is meant to edit it, and what was generated from it is protected by itself.
		Force: true,
	}
	key, _ := request.LockKey() // The pipeline reports an invalid address.
	sum := sha256.Sum256([]byte(key.Source))
	request.Dest = filepath.Join(p.stack.dir, definitionsDir, hex.EncodeToString(sum[:8]))

	only, _ := pick.Parse(j.options.Only...) // Package terraform reports a bad one.
	isPicked := only.PickCall(p.key, &request) || slices.Contains(j.options.Only, workdir.SourceKey)
	updatesAll := j.options.Update && len(j.options.Only) == 0
	mayMove := j.purpose == toInstall || j.purpose == toLock
	request.Update = mayMove && !j.client.Frozen() && (updatesAll || p.stack.updated[key] || isPicked)
	return request
}

// widenUpdate makes parts move together if they share a lock entry. It reports whether any must.
func (s *stack) widenUpdate() bool {
	keyOf := func(d workdir.Definition) lock.Key { return d.Result.Entry.Key() }
	working := batch.Filter(s.Definitions, func(d workdir.Definition) bool { return d.Result.Err == nil })
	before := len(s.updated)
	for _, d := range working {
		if d.Request.Update {
			s.updated[keyOf(d)] = true
		}
	}
	return len(s.updated) > before && slices.ContainsFunc(working, func(d workdir.Definition) bool { return !d.Request.Update && s.updated[keyOf(d)] })
}

// acquire returns a result for each request, from the run or else from what is installed.
func (j *job) acquire(ctx context.Context, requests []modfetch.Request) []modfetch.Result {
	if j.purpose != toVerify {
		return j.run.Acquire(ctx, requests...)
	}
	results := oncePerDest(requests, func(distinct []modfetch.Request) []modfetch.Result { return j.client.Verify(ctx, distinct...) })
	for i := range results {
		// The pipeline's own hint would name the wrong remedy.
		if drift, differs := errors.AsType[*dedup.Drift](results[i].Err); differs {
			results[i].Err = getter.Errorf(getter.ErrIntegrity, "the copy of its definition is not what the lock pins: %w", drift)
		}
		results[i].Err = hint.With(results[i].Err, "generate the stack with {}", hint.InstallUnits)
	}
	return results
}

// oncePerDest passes one request for each destination to do, and returns a result for each of all.
func oncePerDest(requests []modfetch.Request, do func([]modfetch.Request) []modfetch.Result) []modfetch.Result {
	var distinct []modfetch.Request
	indexes := map[string]int{}
	for _, request := range requests {
		if _, seen := indexes[request.Dest]; !seen {
			indexes[request.Dest], distinct = len(distinct), append(distinct, request)
		}
	}
	shared := do(distinct)
	return batch.Map(requests, func(request modfetch.Request) modfetch.Result {
		result := shared[indexes[request.Dest]]
		result.Name = request.Name
		result.Source, _ = source.Parse(request.Source) // If it is invalid, the result says so.
		return result
	})
}

func (j *job) originOf(request modfetch.Request, result modfetch.Result) (origin, error) {
	o := origin{files: result.Files(), dir: path.Join(".", result.Subdir), result: result}
	if j.purpose != toVerify {
		return o, nil
	}
	o.files = dedup.Files(request.Dest)
	subdir := path.Join(".", result.Entry.Subdir, result.Source.Subdir())
	matches, err := fs.Glob(o.files, subdir)
	if err != nil || len(matches) != 1 {
		return origin{}, getter.Errorf(getter.ErrNotFound, "the package has no directory %s", subdir)
	}
	o.dir = matches[0]
	return o, nil
}

// follow returns the directory of the package that a path from the origin leads to.
func (o origin) follow(relative string) (string, error) {
	dir := path.Join(o.dir, relative)
	if info, err := fs.Stat(o.files, dir); err != nil || !info.IsDir() || path.IsAbs(relative) {
		return "", getter.Errorf(getter.ErrInvalid, "with update_source_with_cas, the source must be a relative path to a directory of the same package")
	}
	return dir, nil
}

// originFiles reads each origin once, so that parts share the content of their files.
type originFiles = memo.Map[originKey, func() (stackdir.Files, error)]

type originKey struct {
	local, dir string
	digest     dedup.Digest
}

// read returns the origin's files, ready to be written elsewhere.
func (o origin) read(shared *originFiles) (stackdir.Files, error) {
	files, err := shared.Get(originKey{o.local, o.dir, o.result.Entry.Digest}, func() func() (stackdir.Files, error) {
		return sync.OnceValues(func() (stackdir.Files, error) { return stackdir.Read(o.files, o.dir) })
	})()
	files = maps.Clone(files)
	if err != nil || files[config.UnitFile] == nil {
		return files, err
	}
	text, err := config.RewriteSource(files[config.UnitFile].Data, o.addressOf)
	files[config.UnitFile] = &fstest.MapFile{Data: text, Mode: files[config.UnitFile].Mode}
	return files, err
}

// addressOf turns a path from the origin into a source that means the same files anywhere.
func (o origin) addressOf(relative string) (string, error) {
	if o.local != "" {
		top, subdir := address.SplitSubdir(relative)
		return strings.TrimSuffix(filepath.ToSlash(filepath.Join(o.local, top))+"//"+subdir, "//"), nil
	}
	dir, err := o.follow(relative)
	if err != nil {
		return "", err
	}
	src, err := o.result.Source.WithSubdir(dir)
	if err != nil {
		return "", err
	}
	if !src.Lossless() {
		return "", hint.With(getter.Errorf(getter.ErrInvalid, "the address of the definition holds a secret, which would be written into this file"),
			"give the credentials through git's configuration or .netrc")
	}
	if src.Getter() == "git" {
		src = src.WithParam("depth", "").WithParam("ref", string(o.result.Entry.Pin))
	}
	return src.String(), nil
}
