// Package hg fetches from Mercurial repositories. It needs the hg program.
//
// A pin is a changeset id, and the result is that changeset's files with those of
// its Mercurial subrepositories, without ".hg". The package drives hg itself,
// because go-getter's HgGetter tells no changeset id and puts passwords on hg's
// command line.
package hg

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"math"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/modfetch/modfetch/getter"
	"github.com/modfetch/modfetch/hint"
	"github.com/modfetch/modfetch/internal/archive"
	"github.com/modfetch/modfetch/internal/disk"
	"github.com/modfetch/modfetch/internal/download"
	"github.com/modfetch/modfetch/internal/gitname"
	"github.com/modfetch/modfetch/internal/pace"
	"github.com/modfetch/modfetch/internal/policy"
	"github.com/modfetch/modfetch/source"
)

// A Getter fetches "hg" sources. It is safe for concurrent use.
type Getter struct{}

// New returns a getter. It does no I/O.
func New() *Getter { return &Getter{} }

// Check implements [getter.Checker].
func (*Getter) Check(src source.Source, _ getter.Mode) error {
	_, err := newRepository(nil, getter.Env{}, src)
	return err
}

// Resolve pins each source to the changeset that its rev names.
func (*Getter) Resolve(ctx context.Context, env getter.Env, queries []*getter.Query) error {
	hg := newCommandServer(env.Environ, env.TempDir)
	defer hg.close()
	for _, query := range queries {
		repo, err := newRepository(hg, env, query.Source)
		if err == nil {
			query.Pin, err = repo.resolve(ctx)
			// A server does not say whether any other name is a branch or a tag.
			if repo.rev == "" || repo.rev == "default" || repo.rev == "tip" {
				query.Branch = cmp.Or(repo.rev, "default")
			}
		}
		query.Err = download.Scrub(ctx, query.Source, err)
	}
	return nil
}

// Fetch clones each repository once, and keeps no clone: a restored one would
// have to be verified in full, and snapshots are cached already.
func (*Getter) Fetch(ctx context.Context, env getter.Env, jobs []*getter.Job) error {
	scratch, err := disk.MkdirTemp(env.TempDir, "hg")
	if err != nil {
		return err
	}
	defer os.RemoveAll(scratch)
	hg := newCommandServer(env.Environ, scratch)
	defer hg.close()
	clones := map[string]error{}
	for _, job := range jobs {
		job.Err = download.Scrub(ctx, job.Source, fetch(ctx, hg, env, job, clones))
	}
	return nil
}

// fetch exports a job's changeset. clones holds the outcome of each clone that was
// tried already, by its directory.
func fetch(ctx context.Context, hg *commandServer, env getter.Env, job *getter.Job, clones map[string]error) error {
	repo, err := newRepository(hg, env, job.Source)
	if err != nil {
		return err
	}
	dir := fmt.Sprintf("%.8x", sha256.Sum256([]byte(repo.url)))
	if _, tried := clones[dir]; !tried {
		_, clones[dir] = repo.run(ctx, "clone", "--noupdate", repo.tlsOption(), "--", repo.url, dir)
	}
	if clones[dir] != nil {
		return clones[dir]
	}
	return repo.export(ctx, dir, job)
}

// A repository is one address, ready for hg.
type repository struct {
	hg  *commandServer
	env getter.Env
	// url has no password. That is in config.
	url    string
	host   pace.Host
	config []string
	rev    string

	stallTimeout time.Duration
}

// refuseLocalSubrepos is a [subpaths] rule that turns every subrepository that is not
// relative, http, https or ssh into one that cannot be found.
const (
	refusedSubrepo      = "refused:local-subrepository"
	refuseLocalSubrepos = `subpaths.^(?!https?://|ssh://)([/\\~$]|[\w+.-]+:).*=` + refusedSubrepo
)

func newRepository(hg *commandServer, env getter.Env, src source.Source) (*repository, error) {
	r := &repository{hg: hg, env: env, rev: src.Param("rev")}
	u := src.WithParam("rev", "").URL()
	switch u.Scheme {
	case "file", "ssh", "http", "https", "static-http", "static-https":
	default:
		return nil, getter.Errorf(getter.ErrInvalid, "Mercurial is reached over http, https, ssh or a path, not %s", u.Scheme)
	}
	if u.RawQuery != "" {
		return nil, getter.WithHint(getter.Errorf(getter.ErrInvalid, "a Mercurial address takes no parameter but rev"),
			"name a branch, tag, bookmark or changeset with ?rev=NAME")
	}
	if u.Path == "" {
		u.Path = "/"
	}
	r.stallTimeout = cmp.Or(env.StallTimeout, getter.DefaultStallTimeout)
	r.config = []string{"ui.archivemeta=false", fmt.Sprint("http.timeout=", math.Ceil(r.stallTimeout.Seconds()))}
	if !src.IsLocal() {
		r.config = append(r.config, refuseLocalSubrepos)
	}
	if password, ok := u.User.Password(); ok {
		// As configuration it also serves the subrepositories on this server.
		origin := url.URL{Scheme: strings.TrimPrefix(u.Scheme, "static-"), Host: u.Host, Path: "/"}
		r.config = append(r.config, "auth.modfetch.prefix="+origin.String(), "auth.modfetch.password="+password)
		u.User = url.User(u.User.Username())
	}
	r.url, r.host = u.String(), pace.HostOf(u)
	return r, nil
}

func (r *repository) tlsOption() string {
	if r.env.Insecure {
		return "--insecure"
	}
	return "--no-insecure"
}

// run runs a command. Users' text reaches it only after "--" or "--name=".
func (r *repository) run(ctx context.Context, args ...string) (string, error) {
	options := []string{"--noninteractive"}
	for _, setting := range r.config {
		options = append(options, "--config="+setting)
	}
	// hg would fetch a subrepository without telling from where.
	refusal := policy.Unjudgeable(ctx, "the repository", "has subrepositories, whose hosts cannot be judged")
	if refusal != nil {
		asking, err := r.hg.askOptions()
		if err != nil {
			return "", err
		}
		options = slices.Concat(options, asking, []string{"--config=subrepos.allowed=false"})
	}
	// Even an export may connect, for a subrepository.
	turn, err := pace.Connect(ctx, r.host)
	if err != nil {
		return "", err
	}
	out, err := r.runWatched(ctx, append(options, args...))
	turn.End(cmp.Or(ctx.Err(), err))
	if refusal != nil && errors.Is(err, errSubreposRefused) {
		return "", refusal
	}
	return out, err
}

func (r *repository) resolve(ctx context.Context) (getter.Pin, error) {
	pin, err := r.identify(ctx, r.tlsOption(), "--", r.url)
	if errors.Is(err, errUnknownRevision) && strings.ContainsAny(r.rev, "()~^:") {
		return "", nil // A server looks up names only. An expression needs the clone.
	}
	return pin, err
}

// identify returns the changeset that rev names in the repository that where
// selects. Without rev that is the head of the default branch, or else the tip.
func (r *repository) identify(ctx context.Context, where ...string) (getter.Pin, error) {
	revs := []string{r.rev}
	if r.rev == "" {
		revs = []string{"default", "tip"}
	}
	var out string
	var err error
	for _, rev := range revs {
		out, err = r.run(ctx, append([]string{"identify", "--id", "--rev=" + rev, `--template=\nchangeset {id}`}, where...)...)
		if !errors.Is(err, errUnknownRevision) {
			break
		}
	}
	if err != nil {
		return "", err
	}
	// The id comes last, after any banner that ssh printed.
	last := max(0, strings.LastIndex(out, "\nchangeset "))
	_, id, _ := strings.Cut(out[last:], "\nchangeset ")
	id = id[:min(len(id), 40)]
	switch {
	case !isChangeset(id):
		return "", fmt.Errorf("hg identify printed no changeset id: %q", out)
	case strings.Trim(id, "0") == "", strings.Trim(id, "f") == "": // The null revision, and the working directory.
		return "", getter.Errorf(getter.ErrNotFound, "the repository is empty, or rev names no changeset")
	case gitname.IsID(strings.ToLower(r.rev)) && !strings.EqualFold(id, r.rev):
		// Otherwise a source that seems to name a changeset could float.
		return "", getter.Errorf(getter.ErrNotFound, "the repository has no changeset %s, but only a bookmark, tag or branch of that name", r.rev)
	}
	return getter.Pin(id), nil
}

func isChangeset(id string) bool { return len(id) == 40 && strings.Trim(id, "0123456789abcdef") == "" }

// export writes a job's changeset to its tree. A tar file carries links and the
// executable bit on any system, which a checkout does not.
func (r *repository) export(ctx context.Context, clone string, job *getter.Job) error {
	pin := job.Pin
	if pin == "" {
		var err error
		if pin, err = r.identify(ctx, "--repository="+clone); err != nil {
			return err
		}
	} else if !isChangeset(string(pin)) {
		return download.BadPin("the pin %q is not a changeset id", pin)
	}
	const name = "export.tar"
	args := []string{"archive", "--repository=" + clone, "--rev=" + string(pin), "--type=tar", "--prefix=.", "--no-decode", "--subrepos", "--", name}
	_, err := r.run(ctx, args...)
	if errors.Is(err, errUnknownRevision) {
		return hint.With(getter.Errorf(getter.ErrNotFound, "the repository lacks changeset %s, or one that a subrepository needs", pin),
			"it may have been stripped or made secret; {} resolves the source again", hint.Update)
	} else if err != nil {
		return err
	}
	file, err := os.Open(filepath.Join(r.hg.dir, name))
	if err != nil {
		return err
	}
	defer file.Close()
	if err := archive.Extract(ctx, r.env, archive.Tar, "the changeset", file, job.Tree); err != nil {
		return err
	}
	job.Pin = pin
	return nil
}
